#include "data/builder.h"

#include "base/memory.h"
#include "model/model.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define TRY_THRESHOLD "--threshold X to read values above X as 1 and the rest as 0"

static void forget_bytes(hm_builder *builder)
{
    for (size_t byte = 0; byte <= UINT8_MAX; byte++)
        builder->byte_levels[byte] = HM_UNSEEN;
    builder->unchanged_bytes = 0;
}

hm_builder hm_builder_start(const char *name, const hm_options *options, const hm_model *model)
{
    hm_builder builder = {
        .name = name, .options = options, .model = model, .lowest = INFINITY, .highest = -INFINITY};
    hm_data *data = &builder.store.data;
    *data = (hm_data){.depth = 1,
                      .scale = options ? options->scale : NAN,
                      .threshold = options ? options->threshold : NAN};
    if (model) {
        builder.model_columns = model->layers[0].visible;
        builder.scale_remembered = isnan(data->scale);
        builder.threshold_remembered = isnan(data->threshold);
        builder.scale_withheld = builder.scale_remembered && model->options.idx_scale;
        if (builder.scale_remembered && !builder.scale_withheld)
            data->scale = model->options.scale;
        if (builder.threshold_remembered)
            data->threshold = model->options.threshold;
    }
    forget_bytes(&builder);
    return builder;
}

void hm_builder_release(hm_builder *builder)
{
    hm_columns_release(&builder->columns);
    hm_schema_release(&builder->store.data.schema);
    free(builder->store.data.cells);
    free(builder->missing.data.cells);
}

void hm_builder_expect_image_bytes(hm_builder *builder)
{
    hm_data *data = &builder->store.data;
    builder->image_bytes = true;
    if (builder->scale_withheld) {
        builder->scale_withheld = false;
        data->scale = HM_BYTE_ONE;
        data->idx_scale = true;
    }
    /* Nothing exceeds 1 once divided by 255, so a threshold of 1 or more is meant for the bytes. */
    builder->scale_undecided = isnan(data->scale) && !(data->threshold >= 1);
}

hm_status hm_builder_refuse_height(const hm_builder *builder)
{
    return HM_FAIL(HM_ERROR_INPUT, "%s: more rows than the limit of %d; split the file",
                   builder->name, HM_MAX_ROWS);
}

hm_status hm_builder_refuse_width(const hm_builder *builder)
{
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s: more columns than the limit of %d; each row must be one example",
                   builder->name, HM_MAX_UNITS);
}

hm_status hm_builder_set_shape(hm_builder *builder, uint64_t rows, uint64_t columns)
{
    if (rows > HM_MAX_ROWS)
        return hm_builder_refuse_height(builder);
    if (columns > HM_MAX_UNITS)
        return hm_builder_refuse_width(builder);
    if (builder->model_columns && columns != builder->model_columns)
        return HM_FAIL(HM_ERROR_INPUT,
                       "%s: the data has %" PRIu64 " columns, but the model has %u visible units; "
                       "give it the columns that it was trained on%s",
                       builder->name, columns, builder->model_columns,
                       columns > builder->model_columns ? ", or pass --drop-columns" : "");
    hm_data *data = &builder->store.data;
    data->columns = (uint32_t)columns;
    data->row_bytes = hm_row_bytes(data->columns, data->depth);
    builder->missing.data = (hm_data){.columns = data->columns,
                                      .depth = 1,
                                      .row_bytes = data->row_bytes,
                                      .format = data->format,
                                      .scale = NAN,
                                      .threshold = NAN};
    return hm_builder_in_file(builder,
                              hm_check_memory((double)rows * (double)data->row_bytes, "the data"));
}

hm_status hm_builder_refuse(const hm_builder *builder, size_t row, uint32_t column,
                            const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char line[48] = "";
    if (builder->line > row + 1)
        snprintf(line, sizeof line, " (line %" PRIu64 ")", builder->line);
    return HM_FAIL(HM_ERROR_INPUT, "%s: row %zu, %s%s: %s", builder->name, row + 1,
                   hm_columns_title(&builder->columns, builder->columns.sources[column]).text, line,
                   message);
}

hm_status hm_builder_refuse_word(const hm_builder *builder, size_t row, size_t column, hm_span word)
{
    if (builder->columns.list[column].left_out)
        return HM_OK;
    return hm_builder_refuse(builder, row, builder->columns.list[column].unit,
                             "'%s' is not a number; correct it, or pass --drop-columns %zu",
                             hm_show(word).text, column + 1);
}

