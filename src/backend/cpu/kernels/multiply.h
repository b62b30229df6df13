/* Products of real matrices. A first pass rounds the left factor and splits it into bytes, whose
 * products with 16 bits can be summed in 32. A task then rounds its tile of the right factor, a
 * block of terms at a time, and passes over the terms that are 0 on the left.
 *
 * No sum is larger than the product of its two vectors' lengths. Where that fits 32 bits, as it
 * mostly does for real units, the left factor is taken whole, in half the time. */
#ifndef HM_BACKEND_CPU_KERNELS_MULTIPLY_H
#define HM_BACKEND_CPU_KERNELS_MULTIPLY_H

#include "transform.h"

_Static_assert((int)BLOCK == (int)HM_BLOCK_TERMS, "a block has a mark for each couple");

enum {
    STRIP_VECTORS = 4, /* of a row's sums, for either byte: they stay in registers */
    RUN_COUPLES = BLOCK / 2 / HM_RUNS,
};

static const float ROOM = 0x1.ffp30F; /* 2^31, less far more than the lengths' rounding */

INLINE floats squares_of(shorts x)
{
    return to_floats(add_products((ints){0}, x, x));
}

/* Levels do not fit 16 bits with a sign. */
INLINE bool has_lengths(const hm_multiplication *job)
{
    return job->shape.left.scale != (float)HM_LEVEL_ONE;
}

/* Part of a factor. `outer` runs along the sums. */
typedef struct {
    const float *first;
    size_t pitch, outers, terms;
    bool terms_along_rows;
    hm_range range;
} window;

static window window_at(const hm_multiplication *job, bool left, size_t outer, size_t term)
{
    const hm_dense_shape *shape = &job->shape;
    const hm_rounding rounding = left ? shape->left : shape->right;
    const float *matrix = left ? job->left.handle : job->right.handle;
    return (window){matrix + hm_place(rounding, left ? outer : term, left ? term : outer),
                    rounding.pitch,
                    (left ? shape->rows : shape->columns) - outer,
                    hm_smaller(BLOCK, shape->terms - term),
                    left != (bool)rounding.transposed,
                    hm_range_of(rounding, job->amaxes.handle)};
}

/* WIDTH elements of a stored row, of which `count` exist. */
INLINE uints round_floats(hm_range range, const float *from, size_t count)
{
    floats x = {0};
    if (count >= WIDTH)
        x = *(const floats *)from;
    else
        memcpy(&x, from, count * sizeof *from);
    const floats held = clamp(x * range.scale, all(range.low), all(range.high));
    return (uints)(held + HM_ROUNDER) - hm_float_bits(HM_ROUNDER);
}

/* Rounds a square from (outer, term) on, with zeros beyond the window. Its vectors run along the
 * terms or across them, as asked. */
INLINE void round_square(const window *w, size_t outer, size_t term, bool along_terms,
                         uints square[WIDTH])
{
    const size_t row = w->terms_along_rows ? outer : term;
    const size_t column = w->terms_along_rows ? term : outer;
    const size_t rows = w->terms_along_rows ? w->outers : w->terms;
    const size_t columns = w->terms_along_rows ? w->terms : w->outers;
    const hm_range range = w->range;
    if (row + WIDTH <= rows && column + WIDTH <= columns) {
        UNROLLED (i, WIDTH)
            square[i] = round_floats(range, w->first + (row + i) * w->pitch + column, WIDTH);
    } else {
        uints edge[WIDTH] = {0};
        for (size_t i = 0; i < WIDTH && row + i < rows && column < columns; i++)
            edge[i] =
                round_floats(range, w->first + (row + i) * w->pitch + column, columns - column);
        UNROLLED (i, WIDTH)
            square[i] = edge[i];
    }
    if (along_terms != w->terms_along_rows)
        transpose(square);
}

