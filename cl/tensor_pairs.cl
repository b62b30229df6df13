/* The statistics of pairs on tensor cores, the update from them, and the planes.
 *
 *            2 warps, each with 32 hidden units
 *           +-----------------------------------+   Thread (g, q) of a warp has visible units 8g +
 * i 4 warps | a warp sums 64 x 32 pairs         |   and hidden units 16c + 4q + j, for i < 8, c < 2
 *           +-----------------------------------+   and j < 4: whole float4 of the weights.
 *
 * WORK is HM_TALLY to store the sums; both flags to update from them, with as many chains as rows;
 * or 0 only to write the planes. */

#define ITEMS 256
#define GROUP_VISIBLE 256
#define STAGE_LANES 16
#define STAGES 4

/* Lanes are padded, so that those of a block lie on different banks. */
typedef struct {
    uint4 bytes[STAGE_LANES][SQUARE / 2 + 2];
    uint4 states[STAGE_LANES][GROUP_VISIBLE / 16 + 2];
} stage;

/* A warp's share of a square, as padded matrices of 8 units by 16 inputs. It is put together here
 * so that it can go to memory in whole lines. */
typedef uint4 matrices[2][16][9];

typedef union {
    stage ring[STAGES];
    matrices planes[ITEMS / 32][2]; /* by target side */
} group_memory;

typedef int pair_sums[4][4][4];
#define PAIR_SUM(sums, i, c, j)                                                                    \
    ((sums)[(i) / 2][2 * (c) + (j) % 2][(i) % 2 * 2 + (j) / 2] >> STATE_SHIFT)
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
    const uint column = get_local_id(0) % 16;
    const uint lane =
        (index - (phase == HM_POSITIVE ? stages_of(l, HM_NEGATIVE) : 0)) * STAGE_LANES + row;
    const bool inside = lane < phase_lanes(l.step, phase);
    const uint v = first_v + 16 * column;
    global const uint2 *bytes = (phase == HM_POSITIVE ? data_bytes : chain_bytes) +
                                (size_t)lane * l.stride[HM_HIDDEN] + first_h + 2 * column;
    local stage *to = &ring[index % STAGES];
    copy_async(&to->bytes[row][column], bytes, inside);
    copy_async(&to->bytes[row][column + 16], bytes + 32, inside);
    copy_async(&to->states[row][column],
               phase_states(l, phase, PHASE_ARGUMENTS) + (size_t)lane * l.stride[HM_VISIBLE] + v,
               inside && v < l.stride[HM_VISIBLE]);
    commit_copies();
}

HM_INLINE void add_stage(pair_sums sums, local const stage *from)
{
    UNROLLED (block, STAGE_LANES / 4) {
        const uint2 cells = ((local const uint2 *)from->states[4 * block + Q])[WARP / 2 * 8 + G];
        uint4 bytes[2];
        UNROLLED (c, 2)
            bytes[c] = from->bytes[4 * block + Q][WARP % 2 * 16 + 8 * c + G];
        UNROLLED (m, 4) {
            const uint4 states = spread_cells(m < 2 ? cells.x : cells.y, m % 2 * 2);
            UNROLLED (c, 2) {
                mma_unsigned(sums[m][2 * c], states, bytes[c].x, bytes[c].y);
                mma_unsigned(sums[m][2 * c + 1], states, bytes[c].z, bytes[c].w);
            }
        }
    }
}

HM_INLINE void put_word(local matrices *planes, uint matrix, uint row, uint word, int4 grid)
{
    const uint2 words = split_planes(grid);
    ((local uint *)&(*planes)[0][matrix][row])[word] = words.x;
    ((local uint *)&(*planes)[1][matrix][row])[word] = words.y;
}

/* Puts a thread's visible units 4 part + i and hidden units 16c + 4q + j into both sides' planes.
 */
HM_INLINE void put_weights(local matrices *planes, const int4 grid[4], int part, int c)
{
    UNROLLED (i, 4)
        put_word(&planes[HM_VISIBLE], 2 * G + c, 4 * part + i, Q, grid[i]);
    UNROLLED (j, 4)
        put_word(&planes[HM_HIDDEN], (2 * c + Q / 2) * 4 + G / 2, Q % 2 * 4 + j, G % 2 * 2 + part,
                 (int4)(grid[0][j], grid[1][j], grid[2][j], grid[3][j]));
}

