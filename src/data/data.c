#include "data/data.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

hm_status hm_data_create(uint32_t rows, uint32_t columns, uint32_t depth, hm_data **data)
{
    *data = hm_allocate(1, sizeof **data, "a data set");
    if (!*data)
        return HM_ERROR_MEMORY;
    const size_t row_bytes = ((size_t)columns * depth + 7) / 8;
    **data = (hm_data){.rows = rows, .columns = columns, .depth = depth, .row_bytes = row_bytes};
    (*data)->cells = hm_allocate(rows, row_bytes, "the data");
    if ((*data)->cells)
        return HM_OK;
    hm_data_free(*data);
    *data = NULL;
    return HM_ERROR_MEMORY;
}

void hm_data_column_sums(const hm_data *data, uint64_t *sums)
{
    memset(sums, 0, data->columns * sizeof *sums);
    for (size_t row = 0; row < data->rows; row++)
        for (uint32_t column = 0; column < data->columns; column++)
            sums[column] += hm_level_at(hm_data_row(data, row), data->depth, column);
}

size_t hm_data_rows(const hm_data *data)
{
    return data->rows;
}

size_t hm_data_columns(const hm_data *data)
{
    return data->columns;
}

void hm_data_free(hm_data *data)
{
    if (data)
        free(data->cells);
    free(data);
}
