/* The statistics of pairs on the tape, and the update from them, in small tasks of any kind. Four
 * warps sum each phase, and then four take a block each. */
#include "cl/nvidia/tape_terms.cl"
#include "cl/nvidia/tape_weights.cl"

enum { TASK_BLOCKS = 4 };
#define OWN_ROW(i) (WARP / 2 * BLOCK_DOWN + 4 * DOWN + (i))
#define OWN_FOUR (WARP % 2 * BLOCK_ACROSS / 4 + ACROSS)

typedef struct {
    union {
        int4 sums[2][2][HM_WEIGHTS_DOWN][HM_WEIGHTS_ACROSS / 4 + 1]; /* by phase and its half */
        long2 shares[2][2 * SUMS_HALF(1, 1)];                        /* of reals, by phase */
    };
    plane_rows rows[TASK_BLOCKS];
} moving_memory;
FITS_A_CREW(moving_memory);

/* PAIRS_OF gives a thread's row i in its warp's block. */
#if REALS
#define FOUR_PAIRS long4
#define PAIRS_OF(phase, i) four_sums(memory->shares[phase], (hm_warps){1, 1}, OWN_ROW(i), OWN_FOUR)

HM_INLINE void sum_pairs(local const moving *m, uint v, uint h, local moving_memory *memory,
                         turn now)
{
    local const hm_learning *l = &m->shape.learning;
    const uint phase = WARP / 4;
    const uint pitch = l->stride[HM_VISIBLE];
    const warp_product p = {
        {(global const float *)m->visible[phase] + (size_t)l->first_lane[phase] * HM_LANE * pitch,
         {pitch, .scale = m->shape.scales[phase]},
         pitch},
        {m->hidden[phase],
         {l->stride[HM_HIDDEN], .scale = hm_inverse_power(l->reals.steps[HM_HIDDEN])},
         l->stride[HM_HIDDEN]},
        v,
        h,
        0,
        HM_SUM_TERMS,
        l->step.rows[phase]};
    sum_terms(p, HM_LEFT_TRANSPOSED, m->shape.packed, (hm_warps){1, 1}, memory->shares[phase], now);
}
#else
#define FOUR_PAIRS int4
#define PAIRS_OF(phase, i)                                                                         \
    (memory->sums[phase][0][OWN_ROW(i)][OWN_FOUR] + memory->sums[phase][1][OWN_ROW(i)][OWN_FOUR])

/* Thread (g, q) fetches lane q of each four, for visible and hidden units 4g to 4g + 3. */
HM_INLINE void sum_pairs(local const moving *m, uint v, uint h, local moving_memory *memory,
                         turn now)
{
    enum { DEPTH = 4 };
    local const hm_learning *l = &m->shape.learning;
    const uint phase = WARP / 4;
    const uint part = WARP / 2 % 2;
    const uint lanes = lanes_of(l->step.rows[phase]);
    const size_t state_pitch = l->stride[HM_VISIBLE] / 4;
    const size_t byte_pitch = l->stride[HM_HIDDEN] / 2;
    global const uint *states =
        (global const uint *)m->visible[phase] + l->first_lane[phase] * state_pitch + v / 4 + G;
    global const uint4 *bytes =
        (global const uint4 *)m->hidden[phase] + h / 2 + WARP % 2 * 16 + 2 * G;
    int sums[2][4][4] = {0};
    uint cells[DEPTH] = {0};
    uint4 b[DEPTH][2] = {0};
    await(now);
#pragma unroll 1
    for (uint first = 4 * part; first < lanes; first += 8 * DEPTH) {
        UNROLLED (slot, DEPTH) {
            const uint lane = first + 8 * slot + Q;
            cells[slot] = lane < lanes ? states[lane * state_pitch] : 0;
            UNROLLED (i, 2)
                if (lane < lanes)
                    b[slot][i] = bytes[lane * byte_pitch + i];
        }
        sync_warp();
        UNROLLED (slot, DEPTH) {
            if (first + 8 * slot >= lanes)
                break;
            UNROLLED (i, 2) {
                const uint4 a = spread_cells(cells[slot], 2 * i);
                UNROLLED (n, 4)
                    mma_unsigned(sums[i][n], a, b[slot][n / 2][n % 2 * 2],
                                 b[slot][n / 2][n % 2 * 2 + 1]);
            }
        }
    }
    UNROLLED (i, 2)
        UNROLLED (j, 4)
            memory->sums[phase][part][4 * G + 2 * i + j / 2][WARP % 2 * 8 + 2 * Q + j % 2] =
                (int4)(sums[i][0][j], sums[i][1][j], sums[i][2][j], sums[i][3][j]) >> STATE_SHIFT;
}
#endif

HM_INLINE void move_weights(local const moving *m, uint number, const int way,
                            local moving_memory *memory, turn now)
{
    const uint tasks_down =
        (m->shape.learning.units[HM_VISIBLE] + HM_WEIGHTS_DOWN - 1) / HM_WEIGHTS_DOWN;
    const uint v = number % tasks_down * HM_WEIGHTS_DOWN;
    const uint h = number / tasks_down * HM_WEIGHTS_ACROSS;
    if (way == HM_ROUNDING)
        await(now);
    else
        sum_pairs(m, v, h, memory, now);
    if (any_in_warp(WARP >= TASK_BLOCKS)) {
        MEET();
        return;
    }
    const hm_learning l = learning_of(m, way);
    const uint own_v = v + WARP / 2 * BLOCK_DOWN;
    const uint own_h = h + WARP % 2 * BLOCK_ACROSS;
    weight_block block;
    if (way != HM_COUNTING)
        fetch_block(m, l, way, own_v, own_h, &block);
    MEET();

    if (way == HM_COUNTING) {
        UNROLLED (n, 8)
            ((global FOUR_PAIRS *)
                 m->pairs)[four_at(l, n / 4 * l.stride[HM_VISIBLE] + own_v, own_h, n % 4)] =
                PAIRS_OF(n / 4, n % 4);
        return;
    }
    float4 contrasts[4];
#define CONTRASTS                                                                                  \
    UNROLLED (n, 16)                                                                               \
    contrasts[n / 4][n % 4] = CONTRAST(l, PAIRS_OF(0, n / 4)[n % 4], PAIRS_OF(1, n / 4)[n % 4])
    if (hm_balanced(l.step)) /* twice the code, but each without the other's case */
        CONTRASTS;
    else
        CONTRASTS;
    uint extent = 0;
    move_block(m, l, way, contrasts, &block, &memory->rows[WARP], &extent);
    report_extent(extent, m->events);
}
