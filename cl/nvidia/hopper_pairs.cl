/* The update of large layers by wgmma, with as many chains as rows.
 *
 * A work-group takes 256 visible by 64 hidden units, and each warp 32 of the visible ones. Its A
 * are their states, its B the hidden bytes, and the chains are the depth. Rows and columns are
 * ordered so that thread (g, q) has visible units 4g + i and hidden units 16c + 4q + j, for i, c, j
 * < 4: whole float4 of the weights, and whole words of the planes either way.
 */
#include "cl/nvidia/hopper.cl"
#include "cl/nvidia/tensor.cl"

#define ITEMS 256
#define GROUP_VISIBLE 256
#define STAGE_LANES 16
#define STAGES 4
#define AHEAD 4 /* stages before the end, the weights start on their way from memory */

typedef struct {
    uchar bytes[STAGE_LANES / 8][PLANE_BYTES]; /* like a plane, with 64 chains as its inputs */
    uint4 states[STAGE_LANES][GROUP_VISIBLE / 16 + 2]; /* padded onto other banks */
} stage;

/* A warp's share of a square, as padded matrices of 8 units by 16 inputs. It is put together here
 * so that it can go to memory in whole lines. */
typedef uint4 matrices[2][16][9];

typedef union {
    stage ring[STAGES];
    matrices planes[ITEMS / 32][2]; /* by target side */
} group_memory;

typedef int pair_sums[2][32];
#define PAIR_SUM(sums, i, c, j) (sums)[(i) / 2][8 * (c) + (j) / 2 * 4 + (i) % 2 * 2 + (j) % 2]
#define FOUR_SUMS(sums, i, c)                                                                      \
    (int4)(PAIR_SUM(sums, i, c, 0), PAIR_SUM(sums, i, c, 1), PAIR_SUM(sums, i, c, 2),              \
           PAIR_SUM(sums, i, c, 3))

HM_INLINE uint stages_of(hm_learning l, int phase)
{
    return (phase_lanes(l.step, phase) + STAGE_LANES - 1) / STAGE_LANES;
}

/* Starts to copy a stage. The negative phase's come first. */
HM_INLINE void fetch(local stage *ring, hm_learning l, uint first_v, uint first_h, uint index,
                     PHASE_PARAMETERS)
{
    const int phase = index < stages_of(l, HM_NEGATIVE) ? HM_NEGATIVE : HM_POSITIVE;
    const uint row = get_local_id(0) / 16;
    const uint unit = get_local_id(0) % 16;
    const uint lane =
        (index - (phase == HM_POSITIVE ? stages_of(l, HM_NEGATIVE) : 0)) * STAGE_LANES + row;
    const bool inside = lane < phase_lanes(l.step, phase);
    local stage *to = &ring[index % STAGES];

    global const uint2 *cells = (phase == HM_POSITIVE ? data_bytes : chain_bytes) +
                                (size_t)lane * l.stride[HM_HIDDEN] + first_h + unit;
    const uint column = (unit & 2) * 4 + unit / 4 * 2 + unit % 2;
    UNROLLED (c, 4)
        copy_cell_async(to->bytes[row / 8] + in_square(column, row % 8 * HM_LANE) +
                            in_square(16 * c, 0),
                        cells + 16 * c, inside);
    const uint v = first_v + 16 * unit;
    copy_async(&to->states[row][unit],
               phase_states(l, phase, PHASE_ARGUMENTS) + (size_t)lane * l.stride[HM_VISIBLE] + v,
               inside && v < l.stride[HM_VISIBLE]);
    commit_copies();
}

/* A block's two A. Thread q has half of lane q / 2, and the same half of lane 2 + q / 2. */
HM_INLINE void load_states(local const stage *from, int block, uint4 a[2])
{
    uint nibbles[2];
    UNROLLED (n, 2)
        nibbles[n] = ((local const uint *)from->states[4 * block + 2 * n + Q / 2])[8 * WARP + G] >>
                         Q % 2 * 4 &
                     0x0f0f0f0f;
    UNROLLED (m, 2)
        a[m] = (uint4)(pick_bytes(nibbles[0], 0, 0x4440 + 2 * m),
                       pick_bytes(nibbles[0], 0, 0x4441 + 2 * m),
                       pick_bytes(nibbles[1], 0, 0x4440 + 2 * m),
                       pick_bytes(nibbles[1], 0, 0x4441 + 2 * m)) *
                   NIBBLE_SPREAD &
               0x01010101U;
}

#define BLOCK_BYTES(block) ((block) / 2 * PLANE_BYTES + in_square(0, (block) % 2 * 32))

HM_INLINE void add_stage(pair_sums sums, local const stage *from)
{
    UNROLLED (block, STAGE_LANES / 4) {
        uint4 a[2];
        load_states(from, block, a);
        settle(&a[0]);
        settle(&a[1]);
        start_products(sums[0], block ? 0 : 128);
        UNROLLED (m, 2)
            multiply_slice(sums[m], 64, a[m],
                           slice_after(describe_slice(from->bytes), BLOCK_BYTES(block)), true);
    }
    commit_products();
    wait_for_products(sums[0], 128);
}

