/* The statistics of pairs on the tape, the update from them, and the planes. Four warps sum each
 * phase of a task, and then each item takes 4 neighbouring weights in each of two rows. */
#include "cl/nvidia/tape_multiply.cl"

typedef struct {
    IN_INSTRUCTION(hm_weights_shape, shape);
    global const void *visible[2], *hidden[2]; /* by phase */
    global void *pairs;
    global const hm_correction *corrections;
    global float4 *weights, *velocities, *squares;
    global uchar *planes;
    global uint *events;
} moving;

enum { WEIGHT_FOURS = HM_WEIGHTS_ACROSS / 4, OWN_ROWS = HM_WEIGHTS_DOWN * WEIGHT_FOURS / GROUP };

/* A phase's sums come in two parts: the halves of its lanes, or the two places of reals. */
typedef struct {
    int4 sums[2][2][HM_WEIGHTS_DOWN][WEIGHT_FOURS + 1];
    short4 grid[HM_WEIGHTS_DOWN][WEIGHT_FOURS + 1];
} moving_memory;

/* Thread (g, q) fetches lane q of each four, for visible and hidden units 4g to 4g + 3. */
HM_INLINE void sum_bit_pairs(local const moving *m, uint v, uint h, local moving_memory *memory)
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

HM_INLINE void sum_real_pairs(local const moving *m, uint v, uint h, local moving_memory *memory)
{
    local const hm_learning *l = &m->shape.learning;
    const uint phase = WARP / 4;
    const uint row = WARP / 2 % 2 * SUM_ROWS;
    const uint column = WARP % 2 * SUM_COLUMNS;
    const uint pitch = l->stride[HM_VISIBLE];
    const factor left = {(global const float *)m->visible[phase] +
                             (size_t)l->first_lane[phase] * HM_LANE * pitch,
                         pitch, pitch, m->shape.scales[phase]};
    const factor right = {m->hidden[phase], l->stride[HM_HIDDEN], l->stride[HM_HIDDEN],
                          hm_inverse_power(l->reals.steps[HM_HIDDEN])};
    byte_sums sums = {0};
    sum_terms(left, right, true, false, v + row, h + column, 0, 32, l->step.rows[phase], sums);
    put_sums(sums, &memory->sums[phase][0][row][column / 4], WEIGHT_FOURS + 1,
             HM_WEIGHTS_DOWN * (WEIGHT_FOURS + 1));
}

/* For the hidden side as the target, an item takes 8 inputs of one unit. */
HM_INLINE void write_turned_planes(local const moving *m, uint v, uint h,
                                   local const moving_memory *memory)
{
    local const uint *stride = m->shape.learning.stride;
    const uint unit = WARP * 8 + THREAD / 2 % 8;
    const uint input = THREAD / 16 * 16 + THREAD % 2 * 8;
    int4 grid[2];
    UNROLLED (i, 8)
        grid[i / 4][i % 4] = ((local const short *)memory->grid[input + i])[unit];
    const uint2 front = split_planes(grid[0]);
    const uint2 back = split_planes(grid[1]);
    global uchar *to = m->planes +
                       square_at(HM_HIDDEN, stride[HM_HIDDEN], stride[HM_VISIBLE], h, v) +
                       in_square(unit, v % SQUARE + input);
    UNROLLED (plane, 2)
        *(global uint2 *)(to + plane * PLANE_BYTES) = (uint2)(front[plane], back[plane]);
}

/* Of a row's four weights. */
HM_INLINE void pair_sums(local const moving_memory *memory, uint row, uint four,
                         PAIR_TYPE sums[2][4])
{
    UNROLLED (phase, 2) {
        const int4 first = memory->sums[phase][0][row][four];
        const int4 second = memory->sums[phase][1][row][four];
        UNROLLED (i, 4)
            sums[phase][i] = REALS ? from_places(first[i], second[i]) : first[i] + second[i];
    }
}

