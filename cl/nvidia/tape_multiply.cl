/* Products of real matrices on the tape. See dense.h.
 *
 * A warp makes 16 x 32 sums, 32 terms at a time. A thread fetches just the floats of its own
 * fragments, and splits each into two bytes. The products of bytes are summed apart:
 *
 *     (256 a1 + a0) (256 b1 + b0) = 65536 a1 b1 + 256 (a1 b0 + a0 b1) + a0 b0
 *
 * They fit 32 bits for up to 16,384 terms of one warp. The factors' pitches are multiples of 4.
 * Rows and columns are ordered so that thread (g, q) fetches rows 2g and 2g + 1 and columns 4g to
 * 4g + 3, and gets those rows' sums in columns 8q to 8q + 7. */
#include "cl/nvidia/tape_crew.cl"

enum { SUM_ROWS = 16, SUM_COLUMNS = 32 };

typedef struct {
    global const float *floats;
    uint pitch, outers; /* `outer` runs along the sums */
    float scale;
} factor;

/* If the terms run down the matrix, neighbouring threads fetch neighbouring outers, or they would
 * all want the same banks of the cache. So they act for other threads, and then pass the bytes on.
 */
#define FETCHED_G(along_rows) ((along_rows) ? G : THREAD % 8)
#define FETCHED_Q(along_rows) ((along_rows) ? Q : THREAD / 8)

HM_INLINE uint2 own_bytes(const bool along_rows, uint2 bytes)
{
    return along_rows ? bytes : (uint2)(value_of(8 * Q + G, bytes.x), value_of(8 * Q + G, bytes.y));
}

/* Where a thread's first term lies for each of `count` outers, or for all if the terms run down the
 * matrix. Outers beyond it repeat the last. */
HM_INLINE void find_terms(factor f, const bool along_rows, const int count, uint outer, uint term,
                          global const float *firsts[4])
{
    outer += count * FETCHED_G(along_rows);
    term += 4 * FETCHED_Q(along_rows);
    UNROLLED_BELOW (i, along_rows ? count : 1, 4)
        firsts[i] =
            f.floats + (along_rows ? (size_t)min(outer + i, f.outers - 1) * f.pitch + term
                                   : (size_t)term * f.pitch + min(outer, (f.outers - 1) & -count));
}

/* Fetches terms 0 to 3 and 16 to 19 from there, as far as they are among the next `left`. */
HM_INLINE void fetch_terms(global const float *firsts[4], uint pitch, const bool along_rows,
                           const int count, int left, uint spacing, float4 x[4][2])
{
    UNROLLED (n, 8) {
        const int term = n / 4 * 16 + (along_rows ? 0 : n % 4);
        if (term + 4 * (int)FETCHED_Q(along_rows) >= left || (along_rows && n % 4 >= count))
            continue;
        if (along_rows) {
            x[n % 4][n / 4] = *(global const float4 *)(firsts[n % 4] + term);
            continue;
        }
        global const float *from = firsts[0] + term * pitch;
        const float4 four =
            count == 4 ? *(global const float4 *)from : (*(global const float2 *)from).xyxy;
        UNROLLED_BELOW (i, count, 4)
            x[i][n / 4][n % 4] = four[i];
    }
    UNROLLED_BELOW (i, along_rows ? count : 1, 4)
        firsts[i] += along_rows ? spacing : spacing * pitch;
}

typedef int byte_sums[4][3][4]; /* [column % 4][power of 256][row, column / 4] */

