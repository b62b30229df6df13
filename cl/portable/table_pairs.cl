/* The update of large layers with as many chains as rows: 256 visible by 64 hidden units to a
 * work-group, and 8 by 8 to an item. A word sums two hidden units' bytes, of 256 chains at a time.
 */
#include "cl/portable/tables.cl"

enum { VISIBLE = 8 * DOWN, HIDDEN = 8 * ACROSS, EXACT_LANES = 32 };

/* An item's cells of two lanes. Half of the items also have a cell of bytes. */
typedef struct {
    uint mask;
    uint2 bytes;
} fetched;

HM_INLINE void fetch(fetched *f, hm_learning l, uint v, uint h, uint round, PHASE_PARAMETERS)
{
    const uint lanes = phase_lanes(l.step, HM_POSITIVE);
    const uint rounds = (lanes + 1) / 2;
    const int phase = round < rounds ? HM_POSITIVE : HM_NEGATIVE;
    const size_t lane = 2 * (round < rounds ? round : min(round - rounds, rounds - 1));
    const size_t stride = l.stride[HM_VISIBLE];
    global const uchar *states =
        phase_states(l, phase, PHASE_ARGUMENTS) + min(v + ITEM, (uint)stride - 1);
    global const uint2 *bytes = phase == HM_POSITIVE ? data_bytes : chain_bytes;
    const uint pair = lane + 1 < lanes;
    f->mask = states[lane * stride] | states[(lane + pair) * stride] * (pair << HM_LANE);
    f->bytes = bytes[(lane + (ITEM / HIDDEN & pair)) * l.stride[HM_HIDDEN] + h + ITEM % HIDDEN];
}

TABLE_KERNEL void table_pairs(hm_learning l, PHASE_PARAMETERS,
                              global const hm_correction *restrict corrections,
                              global float4 *restrict weights, global float4 *restrict velocities,
                              global uint *events)
{
    local stage s;
    const uint across = l.stride[HM_HIDDEN] / HIDDEN;
    const uint first_v = get_group_id(0) / across * VISIBLE;
    const uint first_h = get_group_id(0) % across * HIDDEN;
    const uint rounds = (phase_lanes(l.step, HM_POSITIVE) + 1) / 2; /* of a phase */
    uint4 partial[8] = {0};
    int4 totals[8][2] = {0};
    fetched next;
    fetch(&next, l, first_v, first_h, 0, PHASE_ARGUMENTS);
    for (uint round = 0; round < 2 * rounds; round++) {
        /* The low halves of an item's words are its first four units. */
        const uint unit = ITEM % HIDDEN;
        const uint word = ITEM / (2 * HIDDEN) ? next.bytes.y : next.bytes.x;
        UNROLLED (i, 4)
            ((local ushort *)s.terms[ITEM / HIDDEN % 2 * HM_LANE + ITEM / (2 * HIDDEN) * 4 +
                                     i])[unit % 32 * 2 + unit / 32] = word >> 8 * i & 255;
        barrier(CLK_LOCAL_MEM_FENCE);
        ((local ushort *)s.masks[ITEM / 8])[ITEM % 8] = next.mask;
        fetch(&next, l, first_v, first_h, round + 1, PHASE_ARGUMENTS);
        make_tables(&s);
        barrier(CLK_LOCAL_MEM_FENCE);
        look_up(&s, s.masks[ITEM / ACROSS][0], partial);
        const uint done = round < rounds ? round + 1 : round + 1 - rounds;
        if (done == rounds || done % (EXACT_LANES / 2) == 0)
            UNROLLED (i, 8) {
                totals[i][0] += as_int4(partial[i] & 0xffff) * (round < rounds ? 1 : -1);
                totals[i][1] += as_int4(partial[i] >> 16) * (round < rounds ? 1 : -1);
                partial[i] = 0;
            }
    }

    const uint v = first_v + ITEM / ACROSS * 8;
    if (v >= l.stride[HM_VISIBLE])
        return;
    l.step.rows[HM_NEGATIVE] = l.step.rows[HM_POSITIVE]; /* so that the compiler knows it */
    uint extent = 0;
    UNROLLED (n, 16) {
        const uint h = first_h + n % 2 * 32 + ITEM % ACROSS * 4;
        const size_t at = ((size_t)(v + n / 2) * l.stride[HM_HIDDEN] + h) / 4;
        float4 weight = weights[at];
        float4 velocity = velocities[at];
        update_four(l, v + n / 2, h, totals[n / 2][n % 2], 0, corrections, &weight, &velocity,
                    &extent);
        weights[at] = weight;
        velocities[at] = velocity;
    }
    report_extent(extent, events);
}