HM_INLINE void write_planes(local const matrices *from, hm_learning l, uint v, uint h,
                            global uchar *planes)
{
    const uint matrix = THREAD / 8;
    const uint row = THREAD % 8;
    global uchar *visible = planes +
                            square_at(HM_VISIBLE, l.stride[HM_VISIBLE], l.stride[HM_HIDDEN], v, h) +
                            in_square(matrix / 2 * 8 + row, h % SQUARE + matrix % 2 * 16);
    global uchar *hidden = planes +
                           square_at(HM_HIDDEN, l.stride[HM_HIDDEN], l.stride[HM_VISIBLE], h, v) +
                           in_square(h % SQUARE + row, 16 * matrix);
    UNROLLED (plane, 2)
        UNROLLED (n, 4) {
            *(global uint4 *)(visible + plane * PLANE_BYTES + in_square(16 * n, 0)) =
                from[HM_VISIBLE][plane][4 * n + matrix][row];
            *(global uint4 *)(hidden + plane * PLANE_BYTES + in_square(8 * n, 0)) =
                from[HM_HIDDEN][plane][4 * n + matrix][row];
        }
}

#define AT(i, c) (corner + (size_t)(i) * (l.stride[HM_HIDDEN] / 4) + 4 * (c))

/* With a required group size, the compiler would ignore the host's cap on registers. */
kernel void tensor_pairs(hm_learning l, PHASE_PARAMETERS, global int4 *pairs,
                         global const hm_correction *restrict corrections,
                         global float4 *restrict weights, global float4 *restrict velocities,
                         global uchar *restrict planes, global uint *events)
{
    local group_memory memory;
    const uint across = l.stride[HM_HIDDEN] / SQUARE;
    const uint first_v = (uint)get_group_id(0) / across * GROUP_VISIBLE;
    const uint first_h = (uint)get_group_id(0) % across * SQUARE;
    const uint v = first_v + WARP / 2 * SQUARE;
    const uint h = first_h + WARP % 2 * 32;
    const bool inside = v < l.stride[HM_VISIBLE];
    const size_t corner = ((size_t)(v + 8 * G) * l.stride[HM_HIDDEN] + h) / 4 + Q;

    /* The update's one sum is negative first, and then its opposite plus positive. */
    pair_sums sums = {0};
    const uint turn = WORK ? stages_of(l, HM_NEGATIVE) : 0;
    const uint end = WORK ? turn + stages_of(l, HM_POSITIVE) : 0;
#pragma unroll 1
    for (uint index = 0; WORK && index < STAGES - 1; index++)
        fetch(memory.ring, l, first_v, first_h, index, PHASE_ARGUMENTS);
#pragma unroll 1
    for (uint index = 0; index < end; index++) {
        if (WORK & HM_UPDATE && inside && index == max(end, 4U) - 4) {
            UNROLLED (i, 4)
                prefetch_l2((Q < 2 ? weights : velocities) + AT(Q % 2 * 4 + i, 0));
        }
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch(memory.ring, l, first_v, first_h, index + STAGES - 1, PHASE_ARGUMENTS);
        add_stage(sums, &memory.ring[index % STAGES]);
        if (WORK == HM_TALLY && inside && (index + 1 == turn || index + 1 == end)) {
            const size_t phase = index < turn ? HM_NEGATIVE : HM_POSITIVE;
            UNROLLED (n, 16)
                pairs[phase * l.stride[HM_VISIBLE] * l.stride[HM_HIDDEN] / 4 + AT(n / 2, n % 2)] =
                    FOUR_SUMS(sums, n / 2, n % 2);
        }
        if (index + 1 == turn) {
            UNROLLED (n, 64)
                sums[n / 16][n / 4 % 4][n % 4] *= WORK == HM_TALLY ? 0 : -1;
        }
    }
    WAIT_FOR_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (WORK == HM_TALLY || !inside)
        return;

    /* Spelled out, so that the compiler drops the other cases. */
    l.step.rows[HM_NEGATIVE] = l.step.rows[HM_POSITIVE];
    l.step.centering = CENTERING;
    uint extent = 0;
    UNROLLED (n, 4) {
        const int part = n / 2;
        const int c = n % 2;
        float4 weight[4];
        float4 velocity[4];
        int4 grid[4];
        UNROLLED (i, 4) {
            weight[i] = weights[AT(4 * part + i, c)];
            velocity[i] = WORK ? velocities[AT(4 * part + i, c)] : 0.F;
        }
        UNROLLED (i, 4) {
            if (WORK) {
                grid[i] = update_four(l, v + 8 * G + 4 * part + i, h + 16 * c + 4 * Q,
                                      FOUR_SUMS(sums, 4 * part + i, c), 0, corrections, &weight[i],
                                      &velocity[i], &extent);
                weights[AT(4 * part + i, c)] = weight[i];
                velocities[AT(4 * part + i, c)] = velocity[i];
            } else {
                grid[i] = round_four(weight[i], l.scale, &extent);
            }
        }
        put_weights(memory.planes[WARP], grid, part, c);
    }
    sync_warp();
    write_planes(memory.planes[WARP], l, v, h, planes);
    report_extent(extent, events);
}
