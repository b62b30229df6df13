#include "data/data.h"

#include "base/error.h"
#include "base/platform.h"
#include "base/sizes.h"
#include "data/labels.h"
#include "data/lists.h"
#include "data/word.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

hm_status hm_data_create(uint32_t rows, uint32_t columns, uint32_t depth, hm_data **data)
{
    *data = hm_allocate(1, sizeof **data, "a data set");
    if (!*data)
        return HM_ERROR_MEMORY;
    const size_t row_bytes = hm_row_bytes(columns, depth);
    **data = (hm_data){.rows = rows,
                       .columns = columns,
                       .depth = depth,
                       .row_bytes = row_bytes,
                       .format = "memory",
                       .scale = NAN,
                       .threshold = NAN};
    (*data)->cells = hm_allocate(rows, row_bytes, "the data");
    if ((*data)->cells)
        return HM_OK;
    hm_data_free(*data);
    *data = NULL;
    return HM_ERROR_MEMORY;
}

static hm_status pick_lists(const hm_data *data, const uint32_t *picks, uint32_t count,
                            hm_data **copy)
{
    const uint64_t *from = data->lists;
    size_t cells = 0;
    for (size_t i = 0; i < count; i++)
        cells += from[picks[i] + 1] - from[picks[i]];
    HM_TRY(hm_lists_create(count, data->columns, data->depth, cells, copy));
    uint64_t *to = (*copy)->lists;
    for (size_t i = 0; i < count; i++) {
        to[i + 1] = to[i] + from[picks[i] + 1] - from[picks[i]];
        memcpy(to + to[i], from + from[picks[i]], (to[i + 1] - to[i]) * sizeof *to);
    }
    return HM_OK;
}

hm_status hm_data_pick(const hm_data *data, const uint32_t *picks, uint32_t count, hm_data **copy)
{
    HM_TRY(data->lists ? pick_lists(data, picks, count, copy)
                       : hm_data_create(count, data->columns, data->depth, copy));
    for (size_t i = 0; !data->lists && i < count; i++)
        memcpy((*copy)->cells + i * data->row_bytes, hm_data_row(data, picks[i]), data->row_bytes);
    return hm_schema_copy_units(&data->schema, &(*copy)->schema);
}

/* Columns are summed a tile at a time, in counters so narrow that a register holds many. */
enum { TILE_ROWS = UINT8_MAX, TILE_BYTES = 1024 };

typedef struct {
    const uint8_t *cells;
    size_t rows, bytes, stride;
} tile;

/* Takes 64 columns at a time: byte i of counts[bit] counts column 8 i + bit. */
static void sum_bits(tile part, size_t columns, uint64_t *sums)
{
    for (size_t byte = 0; byte < part.bytes; byte += 8) {
        uint64_t counts[8] = {0};
        for (size_t row = 0; row < part.rows; row++) {
            const uint64_t word =
                hm_load_word(part.cells + row * part.stride + byte, part.bytes - byte);
            for (size_t bit = 0; bit < 8; bit++)
                counts[bit] += word >> bit & HM_LOW_BITS;
        }
        for (size_t i = 0; i < hm_smaller(64, columns - 8 * byte); i++)
            sums[8 * byte + i] += (counts[i % 8] >> i / 8 * 8 & UINT8_MAX) * HM_LEVEL_ONE;
    }
}

static void sum_bytes(tile part, uint32_t depth, uint64_t *sums)
{
    uint16_t totals[TILE_BYTES] = {0};
    for (size_t row = 0; row < part.rows; row++)
        for (size_t i = 0; i < part.bytes; i++)
            totals[i] += part.cells[row * part.stride + i];
    for (size_t i = 0; i < part.bytes; i++)
        if (depth == 8)
            sums[i] += (uint64_t)totals[i] * HM_LEVELS_PER_BYTE;
        else
            sums[i / 2] += (uint64_t)totals[i] << 8 * (i % 2);
}

void hm_data_column_sums(const hm_data *data, uint64_t *sums)
{
    memset(sums, 0, data->columns * sizeof *sums);
    const uint64_t *lists = data->lists;
    if (lists) {
        for (uint64_t i = lists[0]; i < lists[data->rows]; i++)
            sums[hm_listed_column(lists[i])] += hm_listed_level(lists[i]);
        return;
    }
    for (size_t row = 0; row < data->rows; row += TILE_ROWS) {
        for (size_t byte = 0; byte < data->row_bytes; byte += TILE_BYTES) {
            const tile part = {.cells = hm_data_row(data, row) + byte,
                               .rows = hm_smaller(TILE_ROWS, data->rows - row),
                               .bytes = hm_smaller(TILE_BYTES, data->row_bytes - byte),
                               .stride = data->row_bytes};
            const size_t column = byte * 8 / data->depth;
            if (data->depth == 1)
                sum_bits(part, data->columns - column, sums + column);
            else
                sum_bytes(part, data->depth, sums + column);
        }
    }
}

