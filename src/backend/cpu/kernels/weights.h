/* The one pass over the weights. For a chunk of visible units and a tile of hidden ones, it sums
 * the pairs, applies gradient, centering, decay and momentum, and writes both halves of the grid.
 */
#ifndef HM_BACKEND_CPU_KERNELS_WEIGHTS_H
#define HM_BACKEND_CPU_KERNELS_WEIGHTS_H

#include "multiply.h"

/* ---- The grid ---- */

/* Two vectors of weights make one of a line. `reach` keeps the most that hm_on_grid would test. */
INLINE uints round_weights(const floats weights[2], floats scale, uints *reach)
{
    uints rounded[2];
    UNROLLED (i, 2) {
        rounded[i] = (uints)fused(weights[i], scale, all(HM_ROUNDER));
        *reach = larger(*reach, rounded[i] - (hm_float_bits(HM_ROUNDER) - HM_GRID_LIMIT));
    }
    return pack(rounded[0], rounded[1]);
}

/* Two vectors of two lines hold four squares of weights. Repacked, they are two squares of 32-bit
 * elements, whose rows become vectors of the other half's lines. Returns the block's hm_top_bits.
 */
static uint8_t transpose_block(const hm_line *from, hm_line *to)
{
    shorts seen = {0};
    for (size_t across = 0; across < LINE_VECTORS; across++)
        for (size_t down = 0; down < LINE_VECTORS; down++)
            UNROLLED (half, 2) {
                const hm_line *lines = from + 2 * down * WIDTH;
                uints square[WIDTH];
                UNROLLED (i, WIDTH) {
                    square[i] = pack(((const uints *)&lines[i])[across] >> 16 * half,
                                     ((const uints *)&lines[WIDTH + i])[across] >> 16 * half);
                    seen |= (shorts)square[i] ^ (shorts)square[i] >> 15;
                }
                transpose(square);
                UNROLLED (i, WIDTH)
                    ((uints *)&to[(2 * across + half) * WIDTH + i])[down] = square[i];
            }
    return any((ints)(seen >= 1 << 13)) + any((ints)(seen >= 1 << 14));
}

/* The 64 lines that have a visible unit among their columns, for a tile of hidden units. */
INLINE hm_line *transposed(const hm_rbm *rbm, size_t visible, size_t tile)
{
    return hm_tile(hm_grid(rbm, HM_VISIBLE), visible / HM_TILE) + tile * HM_TILE;
}

/* Once a part's lines of hidden columns are written, copies them to those of visible columns. */
INLINE void finish_grid(const hm_rbm *rbm, part own, uints reach, hm_workspace *workspace)
{
    if (any(reach > 2 * HM_GRID_LIMIT))
        workspace->events |= HM_OUTGROWN;
    for (size_t first = own.first_row; first < own.first_row + own.rows; first += HM_TILE) {
        const hm_line *square = hm_tile(hm_grid(rbm, HM_HIDDEN), own.tile) + first;
        const uint8_t top = transpose_block(square, transposed(rbm, first, own.tile));
        /* Threads share these cache lines, so they write only changes. */
        if (*hm_top_bits(rbm, first / HM_TILE, own.tile) != top)
            *hm_top_bits(rbm, first / HM_TILE, own.tile) = top;
    }
}

INLINE size_t first_weight(const hm_rbm *rbm, part own)
{
    return own.first_row * rbm->stride[HM_HIDDEN] + own.tile * HM_TILE;
}

static void quantize_part(const hm_rbm *rbm, part own, hm_workspace *workspace)
{
    const float *first = (const float *)rbm->weights.handle + first_weight(rbm, own);
    hm_line *lines = hm_tile(hm_grid(rbm, HM_HIDDEN), own.tile) + own.first_row;
    const floats scale = all(1 / rbm->step);
    uints reach = {0};
    for (size_t row = 0; row < own.rows; row++) {
        const floats *weights = (const floats *)(first + row * rbm->stride[HM_HIDDEN]);
        UNROLLED (v, LINE_VECTORS)
            ((uints *)&lines[row])[v] = round_weights(&weights[2 * v], scale, &reach);
    }
    finish_grid(rbm, own, reach, workspace);
}

