/* The tape's largest patch, by wgmma: 64 units by 128 chains for a whole crew. The planes pass
 * through a ring as the B of all warps, 64 columns of high bytes and then 64 of low ones. Each warp
 * has two lanes as its A: row g is chain 2 (g % 4) of lane g / 4, and row g + 8 the next chain.
 * Their sums carry a factor of 1 and 2. */
#include "cl/nvidia/hopper.cl"
#include "cl/nvidia/tape_sums.cl"

enum { WGMMA_STAGES = 6, WGMMA_AHEAD = WGMMA_STAGES - 2 };

typedef struct {
    uint4 planes[2][GROUP];
    uint4 states[2 * CREW_WARPS][5];
    uint4 unused[16]; /* the planes start at multiples of 128 bytes */
} wgmma_stage;

/* An item copies 16 bytes of each plane, and those of two warps the states. */
HM_INLINE void start_wgmma_walk(local const activation *a, const activation_task *t, walk *w)
{
    const uint stride = a->shape.block.stride;
    const uint inputs = a->shape.input_stride;
    const uint unit = min(t->first_unit + 8 * WARP + THREAD % 8, stride - 1);
    const size_t lane = a->shape.first_lane + t->first_lane + min(ITEM / 4, t->lanes - 1);
    w->left = inputs / SQUARE;
    w->planes[0] = a->planes + square_at(a->shape.target, stride, inputs, unit, 0) +
                   in_square(unit % SQUARE, THREAD / 8 * 16);
    w->states = (global const uchar *)a->from + lane * inputs + 16 * Q;
    w->sums = sums_at(t, 2 * Q, 16 * WARP + 2 * G);
}

HM_INLINE void copy_wgmma_stage(const activation_task *t, walk *w, local wgmma_stage *to)
{
    UNROLLED (plane, 2)
        copy_through_cache(&to->planes[plane][ITEM], w->planes[0] + plane * PLANE_BYTES,
                           w->left > 0);
    if (WARP < 2)
        copy_through_cache(&to->states[ITEM / 4][Q], w->states, w->left > 0);
    commit_copies();
    step_on(t, w);
    w->left--;
}

/* The square before may still be in use, so it is the one before that whose slot is refilled. */
HM_INLINE void start_square(const activation_task *t, walk *w, uint slot, bool first, int sums[64])
{
    local wgmma_stage *ring = (local wgmma_stage *)t->memory;
    WAIT_FOR_COPIES(WGMMA_AHEAD - 1);
    publish_stores();
    MEET();
    copy_wgmma_stage(t, w, ring + (slot < 2 ? slot + WGMMA_AHEAD : slot - 2));
    const uint4 states =
        load_matrices(&ring[slot].states[2 * WARP + THREAD % 8 / 4][THREAD / 8]) >> 2 * (G % 4);
    const uint4 masks = (uint4)(0x01010101, 0x02020202, 0x01010101, 0x02020202);
    uint4 a[2] = {states.xxyy & masks, states.zzww & masks};
    UNROLLED (i, 2)
        settle(&a[i]);
    start_products(sums, 0);
    UNROLLED (i, 2)
        multiply_slice(sums, 128, a[i],
                       slice_after(describe_slice(ring[slot].planes), in_square(0, 32 * i)),
                       i || !first);
    commit_products();
    wait_for_earlier_products();
}

/* Two squares a round, as the A of one are still in use while the next are made. */
HM_INLINE void sum_by_wgmma(local const activation *a, const activation_task *t, walk *w)
{
    UNROLLED (slot, WGMMA_AHEAD)
        copy_wgmma_stage(t, w, (local wgmma_stage *)t->memory + slot);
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
    UNROLLED (n, 16) {
        int2 pair;
        UNROLLED (r, 2) {
            const int i = n / 2 * 4 + 2 * r + n % 2;
            pair[r] = (uint)sums[i] * (256 >> r) + (sums[32 + i] >> r);
        }
        *(local int2 *)(w->sums + (n / 2 * 8 + n % 2) * PITCH(HM_64_BY_128)) =
            t->as_floats ? as_int2(convert_float2(pair)) : pair;
    }
}
