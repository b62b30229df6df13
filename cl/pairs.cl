/* The portable statistics of pairs, sums of visible bit * hidden byte, and the update from them.
 *
 *                ACROSS items, each with 4 hidden units
 *              +----------------------------------------+
 *   DOWN items | an item sums 8 visible x 4 hidden units |
 *              +----------------------------------------+
 *
 * STAGE lanes at a time pass through local memory. Sums are kept as floats while those are exact.
 */

#define STAGE 4
#define ITEMS (ACROSS * DOWN)
#define EXACT_LANES 8192 /* 255 * 8 * 8192 < 2^24 */

kernel GROUP_OF(ITEMS) void tiled_pairs(hm_learning l, uint work, PHASE_PARAMETERS,
                                        global int *pairs, global const hm_correction *corrections,
                                        global float *weights, global float *velocities,
                                        global uint *events)
{
    local float8 visible_tile[STAGE * HM_LANE][DOWN];
    local float4 hidden_tile[STAGE * HM_LANE][ACROSS];
    const uint item = get_local_id(0);
    const uint visible_stride = l.stride[HM_VISIBLE];
    const uint hidden_stride = l.stride[HM_HIDDEN];
    const uint first_h = get_group_id(0) % (hidden_stride / (4 * ACROSS)) * 4 * ACROSS;
    const uint first_v = get_group_id(0) / (hidden_stride / (4 * ACROSS)) * 8 * DOWN;

    int8 positive[4] = {0, 0, 0, 0};
    int8 total[4] = {0, 0, 0, 0}; /* of both phases */
    for (int phase = 0; phase < 2; phase++) {
        global const uchar *states = phase_states(l, phase, PHASE_ARGUMENTS);
        global const uint2 *bytes = phase == HM_POSITIVE ? data_bytes : chain_bytes;
        const uint lanes = phase_lanes(l.step, phase);
        float8 partial[4] = {0.F, 0.F, 0.F, 0.F};
        UNROLLED (j, 4)
            positive[j] = total[j];

        for (uint first = 0; first < lanes; first += STAGE) {
            for (uint i = item; i < STAGE * 8 * DOWN; i += ITEMS) {
                const uint lane = i / (8 * DOWN);
                const uint v = i % (8 * DOWN);
                const bool inside = first + lane < lanes && first_v + v < visible_stride;
                const uint cell =
                    inside ? states[(size_t)(first + lane) * visible_stride + first_v + v] : 0;
                UNROLLED (chain, HM_LANE)
                    ((local float *)visible_tile[lane * HM_LANE + chain])[v] =
                        cell >> chain & 1 ? 1.F : 0.F;
            }
            for (uint i = item; i < STAGE * 4 * ACROSS; i += ITEMS) {
                const uint lane = i / (4 * ACROSS);
                const uint h = i % (4 * ACROSS);
                const size_t from = min(first + lane, lanes - 1);
                const ulong cell = as_ulong(bytes[from * hidden_stride + first_h + h]);
                UNROLLED (chain, HM_LANE)
                    ((local float *)hidden_tile[lane * HM_LANE + chain])[h] =
                        (int)(cell >> 8 * chain & 255);
            }
            barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 8
            for (uint row = 0; row < STAGE * HM_LANE; row++) {
                const float8 v = visible_tile[row][item / ACROSS];
                const float4 h = hidden_tile[row][item % ACROSS];
                partial[0] = fma(v, (float8)(h.x), partial[0]);
                partial[1] = fma(v, (float8)(h.y), partial[1]);
                partial[2] = fma(v, (float8)(h.z), partial[2]);
                partial[3] = fma(v, (float8)(h.w), partial[3]);
            }
            if ((first + STAGE) % EXACT_LANES == 0 || first + STAGE >= lanes) {
                UNROLLED (j, 4) {
                    total[j] += convert_int8(partial[j]);
                    partial[j] = 0.F;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

    const uint own_v = first_v + item / ACROSS * 8;
    const uint own_h = first_h + item % ACROSS * 4;
    if (own_v >= visible_stride)
        return;
    int sums[2][4][8];
    UNROLLED (j, 4) {
        vstore8(positive[j], 0, sums[HM_POSITIVE][j]);
        vstore8(total[j] - positive[j], 0, sums[HM_NEGATIVE][j]);
    }
    UNROLLED (i, 8)
        UNROLLED (j, 4) {
            if (work & HM_UPDATE) {
                update_weight(l, own_v + i, own_h + j, sums[HM_POSITIVE][j][i],
                              sums[HM_NEGATIVE][j][i], corrections, weights, velocities, events);
            } else {
                const size_t at = (size_t)(own_v + i) * hidden_stride + own_h + j;
                pairs[at] = sums[HM_POSITIVE][j][i];
                pairs[(size_t)visible_stride * hidden_stride + at] = sums[HM_NEGATIVE][j][i];
            }
        }
}
