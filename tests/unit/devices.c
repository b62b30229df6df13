#include "devices.h"

#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_DEVICES = 64 };

typedef struct {
    int count;
    bool has_opencl;
    struct {
        char id[32], kernel[32];
        bool stand_in;
    } entries[MAX_DEVICES];
} device_list;

static void append(device_list *list, const char *id, const char *kernel)
{
    if (list->count == MAX_DEVICES)
        return;
    snprintf(list->entries[list->count].id, sizeof list->entries->id, "%s", id);
    snprintf(list->entries[list->count].kernel, sizeof list->entries->kernel, "%s", kernel);
    list->count++;
}

static void append_kernels(const hm_device_info *device, void *context)
{
    device_list *list = context;
    if (!strcmp(device->id, "reference"))
        return;
    const bool opencl = !strncmp(device->id, "opencl", strlen("opencl"));
    list->has_opencl |= opencl;
    char *kernels = strdup(device->kernels);
    for (const char *kernel = strtok(kernels, ", "); kernel; kernel = strtok(NULL, ", ")) {
        append(list, device->id, kernel);
        list->entries[list->count - 1].stand_in = opencl && !strcmp(device->kind, "cpu");
    }
    free(kernels);
}

/* Check forks for each test, and OpenCL does not survive a fork. So this process must never touch
 * OpenCL, and a child fills in the list. */
static const device_list *devices(void)
{
    static device_list *list;
    if (list)
        return list;
    list = mmap(NULL, sizeof *list, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    append(list, "reference", "auto");
    if (fork() == 0)
        _exit(hm_devices_list(append_kernels, list));
    int status = 0;
    if (wait(&status) < 0 || status != 0) {
        puts("Bail out! The devices cannot be listed");
        exit(EXIT_FAILURE);
    }
    if (!list->has_opencl && getenv("CI"))
        append(list, "opencl", "auto");
    else if (!list->has_opencl)
        fputs("There is no OpenCL device, so its kernels go untested.\n", stderr);
    return list;
}

int device_count(void)
{
    return devices()->count;
}

bool has_opencl(void)
{
    return devices()->has_opencl || getenv("CI");
}

bool is_opencl_on_a_cpu(int device)
{
    return devices()->entries[device].stand_in;
}

hm_options device_options(int device)
{
    const char *id = devices()->entries[device].id;
    const char *kernel = devices()->entries[device].kernel;
    /* Check's report of a loop test does not say which turn it was. */
    printf("# device %s, kernel %s\n", id, kernel);
    fflush(stdout);
    hm_options options = hm_default_options();
    assert_ok(hm_options_set(&options, "device", id));
    if (options.device.kind == HM_DEVICE_CPU)
        setenv("HARMONIUM_ISA", kernel, 1);
    else
        assert_ok(hm_options_set(&options, "kernel", kernel));
    return options;
}

hm_backend *open_device(int device)
{
    const hm_options options = device_options(device);
    const hm_job job = {.visible = 64, .hidden = 64, .rows = 64, .products = 64};
    hm_backend *backend = NULL;
    assert_ok(hm_backend_open(&options, job, &backend));
    return backend;
}
