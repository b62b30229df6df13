/* From integer statistics to new parameters, compiled both as C and as OpenCL C under the rules of
 * arithmetic.h.
 *
 * With means <.> over the data's rows less means over the chains, the plain gradient is
 *     G = <v h'>      a = <v>      b = <h>
 * and centering by offsets m (visible) and l (hidden) turns it into
 *     G* = G - m b' - a l'      a* = a - G* l      b* = b - G*' m. */
#ifndef HM_UPDATE_H
#define HM_UPDATE_H

#ifndef __OPENCL_VERSION__
#include "arithmetic.h"
#endif

/* What one update needs besides the statistics. */
typedef struct {
    float rate, momentum, decay;
    uint32_t centering;
    uint32_t rows[2]; /* by phase */
    float per_row[2]; /* 1 / rows */
} hm_step;

/* One unit's statistics, by phase. Its value x is a bit if it is visible and a probability byte if
 * it is hidden. A row's `dot` is the other side's values times the other side's offsets. */
typedef struct {
    int64_t count[2]; /* sum of x */
    int64_t cross[2]; /* sum of x * dot; this and the rest are 0 without centering */
    int64_t dots[2];  /* sum of dot */
    int64_t norm;     /* sum of the other side's squared offsets */
} hm_unit_statistics;

/* A unit's share of the centering correction to its weights. */
typedef struct {
    float offset, gradient;
} hm_correction;

/* How far the hidden offsets move towards each batch's mean. */
#define HM_OFFSET_RATE .01F

/* Velocities below this become 0, before they can decay into denormals. */
#define HM_TINY 0x1p-60F

/* Rounds to the nearest integer, which must be below 2^22 in size. */
HM_INLINE int32_t hm_round_scaled(float x, float scale)
{
    return (int32_t)(hm_float_bits(fmaf(x, scale, HM_ROUNDER)) - hm_float_bits(HM_ROUNDER));
}

/* Whether hm_round_scaled gave a grid value. It does not for NaN or for any larger weight. */
HM_INLINE bool hm_on_grid(int32_t rounded)
{
    return (uint32_t)rounded + HM_GRID_LIMIT <= 2 * HM_GRID_LIMIT;
}

HM_INLINE int32_t hm_offset(float mean)
{
    return hm_round_scaled(mean, (float)HM_OFFSET_ONE);
}

/* With as many chains as rows, only positive - negative matters, so one sum can hold both. */
HM_INLINE bool hm_balanced(hm_step step)
{
    return step.rows[HM_POSITIVE] == step.rows[HM_NEGATIVE];
}

/* The data's mean less the chains' mean, of sums whose terms count `unit` each. */
#define HM_CONTRAST(step, positive, negative, unit)                                                \
    (hm_balanced(step) ? (float)((positive) - (negative)) * ((step).per_row[0] * (unit))           \
                       : fmaf((float)(positive), (step).per_row[0] * (unit),                       \
                              -((float)(negative) * ((step).per_row[1] * (unit)))))

HM_INLINE float hm_next_velocity(hm_step step, float velocity, float gradient)
{
    const float next = fmaf(step.rate, gradient, step.momentum * velocity);
    return fabsf(next) < HM_TINY ? 0.F : next;
}

/* Updates a unit's bias, velocity and mean, which lie `stride` apart. */
HM_INLINE hm_correction hm_update_unit(hm_step step, int side, hm_unit_statistics s,
                                       HM_GLOBAL float *unit, size_t stride)
{
    const float own = side == HM_HIDDEN ? 1.F / HM_BYTE_ONE : 1.F;
    const float other = side == HM_HIDDEN ? 1.F : 1.F / HM_BYTE_ONE;
    const float per_offset = 1.F / HM_OFFSET_ONE;
    hm_correction plain = {0.F, HM_CONTRAST(step, s.count[0], s.count[1], own)};
    float gradient = plain.gradient;
    if (step.centering) {
        const float mean = unit[HM_MEAN * stride];
        const float cross = HM_CONTRAST(step, s.cross[0], s.cross[1], own * other * per_offset);
        const float dots = HM_CONTRAST(step, s.dots[0], s.dots[1], other * per_offset);
        const float norm = (float)s.norm * (per_offset * per_offset);
        plain.offset = (float)hm_offset(mean) * per_offset;
        gradient -= fmaf(-plain.gradient, norm, fmaf(-plain.offset, dots, cross));
        if (side == HM_HIDDEN) {
            const float seen = (float)s.count[0] * (step.per_row[0] * own);
            const float next = fmaf(HM_OFFSET_RATE, seen - mean, mean);
            unit[HM_MEAN * stride] = next < HM_TINY ? 0.F : next;
        }
    }
    const float velocity = hm_next_velocity(step, unit[HM_VELOCITY * stride], gradient);
    unit[HM_VELOCITY * stride] = velocity;
    unit[HM_BIAS * stride] += velocity;
    return plain;
}

/* A weight's next velocity, from the sums of visible bit times hidden byte in each phase. The
 * caller adds it to the weight. */
HM_INLINE float hm_weight_velocity(hm_step step, int32_t positive, int32_t negative,
                                   hm_correction visible, hm_correction hidden, float weight,
                                   float velocity)
{
    float gradient = HM_CONTRAST(step, positive, negative, 1.F / HM_BYTE_ONE);
    if (step.centering) {
        gradient = fmaf(-visible.offset, hidden.gradient, gradient);
        gradient = fmaf(-visible.gradient, hidden.offset, gradient);
    }
    return hm_next_velocity(step, velocity, fmaf(-step.decay, weight, gradient));
}

#endif