hm_status hm_builder_refuse_missing(const hm_builder *builder, size_t row, uint32_t column)
{
    return hm_builder_refuse(
        builder, row, column,
        "the cell is missing (empty, ?, NA or nan); remove the row, or fill "
        "it in, as 'harmonium fill' does with a model, or pass --drop-columns %u",
        builder->columns.sources[column] + 1);
}

/* ---- The value rules ---- */

static hm_status refuse_value(const hm_builder *builder, size_t row, uint32_t column, double value)
{
    const double scale = builder->store.data.scale;
    if (isnan(value))
        return hm_builder_refuse_missing(builder, row, column);
    if (isinf(value))
        return hm_builder_refuse(builder, row, column,
                                 "%g is not a finite number; correct it or remove the row", value);
    if (!isnan(scale) && value > 0)
        return hm_builder_refuse(builder, row, column,
                                 "%.9g divided by %s scale of %g is not between 0 and 1; pass the "
                                 "largest value as --scale, or " TRY_THRESHOLD
                                 "; if the column is a label or an index, pass --drop-columns %u",
                                 value, builder->scale_remembered ? "the model's" : "the", scale,
                                 builder->columns.sources[column] + 1);
    if (builder->scale_withheld && value > 1)
        return hm_builder_refuse(builder, row, column,
                                 "%.9g is above 1; the model was trained on IDX bytes divided by "
                                 "255, so pass --scale 255 if these are such bytes too",
                                 value);
    if (value < 0)
        return hm_builder_refuse(
            builder, row, column,
            "%.9g is negative, and binary units take 0 to 1, or -1/+1; if it marks a missing cell, "
            "write nan in its place, or else pass " TRY_THRESHOLD,
            value);
    return hm_builder_refuse(
        builder, row, column,
        "%.9g is above 1, and binary units take 0 to 1; pass --scale X to "
        "divide by the largest value X (255 for grey images), or " TRY_THRESHOLD
        "; if the column is a label or an index, pass --drop-columns %u",
        value, builder->columns.sources[column] + 1);
}

hm_status hm_builder_in_file(const hm_builder *builder, hm_status status)
{
    return status == HM_OK ? HM_OK : HM_FAIL(status, "%s: %s", builder->name, hm_last_error());
}

/* The first byte above 1 shows that the ones before it were the darkest grey. */
static hm_status decide_on_grey(hm_builder *builder)
{
    hm_data *data = &builder->store.data;
    builder->scale_undecided = false;
    data->scale = HM_BYTE_ONE;
    data->idx_scale = true;
    forget_bytes(builder);
    if (builder->highest < 1)
        return HM_OK;
    return hm_builder_in_file(
        builder, hm_store_replace_ones(&builder->store, hm_level_of(data, hm_scaled(data, 1))));
}

static hm_status apply_rules(hm_builder *builder, size_t row, uint32_t column, double value,
                             uint32_t *level)
{
    const hm_data *data = &builder->store.data;
    if (!isfinite(value))
        return refuse_value(builder, row, column, value);
    if (builder->scale_undecided && value > 1)
        HM_TRY(decide_on_grey(builder));
    builder->lowest = value < builder->lowest ? value : builder->lowest;
    builder->highest = value > builder->highest ? value : builder->highest;

    const double x = hm_scaled(data, value);
    /* The model's threshold is meant for values from 0 to 1, and would cut bytes far too low. */
    if (builder->scale_withheld && builder->threshold_remembered && x > 1 + FLT_EPSILON)
        return refuse_value(builder, row, column, value);
    if (isnan(data->threshold)) {
        /* Data that was normalised in floating point may overshoot 1 by a rounding error. */
        if (x > 1 + FLT_EPSILON || (x < 0 && x != -1))
            return refuse_value(builder, row, column, value);
        builder->has_spin_down |= x == -1;
        builder->has_probability |= fabs(x) < 1;
        if (builder->has_spin_down && builder->has_probability)
            return hm_builder_refuse(builder, row, column,
                                     "%.9g makes the data a mix of -1/+1 and of 0 to 1; if -1 "
                                     "marks a missing cell, fill it in or remove the row, or else "
                                     "pass " TRY_THRESHOLD,
                                     value);
    }
    *level = hm_level_of(data, x);
    return HM_OK;
}

