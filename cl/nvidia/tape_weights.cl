/* How a warp on the tape updates a *block* of the weights, and writes its planes. A block has 16
 * visible by 32 hidden units, and a thread 4 by 4 of them. So a warp moves whole lines of the
 * weights, and a thread has whole words of the planes either way. */
#include "cl/nvidia/tape_crew.cl"

typedef struct {
    IN_INSTRUCTION(hm_weights_shape, shape);
    global const void *visible[2], *hidden[2]; /* by phase */
    global void *pairs;
    global const hm_correction *corrections;
    global float4 *weights, *velocities, *squares;
    global uchar *planes;
    global uint *events;
} moving;

enum { BLOCK_DOWN = 16, BLOCK_ACROSS = 32 };

/* A thread's place in a block, in fours. */
#define DOWN (THREAD / 8)
#define ACROSS (THREAD % 8)

typedef struct {
    uint v, h;
    float4 weights[4], velocities[4], squares[4];
    float4 corrections[2][2]; /* by side */
} weight_block;

/* Spelled out, so that the compiler drops the other cases. */
HM_INLINE hm_learning learning_of(local const moving *m, const int way)
{
    hm_learning l = m->shape.learning;
    l.step.centering = way == HM_CENTRED_STEP;
    l.step.adam = way == HM_ADAM_STEP;
    return l;
}

/* Where a thread's row i lies, in fours. */
HM_INLINE size_t four_at(hm_learning l, uint v, uint h, int i)
{
    const uint pitch = l.stride[HM_HIDDEN] / 4;
    return (size_t)(v + 4 * DOWN) * pitch + (h / 4 + ACROSS) + (size_t)pitch * i;
}

HM_INLINE void fetch_block(local const moving *m, hm_learning l, const int way, uint v, uint h,
                           weight_block *b)
{
    b->v = v;
    b->h = h;
    UNROLLED (i, 4) {
        const size_t at = four_at(l, v, h, i);
        b->weights[i] = m->weights[at];
        b->velocities[i] = way == HM_ROUNDING ? 0.F : load_streaming(m->velocities + at);
        b->squares[i] = l.step.adam ? load_streaming(m->squares + at) : 0.F;
        const uint unit = i / 2 == HM_HIDDEN ? l.stride[HM_VISIBLE] + h + 4 * ACROSS : v + 4 * DOWN;
        b->corrections[i / 2][i % 2] =
            l.step.centering ? ((global const float4 *)(m->corrections + unit))[i % 2] : 0.F;
    }
}

HM_INLINE hm_correction correction_of(const weight_block *b, const int side, const int i)
{
    const float4 two = b->corrections[side][i / 2];
    const hm_correction one = {two[i % 2 * 2], two[i % 2 * 2 + 1]};
    return one;
}

/* Where a warp puts its planes' rows together, so that they go to memory in whole lines. */
typedef uint4 plane_rows[2][4][10];

HM_INLINE void write_planes(local const moving *m, hm_learning l, const int target,
                            const weight_block *b, const int4 grid[4], local plane_rows *rows)
{
    const bool turned = target == HM_HIDDEN;
    sync_warp();
    UNROLLED (n, 4) {
        const uint2 words =
            split_planes(turned ? (int4)(grid[0][n], grid[1][n], grid[2][n], grid[3][n]) : grid[n]);
        UNROLLED (plane, 2)
            ((local uint *)(*rows)[plane][n])[turned ? 4 * ACROSS + DOWN
                                                     : ACROSS / 4 * 16 + 4 * DOWN + ACROSS % 4] =
                words[plane];
    }
    sync_warp();
    const uint unit = turned ? THREAD : THREAD / 16 * 8 + THREAD % 8;
    const uint half_block = turned ? 0 : THREAD / 8 % 2;
    const uint first = turned ? b->h : b->v;
    const uint input = turned ? b->v : b->h;
    global uchar *to = m->planes +
                       square_at(target, l.stride[target], l.stride[!target], first, input) +
                       in_square(first % SQUARE + unit, input % SQUARE + 16 * half_block);
    UNROLLED (plane, 2)
        *(global uint4 *)(to + plane * PLANE_BYTES) =
            (*rows)[plane][unit % 4][unit / 4 + 4 * half_block];
}

HM_INLINE void move_block(local const moving *m, hm_learning l, const int way,
                          const float4 contrasts[4], weight_block *b, local plane_rows *rows,
                          uint *extent)
{
    int4 grid[4];
    UNROLLED (i, 4) {
        UNROLLED_BELOW (j, way == HM_ROUNDING ? 0 : 4, 4) {
            const float gradient =
                hm_weight_gradient(l.step, contrasts[i][j], correction_of(b, HM_VISIBLE, i),
                                   correction_of(b, HM_HIDDEN, j), b->weights[i][j]);
            float velocity = b->velocities[i][j];
            float square = b->squares[i][j];
            b->weights[i][j] += hm_change(l.step, gradient, &velocity, &square);
            b->velocities[i][j] = velocity;
            b->squares[i][j] = square;
        }
        const size_t at = four_at(l, b->v, b->h, i);
        if (way != HM_ROUNDING) {
            m->weights[at] = b->weights[i];
            store_streaming(m->velocities + at, b->velocities[i]);
        }
        if (l.step.adam)
            store_streaming(m->squares + at, b->squares[i]);
        grid[i] = round_four(b->weights[i], l.scale, extent);
    }
    write_planes(m, l, HM_VISIBLE, b, grid, rows);
    write_planes(m, l, HM_HIDDEN, b, grid, rows);
}