HM_INLINE void sum_terms(factor left, factor right, const bool left_transposed,
                         const bool right_transposed, uint row, uint column, uint term,
                         uint spacing, uint terms, byte_sums sums)
{
    global const float *firsts[2][4];
    find_terms(left, !left_transposed, 2, row, term, firsts[0]);
    find_terms(right, right_transposed, 4, column, term, firsts[1]);
    const bool levels = left.scale == HM_LEVEL_ONE;
#pragma unroll 1
    for (; term < terms; term += spacing) {
        float4 lefts[4][2] = {0};
        float4 rights[4][2] = {0};
        fetch_terms(firsts[0], left.pitch, !left_transposed, 2, terms - term, spacing, lefts);
        fetch_terms(firsts[1], right.pitch, right_transposed, 4, terms - term, spacing, rights);
        uint2 a[4];
        if (levels)
            UNROLLED (i, 4)
                a[i] = split_levels(lefts[i % 2][i / 2]);
        else
            UNROLLED (i, 4)
                a[i] = split_signed(left.scale, lefts[i % 2][i / 2]);
        uint4 low;
        uint4 high;
        UNROLLED (i, 4) {
            const uint mask =
                left_transposed
                    ? ~0U
                    : (1UL << 8 * clamp((int)(terms - term - 4 * Q) - i / 2 * 16, 0, 4)) - 1;
            const uint2 bytes = own_bytes(!left_transposed, a[i]) & mask;
            low[i] = bytes.x;
            high[i] = bytes.y;
        }
        uint2 b[4][2];
        UNROLLED (i, 8)
            b[i / 2][i % 2] =
                own_bytes(right_transposed, split_signed(right.scale, rights[i / 2][i % 2]));
        UNROLLED (n, 4) {
            MMA("u8.u8", sums[n][0], low, b[n][0].x, b[n][1].x);
            MMA("u8.s8", sums[n][1], low, b[n][0].y, b[n][1].y);
        }
        if (!levels)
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

HM_INLINE hm_dense_shape shape_of(local const multiplication *m, const int finish)
{
    hm_dense_shape s = m->shape.dense;
    s.finish = finish == HM_SUMS ? s.finish == HM_SUMS ? HM_SUMS : HM_INPUTS : finish;
    return s;
}

HM_INLINE output_four fetch_four(local const multiplication *m, const int finish, uint row,
                                 uint column)
{
    const hm_dense_shape s = shape_of(m, finish);
    const bool inside = row < s.rows && column < s.columns;
    output_four four = {hm_strip_at(&s, row, column, inside ? min(s.columns - column, 4U) : 0)};
    const hm_strip p = four.place;
    const bool step = s.finish == HM_STEP_WEIGHTS;
    four.whole = p.count == 4 && s.pitch % 4 == 0;
    if (step || finish == HM_FORWARD)
        load_four(four.first, step ? m->outputs : m->biases, step ? p.at : p.bias, p.count,
                  four.whole);
    if (finish != HM_SUMS)
        load_four(four.second, step ? m->velocities : m->values, p.at, p.count, four.whole);
    if (step)
        load_four(four.squares, m->squares, p.at, p.count, four.whole);
    return four;
}

/* Returns their amax. */
HM_INLINE uint finish_four(local const multiplication *m, const int finish, output_four four,
                           float unit, int4 low, int4 high)
{
    const hm_dense_shape s = shape_of(m, finish);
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

/* `finish` is HM_SUMS for HM_INPUTS too. */
HM_INLINE void multiply(local const multiplication *m, uint number, const int finish,
                        const int transposed, local multiplication_memory *memory, turn now)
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
    const hm_range ranges[2] = {hm_range_of(s->left, m->amaxes), hm_range_of(s->right, m->amaxes)};
    const factor left = {m->left + s->left.first, s->left.pitch, s->rows, ranges[0].scale};
    const factor right = {m->right + s->right.first, s->right.pitch, s->columns, ranges[1].scale};
    byte_sums sums = {0};
    sum_terms(left, right, transposed == HM_LEFT_TRANSPOSED, transposed == HM_RIGHT_TRANSPOSED, row,
              column, 32 * w.share, 32 * w.shares,
              row < s->rows && column < s->columns ? s->terms : 0, sums);
    const uint across = ITEM & (fours - 1);
    const uint spacing = GROUP / (SUM_COLUMNS / 4) >> warps.across;
    uint down = ITEM / (SUM_COLUMNS / 4) >> warps.across;
    output_four next =
        fetch_four(m, finish, down < rows ? first_row + down : UINT_MAX, first_column + 4 * across);
    const uint pitch = fours + 1;
    const uint gap = rows * pitch;
    put_sums(sums,
             memory->sums + 2 * w.share * gap + w.down * SUM_ROWS * pitch +
                 w.across * SUM_COLUMNS / 4,
             pitch, gap);
    MEET();

    const float unit = hm_sum_unit(ranges[0], ranges[1]);
    uint amax = 0;
#pragma unroll 1
    for (; down < rows && next.place.count; down += spacing) {
        const output_four four = next;
        if (down + spacing < rows)
            next = fetch_four(m, finish, first_row + down + spacing, first_column + 4 * across);
        local const int4 *sums = memory->sums + down * pitch + across;
#define BOTH_PLACES(share) (int8)(sums[2 * (share)*gap], sums[(2 * (share) + 1) * gap])
        int8 places;
        ADD_SHARES(places, w.shares, BOTH_PLACES)
        amax = max(amax, finish_four(m, finish, four, unit, places.lo, places.hi));
    }
    if (s->amax != HM_NO_AMAX)
        publish_amax(amax, &memory->amax, m->amaxes + s->amax);
}
