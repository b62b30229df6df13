/* Products of real matrices, compiled both as C and as OpenCL C under the rules of arithmetic.h.
 *
 * The matrices are floats. A product rounds both to 16 bits, sums exactly, and then finishes each
 * sum in one of the ways that a network needs: forward, backward, or as a step of its weights. */
#ifndef HM_DENSE_H
#define HM_DENSE_H

#include "cl/shared/update.h"

/* ---- Rounding ---- */

enum { HM_SIGNED_LIMIT = 32767, HM_NO_AMAX = 0xffff };

/* How a product reads a matrix. Element x counts as the integer nearest to x * scale.
 *     scale = HM_LEVEL_ONE   probabilities, held within 0 and 65535; only on the left
 *     a power of two         held within +-32767
 *     0                      the largest power of two that the matrix's amax allows */
typedef struct {
    uint32_t pitch;      /* floats from one stored row to the next */
    uint32_t transposed; /* a stored row is a column of the factor */
    float scale;
    uint32_t amax;  /* its index among the amaxes */
    uint32_t first; /* the floats before the matrix in its buffer */
} hm_rounding;

/* An amax is the bits of the largest size in a matrix. Like a sum, it is the same in any order. */
HM_INLINE uint32_t hm_raise_amax(uint32_t amax, float x)
{
    const uint32_t size = hm_float_bits(x) & 0x7fffffffU;
    return size > amax ? size : amax;
}

/* Brings the amax to 15 bits. The bounds on it, 2^-30 and 2^30, keep denormals out of products. */
HM_INLINE float hm_amax_scale(uint32_t amax)
{
    const int32_t exponent = (int32_t)(amax >> 23) - 127;
    const int32_t held = exponent < -30 ? -30 : exponent > 30 ? 30 : exponent;
    return hm_bits_float((uint32_t)(127 + 14 - held) << 23);
}

typedef struct {
    float scale, low, high;
} hm_range;

HM_INLINE hm_range hm_range_at(float scale)
{
    const bool levels = scale == (float)HM_LEVEL_ONE;
    const hm_range range = {scale, levels ? 0.F : (float)-HM_SIGNED_LIMIT,
                            (float)(levels ? HM_LEVEL_ONE : HM_SIGNED_LIMIT)};
    return range;
}

HM_INLINE hm_range hm_range_of(hm_rounding rounding, HM_GLOBAL const uint32_t *amaxes)
{
    return hm_range_at(rounding.scale == 0.F ? hm_amax_scale(amaxes[rounding.amax])
                                             : rounding.scale);
}

HM_INLINE int32_t hm_round_into(hm_range range, float x)
{
    return hm_round_scaled(hm_clamp(x * range.scale, range.low, range.high), 1.F);
}

HM_INLINE size_t hm_place(hm_rounding rounding, size_t row, size_t column)
{
    return rounding.first +
           (rounding.transposed ? column * rounding.pitch + row : row * rounding.pitch + column);
}

/* ---- Dropout ---- */

/* Which units a batch does without: a function of the key, the row and the unit. */
typedef struct {
    uint32_t key;
    uint32_t chance; /* of 2^32 */
} hm_dropout;

HM_INLINE float hm_unless_dropped(hm_dropout dropout, uint32_t row, uint32_t unit, float value)
{
    return hm_hash32(hm_hash32(dropout.key, row), unit) < dropout.chance ? 0.F : value;
}

/* ---- Batches ---- */

/* How data cells become floats: (level - zero) * step; or 1 in the column that the first names. */
typedef struct {
    uint32_t columns, depth, pitch;
    float zero, step;
    hm_dropout dropout;
    uint32_t one_hot;
    uint32_t sampled; /* or as the bits that they become in a batch of states */
} hm_conversion;

HM_INLINE float hm_converted(hm_conversion c, HM_GLOBAL const uint8_t *cells, uint32_t row,
                             size_t column)
{
    if (c.one_hot)
        return hm_level_at(cells, c.depth, 0) == column ? 1.F : 0.F;
    const float value = ((float)hm_level_at(cells, c.depth, column) - c.zero) * c.step;
    return hm_unless_dropped(c.dropout, row, (uint32_t)column, value);
}

