/* Products of real matrices on the tape. See dense.h.
 *
 * A warp makes 16 x 32 sums, 32 terms at a time. A thread fetches just the floats of its own
 * fragments, and splits each into two bytes. The products of bytes are summed apart:
 *
 *     (256 a1 + a0) (256 b1 + b0) = 65536 a1 b1 + 256 (a1 b0 + a0 b1) + a0 b0
 *
 * They fit 32 bits for up to 16,384 terms of one warp. The factors have fewer than 2^32 floats, and
 * pitches that are multiples of 4. Rows
 * and columns are ordered so that thread (g, q) fetches rows 2g and 2g + 1 and columns 4g to 4g +
 * 3, and gets those rows' sums in columns 8q to 8q + 7. */
#include "cl/nvidia/tape_crew.cl"

enum { SUM_ROWS = 16, SUM_COLUMNS = 32 };

typedef struct {
    global const float *floats;
    uint pitch, outers; /* `outer` runs along the sums */
    hm_range range;
} factor;

/* Terms 4q to 4q + 3, and 16 more, of `count` outers. Beyond the matrix, it repeats the last. */
HM_INLINE void fetch_terms(factor f, const bool terms_along_rows, const int count, uint outer,
                           uint term, uint terms, float4 x[4][2])
{
    UNROLLED (part, 2) {
        const uint first = term + 16 * part + 4 * Q;
        if (terms_along_rows) {
            const uint along = min(first, (terms - 1) & ~3U);
            UNROLLED_BELOW (i, count, 4)
                x[i][part] =
                    *(global const float4 *)(f.floats +
                                             (min(outer + i, f.outers - 1) * f.pitch + along));
            continue;
        }
        const uint along = min(outer, (f.outers - 1) & -count);
        UNROLLED (j, 4) {
            global const float *from = f.floats + (min(first + j, terms - 1) * f.pitch + along);
            const float4 four =
                count == 4 ? *(global const float4 *)from : (*(global const float2 *)from).xyxy;
            UNROLLED_BELOW (i, count, 4)
                x[i][part][j] = four[i];
        }
    }
}

typedef int byte_sums[4][3][4]; /* [column % 4][power of 256][row, column / 4] */

HM_INLINE void sum_terms(factor left, factor right, const bool left_transposed,
                         const bool right_transposed, uint row, uint column, uint term,
                         uint spacing, uint terms, byte_sums sums)
{
#pragma unroll 1
    for (; term < terms; term += spacing) {
        float4 lefts[4][2];
        float4 rights[4][2];
        fetch_terms(left, !left_transposed, 2, row + 2 * G, term, terms, lefts);
        fetch_terms(right, right_transposed, 4, column + 4 * G, term, terms, rights);
        uint4 low;
        uint4 high;
        uint2 b[4][2];
        UNROLLED (part, 2) {
            const int inside = clamp((int)(terms - term - 16 * part - 4 * Q), 0, 4);
            const uint mask = inside < 4 ? (1U << 8 * inside) - 1 : ~0U;
            UNROLLED (i, 2) {
                const uint2 bytes = split_reals(left.range, lefts[i][part]) & mask;
                low[2 * part + i] = bytes.x;
                high[2 * part + i] = bytes.y;
            }
            UNROLLED (n, 4)
                b[n][part] = split_reals(right.range, rights[n][part]);
        }
        UNROLLED (n, 4) {
            MMA("u8.u8", sums[n][0], low, b[n][0].x, b[n][1].x);
            MMA("u8.s8", sums[n][1], low, b[n][0].y, b[n][1].y);
        }
        if (left.range.low < 0)
            UNROLLED (n, 4) {
                MMA("s8.u8", sums[n][1], high, b[n][0].x, b[n][1].x);
                MMA("s8.s8", sums[n][2], high, b[n][0].y, b[n][1].y);
            }
        else
            UNROLLED (n, 4) {
                MMA("u8.u8", sums[n][1], high, b[n][0].x, b[n][1].x);
                MMA("u8.s8", sums[n][2], high, b[n][0].y, b[n][1].y);
            }
    }
}

/* To a matrix of fours, with the second place `gap` later. */
HM_INLINE void put_sums(const byte_sums sums, local int4 *to, uint pitch, uint gap)
{
    UNROLLED (i, 4) {
        int4 places[2];
        UNROLLED (n, 4) {
            const int2 both =
                into_places(65536L * sums[n][2][i] + 256L * sums[n][1][i] + sums[n][0][i]);
            places[0][n] = both.x;
            places[1][n] = both.y;
        }
        UNROLLED (place, 2)
            to[place * gap + (2 * G + i / 2) * pitch + 2 * Q + i % 2] = places[place];
    }
}

typedef struct {
    IN_INSTRUCTION(hm_multiply_shape, shape);
    global const float *left, *right;
    global uint *amaxes;
    global float *outputs;
    global const float *biases, *values;
    global float *velocities, *squares;
} multiplication;

/* A row has room for a ninth four, which takes the next row to other banks. */
typedef struct {
    int4 sums[CREW_WARPS * 2 * SUM_ROWS * (SUM_COLUMNS / 4 + 1)]; /* [share][place][row][four] */
    uint amax;
} multiplication_memory;

HM_INLINE void load_four(float to[4], global const float *from, size_t at, uint count, bool whole)
{
    if (from && whole)
        unpack4(to, *(global const float4 *)(from + at));
    else
        UNROLLED (i, 4)
            to[i] = from && i < count ? from[at + i] : 0.F;
}

