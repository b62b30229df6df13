/* The inputs of an activation on the tape. A task has some items in some chains. Each of its warps
 * takes a *patch* of units by chains, and leaves its share of their sums in local memory. */
#include "cl/nvidia/tape_crew.cl"

#define ONE_LANE(patch) ((patch) == HM_32_BY_8_REALS || (patch) == HM_32_BY_8_SPARSE)
#define UNIT_BITS(patch) (ONE_LANE(patch) ? 5 : 3 + (patch))
#define ROW_BITS(patch) (ONE_LANE(patch) ? 3 : (patch) == HM_64_BY_128 ? 7 : 5 + (patch))
#define PITCH(patch) ((1 << ROW_BITS(patch)) + 4) /* onto other banks */

enum { MOST_CELLS = CREW_WARPS * 16 * 64 / HM_LANE };

/* Large patches share their operands, a square for each share, through a ring. They have at least
 * two warps down. A lane's states are padded onto banks of their own. */
enum { STAGES = 3 };
typedef struct {
    uint4 planes[CREW_WARPS / 2][2][2][32]; /* [share, patch across][tile][high, low] */
    uint4 states[CREW_WARPS][8][5];         /* [share, patch down][lane] */
} stage;

typedef union {
    stage ring[STAGES];
    struct {
        int sums[CREW_WARPS * 16 * PITCH(HM_16_BY_64)]; /* [share][place][patch down][unit][row] */
        float biases[MOST_CELLS + WIDEST];              /* by cell, at its temperature */
    };
} activation_memory;
FITS_A_CREW(activation_memory);

typedef struct {
    IN_INSTRUCTION(hm_activation_shape, shape);
    global const uchar *planes;
    global const void *from;
    global const float *parameters, *unit_shapes, *base;
    global const uint *groups;
    global long *inputs;
    global uint *generators;
    global uchar *states, *bytes;
    global float *values, *means;
    global const uchar *missing;
    global long *totals; /* if given, they get the groups' cumulants, and nothing is drawn */
    global uint *events;
} activation;

/* Local memory holds a long sum in two places, so that 8 shares of each still fit 32 bits. */
enum { PLACE_BITS = 24 };

/* `patch` is a constant. */
typedef struct {
    int patch;
    local activation_memory *memory;
    uint first_item, items, first_unit, units, first_lane, lanes;
    uint unit_bits, row_bits; /* of the room for them */
    uint shares, places;
    uint gap;       /* from the sums of one place to the next */
    bool as_floats; /* the sums are whole, and wanted only as floats */
} activation_task;

/* Whether an item has several cells. */
HM_INLINE bool is_large(const int patch)
{
    return patch == HM_16_BY_64 || patch == HM_64_BY_128;
}

HM_INLINE local int *sums_at(const activation_task *t, uint unit, uint row)
{
    return t->memory->sums +
           ((row >> ROW_BITS(t->patch) << t->unit_bits) + unit) * PITCH(t->patch) +
           row % (1 << ROW_BITS(t->patch));
}

#define TILES(patch) (1 << UNIT_BITS(patch) >> 3)
#define BLOCKS(patch) ((patch) == HM_16_BY_64 ? 2 : 1)
#define STATE_BYTES(patch) ((patch) == HM_32_BY_8_REALS ? sizeof(float) : 1)

/* A warp's way through its squares. */
typedef struct {
    int left;
    uint busy; /* whether the patch lies within the task */
    global const uchar *planes[4];
    global const uchar *states;
    local int *sums;
} walk;

/* Of a square, thread (g, q) fetches for unit g of each tile, and for its own chains,
 *     in small patches    inputs 8q to 8q + 7 of either half
 *     of reals            inputs 4q to 4q + 3 of each quarter
 * and for large patches, the threads copy 16 bytes each, in the order of the memory. */
HM_INLINE void start_walk(local const activation *a, const activation_task *t, walk *own)
{
    const int patch = t->patch;
    const bool reals = patch == HM_32_BY_8_REALS;
    const bool large = patch == HM_16_BY_64;
    const warp_place w = place_of(a->shape.warps);
    const uint stride = a->shape.block.stride;
    const uint inputs = a->shape.input_stride;
    const uint unit = w.across << UNIT_BITS(patch);
    const uint row = w.down << ROW_BITS(patch);
    own->busy = unit < t->units && row < t->lanes * HM_LANE;
    own->left =
        own->busy || large ? (inputs / SQUARE + w.shares - 1 - w.share) >> (31 - clz(w.shares)) : 0;
    UNROLLED_BELOW (i, large ? 1 : TILES(patch), 4) {
        const uint at = min(
            t->first_unit + unit + (large ? w.down % 2 * 8 + THREAD % 8 : 8 * i + G), stride - 1);
        own->planes[i] = a->planes +
                         square_at(a->shape.target, stride, inputs, at, w.share * SQUARE) +
                         in_square(at % SQUARE, large   ? THREAD / 8 * 16
                                                : reals ? 4 * Q
                                                        : 8 * Q);
    }
    const uint first = a->shape.first_lane + t->first_lane;
    const size_t line =
        reals ? first * HM_LANE + min(row + G, a->shape.block.rows - 1 - t->first_lane * HM_LANE)
              : first + min(row / HM_LANE + (large ? G : G / 2), t->lanes - 1);
    own->states = (global const uchar *)a->from + (line * inputs + w.share * SQUARE +
                                                   (large   ? 16
                                                    : reals ? 4
                                                            : 8) *
                                                       Q) *
                                                      STATE_BYTES(patch);
    own->sums = sums_at(t, unit + (reals ? G : 2 * Q), row + (reals ? 2 * Q : 4 * G)) +
                w.share * t->places * t->gap;
}

