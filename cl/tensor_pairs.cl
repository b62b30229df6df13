/* The statistics of pairs on tensor cores, the update from them, and the planes.
 *
 * A warp takes 64 visible by 16 COLUMNS hidden units. Thread (g, q) has visible units 8g + i and
 * hidden units 16c + 4q + j, for i < 8, c < COLUMNS and j < 4: whole float4 of the weights, and
 * whole words of the planes either way.
 *
 * WORK is HM_TALLY to store the sums; both flags to update from them, with as many chains as rows;
 * or 0 only to write the planes. */

typedef int square_sums[4][2 * COLUMNS][4];
#define PAIR_SUM(sums, i, c, j)                                                                    \
    ((sums)[(i) / 2][2 * (c) + (j) % 2][(i) % 2 * 2 + (j) / 2] >> STATE_SHIFT)

#define FOUR_SUMS(sums, i, c)                                                                      \
    (int4)(PAIR_SUM(sums, i, c, 0), PAIR_SUM(sums, i, c, 1), PAIR_SUM(sums, i, c, 2),              \
           PAIR_SUM(sums, i, c, 3))
#define COLUMN(grid, i, j) (int4)(grid[i][j], grid[i + 1][j], grid[i + 2][j], grid[i + 3][j])

typedef struct {
    uint2 states;
    uint4 bytes[COLUMNS];
} operands;

/* Lanes beyond the last have no states, so their bytes do not matter. */
HM_INLINE void load_block(operands *o, hm_learning l, global const uchar *states,
                          global const uint2 *bytes, uint block, uint lanes)
{
    const uint lane = 4 * block + Q;
    const size_t inside = min(lane, lanes - 1);
    o->states = lane < lanes ? *(global const uint2 *)(states + inside * l.stride[HM_VISIBLE]) : 0;
    UNROLLED (c, COLUMNS)
        o->bytes[c] = *(global const uint4 *)(bytes + inside * l.stride[HM_HIDDEN] + 16 * c);
}

HM_INLINE void add_block(square_sums sums, const operands *o)
{
    UNROLLED (m, 4) {
        const uint4 states = spread_cells(m < 2 ? o->states.x : o->states.y, m % 2 * 2);
        UNROLLED (c, COLUMNS) {
            mma_unsigned(sums[m][2 * c], states, o->bytes[c].x, o->bytes[c].y);
            mma_unsigned(sums[m][2 * c + 1], states, o->bytes[c].z, o->bytes[c].w);
        }
    }
}

HM_INLINE void add_phase(square_sums sums, hm_learning l, int phase, uint first_v, uint first_h,
                         PHASE_PARAMETERS)
{
    global const uchar *states = phase_states(l, phase, PHASE_ARGUMENTS) + first_v + 8 * G;
    global const uint2 *bytes = (phase == HM_POSITIVE ? data_bytes : chain_bytes) + first_h + 2 * G;
    const uint lanes = phase_lanes(l.step, phase);
    operands even;
    operands odd;
    load_block(&even, l, states, bytes, 0, lanes);
#pragma unroll 1
    for (uint block = 0; 4 * block < lanes; block += 2) {
        load_block(&odd, l, states, bytes, block + 1, lanes);
        add_block(sums, &even);
        load_block(&even, l, states, bytes, block + 2, lanes);
        add_block(sums, &odd);
    }
}

/* Writes a thread's 8 x 4 grid weights of column group c to the planes of both sides. */
HM_INLINE void write_planes(const int4 grid[8], int c, global uchar *visible, global uchar *hidden)
{
    UNROLLED (i, 8) {
        const uint2 words = split_planes(grid[i]);
        global uchar *at = visible + in_square(8 * G, 4 * Q) + in_square(i, 16 * c);
        *(global uint *)at = words.x;
        *(global uint *)(at + PLANE_BYTES) = words.y;
    }
    UNROLLED (j, 4) {
        const uint2 first = split_planes(COLUMN(grid, 0, j));
        const uint2 second = split_planes(COLUMN(grid, 4, j));
        global uchar *at = hidden + in_square(4 * Q, 8 * G) + in_square(16 * c + j, 0);
        *(global uint2 *)at = (uint2)(first.x, second.x);
        *(global uint2 *)(at + PLANE_BYTES) = (uint2)(first.y, second.y);
    }
}

