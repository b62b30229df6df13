/* Arithmetic on counts. */
#ifndef HM_BASE_SIZES_H
#define HM_BASE_SIZES_H

#include <stddef.h>

static inline size_t hm_smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t hm_larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t hm_ceil_div(size_t count, size_t group)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no size is 0 */
    return (count + group - 1) / group;
}

static inline size_t hm_round_up(size_t count, size_t multiple)
{
    return hm_ceil_div(count, multiple) * multiple;
}

#endif
