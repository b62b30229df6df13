/* Samples categorical units with the bits of hm_categorical_draw, while their sums are in the
 * cache. A group's sums are floats in the units' order, so a vector holds neighbouring chains. A
 * task takes the groups that end in a run of tiles; no group is wider than a tile, so it has one.
 */
#ifndef HM_BACKEND_CPU_KERNELS_GROUPS_H
#define HM_BACKEND_CPU_KERNELS_GROUPS_H

#include "activate.h"
#include "base/groups.h"

enum {
    BAND = (WIDTH + HM_LANE - 1) / HM_LANE * HM_LANE, /* chains that are drawn together */
    BAND_VECTORS = BAND / WIDTH,
    RING = 2 * HM_TILE, /* units: a tile, and what is left of a group from the one before */
};

typedef floats band[BAND_VECTORS]; /* of one unit */

/* Turns a band's sums for the first `units` of a tile into their inputs. */
INLINE void turn_inputs(const hm_block_job *block, part own, size_t row, size_t units,
                        const hm_workspace *workspace, band *ring)
{
    const hm_ladder ladder = block->shape.ladder;
    const float *base = block->base;
    float betas[BAND / HM_LANE];
    UNROLLED (lane, BAND / HM_LANE)
        betas[lane] = ladder.lanes ? hm_beta(ladder, (own.first_row + row) / HM_LANE + lane) : 1;
    for (size_t i = 0; i < units; i += WIDTH) {
        const size_t unit = own.tile * HM_TILE + i;
        floats bias[BAND / HM_LANE];
        UNROLLED (lane, BAND / HM_LANE) {
            bias[lane] = *(const floats *)(block->parameters + unit);
            if (ladder.lanes)
                bias[lane] = tempered_bias(betas[lane], bias[lane],
                                           base ? *(const floats *)(base + unit) : all(0));
        }
        UNROLLED (v, BAND_VECTORS) {
            uints square[WIDTH];
            UNROLLED (chain, WIDTH) {
                const ints sum = *(const ints *)&workspace->sums[0][row + v * WIDTH + chain][i];
                square[chain] =
                    (uints)fused(to_floats(sum), all(block->shape.step * betas[chain / HM_LANE]),
                                 bias[chain / HM_LANE]);
            }
            transpose(square);
            UNROLLED (j, WIDTH)
                ring[unit % RING + j][v] = (floats)square[j];
        }
    }
}

/* Of `count` units from `first` on. Returns `sum` with them added. */
INLINE floats add_powers(const band *ring, size_t v, size_t first, size_t count, floats top,
                         floats sum, floats *powers)
{
    floats x[AT_ONCE];
    UNROLLED (i, count)
        x[i] = ring[(first + i) % RING][v] - top;
    exponentials(x, count);
    UNROLLED (i, count)
        sum += powers[i] = x[i];
    return sum;
}

/* Each chain's choice, counted from the group's first unit. */
INLINE void choose_units(const band *ring, size_t first, size_t count, const floats *uniforms,
                         ints chosen[BAND_VECTORS])
{
    UNROLLED (v, BAND_VECTORS) {
        floats powers[HM_TILE];
        floats top = all(-INFINITY);
        for (size_t i = 0; i < count; i++)
            top = clamp(top, ring[(first + i) % RING][v], all(INFINITY));
        floats sum = {0};
        size_t done = 0;
        for (; done + AT_ONCE <= count; done += AT_ONCE)
            sum = add_powers(ring, v, first + done, AT_ONCE, top, sum, powers + done);
        for (; done < count; done++)
            sum = add_powers(ring, v, first + done, 1, top, sum, powers + done);
        const floats scale = reciprocal(sum);
        floats running = {0};
        chosen[v] = (ints){0};
        for (size_t i = 0; i + 1 < count; i++) {
            running += powers[i] * scale;
            chosen[v] -= running <= uniforms[v];
        }
    }
}

/* For the `chains` of a band that begins at `first_lane`. Their states are 0 so far. */
INLINE void draw_group(const hm_block_job *block, size_t first_lane, size_t chains,
                       const band *ring, size_t first, size_t count)
{
    float uniforms[BAND] = {0};
    for (size_t lane = 0; lane < BAND / HM_LANE && lane * HM_LANE < chains; lane++)
        hm_cell_uniforms(block, first_lane + lane, first, uniforms + lane * HM_LANE);
    int32_t chosen[BAND];
    choose_units(ring, first, count, (const floats *)uniforms, (ints *)chosen);
    UNROLLED (chain, BAND)
        if (chain < chains)
            block->states[hm_cell_at(block, first_lane + chain / HM_LANE, first + chosen[chain])] |=
                1U << chain % HM_LANE;
}

/* The split's tiles are the runs. */
static void activate_groups(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_product_job *job = context;
    const hm_block_job block = hm_block_job_of(job->rbm, job->activation, 0);
    const uint32_t *starts = block.groups;
    const size_t items = block.shape.block.items;
    const size_t tiles = block.shape.stride / HM_TILE;
    part own = begin_part(job->split, task, workspace);
    const size_t first_lane = own.first_row / HM_LANE;
    size_t group = hm_group_of(starts, items, tiles * own.tile / job->split.tiles * HM_TILE);
    const size_t end =
        hm_group_of(starts, items, tiles * (own.tile + 1) / job->split.tiles * HM_TILE);
    own.tile = starts[group] / HM_TILE;
    for (size_t lane = 0; lane < hm_lanes(own.rows); lane++)
        memset(block.states + hm_cell_at(&block, first_lane + lane, starts[group]), 0,
               starts[end] - starts[group]);

    _Static_assert(sizeof workspace->totals >= sizeof(float) * HM_CHUNK * RING, "the rings fit");
    for (; group < end; own.tile++, own.prepared = true) {
        const size_t units = hm_smaller(HM_TILE, starts[end] - own.tile * HM_TILE);
        const size_t whole = hm_group_of(starts, end, own.tile * HM_TILE + units);
        sum_weights(job, job->activation->target, own, units, bits_of_states, false, workspace);
        for (size_t row = 0; row < own.rows; row += BAND) {
            band *ring = (band *)workspace->totals + row / BAND * RING;
            turn_inputs(&block, own, row, units, workspace, ring);
            for (size_t g = group; g < whole; g++)
                draw_group(&block, first_lane + row / HM_LANE, own.rows - row, (const band *)ring,
                           starts[g], starts[g + 1] - starts[g]);
        }
        group = whole;
    }
}

#endif
