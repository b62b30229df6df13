/* Categorical visible units in the resident kernel. Each group has GROUP_TILES tiles to itself, so
 * the kernel counts the visible units with those spare ones, which stay 0. GROUP_TILES is 0 for
 * binary units. */
#include "cl/nvidia/resident_owner.cl"
#include "cl/nvidia/softmax.cl"

#define GROUPED(side) ((side) == HM_VISIBLE && GROUP_TILES)
#define GROUP_ROOM LARGER(8 * GROUP_TILES, 1)
#define STORED_STRIDE(side) (GROUPED(side) ? V_STRIDE : STRIDE(side))

/* Where a unit lies in the model's own buffers, or -1 if it is spare. */
HM_INLINE int stored_unit(const int side, global const uint *groups, uint unit)
{
    if (unit >= UNITS(side))
        return -1;
    if (!GROUPED(side))
        return unit;
    const uint stored = groups[unit / GROUP_ROOM] + unit % GROUP_ROOM;
    return stored < groups[unit / GROUP_ROOM + 1] ? stored : -1;
}

/* An item to each cell of the wider batches. */
kernel void spread_batches(global const uint *groups, global const uchar *batches,
                           global uchar *spread)
{
    const int unit = stored_unit(HM_VISIBLE, groups, get_global_id(0) % STRIDE(HM_VISIBLE));
    spread[get_global_id(0)] =
        unit < 0 ? 0 : batches[get_global_id(0) / STRIDE(HM_VISIBLE) * V_STRIDE + unit];
}

/* A warp has joined a tile's sums, and leaves its inputs where it found the first share. */
HM_INLINE void leave_inputs(const owner *o, uint tile, const int4 sums[2])
{
    const uint unit = 8 * tile + G;
    const bool spare = unit % GROUP_ROOM >= o->memory->widths[tile];
    local float4 *inputs = (local float4 *)o->memory->shares[WARP - MEMBER][tile];
    sync_warp();
    UNROLLED (part, 2)
        inputs[2 * THREAD + part] =
            spare ? -INFINITY
                  : fma(convert_float4(sums[part]), o->run.step, o->memory->units[unit].bias);
}

/* Draws the group that starts at `tile`, with a thread to each chain of the block. */
HM_INLINE void draw_group(const owner *o, uint tile, float uniform, uint votes[CHOICE_BITS])
{
    local const float *inputs =
        (local const float *)o->memory->shares[WARP - MEMBER][tile] + THREAD;
    float x[WIDEST];
    UNROLLED (i, WIDEST)
        x[i] = inputs[32 * i];
    float top;
    const float sum = sum_powers(x, &top);
    vote_for_unit(x, sum, uniform, o->memory->widths[tile], votes);
}