static void quantize(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_product_job *job = context;
    quantize_part(job->rbm, begin_part(job->split, task, workspace), workspace);
}

/* ---- The update ---- */

enum { AHEAD = 4 }; /* rows */

/* A row's piece is too short for the hardware to see the next one coming. After the part's last
 * row comes the first of the next tile. */
INLINE void prefetch_row(part own, size_t row, size_t gap, const floats *first)
{
    const size_t at = row + AHEAD < own.rows ? (row + AHEAD) * gap
                                             : (row + AHEAD - own.rows) * gap + HM_TILE / WIDTH;
    UNROLLED (i, HM_TILE * sizeof(float) / 64)
        __builtin_prefetch((const char *)(first + at) + 64 * i, 1);
}

/* Other cores have read the line since it was last written, and must give it up. */
INLINE void prefetch_line(const hm_line *line)
{
    __builtin_prefetch(line, 1);
    __builtin_prefetch((const char *)line + 64, 1);
}

/* What all of a part's rows share. */
typedef struct {
    bool balanced; /* and the positive sums are already the difference of the phases */
    bool centering;
    floats per_sum[2], rate, momentum, decay, scale;
    const floats *offsets, *gradients; /* of the hidden units */
} update_rule;

/* hm_weight_velocity for one visible unit, and the step to its new weights. Stage by stage, so that
 * the vectors' long calculations overlap. */
INLINE void update_line(const update_rule *rule, const ints *const sums[2], hm_correction visible,
                        floats *weights, floats *velocities, hm_line *line, uints *reach)
{
    enum { GROUP = 4 };
    UNROLLED (group, HM_TILE / WIDTH / GROUP) {
        const size_t at = group * GROUP;
        floats x[GROUP];
        UNROLLED (v, GROUP) {
            const floats positive = to_floats(sums[HM_POSITIVE][at + v]);
            x[v] = positive * rule->per_sum[HM_POSITIVE];
            if (!rule->balanced)
                x[v] = fused(positive, rule->per_sum[HM_POSITIVE],
                             -(to_floats(sums[HM_NEGATIVE][at + v]) * rule->per_sum[HM_NEGATIVE]));
            if (rule->centering) {
                x[v] = fused(all(-visible.offset), rule->gradients[at + v], x[v]);
                x[v] = fused(all(-visible.gradient), rule->offsets[at + v], x[v]);
            }
            SETTLE(x[v]);
        }
        UNROLLED (v, GROUP) {
            x[v] = fused(-rule->decay, weights[at + v], x[v]);
            x[v] = fused(rule->rate, x[v], rule->momentum * velocities[at + v]);
            SETTLE(x[v]);
        }
        UNROLLED (v, GROUP) {
            const ints bits = (ints)x[v];
            x[v] = (floats)(bits & ((bits & INT32_MAX) >= (int32_t)hm_float_bits(HM_TINY)));
            velocities[at + v] = x[v];
        }
        UNROLLED (v, GROUP) {
            x[v] += weights[at + v];
            weights[at + v] = x[v];
        }
        UNROLLED (v, GROUP / 2)
            ((uints *)line)[at / 2 + v] = round_weights(&x[2 * v], rule->scale, reach);
    }
}

/* Whether a row's list is summed only as its weights are updated, which hides their fetching. */
INLINE bool is_deferred(const hm_learning_job *job, const hm_selection *selection)
{
    return job->update && selection->listed && selection->blocks == 1;
}

