/* An activation on tensor cores.
 *
 *                ACROSS warps, each with TILES tiles
 *              +-------------------------------------+
 *   DOWN warps | a warp sums TILES x BLOCKS          |  x SPLIT warps, which share the inputs out
 *              +-------------------------------------+
 *
 * Operands go straight from the caches to registers, two squares ahead of their use. */

typedef struct {
    uint4 high[TILES], low[TILES], states[BLOCKS];
} operands;

HM_INLINE void load_operands(operands *o, global const uchar *planes,
                             global const uchar *const states[BLOCKS], uint square)
{
    UNROLLED (t, TILES) {
        global const uchar *tile = planes + (size_t)square * SQUARE_BYTES + in_square(8 * t, 0);
        o->high[t] = *(global const uint4 *)tile;
        o->low[t] = *(global const uint4 *)(tile + PLANE_BYTES);
    }
    UNROLLED (b, BLOCKS)
        o->states[b] = *(global const uint4 *)(states[b] + square * SQUARE);
}

HM_INLINE void multiply_square(int sums[TILES][BLOCKS][4][4], const operands *o)
{
    UNROLLED (t, TILES)
        UNROLLED (b, BLOCKS)
            multiply_block(sums[t][b],
                           (uint4)(o->high[t].x, o->low[t].x, o->high[t].y, o->low[t].y),
                           o->states[b].xy >> G % 2);
    UNROLLED (t, TILES)
        UNROLLED (b, BLOCKS)
            multiply_block(sums[t][b],
                           (uint4)(o->high[t].z, o->low[t].z, o->high[t].w, o->low[t].w),
                           o->states[b].zw >> G % 2);
}

kernel GROUP_OF(32 * ACROSS * DOWN * SPLIT) void tensor_product(hm_product p,
                                                                global const uchar *restrict planes,
                                                                global const uchar *restrict inputs,
                                                                ACTIVATION_PARAMETERS)
{
    /* Neighbouring work-groups take the same weights, so that these leave memory once. */
    const uint lanes = lanes_of(p.rows);
    const uint groups_down = (lanes + 4 * BLOCKS * DOWN - 1) / (4 * BLOCKS * DOWN);
    const uint first_unit = (get_group_id(0) / groups_down * ACROSS + WARP % ACROSS) * 8 * TILES;
    const uint first_lane =
        (get_group_id(0) % groups_down * DOWN + WARP / ACROSS % DOWN) * 4 * BLOCKS;
    const uint share = WARP / (ACROSS * DOWN);
    if (first_lane >= lanes)
        return;

    global const uchar *own_planes = planes +
                                     square_at(p.target, p.stride, p.input_stride, first_unit, 0) +
                                     in_square(first_unit % SQUARE + G, 16 * Q);
    global const uchar *own_states[BLOCKS];
    UNROLLED (b, BLOCKS) {
        const size_t lane = p.first_lane + min(first_lane + 4 * b + G / 2, lanes - 1);
        own_states[b] = inputs + lane * p.input_stride + 16 * Q;
    }

    const uint squares = p.input_stride / SQUARE;
    int partial[TILES][BLOCKS][4][4] = {0};
    operands even;
    operands odd;
    load_operands(&even, own_planes, own_states, min(share, squares - 1));
#pragma unroll 1
    for (uint square = share; square < squares; square += 2 * SPLIT) {
        load_operands(&odd, own_planes, own_states, min(square + SPLIT, squares - 1));
        multiply_square(partial, &even);
        if (square + SPLIT >= squares)
            break;
        load_operands(&even, own_planes, own_states, min(square + 2 * SPLIT, squares - 1));
        multiply_square(partial, &odd);
    }

    long exact[HM_LANE];
    float rounded[HM_LANE];
#if SPLIT > 1 /* then the group has one block, and warp t samples tile t */
    local int shares[SPLIT][TILES][HM_LANE][32];
    UNROLLED (t, TILES)
        UNROLLED (chain, HM_LANE)
            shares[share][t][chain][THREAD] = chain_sum(partial[t][0], chain);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (share >= TILES)
        return;
    UNROLLED (chain, HM_LANE) {
        exact[chain] = 0;
        UNROLLED (other, SPLIT)
            exact[chain] += shares[other][share][chain][THREAD];
        rounded[chain] = (float)exact[chain];
    }
    activate_cell(p, first_lane + Q, first_unit + 8 * share + G, exact, rounded,
                  ACTIVATION_ARGUMENTS);
#else
    UNROLLED (t, TILES)
        UNROLLED (b, BLOCKS) {
            UNROLLED (chain, HM_LANE) {
                const int sum = chain_sum(partial[t][b], chain);
                exact[chain] = sum;
                rounded[chain] = (float)sum;
            }
            activate_cell(p, first_lane + 4 * b + Q, first_unit + 8 * t + G, exact, rounded,
                          ACTIVATION_ARGUMENTS);
        }
#endif
}
