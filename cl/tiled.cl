/* The tiled product, for batches.
 *
 *                 ACROSS items, each with WIDTH units
 *               +------------------------------------+
 *   LANES items | an item sums WIDTH units x 8 rows  |  x SPLIT items, which share the inputs out
 *               +------------------------------------+
 *
 * DEPTH inputs at a time pass through local memory. A sum of 512 int16 terms is exact in a float,
 * which is the faster type on most GPUs, so states are summed as floats and moved to integers that
 * often. SPLIT above 1 needs WIDTH 1. */

#define UNITS (ACROSS * WIDTH)
#define ITEMS (ACROSS * LANES * SPLIT)
#define EXACT_TERMS 512

#if LEVELS
typedef int term;
typedef int8 term8;
typedef long8 partial8;
#define to_term8(x) (x)
#define accumulate(sum, inputs, weight) ((sum) + convert_long8((inputs) * (weight)))
#define to_long8(x) (x)
#else
typedef float term;
typedef float8 term8;
typedef float8 partial8;
#define to_term8 convert_float8
#define accumulate(sum, inputs, weight) fma(inputs, (float8)(weight), sum)
#define to_long8(x) convert_long8(convert_int8(x))
#endif

kernel GROUP_OF(ITEMS) void tiled_product(hm_product p, global const float *weights,
                                          global const INPUT_TYPE *inputs, OUTPUT_PARAMETERS)
{
    local term weight_tile[DEPTH][UNITS + WIDTH] __attribute__((aligned(16)));
    local term8 input_tile[LANES][DEPTH];
    const uint item = get_local_id(0);
    const uint column = item % ACROSS;
    const uint row = item / ACROSS % LANES;
    const uint share = item / (ACROSS * LANES);
    const uint first_unit = get_group_id(0) % (p.stride / UNITS) * UNITS;
    const uint first_lane = get_group_id(0) / (p.stride / UNITS) * LANES;

    long8 totals[WIDTH];
    partial8 partial[WIDTH];
    UNROLLED (u, WIDTH) {
        totals[u] = 0;
        partial[u] = 0;
    }
    for (uint first = 0; first < p.input_stride; first += DEPTH) {
        /* Neighbouring items read neighbouring weights, whichever side is the target. */
#pragma unroll 8
        for (uint i = item; i < DEPTH * UNITS; i += ITEMS) {
            const uint k = p.target == HM_HIDDEN ? i / UNITS : i % DEPTH;
            const uint u = p.target == HM_HIDDEN ? i % UNITS : i / DEPTH;
            weight_tile[k][u] = grid_weight(p, weights, first_unit + u, first + k);
        }
        for (uint i = item; i < LANES * DEPTH; i += ITEMS)
            input_tile[i / DEPTH][i % DEPTH] =
                to_term8(lane_inputs(p, inputs, first_lane + i / DEPTH, first + i % DEPTH));
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 8
        for (uint i = 0; i < DEPTH / SPLIT; i++) {
            const uint k = i * SPLIT + share;
            const term8 x = input_tile[row][k];
            UNROLLED (u, WIDTH)
                partial[u] = accumulate(partial[u], x, weight_tile[k][column * WIDTH + u]);
        }
        if ((first + DEPTH) % EXACT_TERMS == 0 || first + DEPTH == p.input_stride) {
            UNROLLED (u, WIDTH) {
                totals[u] += to_long8(partial[u]);
                partial[u] = 0;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#if SPLIT > 1
    local long8 shares[ITEMS];
    shares[item] = totals[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (share > 0)
        return;
    for (uint other = 1; other < SPLIT; other++)
        totals[0] += shares[other * ACROSS * LANES + item];
#endif
    UNROLLED (u, WIDTH)
        finish_cell(p, first_lane + row, first_unit + column * WIDTH + u, totals[u],
                    OUTPUT_ARGUMENTS);
}
