/* Binary units: P(1 | input x) = sigmoid(x), and the cumulant is softplus(x). */
#ifndef HM_UNITS_BINARY_H
#define HM_UNITS_BINARY_H

#include "cl/shared/block.h"

HM_INLINE uint32_t hm_binary_draw(const hm_block_job *job, uint32_t lane, size_t item)
{
    const size_t unit = job->shape.block.first + item;
    const size_t first = hm_cell_at(job, lane, unit) * HM_LANE;
    const hm_input_rule rule = hm_rule_of(job, lane, unit);
    float uniforms[HM_LANE];
    float means[HM_LANE];
    hm_cell_uniforms(job, lane, unit, uniforms);
    uint32_t bits = 0;
    HM_EACH_IN_TURN (chain) {
        const float sum = (float)hm_whole(hm_cell_sum(job, lane, unit, chain));
        const float odds = hm_odds_against(sum, hm_slope(rule.step), hm_intercept(rule.bias));
        means[chain] = hm_reciprocal(1.F + odds);
        bits |= (hm_live(job, lane, chain) & hm_fires(odds, uniforms[chain])) << chain;
    }
    hm_store_bits(job, lane, unit, bits);
    hm_store_reals(job, job->means, lane, unit, means);
    if (job->bytes)
        HM_EACH_CHAIN (chain)
            job->bytes[first + chain] =
                hm_live(job, lane, chain) ? (uint8_t)hm_dither(means[chain], uniforms[chain]) : 0;
    return 0;
}

HM_INLINE void hm_binary_cumulant(const hm_block_job *job, uint32_t lane, uint32_t item,
                                  float terms[HM_LANE])
{
    hm_cell_inputs(job, lane, job->shape.block.first + item, terms);
    HM_EACH_CHAIN (chain)
        terms[chain] = hm_softplus(terms[chain]);
}

#endif
