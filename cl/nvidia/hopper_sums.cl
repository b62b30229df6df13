/* The tape's patches for a whole crew, by wgmma. The planes pass through a ring as the B of all
 * warps: the columns of high bytes, and then those of low ones. A warp has one or two *pairs* of
 * lanes as its A: row g is chain 2 (g % 4) of lane g / 4, and row g + 8 the next chain. Their sums
 * carry a factor of 1 and 2. */
#include "cl/nvidia/hopper.cl"
#include "cl/nvidia/tape_sums.cl"

#define PAIRS(patch) ((patch) == HM_32_BY_256 ? 2 : 1)

enum { WGMMA_STAGES = 6, WGMMA_AHEAD = WGMMA_STAGES - 2 };

/* The states follow the planes, with each lane padded onto banks of its own. */
typedef uint4 wgmma_stage[2 * GROUP + 96];
#define LANE_AT(patch, lane) (2 * GROUP / PAIRS(patch) + 5 * (lane))

/* The items copy 16 bytes each, in the order of the memory. */
HM_INLINE void start_wgmma_walk(local const activation *a, const activation_task *t, walk *w)
{
    const uint stride = a->shape.block.stride;
    const uint inputs = a->shape.input_stride;
    const uint tiles = TILES(t->patch);
    const uint unit = min(t->first_unit + WARP % tiles * 8 + THREAD % 8, stride - 1);
    const size_t lane = a->shape.first_lane + t->first_lane + min(ITEM / 4, t->lanes - 1);
    w->left = inputs / SQUARE;
    w->planes[0] = a->planes + square_at(a->shape.target, stride, inputs, unit, 0) +
                   in_square(unit % SQUARE, THREAD / 8 * 16) + WARP / tiles * PLANE_BYTES;
    w->states = (global const uchar *)a->from + lane * inputs + 16 * Q;
    w->sums = sums_at(t, 2 * Q, 16 * WARP + 2 * G);
}

HM_INLINE void copy_wgmma_stage(const activation_task *t, walk *w, uint slot)
{
    local uint4 *to = ((local wgmma_stage *)t->memory)[slot];
    UNROLLED_BELOW (plane, 2 / PAIRS(t->patch), 2)
        copy_through_cache(to + plane * GROUP + ITEM, w->planes[0] + plane * PLANE_BYTES,
                           w->left > 0);
    if (WARP < 2 * PAIRS(t->patch))
        copy_through_cache(to + LANE_AT(t->patch, ITEM / 4) + Q, w->states, w->left > 0);
    commit_copies();
    step_on(t, w);
    w->left--;
}

/* The square before may still be in use, so it is the one before that whose slot is refilled. */
HM_INLINE void start_square(const activation_task *t, walk *w, uint slot, bool first, int sums[64])
{
    const int pairs = PAIRS(t->patch);
    local const uint4 *stage = ((local wgmma_stage *)t->memory)[slot];
    WAIT_FOR_COPIES(WGMMA_AHEAD - 1);
    publish_stores();
    MEET();
    copy_wgmma_stage(t, w, slot < 2 ? slot + WGMMA_AHEAD : slot - 2);
    uint4 a[2][2];
    UNROLLED_BELOW (pair, pairs, 2) {
        const uint lane = 2 * (pair * CREW_WARPS + WARP) + THREAD % 8 / 4;
        const uint4 states =
            load_matrices(stage + LANE_AT(t->patch, lane) + THREAD / 8) >> 2 * (G % 4);
        UNROLLED (i, 2) {
            a[pair][i] = (i ? states.zzww : states.xxyy) &
                         (uint4)(0x01010101, 0x02020202, 0x01010101, 0x02020202);
            settle(&a[pair][i]);
        }
    }
    start_products(sums, 0);
    UNROLLED (i, 2)
        UNROLLED_BELOW (pair, pairs, 2)
            multiply_slice(sums + 32 * pair, 128 / pairs, a[pair][i],
                           slice_after(describe_slice(stage), in_square(0, 32 * i)), i || !first);
    commit_products();
    wait_for_earlier_products();
}

/* Two squares a round, as the A of one are still in use while the next are made. */
HM_INLINE void sum_by_wgmma(local const activation *a, const activation_task *t, walk *w)
{
    UNROLLED (slot, WGMMA_AHEAD)
        copy_wgmma_stage(t, w, slot);
    int sums[64] = {0};
    const uint squares = a->shape.input_stride / SQUARE;
#pragma unroll 1
    for (uint square = 0, slot = 0; square < squares; square += 2) {
        start_square(t, w, slot, square == 0, sums);
        if (square + 1 == squares)
            break;
        start_square(t, w, slot + 1, false, sums);
        slot = slot + 2 < WGMMA_STAGES ? slot + 2 : 0;
    }
    wait_for_products(sums, 128);
    WAIT_FOR_COPIES(0);
    MEET();
    const int tiles = TILES(t->patch);
    UNROLLED (n, 16) {
        const int pair = n / 2 / tiles;
        const int tile = n / 2 % tiles;
        int2 two;
        UNROLLED (r, 2) {
            const int i = 32 * pair + 4 * tile + 2 * r + n % 2;
            two[r] = (uint)sums[i] * (256 >> r) + (sums[4 * tiles + i] >> r);
        }
        *(local int2 *)(w->sums + (8 * tile + n % 2) * PITCH(t->patch) + 16 * CREW_WARPS * pair) =
            t->as_floats ? as_int2(convert_float2(two)) : two;
    }
}