hm_data hm_without_gains(const hm_data *data)
{
    hm_data plain = *data;
    if (!data->source)
        return plain;
    plain.cells = data->source;
    plain.schema.deviations = data->schema.spreads;
    plain.schema.step = data->schema.spread_step;
    plain.source = NULL;
    plain.schema.spreads = NULL;
    return plain;
}

void hm_apply_gains(const hm_schema *schema, uint8_t *cells, size_t rows)
{
    const float scale = (float)(1 / schema->step);
    for (size_t row = 0, cell = 0; row < rows; row++)
        for (size_t unit = 0; unit < schema->unit_count; unit++, cell++) {
            const float value = ((float)hm_level_at(cells, 16, cell) - HM_GAUSSIAN_ZERO) *
                                (float)schema->spread_step;
            hm_set_level(cells, 16, cell,
                         HM_GAUSSIAN_ZERO +
                             hm_round_scaled(value * hm_schema_gain(schema, unit), scale));
        }
}

size_t hm_data_rows(const hm_data *data)
{
    return data->rows;
}

size_t hm_data_columns(const hm_data *data)
{
    return data->columns;
}

const char *hm_data_format(const hm_data *data)
{
    return data->format;
}

const char *hm_data_column_name(const hm_data *data, size_t unit)
{
    return hm_schema_name(&data->schema, unit);
}

const hm_schema *hm_data_schema(const hm_data *data)
{
    return &data->schema;
}

double hm_data_value(const hm_data *data, size_t row, size_t unit)
{
    if (row >= data->rows || unit >= data->columns)
        return NAN;
    if (data->exact)
        return data->exact[row * data->columns + unit];
    const hm_schema *schema = &data->schema;
    const uint32_t level = hm_data_level(data, row, unit);
    if (hm_has_reals(schema))
        return hm_schema_user_value(schema, unit, hm_schema_standard_value(schema, level));
    return (double)level / HM_LEVEL_ONE;
}

double hm_data_weight(const hm_data *data, size_t row)
{
    return row >= data->rows ? NAN : data->weights ? data->weights[row] : 1;
}

const hm_data *hm_data_missing(const hm_data *data)
{
    return data->missing;
}

const char *hm_data_row_name(const hm_data *data, size_t row)
{
    return data->row_names && row < data->rows ? data->row_names[row] : NULL;
}

size_t hm_data_row_number(const hm_data *data, size_t row)
{
    return row >= data->rows ? 0 : data->row_numbers ? data->row_numbers[row] : row + 1;
}

const hm_left_out_column *hm_data_left_out(const hm_data *data, size_t index)
{
    return index < data->schema.left_out_count ? &data->schema.left_out[index] : NULL;
}

double hm_data_density(const hm_data *data)
{
    const size_t size = data->rows * data->row_bytes;
    uint64_t total = 0; /* in units of 1 / (2^depth - 1) */
    if (data->lists)
        for (uint64_t i = data->lists[0]; i < data->lists[data->rows]; i++)
            total += hm_listed_level(data->lists[i]) >> (16 - data->depth);
    else if (data->depth == 1)
        for (size_t i = 0; i < size; i += sizeof(uint64_t))
            total += (uint64_t)__builtin_popcountll(hm_load_word(data->cells + i, size - i));
    else if (data->depth == 8)
        for (size_t i = 0; i < size; i++)
            total += data->cells[i];
    else
        for (size_t i = 0; i < size / 2; i++)
            total += hm_level_at(data->cells, 16, i);
    return (double)total / ((1U << data->depth) - 1) / data->rows / data->columns;
}

bool hm_data_is_binary(const hm_data *data)
{
    return data->depth == 1;
}

uint32_t hm_data_checksum(const hm_data *data)
{
    uLong sum = data->lists
                    ? hm_lists_checksum(data)
                    : crc32_z(0, hm_without_gains(data).cells, data->rows * data->row_bytes);
    if (data->missing)
        sum = crc32_z(sum, data->missing->cells, data->rows * data->missing->row_bytes);
    for (size_t row = 0; data->weights && row < data->rows; row++) {
        uint64_t bits = 0;
        memcpy(&bits, &data->weights[row], sizeof bits);
        bits = htole64(bits);
        sum = crc32_z(sum, (const uint8_t *)&bits, sizeof bits);
    }
    return (uint32_t)sum;
}

hm_status hm_data_labels(const hm_data *data, const hm_labels **labels)
{
    *labels = data->labels;
    return data->label_fault ? HM_FAIL(HM_ERROR_INPUT, "%s", data->label_fault) : HM_OK;
}

/* NOLINTBEGIN(misc-no-recursion): a mask has no mask */
void hm_data_release(hm_data *data)
{
    hm_schema_release(&data->schema);
    hm_labels_free(data->labels);
    free(data->label_fault);
    free(data->exact);
    free(data->source);
    free(data->weights);
    hm_data_free(data->missing);
    for (size_t row = 0; data->row_names && row < data->rows; row++)
        free(data->row_names[row]);
    free(data->row_names);
    free(data->row_numbers);
    free(data->cells);
    free(data->lists);
}

void hm_data_free(hm_data *data)
{
    if (data)
        hm_data_release(data);
    free(data);
}
/* NOLINTEND(misc-no-recursion) */