kernel GROUP_OF(32 * WARPS) void tensor_pairs(hm_learning l, PHASE_PARAMETERS, global int *pairs,
                                              global const hm_correction *restrict corrections,
                                              global float *restrict weights,
                                              global float *restrict velocities,
                                              global uchar *restrict planes, global uint *events)
{
    const uint visible_stride = l.stride[HM_VISIBLE];
    const uint hidden_stride = l.stride[HM_HIDDEN];
    const uint square = get_group_id(0) * WARPS + WARP;
    const uint first_v = square % (visible_stride / SQUARE) * SQUARE;
    const uint first_h = square / (visible_stride / SQUARE) * 16 * COLUMNS;
    if (first_h >= hidden_stride)
        return;
    const size_t corner = (size_t)(first_v + 8 * G) * hidden_stride + first_h + 4 * Q;

    /* The update's one sum is negative first, then its opposite plus positive. */
    square_sums sums = {0};
#pragma unroll 1
    for (int phase = HM_NEGATIVE; WORK & HM_TALLY && phase >= 0; phase--) {
#ifndef NO_PREFETCH
        if (WORK & HM_UPDATE && phase == HM_POSITIVE) {
            global const float *row =
                (Q < 2 ? weights : velocities) + corner - 4 * Q + Q % 2 * (COLUMNS / 4 * 32);
            UNROLLED (i, 8)
                prefetch_l2(row + (size_t)i * hidden_stride);
        }
#endif
        add_phase(sums, l, phase, first_v, first_h, PHASE_ARGUMENTS);
        if (WORK == HM_TALLY) {
            global int *own = pairs + (size_t)phase * visible_stride * hidden_stride + corner;
            UNROLLED (i, 8)
                UNROLLED (c, COLUMNS)
                    *(global int4 *)(own + (size_t)i * hidden_stride + 16 * c) =
                        FOUR_SUMS(sums, i, c);
        }
        if (phase == HM_NEGATIVE) {
            UNROLLED (m, 4)
                UNROLLED (n, 8 * COLUMNS)
                    sums[m][n / 4][n % 4] *= WORK == HM_TALLY ? 0 : -1;
        }
    }
    if (WORK == HM_TALLY)
        return;

    /* Spelled out, so that the compiler drops the other cases. */
    l.step.rows[HM_NEGATIVE] = l.step.rows[HM_POSITIVE];
    l.step.centering = CENTERING;
    global uchar *to_visible =
        planes + square_at(HM_VISIBLE, visible_stride, hidden_stride, first_v, first_h) +
        in_square(0, first_h % SQUARE);
    global uchar *to_hidden =
        planes + square_at(HM_HIDDEN, hidden_stride, visible_stride, first_h, first_v) +
        in_square(first_h % SQUARE, 0);
    uint extent = 0;
    UNROLLED (c, COLUMNS) {
        float4 weight[8];
        float4 velocity[8];
        int4 grid[8];
        UNROLLED (i, 8) {
            const size_t at = corner + (size_t)i * hidden_stride + 16 * c;
            weight[i] = *(global const float4 *)(weights + at);
            velocity[i] = WORK ? *(global const float4 *)(velocities + at) : 0.F;
        }
        UNROLLED (i, 8) {
            const size_t at = corner + (size_t)i * hidden_stride + 16 * c;
            if (WORK) {
                grid[i] = update_four(l, first_v + 8 * G + i, first_h + 16 * c + 4 * Q,
                                      FOUR_SUMS(sums, i, c), 0, corrections, &weight[i],
                                      &velocity[i], &extent);
                *(global float4 *)(weights + at) = weight[i];
                *(global float4 *)(velocities + at) = velocity[i];
            } else {
                grid[i] = round_four(weight[i], l.scale, &extent);
            }
        }
        write_planes(grid, c, to_visible, to_hidden);
    }
    report_extent(extent, events);
}
