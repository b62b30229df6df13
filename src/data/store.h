/* The cells of a data set while it is being read. They grow and widen in place, so the peak of
 * memory is the final size. */
#ifndef HM_DATA_STORE_H
#define HM_DATA_STORE_H

#include "data/data.h"

typedef struct {
    hm_data data;
    size_t capacity; /* bytes behind data.cells; those past the last row are never touched */
} hm_store;

/* Appends rows of 0 until there are `rows`. */
hm_status hm_store_extend(hm_store *store, uint32_t rows);

/* Changes to a greater depth, keeping every level. */
hm_status hm_store_widen(hm_store *store, uint32_t depth);

/* In a store of depth 1, turns every 1 into `level`, at the depth that it needs. */
hm_status hm_store_replace_ones(hm_store *store, uint32_t level);

/* Hands the cells over to a new data set. */
hm_status hm_store_finish(hm_store *store, hm_data **data);

static inline uint8_t *hm_store_row(hm_store *store, size_t row)
{
    return store->data.cells + row * store->data.row_bytes;
}

/* The narrowest depth that holds a level exactly. */
static inline uint32_t hm_level_depth(uint32_t level)
{
    if (level % HM_LEVEL_ONE == 0)
        return 1;
    return level % HM_LEVELS_PER_BYTE == 0 ? 8 : 16;
}

#endif
