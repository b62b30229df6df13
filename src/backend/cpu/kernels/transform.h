/* Rows of levels times a tile of the grid. A chunk costs what its levels need: binary ones select
 * lines as states do, bytes take one pass of multiplications, and the rest one for either byte. */
#ifndef HM_BACKEND_CPU_KERNELS_TRANSFORM_H
#define HM_BACKEND_CPU_KERNELS_TRANSFORM_H

#include "elements.h"
#include "product.h"

enum { BLOCK = 128 }; /* inputs: 64 couples of them, whose products with bytes fit 32 bits */

/* Two neighbouring lines, with each column's two weights side by side. */
typedef shorts couple[HM_TILE / WIDTH];

INLINE const uint16_t *row_levels(const hm_product_job *job, size_t row)
{
    const uint16_t *levels = job->transforming->levels.handle;
    return levels + row * job->rbm->stride[HM_VISIBLE];
}

/* The fewest bits that a cell needs: 1, 8 or 16. */
static uint32_t depth_of(const uint16_t *levels, size_t count)
{
    shorts grey = {0};
    ushorts fine = {0};
    for (size_t i = 0; i < count / WIDTH / 2; i++) {
        const ushorts x = ((const ushorts *)levels)[i];
        grey |= (shorts)x ^ (shorts)x >> 15;
        fine |= (x ^ x << 8) >> 8;
    }
    if (!any((ints)(grey != 0)))
        return 1;
    return any((ints)(fine != 0)) ? 16 : 8;
}

static void bits_of_levels(const hm_product_job *job, part own, size_t first_word, size_t words,
                           hm_workspace *workspace)
{
    for (size_t row = 0; row < own.rows; row++)
        for (size_t word = 0; word < words; word++) {
            const uint16_t *levels =
                row_levels(job, own.first_row + row) + (first_word + word) * 64;
            uint8_t bytes[64];
            for (size_t i = 0; i < 64; i++)
                bytes[i] = (uint8_t)levels[i];
            workspace->bits[word][row] = collect_bits(bytes, 0);
        }
}

/* Notes which couples of each block are not 0, for as many blocks as the workspace holds. */
static void mark_couples(const hm_product_job *job, part own, size_t first, size_t end,
                         hm_workspace *workspace)
{
    for (size_t row = 0; row < own.rows; row++)
        for (size_t at = first; at < end; at += BLOCK) {
            const uint16_t *levels = row_levels(job, own.first_row + row) + at;
            uint8_t marks[BLOCK / 2] = {0};
            for (size_t i = 0; i < hm_smaller(BLOCK, end - at) / 2; i += WIDTH)
                store_bytes(marks + i, (uints)(*(const uints *)(levels + 2 * i) != 0) & 1);
            workspace->bits[(at - first) / BLOCK][row] = collect_bits(marks, 0);
        }
}

static void join_lines(const hm_line *lines, size_t count, couple *couples)
{
    for (size_t i = 0; i < count / 2; i++)
        UNROLLED (v, LINE_VECTORS) {
            const uints even = ((const uints *)&lines[2 * i])[v];
            const uints odd = ((const uints *)&lines[2 * i + 1])[v];
            couples[i][2 * v] = (shorts)pack(even, odd);
            couples[i][2 * v + 1] = (shorts)pack(even >> 16, odd >> 16);
        }
}