HM_INLINE void move_weights(local const moving *m, uint number, const int way,
                            local moving_memory *memory, turn now)
{
    hm_learning l = m->shape.learning;
    l.step.centering = way == HM_CENTRED_STEP;
    l.step.adam = way == HM_ADAM_STEP;
    const bool steps = way != HM_PACKING && way != HM_COUNTING;
    const uint tasks_down = (l.units[HM_VISIBLE] + HM_WEIGHTS_DOWN - 1) / HM_WEIGHTS_DOWN;
    const uint v = number % tasks_down * HM_WEIGHTS_DOWN;
    const uint h = number / tasks_down * HM_WEIGHTS_ACROSS;
    const uint across = ITEM % WEIGHT_FOURS;
    const uint down = ITEM / WEIGHT_FOURS * OWN_ROWS;
    const size_t pitch = l.stride[HM_HIDDEN] / 4;
    const size_t corner = (v + down) * pitch + h / 4 + across;
    await(now);
    /* The sums of reals leave no registers for the weights. */
    if (REALS && way != HM_PACKING)
        sum_real_pairs(m, v, h, memory);
    float4 weights[OWN_ROWS] = {0};
    float4 velocities[OWN_ROWS] = {0};
    float4 squares[OWN_ROWS] = {0};
    hm_correction corrections[OWN_ROWS + 4] = {0};
    UNROLLED (r, OWN_ROWS) {
        if (way != HM_COUNTING)
            weights[r] = m->weights[corner + r * pitch];
        if (steps)
            velocities[r] = m->velocities[corner + r * pitch];
        if (l.step.adam)
            squares[r] = m->squares[corner + r * pitch];
    }
    UNROLLED_BELOW (i, l.step.centering * (OWN_ROWS + 4), OWN_ROWS + 4)
        corrections[i] =
            m->corrections[i < OWN_ROWS ? v + down + i
                                        : l.stride[HM_VISIBLE] + h + 4 * across + i - OWN_ROWS];
    /* This crew's next task, in case the weights are too many for the cache. */
    if (steps && across % 4 == 0 && v + (HM_CREWS + 1) * HM_WEIGHTS_DOWN <= l.stride[HM_VISIBLE])
        prefetch_l2((across / 4 % 2 ? m->weights : m->velocities) + corner - across +
                    across / 8 * 8 + (HM_CREWS * HM_WEIGHTS_DOWN) * pitch),
            prefetch_l2((across / 4 % 2 ? m->weights : m->velocities) + corner - across +
                        across / 8 * 8 + (HM_CREWS * HM_WEIGHTS_DOWN + 1) * pitch);
    if (!REALS && way != HM_PACKING)
        sum_bit_pairs(m, v, h, memory);
    if (way != HM_PACKING)
        MEET();

    PAIR_TYPE sums[OWN_ROWS][2][4];
    float contrasts[OWN_ROWS][4];
    UNROLLED (r, OWN_ROWS)
        pair_sums(memory, down + r, across, sums[r]);
    if (way == HM_COUNTING) {
        UNROLLED (n, 2 * OWN_ROWS)
            UNROLLED (i, 4)
                ((global PAIR_TYPE *)
                     m->pairs)[4 * (corner + (n % 2 * l.stride[HM_VISIBLE] + n / 2) * pitch) + i] =
                    sums[n / 2][n % 2][i];
        return;
    }
#define CONTRASTS                                                                                  \
    UNROLLED (n, 4 * OWN_ROWS)                                                                     \
    contrasts[n / 4][n % 4] = CONTRAST(l, sums[n / 4][0][n % 4], sums[n / 4][1][n % 4])
    if (hm_balanced(l.step)) /* twice the code, but each without the other's case */
        CONTRASTS;
    else
        CONTRASTS;
    global uchar *planes = m->planes +
                           square_at(HM_VISIBLE, l.stride[HM_VISIBLE], l.stride[HM_HIDDEN], v, h) +
                           in_square(v % SQUARE + down, 4 * across);
    uint extent = 0;
    UNROLLED (r, OWN_ROWS) {
        UNROLLED_BELOW (i, 4 * steps, 4) {
            const float gradient = hm_weight_gradient(l.step, contrasts[r][i], corrections[r],
                                                      corrections[OWN_ROWS + i], weights[r][i]);
            float velocity = velocities[r][i];
            float square = squares[r][i];
            weights[r][i] += hm_change(l.step, gradient, &velocity, &square);
            velocities[r][i] = velocity;
            squares[r][i] = square;
        }
        if (steps) {
            m->weights[corner + r * pitch] = weights[r];
            m->velocities[corner + r * pitch] = velocities[r];
        }
        if (l.step.adam)
            m->squares[corner + r * pitch] = squares[r];
        const int4 grid = round_four(weights[r], l.scale, &extent);
        const uint2 words = split_planes(grid);
        memory->grid[down + r][across] = convert_short4(grid);
        UNROLLED (plane, 2)
            *(global uint *)(planes + in_square(r, 0) + plane * PLANE_BYTES) = words[plane];
    }
    report_extent(extent, m->events);
    MEET();
    write_turned_planes(m, v, h, memory);
}
