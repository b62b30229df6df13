#include "backend/opencl/devices.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_PLATFORMS = 16, MAX_TEXT = 1024, NVIDIA_VENDOR = 0x10de };

/* Of cl_nv_device_attribute_query, which not every system's headers have. */
enum { COMPUTE_CAPABILITY_MAJOR = 0x4000, COMPUTE_CAPABILITY_MINOR = 0x4001 };

#define QUERY(device, name, result)                                                                \
    (clGetDeviceInfo((device)->id, name, sizeof(result), &(result), NULL) == CL_SUCCESS)

static void query_text(const hm_cl_device *device, cl_device_info name, char *text, int size)
{
    char whole[MAX_TEXT] = "";
    (void)QUERY(device, name, whole);
    snprintf(text, size, "%.*s", size - 1, whole);
}

/* NVIDIA's drivers report 48 KB, but a static array may take all that a block can have. */
static size_t static_local_memory(unsigned sm)
{
    if (sm == 90 || sm / 10 == 10)
        return (size_t)224 * 1024;
    return (size_t)(sm == 80 ? 160 : 96) * 1024;
}

/* Kernels come as source, and share their buffers' bytes with a little-endian host. */
static bool describe(hm_cl_device *device)
{
    cl_bool available = CL_FALSE;
    cl_bool compiler = CL_FALSE;
    cl_bool little_endian = CL_FALSE;
    cl_uint vendor = 0;
    cl_uint major = 0;
    cl_uint minor = 0;
    query_text(device, CL_DEVICE_NAME, device->name, sizeof device->name);
    query_text(device, CL_DRIVER_VERSION, device->driver, sizeof device->driver);
    char version[sizeof "OpenCL 1.2"];
    query_text(device, CL_DEVICE_VERSION, version, sizeof version);
    device->outdated = strcmp(version, "OpenCL 1.0") == 0 || strcmp(version, "OpenCL 1.1") == 0;
    if (QUERY(device, CL_DEVICE_VENDOR_ID, vendor) && vendor == NVIDIA_VENDOR &&
        QUERY(device, COMPUTE_CAPABILITY_MAJOR, major) &&
        QUERY(device, COMPUTE_CAPABILITY_MINOR, minor))
        device->nvidia = 10 * major + minor;
    const unsigned real = device->nvidia;
    const char *cap = getenv("HARMONIUM_SM"); /* to use a GPU as if it were an older one */
    if (cap && strtoul(cap, NULL, 10) < real)
        device->nvidia = (unsigned)strtoul(cap, NULL, 10);
    device->wgmma = device->nvidia == 90 && real == 90;
    const size_t there = static_local_memory(real);
    const size_t capped = static_local_memory(device->nvidia);
    device->static_local_memory = capped < there ? capped : there;
    if (!QUERY(device, CL_DEVICE_MAX_COMPUTE_UNITS, device->compute_units))
        return false;
    const char *fewer = getenv("HARMONIUM_MULTIPROCESSORS"); /* or a smaller one */
    if (fewer && strtoul(fewer, NULL, 10) - 1 < device->compute_units)
        device->compute_units = (cl_uint)strtoul(fewer, NULL, 10);
    return QUERY(device, CL_DEVICE_AVAILABLE, available) && available &&
           QUERY(device, CL_DEVICE_COMPILER_AVAILABLE, compiler) && compiler &&
           QUERY(device, CL_DEVICE_ENDIAN_LITTLE, little_endian) && little_endian &&
           QUERY(device, CL_DEVICE_TYPE, device->type) &&
           QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, device->memory) &&
           QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->largest_buffer) &&
           QUERY(device, CL_DEVICE_LOCAL_MEM_SIZE, device->local_memory) &&
           QUERY(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, device->largest_group);
}

static size_t ask_drivers(hm_cl_device devices[HM_CL_MAX_DEVICES])
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    size_t found = 0;
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
        cl_device_id ids[HM_CL_MAX_DEVICES];
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, HM_CL_MAX_DEVICES, ids, &count))
            continue;
        for (cl_uint i = 0; i < count && i < HM_CL_MAX_DEVICES && found < HM_CL_MAX_DEVICES; i++) {
            devices[found] = (hm_cl_device){.id = ids[i]};
            found += describe(&devices[found]);
        }
    }
    return found;
}

static bool forked; /* written only while the child has one thread */

static void note_fork(void)
{
    forked = true;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

bool hm_cl_is_lost(void)
{
    return forked;
}

/* While one thread starts PoCL, it tells the others that it has no device. */
size_t hm_cl_find_devices(hm_cl_device devices[HM_CL_MAX_DEVICES])
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
    if (forked)
        return 0;
    pthread_once(&watching, watch_for_forks);
    pthread_mutex_lock(&asking);
    const size_t found = ask_drivers(devices);
    pthread_mutex_unlock(&asking);
    return found;
}

const char *hm_cl_missing_gpu_advice(void)
{
    if (forked)
        return "OpenCL does not survive a fork, and this process's parent had used it; fork "
               "earlier, start a new process (\"spawn\" in Python), or use the device cpu";
    if (access("/dev/nvidiactl", F_OK) == 0)
        return "NVIDIA's driver is present but not registered with OpenCL; as root, run: "
               "mkdir -p /etc/OpenCL/vendors && "
               "echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd";
    return "install the GPU's OpenCL driver; Mesa's also needs RUSTICL_ENABLE=radeonsi or iris";
}
