/* Samples a tile of units in a chunk of chains. A vector holds neighbouring units, each with its
 * own generator, and a lane's 8 chains take turns. */
#ifndef HM_BACKEND_CPU_KERNELS_ACTIVATE_H
#define HM_BACKEND_CPU_KERNELS_ACTIVATE_H

#include "elements.h"
#include "product.h"

static void bits_of_states(const hm_product_job *job, part own, size_t first_word, size_t words,
                           hm_workspace *workspace)
{
    const hm_units *from = job->activation->from;
    const size_t stride = job->rbm->stride[!job->activation->target];
    for (size_t row = 0; row < own.rows; row += HM_LANE) {
        const size_t lane = from->first_lane + (own.first_row + row) / HM_LANE;
        const uint8_t *states = (const uint8_t *)from->states.handle + lane * stride;
        for (size_t word = 0; word < words; word++)
            UNROLLED (chain, HM_LANE)
                workspace->bits[word][row + chain] =
                    collect_bits(states + (first_word + word) * 64, chain);
    }
}

/* `inputs` has the lane's first `chains` rows. */
INLINE void sample_lane(const hm_product_job *job, size_t tile, size_t lane, size_t chains,
                        hm_sums *inputs, bool probabilities)
{
    const hm_rbm *rbm = job->rbm;
    const int target = job->activation->target;
    const hm_units to = *job->activation->to;
    const size_t stride = rbm->stride[target];
    const size_t units = tile_units(rbm, target, tile);
    const float *biases = (const float *)rbm->parameters[target].handle + HM_BIAS * stride;
    const hm_ladder ladder = job->activation->tempering.ladder;
    const float *base = job->activation->tempering.base.handle;
    const float beta = ladder.lanes ? hm_beta(ladder, lane) : 1;
    const floats slope = all(hm_slope(rbm->step * beta));
    const bool converted = is_long(rbm, target);

    for (size_t i = 0; i < units; i += WIDTH) {
        const size_t unit = tile * HM_TILE + i;
        const size_t cell = lane * stride + unit;
        uints *words = (uints *)((uint32_t *)to.generators.handle + 4 * stride * lane + unit);
        const size_t gap = stride / WIDTH;
        generators g = {words[0], words[gap], words[2 * gap], words[3 * gap]};
        floats bias = *(const floats *)(biases + unit);
        if (ladder.lanes)
            bias = tempered_bias(beta, bias,
                                 target == HM_VISIBLE ? *(const floats *)(base + unit) : all(0));
        const floats intercepts = intercept(bias);

        /* Stage by stage, so that the chains' long calculations overlap. */
        floats odds[HM_LANE];
        floats uniforms[HM_LANE];
        UNROLLED (chain, HM_LANE) {
            const ints sum = *(const ints *)&inputs[chain][i];
            floats input = (floats)sum;
            if (!converted)
                input = to_floats(sum);
            odds[chain] = odds_against(input, slope, intercepts);
            uniforms[chain] = uniform(draw(&g));
        }
        words[0] = g.x, words[gap] = g.y, words[2 * gap] = g.z, words[3 * gap] = g.w;

        const uints real = (uints)(element_numbers() < (int32_t)(units - i));
        uints states = {0};
        UNROLLED (chain, HM_LANE)
            states |= fires(odds[chain], uniforms[chain]) & 1U << chain;
        store_bytes((uint8_t *)to.states.handle + cell, states & real & ((1U << chains) - 1));
        if (!probabilities)
            continue;
        uints bytes[2] = {0};
        UNROLLED (chain, HM_LANE)
            bytes[chain / 4] |= probability_byte(odds[chain], uniforms[chain]) << chain % 4 * 8;
        UNROLLED (half, 2)
            bytes[half] &= real & (uint32_t)(UINT64_MAX >> (64 - 8 * chains) >> 32 * half);
        store_halves((uint8_t *)to.probabilities.handle + cell * HM_LANE, bytes);
    }
}

static void report_inputs(const hm_product_job *job, part own, hm_workspace *workspace)
{
    const int target = job->activation->target;
    for (size_t row = own.rows; row % HM_LANE; row++) {
        memset(workspace->sums[0][row], 0, sizeof(hm_sums));
        if (is_long(job->rbm, target))
            memset(workspace->totals[row], 0, sizeof *workspace->totals);
    }
    for (size_t row = 0; row < own.rows; row += HM_LANE) {
        const size_t cell =
            (own.first_row + row) / HM_LANE * job->rbm->stride[target] + own.tile * HM_TILE;
        int64_t *inputs = (int64_t *)job->activation->to->inputs.handle + cell * HM_LANE;
        if (is_long(job->rbm, target))
            report_totals(workspace, row, HM_LANE, inputs);
        else
            report_sums(workspace, row, inputs);
    }
}

/* Leaves the workspace's first sums, which are floats if they are long. */
static void sum_inputs(const hm_product_job *job, part own, hm_workspace *workspace)
{
    const hm_activation *activation = job->activation;
    hm_sums *inputs = workspace->sums[0];
    sum_weights(job, activation->target, own, tile_units(job->rbm, activation->target, own.tile),
                bits_of_states, false, workspace);
    if (activation->to->inputs.handle)
        report_inputs(job, own, workspace);
    for (size_t row = 0; is_long(job->rbm, activation->target) && row < own.rows; row++)
        for (size_t i = 0; i < HM_TILE; i += WIDTH)
            *(floats *)&inputs[row][i] = totals_to_floats(&workspace->totals[row][i]);
}

static void activate_part(const hm_product_job *job, part own, hm_workspace *workspace)
{
    sum_inputs(job, own, workspace);
    for (size_t row = 0; job->activation->to->generators.handle && row < own.rows; row += HM_LANE)
        sample_lane(job, own.tile, (own.first_row + row) / HM_LANE,
                    hm_smaller(HM_LANE, own.rows - row), workspace->sums[0] + row,
                    job->activation->probabilities);
}

static void activate(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_product_job *job = context;
    activate_part(job, begin_part(job->split, task, workspace), workspace);
}

#endif
