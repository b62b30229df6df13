/* What every kind of unit works on, compiled both as C and as OpenCL C under the rules of
 * arithmetic.h. A product has already summed the inputs. The functions of a kind, in cl/units, each
 * take one item in the 8 chains of one lane. */
#ifndef HM_BLOCK_H
#define HM_BLOCK_H

#include "cl/shared/tempering.h"
#include "cl/shared/update.h"

/* OpenCL keeps arrays in registers only if their loops are unrolled, and GCC makes vectors of loops
 * only if they are not. Unrolled on both are what cannot be a vector, or the next loop would wait
 * for its stores, and the draws whose vectors run across units. */
#ifdef __OPENCL_VERSION__
#define HM_LOOP_HINT _Pragma("unroll")
#define HM_UNROLL _Pragma("unroll")
#define HM_ROLL _Pragma("unroll 1")
#else
#define HM_LOOP_HINT _Pragma("GCC unroll 1")
#define HM_UNROLL _Pragma("GCC unroll 8")
#define HM_ROLL HM_LOOP_HINT
#endif
#define HM_EACH_IN_TURN(chain) HM_UNROLL for (uint32_t chain = 0; (chain) < HM_LANE; (chain)++)
#define HM_EACH_CHAIN_ROLLED(chain) HM_ROLL for (uint32_t chain = 0; (chain) < HM_LANE; (chain)++)
#define HM_EACH_CHAIN(chain) HM_LOOP_HINT for (uint32_t chain = 0; (chain) < HM_LANE; (chain)++)

/* A run of units of one kind. An item is a group of one-hot units, or else one unit. */
typedef struct {
    uint32_t kind;
    uint32_t first, end;
    uint32_t first_group, items;
} hm_block;

typedef struct {
    hm_block block;
    uint32_t stride, rows;
    float step;        /* of the inputs' sums */
    float value_scale; /* 1 / the step of real states, a power of two */
    hm_ladder ladder;
} hm_block_shape;

/* A block in a set of chains. Buffers are as in hm_units, and null where they are not wanted. On
 * the host, each pointer is a buffer's handle. */
typedef struct {
    hm_block_shape shape;
    HM_GLOBAL const float *parameters, *unit_shapes, *base;
    HM_GLOBAL const uint32_t *groups; /* each one's first unit, and then the end */
    HM_GLOBAL const int64_t *inputs;
    HM_GLOBAL uint32_t *generators;
    HM_GLOBAL uint8_t *states, *bytes;
    HM_GLOBAL float *values, *means, *scratch;
    HM_GLOBAL const uint8_t *missing; /* see hm_activation */
#ifdef TAPE
    bool holds_sums; /* of its one cell, in place of `inputs` */
    int64_t sums[HM_LANE];
#endif
} hm_block_job;

HM_INLINE size_t hm_cell_at(const hm_block_job *job, size_t lane, size_t unit)
{
    return lane * job->shape.stride + unit;
}

HM_INLINE int64_t hm_cell_sum(const hm_block_job *job, size_t lane, size_t unit, size_t chain)
{
#ifdef TAPE
    if (job->holds_sums)
        return job->sums[chain];
#endif
    return job->inputs[hm_cell_at(job, lane, unit) * HM_LANE + chain];
}

/* Where a chain's unit lies in a matrix of rows. */
HM_INLINE size_t hm_in_row(size_t stride, size_t lane, size_t chain, size_t unit)
{
    return (lane * HM_LANE + chain) * stride + unit;
}

HM_INLINE bool hm_live(const hm_block_job *job, uint32_t lane, uint32_t chain)
{
    return lane * HM_LANE + chain < job->shape.rows;
}

HM_INLINE hm_input_rule hm_rule_of(const hm_block_job *job, uint32_t lane, size_t unit)
{
    const hm_input_rule rule = {job->shape.step, job->parameters[unit]};
    return hm_tempered_rule(rule, job->shape.ladder, lane, job->base, unit);
}

HM_INLINE void hm_cell_inputs(const hm_block_job *job, uint32_t lane, size_t unit,
                              float inputs[HM_LANE])
{
    const hm_input_rule rule = hm_rule_of(job, lane, unit);
    HM_EACH_IN_TURN (chain)
        inputs[chain] = hm_input(hm_cell_sum(job, lane, unit, chain), rule.step, rule.bias);
}

HM_INLINE void hm_cell_uniforms(const hm_block_job *job, size_t lane, size_t unit,
                                float uniforms[HM_LANE])
{
    const size_t stride = job->shape.stride;
    HM_GLOBAL uint32_t *words = job->generators + 4 * stride * lane + unit;
    hm_generator generator = hm_load_generator(words, stride);
    HM_EACH_IN_TURN (chain)
        uniforms[chain] = hm_uniform(hm_draw(&generator));
    hm_store_generator(words, stride, generator);
}

/* To `values` or `means`, if that is wanted. */
HM_INLINE void hm_store_reals(const hm_block_job *job, HM_GLOBAL float *rows, uint32_t lane,
                              size_t unit, const float reals[HM_LANE])
{
    if (rows)
        HM_EACH_IN_TURN (chain)
            rows[hm_in_row(job->shape.stride, lane, chain, unit)] =
                hm_live(job, lane, chain) ? reals[chain] : 0.F;
}

/* Real states lie on a 16-bit grid, so that products take them exactly. Returns the events. */
HM_INLINE uint32_t hm_round_value(const hm_block_job *job, uint32_t lane, uint32_t chain,
                                  float *value)
{
    const int32_t rounded = hm_round_scaled(*value, job->shape.value_scale);
    *value = (float)(hm_on_grid(rounded) ? rounded : 0) * hm_inverse_power(job->shape.value_scale);
    return hm_on_grid(rounded) || !hm_live(job, lane, chain) ? 0 : HM_RUNAWAY;
}

HM_INLINE uint32_t hm_store_values(const hm_block_job *job, uint32_t lane, size_t unit,
                                   float values[HM_LANE], const float means[HM_LANE])
{
    uint32_t events = 0;
    HM_EACH_IN_TURN (chain)
        events |= hm_round_value(job, lane, chain, &values[chain]);
    hm_store_reals(job, job->values, lane, unit, values);
    hm_store_reals(job, job->means, lane, unit, means);
    return events;
}

HM_INLINE void hm_store_bits(const hm_block_job *job, uint32_t lane, size_t unit, uint32_t bits)
{
    job->states[hm_cell_at(job, lane, unit)] = (uint8_t)bits;
    if (job->values)
        HM_EACH_CHAIN (chain)
            job->values[hm_in_row(job->shape.stride, lane, chain, unit)] =
                (float)(bits >> chain & 1);
}

/* Adds hm_fixed(state * factor), for states of either form. */
HM_INLINE void hm_add_state_terms(HM_GLOBAL const uint8_t *states, HM_GLOBAL const float *values,
                                  size_t stride, size_t lane, size_t unit,
                                  const float factors[HM_LANE], int64_t totals[HM_LANE])
{
    const uint32_t bits = values ? 0 : states[lane * stride + unit];
    HM_EACH_CHAIN (chain) {
        const float state =
            values ? values[hm_in_row(stride, lane, chain, unit)] : (float)(bits >> chain & 1);
        totals[chain] += hm_fixed(state * factors[chain]);
    }
}

/* What a real unit's shape learns from: one phase's means of |state| and of its square, counted
 * only where it is above 0, and only where it is below. */
typedef struct {
    float sizes[2], squares[2];
} hm_half_moments;

#endif