HM_INLINE void step_on(const activation_task *t, walk *w)
{
    w->states += t->shares * SQUARE * STATE_BYTES(t->patch);
    UNROLLED_BELOW (i, t->patch == HM_32_BY_8_REALS ? 4 : 1, 4)
        w->planes[i] += t->shares * SQUARE_BYTES;
}

typedef int patch_sums[4][2][2][4];

/* Adds half a square to 8 units by 32 chains. Bits are the A, as the loads then leave all words
 * where an mma needs them. Rows g and g + 8 of two mma are the chains 4 (g % 2) + j of lane g / 2,
 * and their sums carry a factor 2^j. */
HM_INLINE void add_bits(int sums[2][2][4], uint4 weights, uint2 states)
{
    UNROLLED (m, 2) {
        const uint4 chains = states.xxyy >> G % 2 * 4 &
                             (uint4)(0x01010101, 0x02020202, 0x01010101, 0x02020202) << 2 * m;
        MMA("u8.s8", sums[m][0], chains, weights.x, weights.y);
        MMA("u8.s8", sums[m][1], chains, weights.z, weights.w);
    }
}

HM_INLINE void put_four(const activation_task *t, local int4 *to, int4 four)
{
    if (t->places == 2) {
        to[t->gap / 4] = four >> PLACE_BITS;
        four &= (1 << PLACE_BITS) - 1;
    }
    *to = t->as_floats ? as_int4(convert_float4(four)) : four;
}

HM_INLINE void put_patch(const activation_task *t, local int *to, const patch_sums sums)
{
    const int patch = t->patch;
    UNROLLED_BELOW (tile, patch == HM_32_BY_8_REALS ? 4 : 0, 4) {
        int2 places[2];
        UNROLLED (e, 2) {
            const long sum = 65536L * sums[tile][0][1][e] + 256L * sums[tile][0][1][2 + e] +
                             256L * sums[tile][0][0][e] + sums[tile][0][0][2 + e];
            places[0][e] = t->as_floats ? as_int((float)sum) : (int)sum & ((1 << PLACE_BITS) - 1);
            places[1][e] = (int)(sum >> PLACE_BITS);
        }
        UNROLLED (place, 2)
            *(local int2 *)(to + 8 * tile * PITCH(patch) + place * t->gap) = places[place];
    }
    UNROLLED_BELOW (n, patch == HM_32_BY_8_REALS ? 0 : 2 * TILES(patch) * BLOCKS(patch), 8) {
        const int e = n % 2;
        int4 four;
        UNROLLED (j, 4)
            four[j] = (uint)sums[n / 2][j / 2][0][j % 2 * 2 + e] * (256 >> j) +
                      (sums[n / 2][j / 2][1][j % 2 * 2 + e] >> j);
        put_four(t, (local int4 *)(to + (n / 4 * 8 + e) * PITCH(patch) + n / 2 % 2 * 32), four);
    }
}

/* ---- Small patches and reals, straight from global memory ---- */

#define SQUARES_AT_ONCE(patch) ((patch) == HM_8_BY_32 ? 4 : 1)

/* By half a square, or for reals by half and tile. */
typedef struct {
    uint4 weights[8];
    uint2 states[8];
    float4 values[4];
} operands;

HM_INLINE void fetch_squares(const activation_task *t, walk *w, operands *to)
{
    UNROLLED_BELOW (i, t->patch == HM_8_BY_32 ? 8 : 0, 8) {
        global const uchar *planes = w->planes[0] + in_square(0, i % 2 * 32);
        const bool wanted = i / 2 < w->left;
        to->states[i] = wanted ? *(global const uint2 *)(w->states + i % 2 * 32) : 0;
        to->weights[i].lo = wanted ? *(global const uint2 *)planes : 0;
        to->weights[i].hi = wanted ? *(global const uint2 *)(planes + PLANE_BYTES) : 0;
        if (i % 2)
            step_on(t, w);
    }
    if (t->patch != HM_32_BY_8_REALS)
        return;
    UNROLLED (i, 4)
        to->values[i] = w->left > 0 ? ((global const float4 *)w->states)[4 * i] : 0.F;
    UNROLLED (i, 32)
        to->weights[i / 4][i % 4] =
            w->left > 0 ? *(global const uint *)(w->planes[i / 4 % 4] + i % 2 * PLANE_BYTES +
                                                 in_square(0, i / 16 * 32 + i / 2 % 2 * 16))
                        : 0;
    step_on(t, w);
}

