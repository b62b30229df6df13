/* The tape's patch for bits that are nearly all 0. A task has 32 units in one lane. Its items list
 * the cells that have a bit, and its warps take turns to add those inputs' weights, with a thread
 * to each unit. It takes them from the other target's planes, where an input's lie together. */
#include "cl/nvidia/tape_sums.cl"

enum { SCANNED_FOURS = 5, SCANNED_CELLS = SCANNED_FOURS * GROUP * 16, ADDED_AT_ONCE = 6 };

typedef struct {
    ushort cells[SCANNED_CELLS];
    uint count;
} cell_list;
FITS_A_CREW(cell_list);

HM_INLINE void list_cells(global const uint4 *states, uint count, local cell_list *list)
{
    uint4 fours[SCANNED_FOURS];
    UNROLLED (i, SCANNED_FOURS)
        fours[i] = i * GROUP + ITEM < count / 16 ? states[i * GROUP + ITEM] : 0;
    if (ITEM == 0)
        list->count = 0;
    MEET();
    UNROLLED (i, SCANNED_FOURS) {
        uint marks = 0;
        UNROLLED (cell, 16)
            marks |= fours[i][cell / 4] >> cell % 4 * 8 & 255 ? 1U << cell : 0;
#pragma unroll 1
        for (; marks; marks &= marks - 1)
            list->cells[atomic_inc(&list->count)] =
                (i * GROUP + ITEM) * 16 + 31 - clz(marks & -marks);
    }
    MEET();
}

HM_INLINE void sum_sparsely(local const activation *a, const activation_task *t)
{
    const uint inputs = a->shape.input_stride;
    const uint unit = t->first_unit + THREAD;
    global const uchar *states =
        (global const uchar *)a->from + (size_t)(a->shape.first_lane + t->first_lane) * inputs;
    local cell_list *list = (local cell_list *)t->memory;
    int sums[HM_LANE] = {0};
#pragma unroll 1
    for (uint first = 0; first < inputs; first += SCANNED_CELLS) {
        list_cells((global const uint4 *)(states + first), inputs - first, list);
        const uint count = list->count;
#pragma unroll 1
        for (uint place = WARP; place < count; place += ADDED_AT_ONCE * CREW_WARPS) {
            int weights[ADDED_AT_ONCE];
            uint cells[ADDED_AT_ONCE];
            UNROLLED (i, ADDED_AT_ONCE) {
                const uint input = first + list->cells[min(place + i * CREW_WARPS, count - 1)];
                global const char *high =
                    (global const char *)a->planes +
                    square_at(!a->shape.target, inputs, a->shape.block.stride, input, unit) +
                    in_square(input % SQUARE, unit % SQUARE);
                weights[i] = 256 * high[0] + high[PLANE_BYTES];
                cells[i] = place + i * CREW_WARPS < count ? states[input] : 0;
            }
            UNROLLED (i, ADDED_AT_ONCE)
                UNROLLED (chain, HM_LANE)
                    sums[chain] += cells[i] >> chain & 1 ? weights[i] : 0;
        }
        MEET();
    }
    local int4 *share = (local int4 *)(sums_at(t, THREAD, 0) + WARP * t->places * t->gap);
    put_four(t, share, vload4(0, sums));
    put_four(t, share + 1, vload4(1, sums));
}
