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

/* Some items write out one sparse row. Neighbours may share a byte, so the first of each 8
 * columns writes them all. */
OPERATION expand_lists(SHAPE(hm_gather_shape, s), global const ulong *lists,
                       global const ulong *ends, global uchar *staged)
{
    const hm_order order = s.order;
    const uint items = GROUP < HM_LISTING_ITEMS ? GROUP : HM_LISTING_ITEMS;
    const uint item = ITEM % items;
    const uint place = GLOBAL_ITEM / items;
    const uint slot = place % order.batch;
    const ulong update = s.first_update + place / order.batch;
    const size_t size = (size_t)s.count * order.batch * s.row_bytes;
    const size_t task_bytes = (size_t)(GROUP / items) * s.row_bytes;
    for (size_t byte = TASK * task_bytes + ITEM; byte < min((TASK + 1) * task_bytes, size);
         byte += GROUP)
        staged[byte] = 0;
    MEET();
    if (place >= s.count * order.batch || slot >= hm_batch_rows(order, update))
        return;
    global uchar *cells = staged + place * (size_t)s.row_bytes;
    const size_t row = hm_drawn_row(order, ends, s.rows, update, slot);
    const ulong start = lists[row], end = lists[row + 1];
    for (ulong i = start + item; i < end; i += items) {
        const uint eight = hm_listed_column(lists[i]) / 8;
        if (i > start && hm_listed_column(lists[i - 1]) / 8 == eight)
            continue;
        for (ulong j = i; j < end && hm_listed_column(lists[j]) / 8 == eight; j++)
            hm_set_level(cells, s.conversion.depth, hm_listed_column(lists[j]),
                         hm_listed_level(lists[j]));
    }
}

/* An item makes some values of one row. */
OPERATION gather_values(SHAPE(hm_gather_shape, s), global const uchar *cells,
                        global const ulong *ends, global float *values)
{
    const uint across = hm_gathering_items(s);
    const uint slot = (uint)GLOBAL_ITEM / across % s.order.batch;
    const uint batch = (uint)GLOBAL_ITEM / across / s.order.batch;
    const ulong update = s.first_update + batch;
    if (batch >= s.count || slot >= hm_batch_rows(s.order, update))
        return;
    global const uchar *row = gathered_row(s, cells, ends, batch, slot);
    const uint key = hm_slot_key(s.order, update, slot);
    values +=
        ((size_t)(s.first + batch) * lanes_of(s.order.batch) * HM_LANE + slot) * s.conversion.pitch;
#pragma unroll 1
    for (uint first = (uint)GLOBAL_ITEM % across; first < s.conversion.columns;
         first += 4 * across) {
        float made[4];
        UNROLLED (i, 4)
            made[i] = hm_gathered_value(s.conversion, row, slot, key,
                                        min(first + i * across, s.conversion.columns - 1));
        UNROLLED (i, 4)
            if (first + i * across < s.conversion.columns)
                values[first + i * across] = made[i];
    }
}

/* A row that a task needs. Those beyond a batch have no cells. */
typedef struct {
    ulong offset;
    uint key, exists;
} gathered;

/* An item samples 8 neighbouring cells of one lane. The items first find their lanes' rows. */
OPERATION gather_states(SHAPE(hm_gather_shape, s), global const uchar *cells,
                        global const ulong *ends, global uchar8 *states)
{
    LOCAL(gathered, rows, GROUP + 2 * HM_LANE);
    const uint columns = s.conversion.columns;
    const uint depth = s.conversion.depth;
    const uint octets = s.conversion.pitch / 8;
    const uint lanes = lanes_of(s.order.batch);
    const uint index = GLOBAL_ITEM;
    const uint first_lane = (index - ITEM) / octets;
    const uint last_lane = (index - ITEM + GROUP - 1) / octets;
    for (uint i = ITEM; i < (last_lane - first_lane + 1) * HM_LANE; i += GROUP) {
        const uint batch = (first_lane + i / HM_LANE) / lanes;
        const uint slot = (first_lane + i / HM_LANE) % lanes * HM_LANE + i % HM_LANE;
        const ulong update = s.first_update + batch;
        const bool exists = batch < s.count && slot < hm_batch_rows(s.order, update);
        rows[i] = (gathered){exists ? gathered_row(s, cells, ends, batch, slot) - cells : 0,
                             hm_slot_key(s.order, update, slot), exists};
    }
    MEET();
    const uint octet = index % octets;
    local const gathered *own = rows + (index / octets - first_lane) * HM_LANE;
    uint2 bytes = 0;
#define ADD_CHAIN(chain, bits)                                                                     \
    bytes |= ((uint2)(spread_nibble(bits), spread_nibble((bits) >> 4)) & -own[chain].exists)       \
             << (chain)
    if (octet * 8 < columns && depth == 1) {
        UNROLLED (chain, HM_LANE)
            ADD_CHAIN(chain, cells[own[chain].offset + octet]);
    } else if (octet * 8 < columns) {
#pragma unroll 2
        for (uint chain = 0; chain < HM_LANE; chain++) {
            uint bits = 0;
            UNROLLED (i, 8) {
                const uint column = octet * 8 + i;
                const uint level = hm_level_at(cells + own[chain].offset, depth == 8 ? 8 : 16,
                                               min(column, columns - 1));
                bits |= (hm_sample_level(level, own[chain].key, column) & (column < columns)) << i;
            }
            ADD_CHAIN(chain, bits);
        }
    }
    if (index / octets < s.count * lanes)
        states[s.first * lanes * octets + index] = as_uchar8(bytes);
}