/* Adds the products with one plane of the levels, at that plane's place. */
INLINE void add_block(const void *levels, uint64_t marks, const couple *couples, plane which,
                      int64_t *totals)
{
    const int shift = which == HIGH_BYTES ? 8 : 0;
    /* With fewer than eight sums, each product would wait for the one before. */
    enum { VECTORS = HM_TILE / WIDTH, SETS = VECTORS < 8 ? 2 : 1 };
    ints sums[2][VECTORS] = {0};
    while (marks)
        UNROLLED (set, SETS) {
            if (!marks)
                break;
            const size_t i = __builtin_ctzll(marks);
            marks &= marks - 1;
            uint32_t two;
            memcpy(&two, (const char *)levels + i * sizeof two, sizeof two);
            const shorts factors =
                (shorts)(((uints){0} + two) >> shift & (which == WHOLE ? UINT32_MAX : 0x00ff00ffU));
            UNROLLED (v, VECTORS)
                sums[set][v] = add_products(sums[set][v], couples[i][v], factors);
        }
    int32_t flat[HM_TILE];
    UNROLLED (v, VECTORS)
        ((ints *)flat)[v] = (ints)((uints)sums[0][v] + (uints)sums[1][v]);
    for (size_t i = 0; i < HM_TILE; i++)
        totals[i] += (int64_t)flat[i] * (1 << shift);
}

static void sum_levels(const hm_product_job *job, part own, hm_workspace *workspace)
{
    const int target = HM_HIDDEN;
    const hm_matrix grid = hm_grid(job->rbm, target);
    couple *couples = (couple *)workspace->table;
    memset(workspace->totals, 0, own.rows * sizeof *workspace->totals);
    for (size_t at = 0; at < grid.height; at += BLOCK) {
        if (at % HM_SPAN == 0 && (is_long(job->rbm, target) || !own.prepared))
            mark_couples(job, own, at, hm_smaller(at + HM_SPAN, grid.height), workspace);
        join_lines(hm_tile(grid, own.tile) + at, hm_smaller(BLOCK, grid.height - at), couples);
        for (size_t row = 0; row < own.rows; row++) {
            const uint16_t *levels = row_levels(job, own.first_row + row) + at;
            const uint64_t marks = workspace->bits[at % HM_SPAN / BLOCK][row];
            if (marks)
                add_block(levels, marks, (const couple *)couples, LOW_BYTES,
                          workspace->totals[row]);
            if (marks && workspace->depth == 16)
                add_block(levels, marks, (const couple *)couples, HIGH_BYTES,
                          workspace->totals[row]);
        }
    }
}

/* A bit stands for 2^16 - 1 levels, and a byte for 2^8 + 1. */
INLINE void scale_to_levels(int64_t *totals, uint32_t depth)
{
    for (size_t i = 0; depth == 1 && i < HM_TILE; i++)
        totals[i] *= HM_LEVEL_ONE;
    for (size_t i = 0; depth == 8 && i < HM_TILE; i++)
        totals[i] *= HM_LEVEL_ONE / HM_BYTE_ONE;
}

static void transform(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_product_job *job = context;
    const hm_rbm *rbm = job->rbm;
    const int target = HM_HIDDEN;
    const part own = begin_part(job->split, task, workspace);
    if (!own.prepared)
        workspace->depth =
            depth_of(row_levels(job, own.first_row), own.rows * rbm->stride[!target]);
    if (workspace->depth == 1)
        sum_weights(job, target, own, tile_units(rbm, target, own.tile), bits_of_levels, true,
                    workspace);
    else
        sum_levels(job, own, workspace);

    const size_t first = own.tile * HM_TILE;
    const size_t units = tile_units(rbm, target, own.tile);
    const floats *biases = (const floats *)((const float *)rbm->parameters[target].handle +
                                            (size_t)HM_BIAS * rbm->stride[target] + first);
    const floats scale = all(rbm->step * (1.F / HM_LEVEL_ONE));
    for (size_t row = 0; row < own.rows; row++) {
        int64_t *totals = workspace->totals[row];
        const size_t at = (own.first_row + row) * rbm->units[target] + first;
        scale_to_levels(totals, workspace->depth);
        floats probabilities[HM_TILE / WIDTH];
        UNROLLED (v, HM_TILE / WIDTH)
            probabilities[v] =
                sigmoid(fused(totals_to_floats(totals + v * WIDTH), scale, biases[v]));
        memcpy((float *)job->transforming->probabilities.handle + at, probabilities,
               units * sizeof(float));
    }
}

#endif
