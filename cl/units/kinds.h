/* The kinds of unit, and the two operations on a block of any of them. A kind's file has
 *     NAME_draw       writes an item's states, and its means if wanted; returns the events
 *     NAME_cumulant   gives the log of the sum of e^(input state) over the item's states
 * and if U(state) has parameters, its shape,
 *     NAME_reshape    moves them
 *     NAME_draw_one   gives one chain's value and mean, since a GPU would take too long for eight
 * src/units/kinds.c has its row on the host. */
#ifndef HM_KINDS_H
#define HM_KINDS_H

#include "cl/units/binary.h"
#include "cl/units/categorical.h"
#include "cl/units/drelu.h"
#include "cl/units/gaussian.h"

/* In the order of hm_visible_kind, and then those that are only ever hidden. In a mixed block, each
 * item is a group or a Gaussian unit: its `groups` are followed by the items' kinds. */
enum { HM_BINARY, HM_GAUSSIAN, HM_CATEGORICAL, HM_MIXED, HM_DRELU, HM_KIND_COUNT };

#define HM_EACH_PLAIN_KIND(KIND) KIND(HM_BINARY, hm_binary) KIND(HM_GAUSSIAN, hm_gaussian)
#define HM_EACH_SHAPED_KIND(KIND) KIND(HM_DRELU, hm_drelu)
#define HM_EACH_KIND(KIND)                                                                         \
    HM_EACH_PLAIN_KIND(KIND) KIND(HM_CATEGORICAL, hm_categorical) HM_EACH_SHAPED_KIND(KIND)

HM_INLINE bool hm_is_shaped(uint32_t kind)
{
#define HM_IS_KIND(number, name) kind == (number) ||
    return HM_EACH_SHAPED_KIND(HM_IS_KIND) false;
}

/* Also gives an item of a mixed block the number that its kind knows it by. */
HM_INLINE uint32_t hm_kind_of_item(const hm_block_job *job, uint32_t *item)
{
    if (job->shape.block.kind != HM_MIXED)
        return job->shape.block.kind;
    const uint32_t kind = job->groups[job->shape.block.items + 1 + *item];
    *item = kind == HM_CATEGORICAL ? *item : job->groups[*item];
    return kind;
}

HM_INLINE uint32_t hm_draw_item(const hm_block_job *job, uint32_t lane, uint32_t item)
{
    const uint32_t kind = hm_kind_of_item(job, &item);
#define HM_DRAW_KIND(number, name)                                                                 \
    if (kind == (number))                                                                          \
        return name##_draw(job, lane, item);
    HM_EACH_KIND(HM_DRAW_KIND)
    return 0;
}

HM_INLINE void hm_item_cumulant(const hm_block_job *job, uint32_t lane, uint32_t item,
                                float terms[HM_LANE])
{
    const uint32_t kind = hm_kind_of_item(job, &item);
#define HM_CUMULANT_OF_KIND(number, name)                                                          \
    if (kind == (number))                                                                          \
        name##_cumulant(job, lane, item, terms);
    HM_EACH_KIND(HM_CUMULANT_OF_KIND)
}

/* A block's terms in each chain's total, and those of the given side: see hm_energy. */
typedef struct {
    uint32_t summed_out, add;
    uint32_t given_units, given_stride, given_lane;
} hm_energy_shape;

typedef struct {
    hm_energy_shape shape;
    HM_GLOBAL const float *biases, *base; /* these four are the given side's */
    HM_GLOBAL const uint8_t *states;
    HM_GLOBAL const float *values;
    HM_GLOBAL int64_t *totals;
} hm_energy_job;

/* Adds a lane's terms number `first`, `first + spacing` and so on. */
HM_INLINE void hm_add_energy(const hm_block_job *tempered, const hm_energy_job *energy,
                             uint32_t lane, uint32_t first, uint32_t spacing,
                             int64_t totals[HM_LANE])
{
    hm_block_job cold = *tempered;
    cold.shape.ladder.lanes = 0;
    const hm_block_job *job = &cold;
    const hm_block block = job->shape.block;
    const hm_energy_shape shape = energy->shape;
    float terms[HM_LANE] = {0.F};
    for (uint32_t unit = first; unit < shape.given_units; unit += spacing) {
        HM_EACH_CHAIN (chain)
            terms[chain] = energy->biases[unit] - (energy->base ? energy->base[unit] : 0.F);
        hm_add_state_terms(energy->states, energy->values, shape.given_stride,
                           shape.given_lane + lane, unit, terms, totals);
    }
    for (uint32_t item = first; shape.summed_out && item < block.items; item += spacing) {
        hm_item_cumulant(job, lane, item, terms);
        HM_EACH_CHAIN (chain)
            totals[chain] += hm_fixed(terms[chain]);
    }
    for (uint32_t unit = block.first + first; !shape.summed_out && unit < block.end;
         unit += spacing) {
        hm_cell_inputs(job, lane, unit, terms);
        hm_add_state_terms(job->states, job->values, job->shape.stride, lane, unit, terms, totals);
    }
}

