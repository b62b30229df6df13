/* The update of large layers of bits on the tape, with as many chains as rows. A task is a *tile*
 * of 64 hidden units, by 128 or 256 visible ones. The states and the bytes pass through a ring. A
 * warp sums 32 visible units by 16 hidden ones for each of its 2 or 4 blocks. */
#include "cl/nvidia/tape_weights.cl"

enum { STAGE_LANES = 16 };

/* A lane has its bytes and then its states, padded onto other banks. These count uint4. */
#define LANE_BYTES (HM_WEIGHTS_ACROSS * HM_LANE / 16)
#define LANE_STATES(blocks) (HM_TILE_DOWN * (blocks) / 16)
#define LANE_PITCH(blocks) (LANE_BYTES + LANE_STATES(blocks) + 2)
#define STAGE_SIZE(blocks) (STAGE_LANES * LANE_PITCH(blocks))
#define TILE_STAGES(blocks) (uint)(CREW_BYTES / 16 / STAGE_SIZE(blocks))

/* An item's part of the next stage. The negative phase's come first. */
typedef struct {
    global const uchar *states, *bytes;
    int lanes; /* left in the phase, from the item's own on */
} tile_walk;

HM_INLINE tile_walk start_phase(local const moving *m, const int phase, uint v, uint h)
{
    local const hm_learning *l = &m->shape.learning;
    const size_t lane = ITEM / 16;
    const tile_walk w = {(global const uchar *)m->visible[phase] +
                             (l->first_lane[phase] + lane) * l->stride[HM_VISIBLE] +
                             min(v + ITEM % 16 * 16, l->stride[HM_VISIBLE] - 16),
                         (global const uchar *)m->hidden[phase] +
                             (lane * l->stride[HM_HIDDEN] + h) * HM_LANE + ITEM % 16 * 16,
                         lanes_of(l->step.rows[phase]) - lane};
    return w;
}

HM_INLINE int phase_stages(local const moving *m)
{
    return (lanes_of(m->shape.learning.step.rows[0]) + STAGE_LANES - 1) / STAGE_LANES;
}

HM_INLINE void copy_stage(local const moving *m, const int blocks, int stage, uint v, uint h,
                          tile_walk *w, local uint4 *to)
{
    local const uint *stride = m->shape.learning.stride;
    if (stage == phase_stages(m))
        *w = start_phase(m, HM_POSITIVE, v, h);
    UNROLLED (i, 2)
        copy_async(to + 16 * i, w->bytes + 256 * i, w->lanes > 0);
    if (ITEM % 16 < LANE_STATES(blocks))
        copy_async(to + LANE_BYTES, w->states, w->lanes > 0);
    w->states += STAGE_LANES * stride[HM_VISIBLE];
    w->bytes += STAGE_LANES * HM_LANE * stride[HM_HIDDEN];
    w->lanes -= STAGE_LANES;
}

/* Thread (g, q) has visible unit 4g + i and hidden unit 16c + 4q + j at
 * [c][i / 2][j % 2][i % 2 * 2 + j / 2]. */
typedef int tile_sums[4][2][2][4];

HM_INLINE void add_stage(const int blocks, local const uint *states_at, local const uint4 *bytes_at,
                         tile_sums sums)
{
    UNROLLED (step, STAGE_LANES / 4) {
        const uint cells = states_at[16 * step * LANE_PITCH(blocks)];
        const uint4 states[2] = {spread_cells(cells, 0), spread_cells(cells, 2)};
        UNROLLED_BELOW (c, blocks, 4) {
            const uint4 bytes = bytes_at[4 * step * LANE_PITCH(blocks) + 8 * c];
            UNROLLED (i, 2) {
                mma_unsigned(sums[c][i][0], states[i], bytes.x, bytes.y);
                mma_unsigned(sums[c][i][1], states[i], bytes.z, bytes.w);
            }
        }
    }
}

/* Where a warp's sums pass to the threads that have those weights: two blocks, one below the other.
 * Odd fours of rows have their halves swapped, onto other banks. */
typedef struct {
    int4 sums[2 * BLOCK_DOWN][BLOCK_ACROSS / 4];
    plane_rows rows;
} tile_exit;
FITS_A_CREW(tile_exit[CREW_WARPS]);

