/* Groups of neighbouring units, given as each one's first unit and then the end. */
#ifndef HM_BASE_GROUPS_H
#define HM_BASE_GROUPS_H

#include <stddef.h>
#include <stdint.h>

/* `count` for a unit beyond the last group. */
static inline size_t hm_group_of(const uint32_t *starts, size_t count, size_t unit)
{
    size_t group = 0;
    for (size_t end = count + 1; group + 1 < end;) {
        const size_t middle = (group + end) / 2;
        if (starts[middle] <= unit)
            group = middle;
        else
            end = middle;
    }
    return group;
}

#endif
