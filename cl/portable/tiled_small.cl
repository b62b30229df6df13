/* The tiled activation for jobs too small to fill the device by table_product.cl.
 *
 *                 ACROSS items, each with 4 units
 *               +---------------------------------+
 *   LANES items | an item sums 4 units x 8 chains |  x SPLIT items, which share the inputs out
 *               +---------------------------------+
 *
 * An item takes 4 inputs at a time, straight from memory: their weights are four float4, whichever
 * side is the TARGET. Only the slices of the sums pass through local memory. */
#include "cl/portable/product.cl"

#define ITEMS (ACROSS * LANES * SPLIT)
#define EXACT_INPUTS (512 * SPLIT)      /* an item's 512 int16 terms are exact in a float */
#define OWN_CELLS ((3 + SPLIT) / SPLIT) /* that an item finishes */

typedef struct {
    float4 weights[4];
    uint cells;
} four_inputs;

/* Beyond the last input, no state is on. */
HM_INLINE four_inputs load_four(hm_product p, global const float *weights,
                                global const uchar *states, uint unit, uint input)
{
    const uint inside = min(input, p.input_stride - 4);
    const size_t pitch = TARGET == HM_HIDDEN ? p.stride : p.input_stride;
    four_inputs f;
    weights += weight_at(p, unit, inside);
    UNROLLED (i, 4)
        f.weights[i] = *(global const float4 *)(weights + i * pitch);
    f.cells = input == inside ? *(global const uint *)(states + inside) : 0;
    return f;
}

/* A cell is moved into a float's exponent, where one AND makes chain c's state a float: 0, or
 * 2^(2^c - 127). That factor leaves the sums exact and normal, and CHAIN_SCALES removes it. */
#define CHAIN_BITS ((uint8)(1, 2, 4, 8, 16, 32, 64, 128) << 23)
#define CHAIN_SCALES as_float8((uint8)(254 << 23) - CHAIN_BITS)

HM_INLINE void add_four(float8 sums[4], four_inputs f, float scale)
{
    float weights[4][4];
    UNROLLED (i, 4)
        unpack4(weights[i], fma(f.weights[i], (float4)(scale), (float4)(HM_ROUNDER)) - HM_ROUNDER);
    UNROLLED (i, 4) {
        const float8 states =
            as_float8((uint8)(i < 3 ? f.cells << (23 - 8 * i) : f.cells >> 1) & CHAIN_BITS);
        UNROLLED (u, 4)
            sums[u] =
                fma(states, (float8)(TARGET == HM_HIDDEN ? weights[i][u] : weights[u][i]), sums[u]);
    }
}

kernel GROUP_OF(ITEMS) void tiled_small(hm_product p, global const float *weights,
                                        global const uchar *inputs, ACTIVATION_PARAMETERS)
{
    local int4 slices[4][2][ITEMS];
    const uint item = get_local_id(0);
    const uint place = item % (ACROSS * LANES);
    const uint slice = item / (ACROSS * LANES);
    const uint across = p.stride / (4 * ACROSS);
    const uint unit = ((uint)get_group_id(0) % across * ACROSS + place % ACROSS) * 4;
    const uint lane = (uint)get_group_id(0) / across * LANES + place / ACROSS;
    inputs += (size_t)(p.first_lane + min(lane, lanes_of(p.rows) - 1)) * p.input_stride;
    p.target = TARGET;

    long8 totals[OWN_CELLS];
    UNROLLED (n, OWN_CELLS)
        totals[n] = 0;
    for (uint first = 0; first < p.input_stride; first += EXACT_INPUTS) {
        float8 partial[4] = {0.F, 0.F, 0.F, 0.F};
        const uint end = min(first + EXACT_INPUTS, p.input_stride);
        four_inputs next = load_four(p, weights, inputs, unit, first + 4 * slice);
#pragma unroll 2
        for (uint input = first + 4 * slice; input < end; input += 4 * SPLIT) {
            const four_inputs now = next;
            next = load_four(p, weights, inputs, unit, input + 4 * SPLIT);
            add_four(partial, now, p.scale);
        }
        UNROLLED (u, 4) {
            const int8 sum = convert_int8(partial[u] * CHAIN_SCALES);
            slices[u][0][item] = sum.lo;
            slices[u][1][item] = sum.hi;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED (n, OWN_CELLS) {
            const uint u = n * SPLIT + slice;
            int8 sum = 0; /* of at most 64 slices */
            for (uint other = place; u < 4 && other < ITEMS; other += ACROSS * LANES)
                sum += (int8)(slices[u][0][other], slices[u][1][other]);
            totals[n] += convert_long8(sum);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLLED (n, OWN_CELLS)
        if (n * SPLIT + slice < 4)
            finish_cell(p, lane, unit + n * SPLIT + slice, totals[n], ACTIVATION_ARGUMENTS);
}