HM_INLINE void store_four(global float *to, size_t at, uint count, bool whole, const float from[4])
{
    if (whole)
        *(global float4 *)(to + at) = pack4(from);
    else
        UNROLLED_BELOW (i, count, 4)
            to[at + i] = from[i];
}

/* Four neighbouring outputs, and what their finish reads. */
typedef struct {
    hm_strip place;
    bool whole;
    float first[4], second[4], squares[4]; /* biases and values, or weights and velocities */
} output_four;

HM_INLINE output_four fetch_four(local const multiplication *m, uint row, uint column)
{
    const hm_dense_shape s = m->shape.dense;
    const bool inside = row < s.rows && column < s.columns;
    output_four four = {hm_strip_at(&s, row, column, inside ? min(s.columns - column, 4U) : 0)};
    const hm_strip p = four.place;
    const bool step = s.finish == HM_STEP_WEIGHTS;
    four.whole = p.count == 4 && s.pitch % 4 == 0;
    load_four(four.first, step ? m->outputs : m->biases, step ? p.at : p.bias, p.count, four.whole);
    load_four(four.second, step ? m->velocities : m->values, p.at, p.count, four.whole);
    load_four(four.squares, m->squares, p.at, p.count, four.whole);
    return four;
}

/* Returns their amax. */
HM_INLINE uint finish_four(local const multiplication *m, output_four four, float unit, int4 low,
                           int4 high)
{
    const hm_dense_shape s = m->shape.dense;
    const hm_strip p = four.place;
    if (hm_keeps_sums(&s)) {
        UNROLLED_BELOW (i, p.count, 4)
            ((global long *)m->outputs)[hm_sum_place(&s, p.row, p.column + i)] =
                from_places(low[i], high[i]);
        return 0;
    }
    float x[4];
    UNROLLED (i, 4)
        x[i] = (float)from_places(low[i], high[i]);
    const hm_strip own = {p.row, p.column, 4};
    const hm_dense_arrays arrays = {four.first, four.first, four.second, four.second, four.squares};
    hm_finish_sums(&s, arrays, unit, own, x);
    store_four(m->outputs, p.at, p.count, four.whole, x);
    if (s.finish == HM_STEP_WEIGHTS)
        store_four(m->velocities, p.at, p.count, four.whole, four.second);
    if (s.finish == HM_STEP_WEIGHTS && s.step.adam)
        store_four(m->squares, p.at, p.count, four.whole, four.squares);
    uint amax = 0;
    UNROLLED_BELOW (i, p.count, 4)
        amax = hm_raise_amax(amax, x[i]);
    return hm_holds_biases(&s, p.row) ? 0 : amax;
}

HM_INLINE void multiply(local const multiplication *m, uint number,
                        local multiplication_memory *memory, turn now)
{
    local const hm_dense_shape *s = &m->shape.dense;
    const hm_warps warps = m->shape.warps;
    const warp_place w = place_of(warps);
    const uint rows = SUM_ROWS << warps.down;
    const uint fours = SUM_COLUMNS / 4 << warps.across;
    const uint tasks_down = (s->rows + rows - 1) / rows;
    const uint first_row = number % tasks_down * rows;
    const uint first_column = number / tasks_down * 4 * fours;
    const uint row = first_row + w.down * SUM_ROWS;
    const uint column = first_column + w.across * SUM_COLUMNS;
    await(now);
    const factor left = {m->left + s->left.first, s->left.pitch, s->rows,
                         hm_range_of(s->left, m->amaxes)};
    const factor right = {m->right + s->right.first, s->right.pitch, s->columns,
                          hm_range_of(s->right, m->amaxes)};
    byte_sums sums = {0};
#define SUM_TERMS(left_transposed, right_transposed)                                               \
    sum_terms(left, right, left_transposed, right_transposed, row, column, 32 * w.share,           \
              32 * w.shares, s->terms, sums)
    if (row >= s->rows || column >= s->columns) {
    } else if (s->left.transposed) {
        SUM_TERMS(true, false);
    } else if (s->right.transposed) {
        SUM_TERMS(false, true);
    } else {
        SUM_TERMS(false, false);
    }
    const uint across = ITEM & (fours - 1);
    const uint spacing = GROUP / (SUM_COLUMNS / 4) >> warps.across;
    uint down = ITEM / (SUM_COLUMNS / 4) >> warps.across;
    output_four next =
        fetch_four(m, down < rows ? first_row + down : UINT_MAX, first_column + 4 * across);
    const uint pitch = fours + 1;
    const uint gap = rows * pitch;
    put_sums(sums,
             memory->sums + 2 * w.share * gap + w.down * SUM_ROWS * pitch +
                 w.across * SUM_COLUMNS / 4,
             pitch, gap);
    MEET();

    const float unit = hm_sum_unit(left.range, right.range);
    uint amax = 0;
#pragma unroll 1
    for (; down < rows && next.place.count; down += spacing) {
        const output_four four = next;
        if (down + spacing < rows)
            next = fetch_four(m, first_row + down + spacing, first_column + 4 * across);
        int4 places[2] = {0, 0};
        for (uint share = 0; share < w.shares; share++)
            UNROLLED (place, 2)
                places[place] += memory->sums[(2 * share + place) * gap + down * pitch + across];
        amax = max(amax, finish_four(m, four, unit, places[0], places[1]));
    }
    if (s->amax != HM_NO_AMAX)
        publish_amax(amax, &memory->amax, m->amaxes + s->amax);
}
