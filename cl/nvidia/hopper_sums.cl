/* The tape's largest patch, by wgmma: 64 units by 128 chains for a whole crew. The planes pass
 * through a ring as the B of all warps, 64 columns of high bytes and then 64 of low ones. Each warp
 * has two lanes as its A: row g is chain 2 (g % 4) of lane g / 4, and row g + 8 the next chain.
 * Their sums carry a factor of 1 and 2. */
#include "cl/nvidia/hopper.cl"
#include "cl/nvidia/tape_sums.cl"

/* Squares come in pairs. The last pair may still be in use, so two others are on their way. */
enum { WGMMA_STAGES = 8, WGMMA_AHEAD = 4 };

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

HM_INLINE void copy_squares(const activation_task *t, walk *w, uint first)
{
    UNROLLED (i, 2) {
        local wgmma_stage *to = (local wgmma_stage *)t->memory + first % WGMMA_STAGES + i;
        UNROLLED (plane, 2)
            copy_through_cache(&to->planes[plane][ITEM], w->planes[0] + plane * PLANE_BYTES,
                               w->left > 0);
        if (WARP < 2)
            copy_through_cache(&to->states[ITEM / 4][Q], w->states, w->left > 0);
        step_on(t, w);
        w->left--;
    }
    commit_copies();
}

HM_INLINE void start_square(local const wgmma_stage *from, bool first, int sums[64])
{
    const uint4 states =
        load_matrices(&from->states[2 * WARP + THREAD % 8 / 4][THREAD / 8]) >> 2 * (G % 4);
    const uint4 masks = (uint4)(0x01010101, 0x02020202, 0x01010101, 0x02020202);
    uint4 a[2] = {states.xxyy & masks, states.zzww & masks};
    UNROLLED (i, 2)
        settle(&a[i]);
    start_products(sums, 0);
    UNROLLED (i, 2)
        multiply_slice(sums, 128, a[i],
                       slice_after(describe_slice(from->planes), in_square(0, 32 * i)),
                       i || !first);
    commit_products();
    wait_for_earlier_products();
}

/* A square beyond the last is zeros. */
HM_INLINE void sum_by_wgmma(local const activation *a, const activation_task *t, walk *w)
{
    UNROLLED (pair, WGMMA_AHEAD / 2)
        copy_squares(t, w, 2 * pair);
    int sums[64] = {0};
#pragma unroll 1
    for (uint square = 0; square < a->shape.input_stride / SQUARE; square += 2) {
        local const wgmma_stage *pair = (local wgmma_stage *)t->memory + square % WGMMA_STAGES;
        WAIT_FOR_COPIES(WGMMA_AHEAD / 2 - 1);
        publish_stores();
        MEET();
        start_square(pair, square == 0, sums);
        copy_squares(t, w, square + WGMMA_AHEAD);
        start_square(pair + 1, false, sums);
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
