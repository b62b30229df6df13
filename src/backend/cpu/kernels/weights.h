/* The one pass over the weights. For a chunk of visible units and a tile of hidden ones, it sums
 * the pairs, applies gradient, centering, decay and momentum, and writes both halves of the grid.
 */
#ifndef HM_BACKEND_CPU_KERNELS_WEIGHTS_H
#define HM_BACKEND_CPU_KERNELS_WEIGHTS_H

#include "product.h"

enum { PREFETCH_ROWS = 4 }; /* a row's piece is too short for the hardware to see it coming */

/* ---- The grid ---- */

/* The low 16 bits of each element are the grid value. `reach` keeps what hm_on_grid would test. */
INLINE uints round_weights(floats weights, floats scale, uints *reach)
{
    const uints rounded = (uints)fused(weights, scale, all(HM_ROUNDER));
    *reach = larger(*reach, rounded - (hm_float_bits(HM_ROUNDER) - HM_GRID_LIMIT));
    return rounded;
}

/* Two vectors of two lines hold four squares of weights. Repacked, they are two squares of 32-bit
 * elements, whose rows become vectors of the other half's lines. */
static void transpose_block(const hm_line *from, hm_line *to)
{
    for (size_t across = 0; across < LINE_VECTORS; across++)
        for (size_t down = 0; down < LINE_VECTORS; down++)
            UNROLLED (half, 2) {
                const hm_line *lines = from + 2 * down * WIDTH;
                uints square[WIDTH];
                UNROLLED (i, WIDTH)
                    square[i] = pack(((const uints *)&lines[i])[across] >> 16 * half,
                                     ((const uints *)&lines[WIDTH + i])[across] >> 16 * half);
                transpose(square);
                UNROLLED (i, WIDTH)
                    ((uints *)&to[(2 * across + half) * WIDTH + i])[down] = square[i];
            }
}

/* Once a part's lines of hidden columns are written, copies them to those of visible columns. */
INLINE void finish_grid(const hm_rbm *rbm, part own, uints reach, hm_workspace *workspace)
{
    if (any(reach > 2 * HM_GRID_LIMIT))
        workspace->events |= HM_OUTGROWN;
    for (size_t first = own.first_row; first < own.first_row + own.rows; first += HM_TILE)
        transpose_block(hm_tile(hm_grid(rbm, HM_HIDDEN), own.tile) + first,
                        hm_tile(hm_grid(rbm, HM_VISIBLE), first / HM_TILE) + own.tile * HM_TILE);
}

INLINE size_t first_weight(const hm_rbm *rbm, part own)
{
    return own.first_row * rbm->stride[HM_HIDDEN] + own.tile * HM_TILE;
}

static void quantize(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_product_job *job = context;
    const hm_rbm *rbm = job->rbm;
    const part own = begin_part(job->split, task, workspace);
    const float *first = (const float *)rbm->weights.handle + first_weight(rbm, own);
    hm_line *lines = hm_tile(hm_grid(rbm, HM_HIDDEN), own.tile) + own.first_row;
    const floats scale = all(1 / rbm->step);
    uints reach = {0};
    for (size_t row = 0; row < own.rows; row++) {
        const floats *weights = (const floats *)(first + row * rbm->stride[HM_HIDDEN]);
        UNROLLED (v, LINE_VECTORS) {
            const uints low = round_weights(weights[2 * v], scale, &reach);
            ((uints *)&lines[row])[v] = pack(low, round_weights(weights[2 * v + 1], scale, &reach));
        }
    }
    finish_grid(rbm, own, reach, workspace);
}

/* ---- The update ---- */

/* hm_weight_velocity and the step to the new weights. If `balanced`, the first sums are already
 * the difference of the phases. */