HM_INLINE void put_word(local matrices *planes, uint matrix, uint row, uint word, int4 grid)
{
    const uint2 words = split_planes(grid);
    ((local uint *)&(*planes)[0][matrix][row])[word] = words.x;
    ((local uint *)&(*planes)[1][matrix][row])[word] = words.y;
}

/* Puts a thread's weights of column group c into both sides' planes. */
HM_INLINE void put_weights(local matrices *planes, const int4 grid[4], int c)
{
    UNROLLED (i, 4)
        put_word(&planes[HM_VISIBLE], G / 2 * 4 + c, G % 2 * 4 + i, Q, grid[i]);
    UNROLLED (j, 4)
        put_word(&planes[HM_HIDDEN], (2 * c + Q / 2) * 2 + G / 4, Q % 2 * 4 + j, G % 4,
                 (int4)(grid[0][j], grid[1][j], grid[2][j], grid[3][j]));
}

HM_INLINE void write_planes(local const matrices *from, hm_learning l, uint v, uint h,
                            global uchar *planes)
{
    const uint matrix = THREAD / 8;
    const uint row = THREAD % 8;
    global uchar *visible = planes +
                            square_at(HM_VISIBLE, l.stride[HM_VISIBLE], l.stride[HM_HIDDEN], v, h) +
                            in_square(v % SQUARE + row, 16 * matrix);
    global uchar *hidden = planes +
                           square_at(HM_HIDDEN, l.stride[HM_HIDDEN], l.stride[HM_VISIBLE], h, v) +
                           in_square(matrix / 2 * 8 + row, v % SQUARE + matrix % 2 * 16);
    UNROLLED (plane, 2)
        UNROLLED (n, 4) {
            *(global uint4 *)(visible + plane * PLANE_BYTES + in_square(8 * n, 0)) =
                from[HM_VISIBLE][plane][4 * n + matrix][row];
            *(global uint4 *)(hidden + plane * PLANE_BYTES + in_square(16 * n, 0)) =
                from[HM_HIDDEN][plane][4 * n + matrix][row];
        }
}

#define AT(i, c) (corner + (size_t)(i) * (l.stride[HM_HIDDEN] / 4) + 4 * (c))

/* With a required group size, the compiler would ignore the host's cap on registers. */
kernel void hopper_pairs(hm_learning l, PHASE_PARAMETERS,
                         global const hm_correction *restrict corrections,
                         global float4 *restrict weights, global float4 *restrict velocities,
                         global uchar *restrict planes, global uint *events)
{
    local group_memory memory __attribute__((aligned(128)));
    const uint across = l.stride[HM_HIDDEN] / SQUARE;
    const uint first_v = (uint)get_group_id(0) / across * GROUP_VISIBLE;
    const uint first_h = (uint)get_group_id(0) % across * SQUARE;
    const uint v = first_v + 32 * WARP;
    const bool inside = v < l.stride[HM_VISIBLE];
    const size_t corner = ((size_t)(v + 4 * G) * l.stride[HM_HIDDEN] + first_h) / 4 + Q;

    /* The update's one sum is negative first, and then its opposite plus positive. */
    pair_sums sums = {0};
    const uint turn = stages_of(l, HM_NEGATIVE);
    const uint end = turn + stages_of(l, HM_POSITIVE);
#pragma unroll 1
    for (uint index = 0; index < STAGES - 1; index++)
        fetch(memory.ring, l, first_v, first_h, index, PHASE_ARGUMENTS);
#pragma unroll 1
    for (uint index = 0; index < end; index++) {
        if (inside && index == max(end, (uint)AHEAD) - AHEAD) {
            UNROLLED (i, 4)
                prefetch_l2((Q < 2 ? weights : velocities) + AT(i, Q % 2 * 2));
        }
        WAIT_FOR_COPIES(STAGES - 2);
        publish_stores();
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch(memory.ring, l, first_v, first_h, index + STAGES - 1, PHASE_ARGUMENTS);
        add_stage(sums, &memory.ring[index % STAGES]);
        if (index + 1 == turn) {
            UNROLLED (n, 64)
                sums[n / 32][n % 32] *= -1;
        }
    }
    WAIT_FOR_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!inside)
        return;

    /* Spelled out, so that the compiler drops the other cases. */
    l.step.rows[HM_NEGATIVE] = l.step.rows[HM_POSITIVE];
    l.step.centering = CENTERING;
    uint extent = 0;
    UNROLLED (c, 4) {
        float4 weight[4];
        float4 velocity[4];
        int4 grid[4];
        UNROLLED (i, 4) {
            weight[i] = weights[AT(i, c)];
            velocity[i] = velocities[AT(i, c)];
        }
        UNROLLED (i, 4) {
            grid[i] = update_four(l, v + 4 * G + i, first_h + 16 * c + 4 * Q, FOUR_SUMS(sums, i, c),
                                  0, corrections, &weight[i], &velocity[i], &extent);
            weights[AT(i, c)] = weight[i];
            velocities[AT(i, c)] = velocity[i];
        }
        put_weights(memory.planes[WARP], grid, c);
    }
    sync_warp();
    write_planes(memory.planes[WARP], l, v, first_h, planes);
    report_extent(extent, events);
}
