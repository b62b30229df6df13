/* Shuffles batches. */
#include "cl/portable/cell.cl"
#include "cl/portable/operations.h"

HM_INLINE global const uchar *gathered_row(hm_gather_shape s, global const uchar *cells,
                                           global const ulong *ends, uint batch, uint slot)
{
    const size_t place = s.shuffled
                             ? batch * s.order.batch + slot
                             : hm_drawn_row(s.order, ends, s.rows, s.first_update + batch, slot);
    return cells + place * s.row_bytes;
}

/* A task writes out one sparse row. Neighbours may share a byte, so the first of each 8
 * columns writes them all. */
OPERATION expand_lists(SHAPE(hm_gather_shape, s), global const ulong *lists,
                       global const ulong *ends, global uchar *staged)
{
    const hm_order order = s.order;
    const uint slot = TASK % order.batch;
    const ulong update = s.first_update + TASK / order.batch;
    global uchar *cells = staged + TASK * (size_t)s.row_bytes;
    for (uint byte = ITEM; byte < s.row_bytes; byte += GROUP)
        cells[byte] = 0;
    MEET();
    if (slot >= hm_batch_rows(order, update))
        return;
    const size_t row = hm_drawn_row(order, ends, s.rows, update, slot);
    const ulong start = lists[row], end = lists[row + 1];
    for (ulong i = start + ITEM; i < end; i += GROUP) {
        const uint eight = hm_listed_column(lists[i]) / 8;
        if (i > start && hm_listed_column(lists[i - 1]) / 8 == eight)
            continue;
        for (ulong j = i; j < end && hm_listed_column(lists[j]) / 8 == eight; j++)
            hm_set_level(cells, s.conversion.depth, hm_listed_column(lists[j]),
                         hm_listed_level(lists[j]));
    }
}

/* An item makes a few values of one row. */
OPERATION gather_values(SHAPE(hm_gather_shape, s), global const uchar *cells,
                        global const ulong *ends, global float *values)
{
    const uint across = (s.conversion.columns + HM_GATHERED_VALUES - 1) / HM_GATHERED_VALUES;
    const uint slot = GLOBAL_ITEM / across % s.order.batch;
    const uint batch = GLOBAL_ITEM / across / s.order.batch;
    const ulong update = s.first_update + batch;
    if (batch >= s.count || slot >= hm_batch_rows(s.order, update))
        return;
    global const uchar *row = gathered_row(s, cells, ends, batch, slot);
    const uint key = hm_slot_key(s.order, update, slot);
    const uint first = GLOBAL_ITEM % across;
    float made[HM_GATHERED_VALUES];
    UNROLLED (i, HM_GATHERED_VALUES)
        made[i] = hm_gathered_value(s.conversion, row, slot, key,
                                    min(first + i * across, s.conversion.columns - 1));
    values +=
        ((size_t)(s.first + batch) * lanes_of(s.order.batch) * HM_LANE + slot) * s.conversion.pitch;
    UNROLLED (i, HM_GATHERED_VALUES)
        if (first + i * across < s.conversion.columns)
            values[first + i * across] = made[i];
}

/* An item samples 8 neighbouring cells of one lane. */
OPERATION gather_states(SHAPE(hm_gather_shape, s), global const uchar *cells,
                        global const ulong *ends, global uchar8 *states)
{
    const hm_order order = s.order;
    const uint columns = s.conversion.columns;
    const uint depth = s.conversion.depth;
    const uint stride = s.conversion.pitch;
    const uint index = GLOBAL_ITEM;
    const uint lanes = lanes_of(order.batch);
    const uint octet = index % (stride / 8);
    const uint lane = index / (stride / 8) % lanes;
    const uint batch = index / (stride / 8) / lanes;
    if (batch >= s.count)
        return;
    const ulong update = s.first_update + batch;
    const uint end =
        octet * 8 < columns ? min(hm_batch_rows(order, update), (lane + 1) * HM_LANE) : 0;

    int8 gathered = 0;
    for (uint slot = lane * HM_LANE; slot < end; slot++) {
        global const uchar *row = gathered_row(s, cells, ends, batch, slot);
        uint bits = 0;
        if (depth == 1) {
            bits = row[octet];
        } else {
            const uint key = hm_slot_key(order, update, slot);
            UNROLLED (i, 8) {
                const uint column = octet * 8 + i;
                const uint level = column < columns ? hm_level_at(row, depth, column) : 0;
                bits |= hm_sample_level(level, key, column) << i;
            }
        }
        gathered |= unpack_states(bits) << (int)(slot % HM_LANE);
    }
    states[s.first * lanes * (stride / 8) + index] = convert_uchar8(gathered);
}