/* A task is HM_STRIP_ROWS rows of one block. */
static void split_factor(const void *context, uint32_t task, hm_workspace *workspace)
{
    (void)workspace;
    const hm_dense_job *job = context;
    const size_t strips = job->padded_rows / HM_STRIP_ROWS;
    const size_t block = task / strips;
    const size_t first_row = task % strips * HM_STRIP_ROWS;
    const window w = window_at(job->product, true, first_row, block * BLOCK);
    const bool measured = has_lengths(job->product);
    for (size_t row = 0; row < HM_STRIP_ROWS; row += WIDTH) {
        uint32_t rounded[WIDTH][BLOCK];
        for (size_t term = 0; term < BLOCK; term += WIDTH) {
            uints square[WIDTH];
            round_square(&w, row, term, true, square);
            UNROLLED (i, WIDTH)
                *(uints *)&rounded[i][term] = square[i];
        }
        for (size_t i = 0; i < WIDTH; i++) {
            hm_byte_block *to = job->blocks + block * job->padded_rows + first_row + row + i;
            uint8_t marks[BLOCK / 2];
            floats squares[HM_RUNS] = {0};
            for (size_t pair = 0; pair < BLOCK / 2; pair += WIDTH) {
                uints two[2];
                load_halves(&rounded[i][2 * pair], two);
                *(uints *)&to->low[pair] = pack(two[0] & 0xff, two[1] & 0xff);
                *(uints *)&to->high[pair] =
                    pack((uints)((ints)two[0] >> 8), (uints)((ints)two[1] >> 8));
                *(uints *)&to->whole[pair] = pack(two[0], two[1]);
                if (measured)
                    squares[pair / RUN_COUPLES] += squares_of((shorts)pack(two[0], two[1]));
                store_bytes(marks + pair, (uints)((two[0] | two[1]) != 0) & 1);
            }
            to->marks = collect_bits(marks, 0);
            for (size_t run = 0; measured && run < HM_RUNS; run++) {
                float square = 0;
                UNROLLED (element, WIDTH)
                    square += squares[run][element];
                to->lengths[run] = sqrtf(square);
            }
        }
    }
}

static void round_couples(const window *w, couple *couples)
{
    for (size_t term = 0; term < w->terms; term += WIDTH)
        for (size_t v = 0; v < HM_TILE / WIDTH; v++) {
            uints square[WIDTH];
            round_square(w, v * WIDTH, term, false, square);
            UNROLLED (i, WIDTH / 2)
                couples[term / 2 + i][v] = (shorts)pack(square[2 * i], square[2 * i + 1]);
        }
}

/* Of each run, the greatest among the columns. */
static void measure_couples(const couple *couples, size_t terms, float lengths[HM_RUNS])
{
    for (size_t run = 0; run < HM_RUNS; run++) {
        floats squares[HM_TILE / WIDTH] = {0};
        for (size_t i = run * RUN_COUPLES; i < (run + 1) * RUN_COUPLES && 2 * i < terms; i++)
            UNROLLED (v, HM_TILE / WIDTH)
                squares[v] += squares_of(couples[i][v]);
        uints tops = {0};
        UNROLLED (v, HM_TILE / WIDTH)
            tops = larger(tops, (uints)squares[v]);
        uint32_t top = 0;
        UNROLLED (element, WIDTH)
            top = tops[element] > top ? tops[element] : top;
        lengths[run] = sqrtf(hm_bits_float(top));
    }
}

INLINE void add_strip(const hm_byte_block *left, uint64_t marks, const couple *couples,
                      size_t first_vector, int64_t *totals)
{
    ints low[STRIP_VECTORS] = {0};
    ints high[STRIP_VECTORS] = {0};
    for (; marks; marks &= marks - 1) {
        const size_t i = __builtin_ctzll(marks);
        const shorts low_bytes = (shorts)((uints){0} + left->low[i]);
        const shorts high_bytes = (shorts)((uints){0} + left->high[i]);
        UNROLLED (v, STRIP_VECTORS) {
            low[v] = add_products(low[v], couples[i][first_vector + v], low_bytes);
            high[v] = add_products(high[v], couples[i][first_vector + v], high_bytes);
        }
    }
    int32_t flat[2][STRIP_VECTORS * WIDTH];
    UNROLLED (v, STRIP_VECTORS) {
        ((ints *)flat[0])[v] = low[v];
        ((ints *)flat[1])[v] = high[v];
    }
    for (size_t i = 0; i < (size_t)STRIP_VECTORS * WIDTH; i++)
        totals[first_vector * WIDTH + i] += 256 * (int64_t)flat[1][i] + flat[0][i];
}

/* Takes as many runs at once as fit 32 bits, and returns the marks of those that alone do not. */
INLINE uint64_t add_whole(const hm_byte_block *left, const couple *couples,
                          const float lengths[HM_RUNS], int64_t *totals)
{
    uint64_t rest = left->marks;
    for (size_t run = 0; run < HM_RUNS;) {
        uint64_t marks = 0;
        for (float bound = 0; run < HM_RUNS; run++) {
            bound += left->lengths[run] * lengths[run];
            if (bound > ROOM)
                break;
            marks |= ((UINT64_C(1) << RUN_COUPLES) - 1) << run * RUN_COUPLES;
        }
        run += !marks;
        if (rest & marks)
            add_block(left->whole, rest & marks, couples, WHOLE, totals);
        rest &= ~marks;
    }
    return rest;
}