INLINE void update_part(const hm_learning_job *job, part own, bool balanced, bool centering,
                        hm_workspace *workspace)
{
    const hm_rbm *rbm = job->rbm;
    const hm_step step = job->step;
    const size_t gap = rbm->stride[HM_HIDDEN] / WIDTH;
    floats *weights = (floats *)((float *)rbm->weights.handle + first_weight(rbm, own));
    floats *velocities = (floats *)((float *)rbm->velocities.handle + first_weight(rbm, own));
    hm_line *lines = hm_tile(hm_grid(rbm, HM_HIDDEN), own.tile) + own.first_row;
    const floats *offsets = (const floats *)(job->offsets[HM_HIDDEN] + own.tile * HM_TILE);
    const floats *gradients = (const floats *)(job->gradients[HM_HIDDEN] + own.tile * HM_TILE);
    const floats per_positive = all(step.per_row[HM_POSITIVE] * (1.F / HM_BYTE_ONE));
    const floats per_negative = all(step.per_row[HM_NEGATIVE] * (1.F / HM_BYTE_ONE));
    const floats scale = all(1 / rbm->step);
    uints reach = {0};

    for (size_t row = 0; row < own.rows; row++, weights += gap, velocities += gap) {
        const size_t ahead = smaller(PREFETCH_ROWS, own.rows - 1 - row);
        UNROLLED (i, HM_TILE * sizeof(float) / 64) {
            __builtin_prefetch((char *)(weights + ahead * gap) + 64 * i, 1);
            __builtin_prefetch((char *)(velocities + ahead * gap) + 64 * i, 1);
        }
        const ints *positive = (const ints *)workspace->sums[HM_POSITIVE][row];
        const ints *negative = (const ints *)workspace->sums[HM_NEGATIVE][row];
        const floats own_offset = all(job->offsets[HM_VISIBLE][own.first_row + row]);
        const floats own_gradient = all(job->gradients[HM_VISIBLE][own.first_row + row]);
        uints low = {0};
        UNROLLED (v, HM_TILE / WIDTH) {
            floats gradient = to_floats(positive[v]) * per_positive;
            if (!balanced)
                gradient = fused(to_floats(positive[v]), per_positive,
                                 -(to_floats(negative[v]) * per_negative));
            if (centering) {
                gradient = fused(-own_offset, gradients[v], gradient);
                gradient = fused(-own_gradient, offsets[v], gradient);
            }
            const floats weight = weights[v];
            gradient = fused(all(-step.decay), weight, gradient);
            const ints next = (ints)fused(all(step.rate), gradient, step.momentum * velocities[v]);
            const floats velocity =
                (floats)(next & ((next & INT32_MAX) >= (int32_t)hm_float_bits(HM_TINY)));
            velocities[v] = velocity;
            weights[v] = weight + velocity;
            const uints rounded = round_weights(weight + velocity, scale, &reach);
            if (v % 2)
                ((uints *)&lines[row])[v / 2] = pack(low, rounded);
            low = rounded;
        }
    }
    finish_grid(rbm, own, reach, workspace);
}

/* ---- The pairs ---- */

static void sum_pairs(const hm_learning_job *job, part own, hm_workspace *workspace)
{
    const uint32_t words = job->bytes.height / 64;
    const uint32_t bounds[3] = {0, job->merged ? words : job->first_lane[HM_NEGATIVE] / 8, words};
    for (int phase = 0; phase < (job->merged ? 1 : 2); phase++) {
        hm_selection *selection = &workspace->selections[phase];
        const hm_bits bits = {job->states + bounds[phase] * job->pitch + own.first_row, job->pitch,
                              own.rows, bounds[phase], bounds[phase + 1] - bounds[phase]};
        if (!own.prepared)
            prepare_selection(selection, bits, job->bytes.height, OF_BYTES);
        multiply(selection, hm_tile(job->bytes, own.tile),
                 tile_units(job->rbm, HM_HIDDEN, own.tile), OF_BYTES, workspace,
                 workspace->sums[phase]);
    }
}

/* Between the workspace and the statistics, where `tally` and `update` are separate. */
static void copy_pairs(const hm_learning_job *job, part own, hm_workspace *workspace)
{
    const uint32_t *stride = job->rbm->stride;
    for (size_t phase = 0; phase < 2; phase++)
        for (size_t row = 0; row < own.rows; row++) {
            int32_t *pairs = (int32_t *)job->statistics->pairs.handle +
                             first_weight(job->rbm, own) +
                             (phase * stride[HM_VISIBLE] + row) * stride[HM_HIDDEN];
            int32_t *sums = workspace->sums[phase][row];
            memcpy(job->update ? sums : pairs, job->update ? pairs : sums, HM_TILE * sizeof *sums);
        }
    for (size_t row = 0; job->update && hm_balanced(job->step) && row < own.rows; row++)
        for (size_t i = 0; i < HM_TILE; i++)
            workspace->sums[HM_POSITIVE][row][i] -= workspace->sums[HM_NEGATIVE][row][i];
}

static void learn_weights(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_learning_job *job = context;
    const part own = begin_part(job->split, task, workspace);
    if (job->phases)
        sum_pairs(job, own, workspace);
    if (!job->phases || !job->update)
        copy_pairs(job, own, workspace);
    if (!job->update)
        return;
    if (!hm_balanced(job->step))
        update_part(job, own, false, job->step.centering, workspace);
    else if (job->step.centering)
        update_part(job, own, true, true, workspace);
    else
        update_part(job, own, true, false, workspace);
}

#endif