INLINE void update_part(const hm_learning_job *job, part own, bool balanced, bool centering,
                        hm_workspace *workspace)
{
    const hm_rbm *rbm = job->rbm;
    const hm_step step = job->step;
    const update_rule rule = {
        balanced,
        centering,
        {all(step.per_row[0] * (1.F / HM_BYTE_ONE)), all(step.per_row[1] * (1.F / HM_BYTE_ONE))},
        all(step.rate),
        all(step.momentum),
        all(step.decay),
        all(1 / rbm->step),
        (const floats *)(job->offsets[HM_HIDDEN] + own.tile * HM_TILE),
        (const floats *)(job->gradients[HM_HIDDEN] + own.tile * HM_TILE),
    };
    const size_t gap = rbm->stride[HM_HIDDEN] / WIDTH;
    floats *weights = (floats *)((float *)rbm->weights.handle + first_weight(rbm, own));
    floats *velocities = (floats *)((float *)rbm->velocities.handle + first_weight(rbm, own));
    hm_line *lines = hm_tile(hm_grid(rbm, HM_HIDDEN), own.tile) + own.first_row;
    const hm_line *bytes = hm_tile(job->bytes, own.tile);
    const bool deferred[2] = {is_deferred(job, &workspace->selections[HM_POSITIVE]),
                              !balanced && is_deferred(job, &workspace->selections[HM_NEGATIVE])};
    uints reach = {0};

    for (size_t row = 0; row < own.rows; row++) {
        prefetch_row(own, row, gap, weights);
        prefetch_row(own, row, gap, velocities);
        prefetch_line(&lines[hm_smaller(row + AHEAD, own.rows - 1)]);
        prefetch_line(transposed(rbm, own.first_row + row, own.tile) + row % HM_TILE);
        const ints *sums[2];
        UNROLLED (phase, 2) {
            int32_t *own_sums = workspace->sums[phase][deferred[phase] ? 0 : row];
            if (deferred[phase])
                add_list(&workspace->selections[phase], row, bytes, OF_BYTES, true, own_sums);
            sums[phase] = (const ints *)own_sums;
        }
        const hm_correction visible = {job->offsets[HM_VISIBLE][own.first_row + row],
                                       job->gradients[HM_VISIBLE][own.first_row + row]};
        update_line(&rule, sums, visible, weights + row * gap, velocities + row * gap, &lines[row],
                    &reach);
    }
    finish_grid(rbm, own, reach, workspace);
}

/* ---- Any update from summed pairs, in loops that the compiler makes vectors of ---- */

/* The pairs of a real RBM may be in the workspace. */
INLINE void row_gradient(const hm_learning_job *job, part own, size_t row,
                         const hm_workspace *workspace, float *restrict x)
{
    const size_t visible = own.first_row + row;
    const size_t tile = own.tile;
    const hm_rbm *rbm = job->rbm;
    const hm_step step = job->step;
    const size_t first = visible * rbm->stride[HM_HIDDEN] + tile * HM_TILE;
    const size_t gap = (size_t)rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN];
    const int64_t *reals = (const int64_t *)job->statistics->pairs.handle + first;
    const int32_t *bits = (const int32_t *)job->statistics->pairs.handle + first;
    const int64_t *positive = job->reals ? workspace->totals[row] : reals;
    const int64_t *negative = job->reals ? workspace->negative_totals[row] : reals + gap;
    if (hm_is_real(rbm))
        for (size_t i = 0; i < HM_TILE; i++)
            x[i] = hm_real_contrast(step, rbm->reals, positive[i], negative[i]);
    else
        for (size_t i = 0; i < HM_TILE; i++)
            x[i] = hm_pair_contrast(step, bits[i], bits[gap + i]);
    const float *weights = (const float *)rbm->weights.handle + first;
    const hm_correction unit = {job->offsets[HM_VISIBLE][visible],
                                job->gradients[HM_VISIBLE][visible]};
    const float *offsets = job->offsets[HM_HIDDEN] + tile * HM_TILE;
    const float *gradients = job->gradients[HM_HIDDEN] + tile * HM_TILE;
    for (size_t i = 0; i < HM_TILE; i++)
        x[i] = hm_weight_gradient(step, x[i], unit, (hm_correction){offsets[i], gradients[i]},
                                  weights[i]);
}