/* The first squares have been fetched. Reals are the B, as their low and their high bytes. */
HM_INLINE void sum_directly(const activation_task *t, walk *w, operands *from, float scale)
{
    patch_sums sums = {0};
#pragma unroll 1
    while (w->left > 0) {
        UNROLLED_BELOW (i, t->patch == HM_8_BY_32 ? 8 : 0, 8) {
            if (i / 2 >= w->left)
                break;
            add_bits(sums[0], from->weights[i], from->states[i]);
        }
        UNROLLED_BELOW (part, t->patch == HM_32_BY_8_REALS ? 2 : 0, 2) {
            const uint2 front = split_signed(scale, from->values[2 * part]);
            const uint2 back = split_signed(scale, from->values[2 * part + 1]);
            UNROLLED (tile, 4) {
                mma_signed(sums[tile][0][0], from->weights[4 * part + tile], front.x, back.x);
                MMA("s8.s8", sums[tile][0][1], from->weights[4 * part + tile], front.y, back.y);
            }
        }
        w->left -= SQUARES_AT_ONCE(t->patch);
        if (w->left > 0)
            fetch_squares(t, w, from);
    }
    put_patch(t, w->sums, sums);
}

/* ---- Large patches ---- */

/* The first two warps down copy a tile each, and the first across the states. */
HM_INLINE void copy_square(const activation_task *t, warp_place place, uint column, uint row,
                           walk *w, uint slot)
{
    local stage *to = &t->memory->ring[slot];
    UNROLLED (plane, 2)
        if (place.down < 2)
            copy_through_cache(&to->planes[column][place.down % 2][plane][THREAD],
                               w->planes[0] + plane * PLANE_BYTES, w->left > 0);
    if (place.across == 0)
        copy_through_cache(&to->states[row][G][Q], w->states, w->left > 0);
    commit_copies();
    step_on(t, w);
    w->left--;
}

HM_INLINE void sum_through_ring(local const activation *a, const activation_task *t, walk *w)
{
    const warp_place place = place_of(a->shape.warps);
    const uint column = (place.share << a->shape.warps.across) + place.across;
    const uint row = (place.share << a->shape.warps.down) + place.down;
    const uint squares = (a->shape.input_stride / SQUARE + t->shares - 1) >> (31 - clz(t->shares));
    local stage *ring = t->memory->ring;
    UNROLLED (slot, STAGES - 1)
        copy_square(t, place, column, row, w, slot);
    patch_sums sums = {0};
#pragma unroll 1
    for (uint square = 0, slot = 0; square < squares;
         square++, slot = slot + 1 < STAGES ? slot + 1 : 0) {
        WAIT_FOR_COPIES(STAGES - 2);
        MEET();
        copy_square(t, place, column, row, w, slot ? slot - 1 : STAGES - 1);
        if (!w->busy)
            continue;
        uint4 states[2];
        UNROLLED (b, 2)
            states[b] = load_matrices(&ring[slot].states[row][4 * b + THREAD % 8 / 2][THREAD / 8]);
        UNROLLED (n, 4) {
            const uint4 weights = load_matrices(
                &ring[slot].planes[column][n % 2][THREAD / 16][n / 2 * 16 + THREAD % 16]);
            UNROLLED (b, 2)
                add_bits(sums[n % 2 * 2 + b], weights, n / 2 ? states[b].hi : states[b].lo);
        }
    }
    WAIT_FOR_COPIES(0);
    MEET();
    put_patch(t, w->sums, sums);
}

/* ---- Their sums ---- */

/* Of one chain, or of a whole cell. */
HM_INLINE int8 add_shares(const activation_task *t, local const int *sums, const int count)
{
    const uint gap = t->places * t->gap;
#define SHARE_AT(i)                                                                                \
    (count == 1 ? (int8)sums[(i)*gap]                                                              \
                : (int8)(((local const int4 *)(sums + (i)*gap))[0],                                \
                         ((local const int4 *)(sums + (i)*gap))[1]))
    int8 total;
    ADD_SHARES(total, is_large(t->patch) ? min(t->shares, 4U) : t->shares, SHARE_AT)
    return total;
}

/* Their totals, both exact and rounded. */
HM_INLINE void join_shares(const activation_task *t, local const int *sums, const int count,
                           long *exact, float *rounded)
{
    const int8 low = add_shares(t, sums, count);
    if (t->places == 1) {
        UNROLLED_BELOW (i, count, HM_LANE) {
            exact[i] = low[i];
            rounded[i] = (float)low[i];
        }
        return;
    }
    const int8 high = add_shares(t, sums + t->gap, count);
    UNROLLED_BELOW (i, count, HM_LANE) {
        exact[i] = (long)high[i] * (1 << PLACE_BITS) + low[i];
        rounded[i] = (float)exact[i];
    }
}
