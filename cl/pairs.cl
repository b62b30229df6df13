/* The portable statistics of pairs, sums of visible bit * hidden byte, and the update from them.
 *
 *                ACROSS items, each with 4 hidden units
 *              +--------------------------------------------+
 *   DOWN items | an item sums TALL visible x 4 hidden units |
 *              +--------------------------------------------+
 *
 * STAGE lanes at a time pass through local memory. Sums are kept as floats while those are exact.
 */

#define STAGE 4
#define ITEMS (ACROSS * DOWN)
#define EXACT_LANES 8192 /* 255 * 8 * 8192 < 2^24 */

typedef struct {
    float4 hidden[STAGE * HM_LANE][ACROSS];
    float visible[STAGE * HM_LANE][DOWN * TALL];
} stage;

/* `states` and `bytes` start at the group's first units, of which `visible` exist. */
HM_INLINE void load_stage(local stage *s, hm_learning l, global const uchar *states,
                          global const uint2 *bytes, uint first, uint lanes, uint visible)
{
    for (uint i = get_local_id(0); i < STAGE * DOWN * TALL; i += ITEMS) {
        const uint lane = i / (DOWN * TALL);
        const uint v = i % (DOWN * TALL);
        const bool inside = first + lane < lanes && v < visible;
        const uint cell = inside ? states[(size_t)(first + lane) * l.stride[HM_VISIBLE] + v] : 0;
        UNROLLED (chain, HM_LANE)
            s->visible[lane * HM_LANE + chain][v] = cell >> chain & 1 ? 1.F : 0.F;
    }
    for (uint i = get_local_id(0); i < STAGE * 4 * ACROSS; i += ITEMS) {
        const uint lane = i / (4 * ACROSS);
        const uint h = i % (4 * ACROSS);
        const size_t from = min(first + lane, lanes - 1);
        const ulong cell = as_ulong(bytes[from * l.stride[HM_HIDDEN] + h]);
        UNROLLED (chain, HM_LANE)
            ((local float *)s->hidden[lane * HM_LANE + chain])[h] = (int)(cell >> 8 * chain & 255);
    }
}

kernel GROUP_OF(ITEMS) void tiled_pairs(hm_learning l, uint work, PHASE_PARAMETERS,
                                        global int4 *pairs,
                                        global const hm_correction *restrict corrections,
                                        global float4 *restrict weights,
                                        global float4 *restrict velocities, global uint *events)
{
    local stage s;
    const uint item = get_local_id(0);
    const uint visible_stride = l.stride[HM_VISIBLE];
    const uint fours = l.stride[HM_HIDDEN] / 4;
    const uint first_h = get_group_id(0) % (fours / ACROSS) * 4 * ACROSS;
    const uint first_v = get_group_id(0) / (fours / ACROSS) * DOWN * TALL;

    int4 positive[TALL];
    int4 total[TALL]; /* of both phases */
    float4 partial[TALL];
    UNROLLED (i, TALL) {
        total[i] = 0;
        partial[i] = 0.F;
    }
    for (int phase = 0; phase < 2; phase++) {
        global const uchar *states = phase_states(l, phase, PHASE_ARGUMENTS) + first_v;
        global const uint2 *bytes = (phase == HM_POSITIVE ? data_bytes : chain_bytes) + first_h;
        const uint lanes = phase_lanes(l.step, phase);
        UNROLLED (i, TALL)
            positive[i] = total[i];
        for (uint first = 0; first < lanes; first += STAGE) {
            load_stage(&s, l, states, bytes, first, lanes, visible_stride - first_v);
            barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
            for (uint row = 0; row < STAGE * HM_LANE; row++) {
                const float4 h = s.hidden[row][item % ACROSS];
                UNROLLED (i, TALL)
                    partial[i] =
                        fma((float4)(s.visible[row][item / ACROSS * TALL + i]), h, partial[i]);
            }
            if ((first + STAGE) % EXACT_LANES == 0 || first + STAGE >= lanes) {
                UNROLLED (i, TALL) {
                    total[i] += convert_int4(partial[i]);
                    partial[i] = 0.F;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

    const uint v = first_v + item / ACROSS * TALL;
    const uint h = first_h + item % ACROSS * 4;
    if (v >= visible_stride)
        return;
    uint extent = 0;
    UNROLLED (i, TALL) {
        const size_t at = (size_t)(v + i) * fours + h / 4;
        if (work & HM_UPDATE) {
            float4 weight = weights[at];
            float4 velocity = velocities[at];
            update_four(l, v + i, h, positive[i], total[i] - positive[i], corrections, &weight,
                        &velocity, &extent);
            weights[at] = weight;
            velocities[at] = velocity;
        } else {
            pairs[at] = positive[i];
            pairs[(size_t)visible_stride * fours + at] = total[i] - positive[i];
        }
    }
    report_extent(extent, events);
}
