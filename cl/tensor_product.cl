/* An activation on tensor cores.
 *
 *                ACROSS warps, each with TILES tiles
 *              +-------------------------------------+
 *   DOWN warps | a warp sums TILES x BLOCKS          |  x SPLIT warps, which share the inputs out
 *              +-------------------------------------+
 *
 * Operands are copied to a ring in local memory, STAGES - 1 stages ahead of their use. */

#define ITEMS (32 * ACROSS * DOWN * SPLIT)
#define GROUP_TILES (ACROSS * TILES)
#define GROUP_LANES (DOWN * BLOCKS * 4)

/* The group's part of one square. A lane's states are padded onto banks of their own. */
typedef struct {
    uint4 planes[2][GROUP_TILES * 32];
    uint4 states[GROUP_LANES][5];
} part;

/* Starts to copy squares `first` and on. Any beyond the last repeat it, and are not used. */
HM_INLINE void fetch(local part *stage, hm_product p, global const uchar *planes,
                     global const uchar *inputs, uint last_lane, uint first)
{
    const uint last = p.input_stride / SQUARE - 1;
    UNROLLED (round, SPLIT * 2 * GROUP_TILES * 32 / ITEMS) {
        const uint i = round * ITEMS + get_local_id(0);
        const uint row = i % (GROUP_TILES * 32);
        const uint plane = i / (GROUP_TILES * 32) % 2;
        const uint share = i / (GROUP_TILES * 64);
        copy_async(&stage[share].planes[plane][row],
                   planes + (size_t)min(first + share, last) * SQUARE_BYTES + plane * PLANE_BYTES +
                       16 * row);
    }
    if (get_local_id(0) < SPLIT * GROUP_LANES * 4) {
        const uint lane = get_local_id(0) / 4 % GROUP_LANES;
        const uint share = get_local_id(0) / (4 * GROUP_LANES);
        copy_async(&stage[share].states[lane][Q],
                   inputs + (size_t)min(lane, last_lane) * p.input_stride +
                       min(first + share, last) * SQUARE + 16 * Q);
    }
    commit_copies();
}

HM_INLINE void multiply_square(int sums[TILES][BLOCKS][4][4], local const part *square)
{
    const uint matrix = THREAD / 8;
    const uint row = THREAD % 8;
    uint4 states[BLOCKS];
    UNROLLED (b, BLOCKS)
        states[b] =
            load_matrices(
                &square->states[(WARP / ACROSS % DOWN * BLOCKS + b) * 4 + row / 2][matrix]) >>
            G % 2;
    UNROLLED (slice, 2)
        UNROLLED (t, TILES) {
            const uint tile = WARP % ACROSS * TILES + t;
            const uint4 weights = load_matrices(
                &square->planes[matrix % 2][32 * tile + 16 * slice + 8 * (matrix / 2) + row]);
            UNROLLED (b, BLOCKS)
                multiply_block(sums[t][b], weights, slice ? states[b].zw : states[b].xy);
        }
}

kernel GROUP_OF(ITEMS) void tensor_product(hm_product p, global const uchar *restrict planes,
                                           global const uchar *restrict inputs,
                                           ACTIVATION_PARAMETERS)
{
    /* Neighbouring work-groups take the same weights, so that these leave memory once. */
    const uint lanes = lanes_of(p.rows);
    const uint groups_down = (lanes + GROUP_LANES - 1) / GROUP_LANES;
    const uint group_unit = (uint)get_group_id(0) / groups_down * 8 * GROUP_TILES;
    const uint group_lane = (uint)get_group_id(0) % groups_down * GROUP_LANES;
    const uint first_unit = group_unit + WARP % ACROSS * 8 * TILES;
    const uint first_lane = group_lane + WARP / ACROSS % DOWN * 4 * BLOCKS;
    const uint share = WARP / (ACROSS * DOWN);
    planes += square_at(p.target, p.stride, p.input_stride, group_unit, 0) +
              in_square(group_unit % SQUARE, 0);
    inputs += (size_t)(p.first_lane + group_lane) * p.input_stride;

    local part ring[STAGES][SPLIT];
    const uint squares = p.input_stride / SQUARE;
    int partial[TILES][BLOCKS][4][4] = {0};
    UNROLLED (stage, STAGES - 1)
        fetch(ring[stage], p, planes, inputs, lanes - 1 - group_lane, stage * SPLIT);
#pragma unroll 1
    for (uint stage = 0; stage * SPLIT < squares; stage++) {
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint ahead = stage + STAGES - 1;
        if (ahead * SPLIT < squares)
            fetch(ring[ahead % STAGES], p, planes, inputs, lanes - 1 - group_lane, ahead * SPLIT);
        else
            commit_copies();
        if (stage * SPLIT + share < squares)
            multiply_square(partial, &ring[stage % STAGES][share]);
    }
    WAIT_FOR_COPIES(0);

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