INLINE float *stored_row(const hm_learning_job *job, size_t visible, size_t tile)
{
    return (float *)job->gradient->matrix.handle +
           visible * hm_gradient_pitch(job->rbm->units[HM_HIDDEN]) + tile * HM_TILE;
}

static void store_gradient(const hm_learning_job *job, part own, const hm_workspace *workspace)
{
    const size_t units = tile_units(job->rbm, HM_HIDDEN, own.tile);
    uint32_t amax = 0;
    for (size_t row = 0; row < own.rows; row++) {
        float x[HM_TILE];
        float *stored = stored_row(job, own.first_row + row, own.tile);
        row_gradient(job, own, row, workspace, x);
        for (size_t i = 0; i < units; i++) {
            stored[i] = x[i];
            amax = hm_raise_amax(amax, x[i]);
        }
    }
    hm_host_raise_amax(job->gradient->amaxes, 0, amax);
}

static void update_row(const hm_learning_job *job, part own, size_t row,
                       const hm_workspace *workspace)
{
    const hm_rbm *rbm = job->rbm;
    const hm_step step = job->step;
    const size_t first = first_weight(rbm, own);
    const size_t pitch = rbm->stride[HM_HIDDEN];
    prefetch_row(own, row, pitch / WIDTH, (const floats *)rbm->weights.handle + first / WIDTH);
    prefetch_row(own, row, pitch / WIDTH, (const floats *)rbm->velocities.handle + first / WIDTH);
    float fresh[HM_TILE];
    if (!job->gradient)
        row_gradient(job, own, row, workspace, fresh);
    const float *restrict x =
        job->gradient ? stored_row(job, own.first_row + row, own.tile) : fresh;
    const size_t units = tile_units(rbm, HM_HIDDEN, own.tile);
    float *restrict weights = (float *)rbm->weights.handle + first + row * pitch;
    float *restrict velocities = (float *)rbm->velocities.handle + first + row * pitch;
    if (step.adam) {
        float *restrict squares = (float *)rbm->squares.handle + first + row * pitch;
        for (size_t i = 0; i < units; i++)
            weights[i] += hm_adam(step, x[i], &velocities[i], &squares[i]);
    } else {
        for (size_t i = 0; i < units; i++)
            weights[i] += velocities[i] = hm_next_velocity(step, velocities[i], x[i]);
    }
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
        if (!is_deferred(job, selection))
            multiply(selection, hm_tile(job->bytes, own.tile),
                     tile_units(job->rbm, HM_HIDDEN, own.tile), OF_BYTES, workspace,
                     workspace->sums[phase]);
    }
}

static void store_pairs(const hm_learning_job *job, part own, const hm_workspace *workspace)
{
    const uint32_t *stride = job->rbm->stride;
    int32_t *pairs = (int32_t *)job->statistics->pairs.handle + first_weight(job->rbm, own);
    for (size_t phase = 0; phase < 2; phase++)
        for (size_t row = 0; row < own.rows; row++)
            memcpy(pairs + (phase * stride[HM_VISIBLE] + row) * stride[HM_HIDDEN],
                   workspace->sums[phase][row], HM_TILE * sizeof *pairs);
}

static void learn_weights(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_learning_job *job = context;
    const part own = begin_part(job->split, task, workspace);
    if (job->gradient && !job->update) {
        store_gradient(job, own, workspace);
        return;
    }
    for (int phase = 0; job->reals && phase < 2; phase++)
        sum_tile(&job->reals[phase], own, (couple *)workspace->table,
                 phase == HM_POSITIVE ? workspace->totals : workspace->negative_totals);
    if (!job->phases || job->reals) {
        for (size_t row = 0; row < own.rows; row++)
            update_row(job, own, row, workspace);
        quantize_part(job->rbm, own, workspace);
        return;
    }
    sum_pairs(job, own, workspace);
    if (!job->update)
        store_pairs(job, own, workspace);
    else if (!hm_balanced(job->step))
        update_part(job, own, false, job->step.centering, workspace);
    else if (job->step.centering)
        update_part(job, own, true, true, workspace);
    else
        update_part(job, own, true, false, workspace);
}

#endif