HM_INLINE void hand_over(const tile_sums sums, const int pair, local tile_exit *to)
{
    sync_warp();
    UNROLLED (n, 8) {
        const int i = n % 4;
        int4 four;
        UNROLLED (j, 4)
            four[j] = sums[2 * pair + n / 4][i / 2][j % 2][i % 2 * 2 + j / 2];
        to->sums[4 * G + i][(n / 4 + G) % 2 * 4 + Q] = four;
    }
    sync_warp();
}

HM_INLINE void move_tile(local const moving *m, uint number, const int way, const int blocks,
                         local uint4 *ring, turn now)
{
    local const hm_learning *shape = &m->shape.learning;
    const uint tasks_across = shape->stride[HM_HIDDEN] / HM_WEIGHTS_ACROSS;
    number = m->shape.last_task ? m->shape.last_task - number : number;
    const uint first_v = number / tasks_across * HM_TILE_DOWN * blocks;
    const uint first_h = number % tasks_across * HM_WEIGHTS_ACROSS;
    const uint down = WARP / (4 / blocks) * 2 * BLOCK_DOWN;
    const uint across = WARP % (4 / blocks) * blocks * BLOCK_ACROSS / 2;
    const bool inside = first_v + down < shape->units[HM_VISIBLE];
    const uint v = inside ? first_v + down : first_v;
    const uint h = first_h + across;
    const int turning = phase_stages(m);
    const int ahead = TILE_STAGES(blocks) - 1;
    tile_walk w = start_phase(m, HM_NEGATIVE, first_v, first_h);
    local uint4 *to = kept(ring + ITEM / 16 * LANE_PITCH(blocks) + ITEM % 16);
    local const uint4 *lane = ring + Q * LANE_PITCH(blocks);
    local const uint4 *bytes = kept(lane + across / 2 + G);
    local const uint *states = kept((local const uint *)(lane + LANE_BYTES) + down / 4 + G);
    await(now);

#pragma unroll 1
    for (int stage = 0; stage < ahead; stage++) {
        if (stage < 2 * turning)
            copy_stage(m, blocks, stage, first_v, first_h, &w, to + stage * STAGE_SIZE(blocks));
        commit_copies();
    }
    weight_block fetched[4];
    const bool room = blocks == 2 && way == HM_PLAIN_STEP; /* beside the sums */
    if (room)
        fetch_block(m, learning_of(m, way), way, v, h, &fetched[0]);

    /* The one sum is negative first, and then its opposite plus positive. */
    tile_sums sums = {0};
#pragma unroll 1
    for (int stage = 0, slot = ahead; stage < 2 * turning; stage++) {
        WAIT_FOR_COPIES(TILE_STAGES(blocks) - 2);
        MEET();
        if (stage + ahead < 2 * turning)
            copy_stage(m, blocks, stage + ahead, first_v, first_h, &w,
                       to + slot * STAGE_SIZE(blocks));
        commit_copies();
        slot = slot == ahead ? 0 : slot + 1;
        if (stage == turning)
            UNROLLED_BELOW (n, 16 * blocks, 64)
                sums[n / 16][n / 8 % 2][n / 4 % 2][n % 4] *= -1;
        add_stage(blocks, states + 4 * slot * STAGE_SIZE(blocks), bytes + slot * STAGE_SIZE(blocks),
                  sums);
    }

    hm_learning l = learning_of(m, way);
    l.step.rows[HM_NEGATIVE] = l.step.rows[HM_POSITIVE];
    if (!room)
        fetch_block(m, l, way, v, h, &fetched[0]);
    MEET();
    if (!any_in_warp(inside)) /* a vote tells the compiler that the warp stays together */
        return;
    local tile_exit *own = (local tile_exit *)ring + WARP;
    uint extent = 0;
    UNROLLED_BELOW (b, blocks, 4) {
        if (b % 2 == 0)
            hand_over(sums, b / 2, own);
        const int next = b + (blocks == 2 && way != HM_ADAM_STEP); /* as registers allow */
        if (next > 0 && next < blocks)
            fetch_block(m, l, way, v + next % 2 * BLOCK_DOWN, h + next / 2 * BLOCK_ACROSS,
                        &fetched[next]);
        float4 contrasts[4];
        UNROLLED (i, 4) {
            const int4 four = own->sums[b % 2 * BLOCK_DOWN + 4 * DOWN + i][ACROSS ^ DOWN % 2 * 4];
            UNROLLED (j, 4)
                contrasts[i][j] = hm_pair_contrast(l.step, four[j] >> STATE_SHIFT, 0);
        }
        move_block(m, l, way, contrasts, &fetched[b], &own->rows, &extent);
    }
    report_extent(extent, m->events);
}
