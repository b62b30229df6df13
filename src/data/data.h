/* A data set in memory: rows of levels, at the narrowest width that holds them exactly. */
#ifndef HM_DATA_DATA_H
#define HM_DATA_DATA_H

#include "arithmetic.h"
#include "harmonium.h"

struct hm_data {
    uint32_t rows, columns;
    uint32_t depth;   /* bits a cell: 1, 8 or 16, laid out as hm_level_at reads them */
    size_t row_bytes; /* (columns * depth + 7) / 8; a row's spare bits are 0 */
    uint8_t *cells;   /* [rows][row_bytes] */
};

/* All cells 0. */
hm_status hm_data_create(uint32_t rows, uint32_t columns, uint32_t depth, hm_data **data);

static inline const uint8_t *hm_data_row(const hm_data *data, size_t row)
{
    return data->cells + row * data->row_bytes;
}

/* Writes each column's sum of levels. */
void hm_data_column_sums(const hm_data *data, uint64_t *sums);

#endif
