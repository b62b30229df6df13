/* The portable statistics of pairs, sums of visible bit * hidden byte, and the update from them.
 *
 *                ACROSS items, each with 4 hidden units
 *              +--------------------------------------------+
 *   DOWN items | an item sums TALL visible x 4 hidden units |
 *              +--------------------------------------------+
 *
 * STAGE lanes at a time pass through local memory. Sums are kept as floats while those are exact.
 */
#include "cl/portable/cell.cl"

#define STAGE 4
#define ITEMS (ACROSS * DOWN)
#define EXACT_LANES 8192 /* 255 * 8 * 8192 < 2^24 */

typedef struct {
    float4 hidden[STAGE * HM_LANE][ACROSS];
    float visible[STAGE * HM_LANE][DOWN * TALL];
} stage;

/* An item's cells of the next stage, on their way to local memory. */
#define FETCHED_STATES (STAGE * TALL / ACROSS)
#define FETCHED_BYTES (STAGE * 4 / DOWN)

typedef struct {
    uint states[FETCHED_STATES];
    uint2 bytes[FETCHED_BYTES];
} fetched;

/* Lanes and units beyond the last repeat it, and are not used. */
HM_INLINE void fetch(fetched *f, hm_learning l, int phase, uint first, uint first_v, uint first_h,
                     PHASE_PARAMETERS)
{
    global const uchar *states = phase_states(l, phase, PHASE_ARGUMENTS);
    global const uint2 *bytes = phase == HM_POSITIVE ? data_bytes : chain_bytes;
    const uint last = phase_lanes(l.step, phase) - 1;
    UNROLLED (n, FETCHED_STATES) {
        const uint i = n * ITEMS + get_local_id(0);
        const size_t lane = min(first + i / (DOWN * TALL), last);
        f->states[n] = states[lane * l.stride[HM_VISIBLE] +
                              min(first_v + i % (DOWN * TALL), l.stride[HM_VISIBLE] - 1)];
    }
    UNROLLED (n, FETCHED_BYTES) {
        const uint i = n * ITEMS + get_local_id(0);
        const size_t lane = min(first + i / (4 * ACROSS), last);
        f->bytes[n] = bytes[lane * l.stride[HM_HIDDEN] + first_h + i % (4 * ACROSS)];
    }
}

HM_INLINE void put(const fetched *f, local stage *s)
{
    UNROLLED (n, FETCHED_STATES) {
        const uint i = n * ITEMS + get_local_id(0);
        UNROLLED (chain, HM_LANE)
            s->visible[i / (DOWN * TALL) * HM_LANE + chain][i % (DOWN * TALL)] =
                f->states[n] >> chain & 1 ? 1.F : 0.F;
    }
    UNROLLED (n, FETCHED_BYTES) {
        const uint i = n * ITEMS + get_local_id(0);
        UNROLLED (chain, HM_LANE) /* a float of 2^23 holds an integer in its low bits */
            ((local float *)s->hidden[i / (4 * ACROSS) * HM_LANE + chain])[i % (4 * ACROSS)] =
                as_float((chain < 4 ? f->bytes[n].x : f->bytes[n].y) >> chain % 4 * 8 & 255 |
                         0x4b000000) -
                0x1p23F;
    }
}

kernel GROUP_OF(ITEMS) void tiled_pairs(hm_learning l, PHASE_PARAMETERS, global int4 *pairs,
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
    const uint v = first_v + item / ACROSS * TALL;
    const uint h = first_h + item % ACROSS * 4;
    fetched next;
    fetch(&next, l, HM_POSITIVE, 0, first_v, first_h, PHASE_ARGUMENTS);
    for (int phase = 0; phase < 2; phase++) {
        const uint lanes = phase_lanes(l.step, phase);
        UNROLLED (i, TALL)
            positive[i] = total[i];
        for (uint first = 0; first < lanes; first += STAGE) {
            put(&next, &s);
            const bool more = first + STAGE < lanes;
            fetch(&next, l, more ? phase : HM_NEGATIVE, more ? first + STAGE : 0, first_v, first_h,
                  PHASE_ARGUMENTS);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint row = 0; row < min(lanes - first, (uint)STAGE) * HM_LANE; row += HM_LANE)
                UNROLLED (chain, HM_LANE) {
                    const float4 bytes = s.hidden[row + chain][item % ACROSS];
                    local const float4 *states =
                        (local const float4 *)s.visible[row + chain] + item / ACROSS * (TALL / 4);
                    UNROLLED (n, TALL / 4) {
                        float on[4];
                        unpack4(on, states[n]);
                        UNROLLED (i, 4)
                            partial[4 * n + i] = fma((float4)(on[i]), bytes, partial[4 * n + i]);
                    }
                }
            if ((first + STAGE) % EXACT_LANES == 0 || !more) {
                UNROLLED (i, TALL) {
                    total[i] += convert_int4(partial[i]);
                    partial[i] = 0.F;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

    if (v >= visible_stride)
        return;
    const size_t corner = (size_t)v * fours + h / 4;
    if (!(l.work & HM_UPDATE)) {
        UNROLLED (i, TALL) {
            pairs[corner + i * fours] = positive[i];
            pairs[corner + ((size_t)visible_stride + i) * fours] = total[i] - positive[i];
        }
        return;
    }
    float4 weight[TALL];
    float4 velocity[TALL];
    uint extent = 0;
    UNROLLED (i, TALL) {
        weight[i] = weights[corner + i * fours];
        velocity[i] = velocities[corner + i * fours];
    }
    UNROLLED (i, TALL) {
        update_four(l, v + i, h, positive[i], total[i] - positive[i], corrections, &weight[i],
                    &velocity[i], &extent);
        weights[corner + i * fours] = weight[i];
        velocities[corner + i * fours] = velocity[i];
    }
    report_extent(extent, events);
}