enum { HM_SUMMING = 1, HM_MOVING = 2 }; /* the two halves of reshaping, between which ranks meet */
enum { HM_SCALING = 4 };   /* in their place: multiplies the data by a gain for each unit */
enum { HM_HALF_SUMS = 4 }; /* of a unit in a phase, as in hm_half_moments */

typedef struct {
    uint32_t kind, work, units, stride;
    uint32_t rows[2]; /* by phase: of this rank when summing, and of all when moving */
    float per_row[2];
    float value_scale, rate;
    float bessel; /* rows / (rows - 1) of the data; 0 for one row, which has no variance */
} hm_reshaping_shape;

typedef struct {
    hm_reshaping_shape shape;
    HM_GLOBAL float *data, *chains; /* the hidden values */
    HM_GLOBAL int64_t *sums;        /* [unit][phase][HM_HALF_SUMS] */
    HM_GLOBAL float *unit_shapes;
} hm_reshaping_job;

/* Adds a unit's values in rows `first`, `first + spacing` and so on. */
HM_INLINE void hm_add_halves(const hm_reshaping_job *job, size_t phase, size_t unit, size_t first,
                             size_t spacing, int64_t sums[HM_HALF_SUMS])
{
    const hm_reshaping_shape s = job->shape;
    HM_GLOBAL const float *values = (phase ? job->chains : job->data) + unit;
    for (size_t row = first; row < (phase ? s.rows[1] : s.rows[0]); row += spacing) {
        const int64_t state = hm_round_scaled(values[row * s.stride], s.value_scale);
        const int64_t above = state > 0 ? state : 0;
        sums[0] += above;
        sums[1] += above - state;
        sums[2] += above * above;
        sums[3] += (above - state) * (above - state);
    }
}

HM_INLINE hm_half_moments hm_phase_moments(const hm_reshaping_job *job, size_t phase, size_t unit)
{
    const hm_reshaping_shape s = job->shape;
    HM_GLOBAL const int64_t *sums = job->sums + (2 * unit + phase) * HM_HALF_SUMS;
    const float per_size = (phase ? s.per_row[1] : s.per_row[0]) * hm_inverse_power(s.value_scale);
    const float per_square = per_size * hm_inverse_power(s.value_scale);
    const hm_half_moments moments = {{(float)sums[0] * per_size, (float)sums[1] * per_size},
                                     {(float)sums[2] * per_square, (float)sums[3] * per_square}};
    return moments;
}

HM_INLINE void hm_move_shape(const hm_reshaping_job *job, size_t unit)
{
    const hm_reshaping_shape s = job->shape;
    const hm_half_moments data = hm_phase_moments(job, HM_POSITIVE, unit);
    const hm_half_moments chains = hm_phase_moments(job, HM_NEGATIVE, unit);
    const float mean = data.sizes[0] - data.sizes[1];
    const float variance =
        s.bessel > 0.F ? fmaf(-mean, mean, data.squares[0] + data.squares[1]) * s.bessel : 1.F;
#define HM_RESHAPE_KIND(number, name)                                                              \
    if (s.kind == (number))                                                                        \
        name##_reshape(data, chains, variance, s.rate, job->unit_shapes + unit, s.stride);
    HM_EACH_SHAPED_KIND(HM_RESHAPE_KIND)
}

HM_INLINE void hm_scale_unit(const hm_reshaping_job *job, size_t unit, size_t first, size_t spacing)
{
    const hm_reshaping_shape s = job->shape;
    const float gain = job->unit_shapes[unit];
    for (size_t row = first; row < s.rows[0]; row += spacing) {
        HM_GLOBAL float *value = job->data + row * s.stride + unit;
        *value =
            (float)hm_round_scaled(*value * gain, s.value_scale) * hm_inverse_power(s.value_scale);
    }
}

HM_INLINE void hm_reshape_unit(const hm_reshaping_job *job, size_t unit)
{
    if (job->shape.work == HM_SCALING)
        hm_scale_unit(job, unit, 0, 1);
    for (size_t phase = 0; job->shape.work & HM_SUMMING && phase < 2; phase++) {
        int64_t sums[HM_HALF_SUMS] = {0};
        hm_add_halves(job, phase, unit, 0, 1, sums);
        for (size_t i = 0; i < HM_HALF_SUMS; i++)
            job->sums[(2 * unit + phase) * HM_HALF_SUMS + i] = sums[i];
    }
    if (job->shape.work & HM_MOVING)
        hm_move_shape(job, unit);
}

#endif
