/* Exact sums of products of two real matrices. See dense.h.
 *
 * A warp makes 16 x 32 sums, 32 terms at a time. A thread fetches just the floats of its own
 * fragments, and splits each into two bytes. The products of bytes are summed apart:
 *
 *     (256 a1 + a0) (256 b1 + b0) = 65536 a1 b1 + 256 (a1 b0 + a0 b1) + a0 b0
 *
 * The factors' pitches are multiples of 4. Rows and columns are ordered so that thread (g, q)
 * fetches rows 2g and 2g + 1 and columns 4g to 4g + 3, and gets those rows' sums in columns 8q to
 * 8q + 7.
 *
 * Splitting takes longer than multiplying. So the factors of a large product are *packed* first:
 * their fragments are stored, as [outers of a warp][32 terms][uint4 of a thread][thread]. */
#include "cl/nvidia/tape_crew.cl"

/* `outer` runs along the sums: by rows in the left factor, and by columns in the right. */
typedef struct {
    global const float *floats;
    hm_rounding rounding;
    uint outers;
} factor;

/* The sums lie in two halves, each with two of every four columns. Rows and halves are padded onto
 * other banks. */
#define SUMS_PITCH(across) ((HM_SUM_COLUMNS / 4 << (across)) + 2)
#define SUMS_HALF(across, down) (SUMS_PITCH(across) * (HM_SUM_ROWS << (down)) + 4)

HM_INLINE long4 four_sums(local const long2 *share, hm_warps warps, uint row, uint four)
{
    local const long2 *from = share + row * SUMS_PITCH(warps.across) + four;
    return (long4)(from[0], from[SUMS_HALF(warps.across, warps.down)]);
}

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
            f.floats + f.rounding.first +
            (along_rows ? (size_t)min(outer + i, f.outers - 1) * f.rounding.pitch + term
                        : (size_t)term * f.rounding.pitch + min(outer, (f.outers - 1) & -count));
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

/* The low bytes, and the high ones. Those beyond the next `left` terms are 0. */
HM_INLINE void split_left(const float4 x[4][2], float scale, const bool along_rows, int left,
                          uint4 fragments[2])
{
    uint2 a[4];
    if (scale == HM_LEVEL_ONE)
        UNROLLED (i, 4)
            a[i] = split_levels(x[i % 2][i / 2]);
    else
        UNROLLED (i, 4)
            a[i] = split_signed(scale, x[i % 2][i / 2]);
    UNROLLED (i, 4) {
        const uint mask =
            along_rows ? (1UL << 8 * clamp(left - 4 * (int)Q - i / 2 * 16, 0, 4)) - 1 : ~0U;
        const uint2 bytes = own_bytes(along_rows, a[i]) & mask;
        fragments[0][i] = bytes.x;
        fragments[1][i] = bytes.y;
    }
}

/* Each has a column's two words of low bytes, and then its high ones. */
HM_INLINE void split_right(const float4 x[4][2], float scale, const bool along_rows,
                           uint4 fragments[4])
{
    UNROLLED (n, 4)
        fragments[n] = (uint4)(own_bytes(along_rows, split_signed(scale, x[n][0])),
                               own_bytes(along_rows, split_signed(scale, x[n][1])))
                           .xzyw;
}

typedef int byte_sums[4][3][4]; /* [column % 4][power of 256][row, column / 4] */

HM_INLINE void add_fragments(byte_sums sums, const uint4 a[2], const uint4 b[4], bool levels)
{
    UNROLLED (n, 4) {
        MMA("u8.u8", sums[n][0], a[0], b[n].x, b[n].y);
        MMA("u8.s8", sums[n][1], a[0], b[n].z, b[n].w);
    }
    if (!levels)
        UNROLLED (n, 4) {
            MMA("s8.u8", sums[n][1], a[1], b[n].x, b[n].y);
            MMA("s8.s8", sums[n][2], a[1], b[n].z, b[n].w);
        }
    else
        UNROLLED (n, 4) {
            MMA("u8.u8", sums[n][1], a[1], b[n].x, b[n].y);
            MMA("u8.s8", sums[n][2], a[1], b[n].z, b[n].w);
        }
}

/* A warp's part of a product: from its first row, column and term on, and with so many terms from
 * one step to the next. */
typedef struct {
    factor left, right;
    uint row, column, term, spacing, terms;
    global const uint *amaxes;
} warp_product;

HM_INLINE void sum_floats(warp_product p, const int transposed, byte_sums sums, turn now)
{
    const bool along[2] = {transposed != HM_LEFT_TRANSPOSED, transposed == HM_RIGHT_TRANSPOSED};
    global const float *firsts[2][4];
    find_terms(p.left, along[0], 2, p.row, p.term, firsts[0]);
    find_terms(p.right, along[1], 4, p.column, p.term, firsts[1]);
    await(now);
    const float scales[2] = {hm_range_of(p.left.rounding, p.amaxes).scale,
                             hm_range_of(p.right.rounding, p.amaxes).scale};
#pragma unroll 1
    for (int left = p.terms - p.term; left > 0; left -= p.spacing) {
        float4 lefts[4][2] = {0};
        float4 rights[4][2] = {0};
        fetch_terms(firsts[0], p.left.rounding.pitch, along[0], 2, left, p.spacing, lefts);
        fetch_terms(firsts[1], p.right.rounding.pitch, along[1], 4, left, p.spacing, rights);
        uint4 a[2];
        uint4 b[4];
        split_left(lefts, scales[0], along[0], left, a);
        split_right(rights, scales[1], along[1], b);
        add_fragments(sums, a, b, scales[0] == HM_LEVEL_ONE);
    }
}