hm_status hm_builder_reach_row(hm_builder *builder, size_t row)
{
    if (row < builder->store.data.rows)
        return HM_OK;
    if (row >= HM_MAX_ROWS)
        return hm_builder_refuse_height(builder);
    return hm_builder_in_file(builder, hm_store_extend(&builder->store, (uint32_t)row + 1));
}

static hm_status extend_missing(hm_builder *builder)
{
    return hm_builder_in_file(builder,
                              hm_store_extend(&builder->missing, builder->store.data.rows));
}

hm_status hm_builder_put(hm_builder *builder, size_t row, uint32_t column, double value)
{
    hm_store *store = &builder->store;
    uint32_t level = 0;
    HM_TRY(hm_builder_reach_row(builder, row));
    if (isnan(value) && builder->keeps_missing) {
        HM_TRY(extend_missing(builder));
        hm_set_level(hm_store_row(&builder->missing, row), 1, column, HM_LEVEL_ONE);
        return HM_OK;
    }
    HM_TRY(apply_rules(builder, row, column, value, &level));
    if (hm_level_depth(level) > store->data.depth)
        HM_TRY(hm_builder_in_file(builder, hm_store_widen(store, hm_level_depth(level))));
    hm_set_level(hm_store_row(store, row), store->data.depth, column, level);
    return HM_OK;
}

/* ---- The data as a whole ---- */

/* Values that need no scale are either faint or scaled already. Binary copies of grey images are so
 * common that, with a scale of 255, the user must say which. */
static hm_status check_scale(const hm_builder *builder)
{
    const double scale = builder->store.data.scale;
    if (!(scale > 1) || builder->image_bytes || builder->highest <= 0 || builder->highest > 1)
        return HM_OK;
    if (builder->scale_remembered && scale == HM_BYTE_ONE)
        return HM_FAIL(
            HM_ERROR_INPUT,
            "%s: no value is above 1, but the model was trained on values up to 255; pass "
            "--scale 1 if these are binary or probabilities, or --scale 255 to divide them too",
            builder->name);
    hm_note(
        "%s: no value is above 1, yet all are divided by %g; pass --scale 1 if that is not meant",
        builder->name, scale);
    return HM_OK;
}

/* A threshold beside the whole range of values is in the wrong units. That is an error in training
 * data; for a model it may be a few blank rows, which must read as they would in a larger file. */
static hm_status check_threshold(const hm_builder *builder)
{
    const hm_data *data = &builder->store.data;
    const double lowest = hm_scaled(data, builder->lowest);
    const double highest = hm_scaled(data, builder->highest);
    const bool all_missing = lowest > highest;
    if (isnan(data->threshold) || all_missing ||
        (lowest <= data->threshold && data->threshold < highest))
        return HM_OK;
    const bool all_one = lowest > data->threshold;
    if (lowest == highest && lowest == all_one)
        return HM_OK;
    char message[256];
    snprintf(message, sizeof message,
             "a threshold of %g makes every cell %d, since the values%s run from %g to %g; pass a "
             "--threshold between those",
             data->threshold, all_one, isnan(data->scale) ? "" : ", once scaled,", lowest, highest);
    const bool meant_unscaled =
        !builder->threshold_remembered && !isnan(data->scale) && data->threshold >= 1;
    if (!builder->model_columns || meant_unscaled)
        return HM_FAIL(HM_ERROR_INPUT, "%s: %s", builder->name, message);
    hm_note("%s: %s if that is not meant", builder->name, message);
    return HM_OK;
}

static hm_status finish_missing(hm_builder *builder, hm_data **missing)
{
    const hm_data *data = &builder->store.data;
    if (builder->missing.data.rows == 0) /* fresh zeros take no memory until they are written */
        return hm_data_create(data->rows, data->columns, 1, missing);
    HM_TRY(extend_missing(builder));
    return hm_store_finish(&builder->missing, missing);
}

hm_status hm_builder_finish(hm_builder *builder, hm_data **data, hm_data **missing)
{
    if (builder->store.data.rows == 0)
        return HM_FAIL(HM_ERROR_INPUT, "%s: the data is empty; it needs at least one row of values",
                       builder->name);
    HM_TRY(check_scale(builder));
    HM_TRY(check_threshold(builder));
    if (!builder->keeps_missing)
        return hm_store_finish(&builder->store, data);
    HM_TRY(finish_missing(builder, missing));
    const hm_status status = hm_store_finish(&builder->store, data);
    if (status != HM_OK) {
        hm_data_free(*missing);
        *missing = NULL;
    }
    return status;
}
