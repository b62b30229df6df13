/* Turns 8 rows of data into one lane of states. */
#ifndef HM_BACKEND_CPU_KERNELS_GATHER_H
#define HM_BACKEND_CPU_KERNELS_GATHER_H

#include "elements.h"

/* Bit c of byte i becomes bit i of byte c, by swapping ever larger corners. */
INLINE uint64_t transpose_bits(uint64_t x)
{
    static const uint64_t corners[3] = {0x00aa00aa00aa00aa, 0x0000cccc0000cccc, 0xf0f0f0f0};
    UNROLLED (i, 3) {
        const uint64_t differing = (x ^ x >> (7 << i)) & corners[i];
        x ^= differing | differing << (7 << i);
    }
    return x;
}

/* `rows` point at the cells of the 64 units from `first` on. */
INLINE void gather_tile(const uint8_t *const rows[HM_LANE], const uint32_t keys[HM_LANE],
                        uint32_t depth, size_t first, uint8_t *states)
{
    for (size_t byte = 0; depth == 1 && byte < HM_TILE / 8; byte++) {
        uint64_t square = 0;
        UNROLLED (chain, HM_LANE)
            square |= (uint64_t)rows[chain][byte] << 8 * chain;
        square = transpose_bits(square);
        memcpy(states + first + 8 * byte, &square, sizeof square);
    }
    for (size_t i = 0; depth > 1 && i < HM_TILE; i += WIDTH) {
        const uints columns = (uints)element_numbers() + (uint32_t)(first + i);
        uints lane = {0};
        UNROLLED (chain, HM_LANE) {
            const uint8_t *cells = rows[chain] + i * depth / 8;
            const uints levels = depth == 8 ? load_bytes(cells) : load_levels(cells);
            lane |= (uints)sample_level(levels * (depth == 8 ? 257 : 1), keys[chain], columns) &
                    1U << chain;
        }
        store_bytes(states + first + i, lane);
    }
}

/* A row's last tile is copied, so that nothing beyond the row is read. Missing chains read 0. */
INLINE void gather_lane(const hm_gathering *job, uint32_t depth, const uint8_t *const *rows,
                        const uint32_t keys[HM_LANE], size_t chains, uint8_t *states)
{
    const size_t tile_bytes = (size_t)HM_TILE * depth / 8;
    uint8_t spare[sizeof(uint16_t) * HM_LANE * HM_TILE];
    memset(spare, 0, HM_LANE * tile_bytes);
    for (size_t first = 0, at = 0; first < job->conversion.pitch;
         first += HM_TILE, at += tile_bytes) {
        const size_t left = job->row_bytes - at;
        const uint8_t *cells[HM_LANE];
        for (size_t chain = 0; chain < HM_LANE; chain++) {
            uint8_t *copy = spare + chain * tile_bytes;
            cells[chain] = chain < chains && left >= tile_bytes ? rows[chain] + at : copy;
            if (chain < chains && left < tile_bytes)
                memcpy(copy, rows[chain] + at, left);
        }
        gather_tile(cells, keys, depth, first, states);
    }
}

static void gather_lists(const hm_gathering *job, uint64_t update, uint32_t first, size_t chains,
                         uint8_t *states)
{
    const uint64_t *lists = job->cells.handle;
    memset(states, 0, job->conversion.pitch);
    for (uint32_t chain = 0; chain < chains; chain++) {
        const size_t row = hm_gathered_place(job, update, first + chain);
        const uint32_t key = hm_slot_key(job->order, update, first + chain);
        for (uint64_t i = lists[row]; i < lists[row + 1]; i++) {
            const uint32_t unit = hm_listed_column(lists[i]);
            states[unit] |= hm_sample_level(hm_listed_level(lists[i]), key, unit) << chain;
        }
    }
}

static void gather(const void *context, uint32_t task, hm_workspace *workspace)
{
    (void)workspace;
    const hm_gathering *job = context;
    const uint64_t update = job->first_update + task / hm_lanes(job->order.batch);
    const uint32_t first = task % hm_lanes(job->order.batch) * HM_LANE;
    const uint32_t batch_rows = hm_batch_rows(job->order, update);
    const size_t chains = first < batch_rows ? hm_smaller(HM_LANE, batch_rows - first) : 0;
    uint8_t *states = (uint8_t *)job->states.handle + (size_t)task * job->conversion.pitch;
    if (job->listed) {
        gather_lists(job, update, first, chains, states);
        return;
    }

    const uint8_t *rows[HM_LANE] = {0};
    uint32_t keys[HM_LANE] = {0};
    for (size_t chain = 0; chain < chains; chain++) {
        rows[chain] = (const uint8_t *)job->cells.handle +
                      hm_gathered_place(job, update, first + chain) * job->row_bytes;
        keys[chain] = hm_slot_key(job->order, update, first + chain);
        for (size_t at = 0; at < hm_smaller(job->row_bytes + 63, 1024); at += 64)
            __builtin_prefetch(rows[chain] + hm_smaller(at, job->row_bytes - 1));
    }
    if (job->conversion.depth == 1)
        gather_lane(job, 1, rows, keys, chains, states);
    else if (job->conversion.depth == 8)
        gather_lane(job, 8, rows, keys, chains, states);
    else
        gather_lane(job, 16, rows, keys, chains, states);
}

#endif
