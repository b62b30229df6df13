#include "base/memory.h"

#include "base/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { SMALL = 16 << 20 }; /* not worth a question to the system */

/* The number that follows `key` at the start of a line; INFINITY if there is none. */
static double read_number(const char *path, const char *key)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    double number = INFINITY;
    for (char line[128]; isinf(number) && fgets(line, sizeof line, file);) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *end = NULL;
        const unsigned long long value = strtoull(line + strlen(key), &end, 10);
        if (end > line + strlen(key))
            number = (double)value;
    }
    fclose(file);
    return number;
}

static double available_memory(void)
{
    const double limits[] = {
        1024 * read_number("/proc/meminfo", "MemAvailable:"),
        read_number("/sys/fs/cgroup/memory.max", ""), /* a container's */
        read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
    };
    double least = fmin(limits[0], fmin(limits[1], limits[2]));
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        least = fmin(least, (double)limit.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &limit) == 0)
        least = fmin(least, (double)limit.rlim_cur);
    return least;
}

hm_status hm_check_memory(double size, const char *what)
{
    const double available = size > SMALL ? available_memory() : INFINITY;
    if (size <= available)
        return HM_OK;
    return HM_FAIL(HM_ERROR_MEMORY,
                   "out of memory: %s would take %.1f MB, and %.1f MB are available; free some "
                   "memory or make the job smaller",
                   what, size / 1e6, available / 1e6);
}

hm_status hm_reserve(void *array, size_t *capacity, size_t count, size_t size, const char *what)
{
    if (count <= *capacity)
        return HM_OK;
    const size_t wanted = count + count / 4 + 16;
    HM_TRY(hm_check_memory((double)(wanted - *capacity) * (double)size, what));
    void *items = NULL;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, wanted, size);
    if (!items)
        return HM_FAIL(HM_ERROR_MEMORY,
                       "out of memory: %s would take %.1f MB; free some memory or make the job "
                       "smaller",
                       what, (double)wanted * (double)size / 1e6);
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return HM_OK;
}
