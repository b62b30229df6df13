/* hm_categorical_draw for one chain to a thread, with the group in registers. It has up to WIDEST
 * units. Those beyond it have the input -infinity, and add 2^-100 to a sum of 1 or more, which
 * changes nothing. */
#include "cl/nvidia/tensor.cl"

#define CHOICE_BITS (WIDEST > 32 ? 6 : WIDEST > 16 ? 5 : WIDEST > 8 ? 4 : 3)

/* As hm_group_powers, in place. */
HM_INLINE float sum_powers(float x[WIDEST], float *top)
{
    float tops[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    UNROLLED (i, WIDEST)
        tops[i % 4] = fmax(tops[i % 4], x[i]);
    *top = fmax(fmax(tops[0], tops[1]), fmax(tops[2], tops[3]));
    float sum = 0.F;
    UNROLLED (i, WIDEST)
        sum += x[i] = hm_exp2(fmax((x[i] - *top) * HM_LOG2_E, -HM_EXP_LIMIT));
    return sum;
}

/* Gives each bit of the unit that the chain takes, from all threads of the warp. */
HM_INLINE void vote_for_unit(const float x[WIDEST], float sum, float uniform, uint count,
                             uint votes[CHOICE_BITS])
{
    const float scale = hm_reciprocal(sum);
    float running = 0.F;
    float beyond = 0.F; /* counts running > uniform, without the scarce integer units */
    UNROLLED (i, WIDEST - 1) {
        running += x[i] * scale;
        beyond += hm_clamp(fma(running, 0x1p60F, uniform * -0x1p60F), 0.F, 1.F);
    }
    const uint chosen = WIDEST - 1 - hm_round_scaled(beyond, 1.F);
    UNROLLED (bit, CHOICE_BITS)
        votes[bit] = vote(min(chosen, count - 1) >> bit & 1);
}

/* A bit for each thread whose chain took the unit. */
HM_INLINE uint takers_of(uint unit, const uint votes[CHOICE_BITS])
{
    uint chains = ~0U;
    UNROLLED (bit, CHOICE_BITS)
        chains &= votes[bit] ^ ((unit >> bit & 1) - 1);
    return chains;
}

/* The 8 threads of a cell all follow its generator, and each keeps its chain's number. */
HM_INLINE float draw_own_uniform(hm_generator *generator)
{
    uint own = 0;
    UNROLLED (chain, HM_LANE) {
        const uint draw = hm_draw(generator);
        own = chain == THREAD % HM_LANE ? draw : own;
    }
    return hm_uniform(own);
}