/* Where a thread's first fragment lies, in a factor of which it takes `count` at a time. */
HM_INLINE size_t packed_at(const int count, uint outer, uint term, uint terms)
{
    const size_t steps = (terms + HM_SUM_TERMS - 1) / HM_SUM_TERMS;
    return (outer / (8 * count) * steps + term / HM_SUM_TERMS) * count * 32 + THREAD;
}

HM_INLINE void sum_packed(warp_product p, byte_sums sums, turn now)
{
    global const uint4 *lefts =
        (global const uint4 *)p.left.floats + packed_at(2, p.row, p.term, p.terms);
    global const uint4 *rights =
        (global const uint4 *)p.right.floats + packed_at(4, p.column, p.term, p.terms);
    uint4 fragments[2][6] = {0};
#define FETCH_FRAGMENTS(turn, left)                                                                \
    if ((left) > 0)                                                                                \
        UNROLLED (i, 6)                                                                            \
            fragments[turn][i] = i < 2 ? lefts[32 * i] : rights[32 * (i - 2)];                     \
    lefts += 2 * p.spacing;                                                                        \
    rights += 4 * p.spacing
    await(now);
    int left = p.terms - p.term;
    UNROLLED (n, 2) {
        FETCH_FRAGMENTS(n, left - n * (int)p.spacing);
    }
#pragma unroll 1
    while (left > 0)
        UNROLLED (n, 2) {
            if (left > 0)
                add_fragments(sums, fragments[n], fragments[n] + 2,
                              p.left.rounding.scale == HM_LEVEL_ONE);
            FETCH_FRAGMENTS(n, left - 2 * (int)p.spacing);
            left -= p.spacing;
        }
}

/* Leaves the sums in the warp's place of its share. */
HM_INLINE void sum_terms(warp_product p, const int transposed, bool packed, hm_warps warps,
                         local long2 *share, turn now)
{
    const warp_place w = place_of(warps);
    p.row += w.down * HM_SUM_ROWS;
    p.column += w.across * HM_SUM_COLUMNS;
    p.term = p.row < p.left.outers && p.column < p.right.outers ? p.term : p.terms;
    byte_sums sums = {0};
    if (packed)
        sum_packed(p, sums, now);
    else
        sum_floats(p, transposed, sums, now);
    const uint pitch = SUMS_PITCH(warps.across);
    share += (w.down * HM_SUM_ROWS + 2 * G) * pitch + w.across * HM_SUM_COLUMNS / 4 + 2 * Q;
    UNROLLED (n, 8) {
        const int i = n / 2;
        long2 pair;
        UNROLLED (e, 2) {
            const int c = n % 2 * 2 + e;
            pair[e] = 65536L * sums[c][2][i] + 256L * sums[c][1][i] + sums[c][0][i];
        }
        share[n % 2 * SUMS_HALF(warps.across, warps.down) + i / 2 * pitch + i % 2] = pair;
    }
}

/* ---- Packing ---- */

typedef struct {
    IN_INSTRUCTION(hm_packing_shape, shape);
    global const float *floats;
    global const uint *amaxes;
    global uint4 *packed;
} packing;

/* A warp makes one step's fragments. Neighbours read the same rows. */
HM_INLINE void pack_fragments(local const packing *p, uint number, const int count,
                              const bool along_rows, turn now)
{
    const hm_packing_shape s = p->shape;
    const factor f = {p->floats, s.rounding, s.outers};
    const uint across =
        along_rows ? (s.terms - 1) / HM_SUM_TERMS + 1 : (s.outers - 1) / (8 * count) + 1;
    const uint outer = (along_rows ? number / across : number % across) * 8 * count;
    const uint term = (along_rows ? number % across : number / across) * HM_SUM_TERMS;
    global const float *firsts[4];
    find_terms(f, along_rows, count, outer, term, firsts);
    await(now);
    float4 x[4][2] = {0};
    uint4 fragments[4];
    fetch_terms(firsts, s.rounding.pitch, along_rows, count, s.terms - term, 0, x);
    const float scale = hm_range_of(s.rounding, p->amaxes).scale;
    if (count == 2)
        split_left(x, scale, along_rows, s.terms - term, fragments);
    else
        split_right(x, scale, along_rows, fragments);
    if (outer < s.outers && term < s.terms)
        UNROLLED_BELOW (i, count, 4)
            p->packed[packed_at(count, outer, term, s.terms) + 32 * i] = fragments[i];
}

HM_INLINE void pack_factor(local const packing *p, uint task, turn now)
{
    UNROLLED (n, 4)
        if (2 * p->shape.right + p->shape.rounding.transposed == n)
            pack_fragments(p, task * CREW_WARPS + WARP, 2 << n / 2, n / 2 == n % 2, now);
}