static void finish_tile(const hm_multiplication *job, part own, size_t columns,
                        const hm_workspace *workspace)
{
    const hm_dense_shape *shape = &job->shape;
    const float unit = hm_sum_unit(hm_range_of(shape->left, job->amaxes.handle),
                                   hm_range_of(shape->right, job->amaxes.handle));
    uint32_t amax = 0;
    for (size_t row = 0; row < own.rows; row++) {
        const int64_t *totals = workspace->totals[row];
        if (shape->finish == HM_SUMS) {
            int64_t *sums = job->outputs.handle;
            sums += hm_sum_place(shape, own.first_row + row, own.tile * HM_TILE);
            if (columns == HM_TILE)
                UNROLLED (v, 2 * HM_TILE / WIDTH)
                    ((uints *)sums)[v] = ((const uints *)totals)[v];
            else
                memcpy(sums, totals, columns * sizeof *sums);
            continue;
        }
        float sums[HM_TILE];
        for (size_t i = 0; i < HM_TILE; i++)
            sums[i] = (float)hm_whole(totals[i]);
        const uint32_t own_amax = hm_finish_sums(
            shape, hm_host_arrays(job), unit,
            hm_strip_at(shape, own.first_row + row, own.tile * HM_TILE, columns), sums);
        amax = own_amax > amax ? own_amax : amax;
    }
    hm_host_raise_amax(job->amaxes, shape->amax, amax);
}

/* One of a part's rows fetches its share of a window, whose pieces are too short for the hardware
 * to foresee. */
INLINE void prefetch_share(const window *w, size_t row, size_t rows)
{
    const size_t outers = hm_smaller(HM_TILE, w->outers);
    const size_t pieces = w->terms_along_rows ? outers : w->terms;
    const size_t length = w->terms_along_rows ? w->terms : outers;
    for (size_t piece = row; piece < pieces; piece += rows)
        for (size_t i = 0; i < length; i += 64 / sizeof(float))
            __builtin_prefetch(w->first + piece * w->pitch + i, 0, 2);
}

static void sum_tile(const hm_dense_job *job, part own, couple *couples, int64_t totals[][HM_TILE])
{
    const hm_dense_shape *shape = &job->product->shape;
    const size_t columns = hm_smaller(HM_TILE, shape->columns - own.tile * HM_TILE);
    memset(totals, 0, own.rows * sizeof *totals);
    for (size_t term = 0; term < shape->terms; term += BLOCK) {
        const window w = window_at(job->product, false, own.tile * HM_TILE, term);
        const window next = window_at(job->product, false, own.tile * HM_TILE,
                                      hm_smaller(term + BLOCK, shape->terms - 1));
        const hm_byte_block *blocks = job->blocks + term / BLOCK * job->padded_rows + own.first_row;
        float lengths[HM_RUNS];
        round_couples(&w, couples);
        const bool measured = has_lengths(job->product) && 2 * columns > HM_TILE;
        if (measured)
            measure_couples((const couple *)couples, w.terms, lengths);
        for (size_t row = 0; row < own.rows; row++) {
            prefetch_share(&next, row, own.rows);
            const uint64_t rest =
                measured ? add_whole(blocks + row, (const couple *)couples, lengths, totals[row])
                         : blocks[row].marks;
            for (size_t v = 0; rest && v * WIDTH < columns; v += STRIP_VECTORS)
                add_strip(blocks + row, rest, (const couple *)couples, v, totals[row]);
        }
    }
}

static void multiply_tile(const void *context, uint32_t task, hm_workspace *workspace)
{
    const hm_dense_job *job = context;
    const hm_dense_shape *shape = &job->product->shape;
    const part own = begin_part(job->split, task, workspace);
    const size_t columns = hm_smaller(HM_TILE, shape->columns - own.tile * HM_TILE);
    sum_tile(job, own, (couple *)workspace->table, workspace->totals);
    if (shape->finish != HM_INPUTS) {
        finish_tile(job->product, own, columns, workspace);
        return;
    }
    int64_t *inputs = job->product->outputs.handle;
    for (size_t row = 0; row < own.rows; row += HM_LANE)
        report_totals(workspace, row, own.rows - row,
                      inputs + hm_sum_place(shape, own.first_row + row, own.tile * HM_TILE));
}

#endif