HM_INLINE float hm_gathered_value(hm_conversion c, HM_GLOBAL const uint8_t *cells, uint32_t slot,
                                  uint32_t slot_key, uint32_t column)
{
    return c.sampled ? (float)hm_sample_level(hm_level_at(cells, c.depth, column), slot_key, column)
                     : hm_converted(c, cells, slot, column);
}

/* ---- Finishing ---- */

/* With s for a sum, in the units of the floats and times the gain: */
enum {
    HM_SUMS,         /* the outputs are the sums themselves, as int64 */
    HM_INPUTS,       /* the same, as [lane][pitch][8] */
    HM_FORWARD,      /* y = s + bias, or its sigmoid; the output is y after dropout, or the residual
                        value - y */
    HM_BACKWARD,     /* the output is s, or s value (1 - value) behind a sigmoid */
    HM_STEP_WEIGHTS, /* the outputs are weights, and s is their gradient times the batch's rows;
                        their last row holds biases, without gain, decay or a part in the amax */
};

/* [rows][columns] from [rows][terms] times [terms][columns]. */
typedef struct {
    uint32_t rows, columns, terms;
    hm_rounding left, right;
    uint32_t finish, sigmoid, residual;
    float gain;
    uint32_t pitch;     /* of the outputs, values, velocities and squares */
    uint32_t amax;      /* that the outputs raise, or HM_NO_AMAX */
    uint32_t first_row; /* of `biases`, at that pitch, or of the outputs of HM_SUMS */
    hm_dropout dropout;
    hm_step step;
} hm_dense_shape;

/* Those that a finish does not use are NULL. On a tape, they are an item's own copies. */
#ifdef TAPE
#define HM_ARRAY
#else
#define HM_ARRAY HM_GLOBAL
#endif
typedef struct {
    HM_ARRAY float *outputs;
    HM_ARRAY const float *biases, *values;
    HM_ARRAY float *velocities, *squares;
} hm_dense_arrays;

/* Where some neighbouring sums of a row are: in the product, in its arrays, and in `biases`. */
typedef struct {
    uint32_t row, column, count;
    size_t at, bias;
} hm_strip;

HM_INLINE hm_strip hm_strip_at(const hm_dense_shape *s, uint32_t row, uint32_t column,
                               uint32_t count)
{
    const hm_strip strip = {row, column, count, (size_t)row * s->pitch + column,
                            (size_t)s->first_row * s->pitch + column};
    return strip;
}

/* What 1 in a sum stands for. */
HM_INLINE float hm_sum_unit(hm_range left, hm_range right)
{
    const float per_left =
        left.scale == (float)HM_LEVEL_ONE ? 1.F / HM_LEVEL_ONE : hm_inverse_power(left.scale);
    return per_left * hm_inverse_power(right.scale);
}

HM_INLINE bool hm_keeps_sums(const hm_dense_shape *s)
{
    return s->finish == HM_SUMS || s->finish == HM_INPUTS;
}

HM_INLINE bool hm_holds_biases(const hm_dense_shape *s, uint32_t row)
{
    return s->finish == HM_STEP_WEIGHTS && row + 1 == s->rows;
}

HM_INLINE size_t hm_sum_place(const hm_dense_shape *s, size_t row, size_t column)
{
    return s->finish == HM_SUMS ? (s->first_row + row) * s->pitch + column
                                : (row / HM_LANE * s->pitch + column) * HM_LANE + row % HM_LANE;
}

/* Each of these finishes a strip of sums, and leaves the outputs in `x`. */

