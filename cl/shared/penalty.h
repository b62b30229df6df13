/* Penalties on the weights' sizes, compiled both as C and as OpenCL C under the rules of
 * arithmetic.h. With P = sign(W) diag(strengths), they change update.h's matrix by
 *     G* -= P      a* += P l      b* += P' m.
 * Signs and sizes are those of the grid, so each sum is of integers. */
#ifndef HM_PENALTY_H
#define HM_PENALTY_H

#include "cl/shared/dense.h"
#include "cl/shared/tempering.h"

enum { HM_PENALIZED_AT_ONCE = 64 };

typedef struct {
    uint32_t units[2], stride[2];
    float scale;   /* 1 / the grid's step */
    float l1, l1b; /* a hidden unit's strength is l1 + l1b * the sum of its weights' sizes */
} hm_penalty_shape;

typedef struct {
    hm_penalty_shape shape;
    HM_GLOBAL const float *weights, *visible, *hidden; /* the last two are parameters */
    HM_GLOBAL float *matrix, *strengths;
    HM_GLOBAL int64_t *pulls; /* by hidden unit: hm_fixed of its strength times its offset */
} hm_penalty_job;

HM_INLINE int32_t hm_sign(int32_t x)
{
    return (x > 0) - (x < 0);
}

HM_INLINE int32_t hm_grid_weight(const hm_penalty_job *job, size_t v, size_t h)
{
    return hm_round_scaled(job->weights[v * job->shape.stride[HM_HIDDEN] + h], job->shape.scale);
}

/* First the hidden units sum their weights' sizes, and their signs times the visible offsets. This
 * adds one visible unit to `count` of them. */
HM_INLINE void hm_add_sizes(const hm_penalty_job *job, size_t v, size_t first, const uint32_t count,
                            int64_t *sizes, int64_t *leanings)
{
    const int32_t offset =
        hm_offset(job->visible[(size_t)HM_MEAN * job->shape.stride[HM_VISIBLE] + v]);
    for (uint32_t i = 0; i < count; i++) {
        const int32_t weight = hm_grid_weight(job, v, first + i);
        sizes[i] += weight < 0 ? -weight : weight;
        leanings[i] += weight < 0 ? -offset : weight > 0 ? offset : 0;
    }
}

HM_INLINE void hm_penalize_column(const hm_penalty_job *job, size_t h, int64_t size,
                                  int64_t leaning)
{
    const hm_penalty_shape s = job->shape;
    const float per_leaning =
        hm_inverse_power(hm_bias_divisor(s.units[HM_VISIBLE]) * HM_OFFSET_ONE);
    const float strength = fmaf(s.l1b, (float)size * hm_inverse_power(s.scale), s.l1);
    const size_t place = hm_bias_place(s.units[0], s.units[1], HM_HIDDEN, h);
    job->pulls[h] = hm_fixed(
        strength * hm_offset_value(job->hidden[(size_t)HM_MEAN * s.stride[HM_HIDDEN] + h]));
    job->strengths[h] = strength;
    job->matrix[place] = fmaf(strength, (float)leaning * per_leaning, job->matrix[place]);
}

/* Both, for up to HM_PENALIZED_AT_ONCE hidden units. */
HM_INLINE void hm_penalize_columns(const hm_penalty_job *job, size_t first, const uint32_t count)
{
    int64_t sizes[HM_PENALIZED_AT_ONCE];
    int64_t leanings[HM_PENALIZED_AT_ONCE];
    for (uint32_t i = 0; i < count; i++)
        sizes[i] = leanings[i] = 0;
    for (size_t v = 0; v < job->shape.units[HM_VISIBLE]; v++)
        hm_add_sizes(job, v, first, count, sizes, leanings);
    for (size_t i = 0; i < count && first + i < job->shape.units[HM_HIDDEN]; i++)
        hm_penalize_column(job, first + i, sizes[i], leanings[i]);
}

/* Then each visible unit has its weights penalized, here number `first`, `first + spacing` and so
 * on, and its bias by their pull. These return the amax of what they changed. */
HM_INLINE uint32_t hm_penalize_weights(const hm_penalty_job *job, size_t v, size_t first,
                                       size_t spacing, int64_t *pull)
{
    const size_t units = job->shape.units[HM_HIDDEN];
    HM_GLOBAL float *row = job->matrix + v * hm_gradient_pitch(units);
    uint32_t amax = 0;
    int64_t sum = 0;
    for (size_t h = first; h < units; h += spacing) {
        const int32_t sign = hm_sign(hm_grid_weight(job, v, h));
        sum += sign * job->pulls[h];
        row[h] = fmaf((float)-sign, job->strengths[h], row[h]);
        amax = hm_raise_amax(amax, row[h]);
    }
    *pull = sum;
    return amax;
}

HM_INLINE uint32_t hm_penalize_bias(const hm_penalty_job *job, size_t v, int64_t pull)
{
    const uint32_t units = job->shape.units[HM_HIDDEN];
    HM_GLOBAL float *bias = job->matrix + hm_bias_place(0, units, HM_VISIBLE, v);
    *bias = fmaf((float)pull, hm_inverse_power(hm_bias_divisor(units) * HM_FIXED_ONE), *bias);
    return hm_raise_amax(0, *bias);
}

HM_INLINE uint32_t hm_penalize_row(const hm_penalty_job *job, size_t v)
{
    int64_t pull = 0;
    const uint32_t amax = hm_penalize_weights(job, v, 0, 1, &pull);
    return hm_raise_amax(amax, hm_bits_float(hm_penalize_bias(job, v, pull)));
}

#endif
