/* What this process may use of the machine: instruction sets and cores. */
#include "backend/cpu/tasks.h"
#include "base/error.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const hm_isa *isa;
    bool present;
} candidate;

hm_status hm_cpu_find_isas(hm_isa_list *list)
{
    const candidate candidates[] = {
        {&hm_isa_portable, true},
#if defined __x86_64__
        {&hm_isa_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")},
        {&hm_isa_avx512, __builtin_cpu_supports("avx512vnni") &&
                             __builtin_cpu_supports("avx512bw") &&
                             __builtin_cpu_supports("avx512dq")},
#elif defined __aarch64__
        {&hm_isa_neon, true},
#endif
    };
    const char *cap = getenv("HARMONIUM_ISA");
    char names[64] = "";
    list->count = 0;
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        const hm_isa *isa = candidates[i].isa;
        if (candidates[i].present)
            list->isas[list->count++] = isa;
        if (cap && strcmp(cap, isa->name) == 0)
            return HM_OK;
        const size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "", isa->name);
    }
    if (cap && *cap)
        return HM_FAIL(HM_ERROR_USAGE, "HARMONIUM_ISA is '%s'; unset it, or choose from %s", cap,
                       names);
    return HM_OK;
}

const char *hm_isa_name(const hm_isa *isa)
{
    return isa->name;
}

/* The first two numbers of a file in a group's folder; 0 where there is none. */
static void read_numbers(const char *root, const char *group, const char *name, double numbers[2])
{
    char path[2 * PATH_MAX];
    char text[64] = "";
    snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = 0;
        fclose(file);
    }
    char *rest = NULL;
    numbers[0] = (double)strtoll(text, &rest, 10);
    numbers[1] = (double)strtoll(rest, NULL, 10);
}

/* Without a quota, version 2 has "max" and version 1 has -1. */
static double group_quota(const char *root, const char *group, bool version_2)
{
    double quota[2];
    if (version_2) {
        read_numbers(root, group, "cpu.max", quota);
        return quota[0] > 0 ? quota[0] / quota[1] : INFINITY;
    }
    char controller[PATH_MAX];
    double period[2];
    snprintf(controller, sizeof controller, "%s/cpu", root);
    read_numbers(controller, group, "cpu.cfs_quota_us", quota);
    read_numbers(controller, group, "cpu.cfs_period_us", period);
    return quota[0] > 0 ? quota[0] / period[0] : INFINITY;
}

/* Each line is "number:controllers:/group", with no controllers in version 2. */
double hm_cgroup_quota(const char *membership, const char *root)
{
    double least = INFINITY;
    FILE *file = fopen(membership, "re");
    if (!file)
        return least;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = 0;
        const bool version_2 = strncmp(line, "0::", 3) == 0;
        char *group = strchr(line, '/');
        if (!group || !(version_2 || strstr(line, ":cpu:") || strstr(line, ":cpu,")))
            continue;
        for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
            *end = 0;
            least = fmin(least, group_quota(root, group, version_2));
        }
    }
    fclose(file);
    return least;
}

uint32_t hm_cpu_cores(void)
{
    cpu_set_t mask[8]; /* the kernel refuses a mask with fewer bits than it has CPUs */
    const int cores =
        sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : 1;
    const double quota = ceil(hm_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
    return (uint32_t)fmin(fmin(cores, quota), HM_MAX_THREADS);
}