HM_INLINE void hm_finish_forward(const hm_dense_shape *s, hm_dense_arrays a, float unit,
                                 hm_strip place, float *x)
{
    const float factor = unit * s->gain;
    const uint32_t count = place.count;
    const hm_dropout dropout = s->dropout;
    for (size_t i = 0; i < count; i++)
        x[i] = fmaf(x[i], factor, a.biases ? a.biases[place.bias + i] : 0.F);
    if (s->sigmoid)
        for (size_t i = 0; i < count; i++)
            x[i] = hm_sigmoid(x[i]);
    if (dropout.chance)
        for (uint32_t i = 0; i < count; i++)
            x[i] = hm_unless_dropped(dropout, place.row, place.column + i, x[i]);
    if (s->residual)
        for (size_t i = 0; i < count; i++)
            x[i] = hm_flush(a.values[place.at + i] - x[i], HM_TINY);
}

HM_INLINE void hm_finish_backward(const hm_dense_shape *s, hm_dense_arrays a, float unit, size_t at,
                                  uint32_t count, float *x)
{
    const float factor = unit * s->gain;
    for (size_t i = 0; i < count; i++)
        x[i] *= factor;
    if (s->sigmoid)
        for (size_t i = 0; i < count; i++) {
            const float value = a.values[at + i];
            x[i] = hm_flush(x[i] * fmaf(-value, value, value), HM_TINY);
        }
}

HM_INLINE void hm_finish_step(const hm_dense_shape *s, hm_dense_arrays a, float unit, size_t at,
                              bool biases, uint32_t count, float *x)
{
    const hm_step step = s->step;
    const float factor = unit * step.per_row[HM_POSITIVE] * (biases ? 1.F : s->gain);
    const float decay = biases ? 0.F : step.decay;
    for (size_t i = 0; i < count; i++)
        x[i] = fmaf(-decay, a.outputs[at + i], x[i] * factor);
    if (step.adam)
        for (size_t i = 0; i < count; i++) {
            float velocity = a.velocities[at + i];
            float square = a.squares[at + i];
            x[i] = hm_adam(step, x[i], &velocity, &square);
            a.velocities[at + i] = velocity;
            a.squares[at + i] = square;
        }
    else
        for (size_t i = 0; i < count; i++)
            x[i] = a.velocities[at + i] = hm_next_velocity(step, a.velocities[at + i], x[i]);
    for (size_t i = 0; i < count; i++)
        x[i] = hm_flush(a.outputs[at + i] + x[i], HM_TINY);
}

/* Any finish that does not keep the sums. Stores the outputs, and returns their amax. */
HM_INLINE uint32_t hm_finish_sums(const hm_dense_shape *s, hm_dense_arrays a, float unit,
                                  hm_strip place, float *x)
{
    const size_t at = place.at;
    const uint32_t count = place.count;
    const bool biases = hm_holds_biases(s, place.row);
    if (s->finish == HM_FORWARD)
        hm_finish_forward(s, a, unit, place, x);
    else if (s->finish == HM_BACKWARD)
        hm_finish_backward(s, a, unit, at, count, x);
    else
        hm_finish_step(s, a, unit, at, biases, count, x);
    uint32_t amax = 0;
    for (size_t i = 0; i < count; i++) {
        a.outputs[at + i] = x[i];
        amax = hm_raise_amax(amax, x[i]);
    }
    return biases ? 0 : amax;
}

/* ---- Softmax ---- */

/* Replaces a group's inputs by target - softmax, and returns their amax. The total is summed as
 * integers of 2^-40. */
HM_INLINE uint32_t hm_softmax_errors(HM_GLOBAL float *x, HM_GLOBAL const float *targets,
                                     uint32_t count)
{
    float top = x[0];
    for (uint32_t i = 1; i < count; i++)
        top = x[i] > top ? x[i] : top;
    int64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += (int64_t)(hm_exp(x[i] - top) * 0x1p40F);
    const float scale = hm_reciprocal((float)total * 0x1p-40F);
    uint32_t amax = 0;
    for (uint32_t i = 0; i < count; i++) {
        x[i] = hm_flush(fmaf(-hm_exp(x[i] - top), scale, targets[i]), HM_TINY);
        amax = hm_raise_amax(amax, x[i]);
    }
    return amax;
}

#endif
