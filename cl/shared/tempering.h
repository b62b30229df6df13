/* Chains at other temperatures, compiled both as C and as OpenCL C under the rules of arithmetic.h.
 *
 * Between a base of independent visible units with biases a0, and the model, lie
 *     p(v, h) ~ exp(a0.v + beta U)      U = (a - a0).v + b.h + v'Wh
 * for beta from 0 to 1. U is a state's log ratio: the base's energy less the model's. */
#ifndef HM_TEMPERING_H
#define HM_TEMPERING_H

#include "cl/shared/arithmetic.h"

/* Terms of a sum over a layer are n / HM_FIXED_ONE. Within the limit, 2^20 of them fit 63 bits. */
#define HM_FIXED_ONE 0x1p24F
#define HM_FIXED_LIMIT 0x1p18F

HM_INLINE int64_t hm_fixed(float x)
{
    return (int64_t)(hm_clamp(x, -HM_FIXED_LIMIT, HM_FIXED_LIMIT) * HM_FIXED_ONE);
}

/* A unit's input, from a sum over states. */
HM_INLINE float hm_input(int64_t sum, float step, float bias)
{
    return fmaf((float)hm_whole(sum), step, bias);
}

/* Rung r is the r-th run of `lanes` lanes, and has the inverse temperature beta - r spacing. */
typedef struct {
    float beta, spacing;
    uint32_t lanes; /* 0 for no tempering at all */
} hm_ladder;

HM_INLINE float hm_beta(hm_ladder ladder, uint32_t lane)
{
    const uint32_t rung = lane / ladder.lanes;
    return fmaf(-(float)rung, ladder.spacing, ladder.beta);
}

HM_INLINE float hm_tempered_bias(float beta, float bias, float base)
{
    return fmaf(beta, bias - base, base);
}

/* A unit's input is sum * step + bias. */
typedef struct {
    float step, bias;
} hm_input_rule;

/* The same at a lane's temperature. `base` is optional. */
HM_INLINE hm_input_rule hm_tempered_rule(hm_input_rule rule, hm_ladder ladder, uint32_t lane,
                                         HM_GLOBAL const float *base, size_t unit)
{
    if (ladder.lanes) {
        const float beta = hm_beta(ladder, lane);
        rule.step *= beta;
        rule.bias = hm_tempered_bias(beta, rule.bias, base ? base[unit] : 0.F);
    }
    return rule;
}

/* Metropolis's rule, for a gain in fixed point. */
HM_INLINE uint32_t hm_accepts(int64_t gain, float scale, uint32_t key, uint32_t row)
{
    return hm_uniform(hm_hash32(key, row)) < hm_exp((float)gain * (scale * (1 / HM_FIXED_ONE)));
}

/* Negative free energies of chains and of the states that they are offered, under the model and
 * under the rung that those came from. */
typedef struct {
    HM_GLOBAL const int64_t *own, *own_on_rung, *offered, *offered_on_rung;
} hm_offer_energies;

HM_INLINE int64_t hm_offer_gain(hm_offer_energies e, size_t row)
{
    return (e.offered[row] - e.offered_on_rung[row]) - (e.own[row] - e.own_on_rung[row]);
}

/* A bit for each chain of a lane that takes its offer. */
HM_INLINE uint32_t hm_takers(hm_offer_energies energies, uint32_t key, uint32_t lane)
{
    uint32_t takers = 0;
    for (uint32_t row = lane * HM_LANE; row < (lane + 1) * HM_LANE; row++)
        takers |= hm_accepts(hm_offer_gain(energies, row), 1.F, key, row) << row % HM_LANE;
    return takers;
}

/* Each chain flips one hidden unit, which the key chooses. */
typedef struct {
    uint32_t rows, first_row; /* of this rank, and those of earlier ones */
    uint32_t units, stride;
    uint32_t keys[2]; /* of the units, and of their acceptance */
} hm_flips;

/* The bit that a row flips, counted from the first of the states. Given the negative energies
 * before and after a first flip, it flips back only where Metropolis's rule refuses; otherwise -1.
 */
HM_INLINE int64_t hm_flipped_bit(hm_flips flips, HM_GLOBAL const int64_t *before,
                                 HM_GLOBAL const int64_t *after, uint32_t row)
{
    if (after && hm_accepts(after[row] - before[row], 1.F, flips.keys[1], flips.first_row + row))
        return -1;
    const uint32_t unit = hm_hash32(flips.keys[0], flips.first_row + row) % flips.units;
    return ((int64_t)(row / HM_LANE) * flips.stride + unit) * HM_LANE + row % HM_LANE;
}

/* One round of offers to trade places: from rungs first_rung, first_rung + 2, ... to the next. */
typedef struct {
    hm_ladder ladder;
    uint32_t first_rung, pairs;
    uint32_t key;         /* of this round's random numbers */
    uint32_t absent_rows; /* of each rung, which other ranks hold: they take random numbers too */
} hm_round;

/* The colder lane of each of a round's pairs * ladder.lanes offers. */
HM_INLINE uint32_t hm_offering_lane(hm_round offers, uint32_t index)
{
    const uint32_t lanes = offers.ladder.lanes;
    return (offers.first_rung + index / lanes * 2) * lanes + index % lanes;
}

/* A bit for each chain of a lane that trades places with the one a rung hotter. Metropolis's rule
 * accepts with probability exp(spacing (U hotter - U colder)). */
HM_INLINE uint32_t hm_accepted(hm_round offers, HM_GLOBAL const int64_t *totals, uint32_t lane)
{
    const uint32_t key = hm_skip32(offers.key, lane / offers.ladder.lanes * offers.absent_rows);
    uint32_t accepted = 0;
    for (uint32_t chain = 0; chain < HM_LANE; chain++) {
        const uint32_t row = lane * HM_LANE + chain;
        const int64_t gain = totals[row + offers.ladder.lanes * HM_LANE] - totals[row];
        accepted |= hm_accepts(gain, offers.ladder.spacing, key, row) << chain;
    }
    return accepted;
}

#endif
