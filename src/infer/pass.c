#include "infer/pass.h"

#include "base/error.h"
#include "base/memory.h"
#include "infer/dense.h"
#include "infer/incomplete.h"
#include "sampling/batches.h"

#include <stdlib.h>

/* Rows pass through the device in blocks of about this many values of the widest layer. */
enum { BLOCK_CELLS = 1 << 20 };

struct hm_pass {
    hm_backend *backend;
    const hm_model *model;
    size_t from, to;
    const hm_rbm *first;
    size_t start;      /* the place where the dense products begin */
    size_t steps;      /* how many of those there are */
    hm_dense *dense;   /* [steps] */
    hm_values *values; /* [steps + 1] */
    size_t capacity;   /* the rows that `values` and `block` hold */
    float *block;      /* the host's copy of the first or the last values */
};

static size_t place_of(const hm_pass *pass, size_t step)
{
    return pass->to > pass->from ? pass->start + step : pass->start - step;
}

static uint32_t units_at(const hm_model *model, size_t place)
{
    return place ? model->layers[place - 1].hidden : model->layers->visible;
}

static hm_status upload(hm_pass *pass)
{
    const hm_model *model = pass->model;
    const bool up = pass->to > pass->from;
    const size_t steps = up ? pass->to - pass->start : pass->start - pass->to;
    pass->dense = hm_allocate(steps + 1, sizeof *pass->dense, "the layers");
    pass->values = hm_allocate(steps + 1, sizeof *pass->values, "the layers");
    if (!pass->dense || !pass->values)
        return HM_ERROR_MEMORY;
    pass->steps = steps;
    for (size_t i = 0; i < steps; i++)
        HM_TRY(hm_dense_create(pass->backend, &model->layers[place_of(pass, up ? i : i + 1)],
                               up ? HM_HIDDEN : HM_VISIBLE, &pass->dense[i]));
    return HM_OK;
}

hm_status hm_pass_create(hm_backend *backend, const hm_model *model, const hm_rbm *first,
                         size_t from, size_t to, hm_pass **pass)
{
    *pass = hm_allocate(1, sizeof **pass, "the layers");
    if (!*pass)
        return HM_ERROR_MEMORY;
    **pass = (hm_pass){.backend = backend, .model = model, .from = from, .to = to, .start = from};
    if (first && from == 0 && !hm_is_real(first)) {
        (*pass)->first = first;
        (*pass)->start = 1;
    }
    const hm_status status = upload(*pass);
    if (status != HM_OK) {
        hm_pass_free(*pass);
        *pass = NULL;
    }
    return status;
}

bool hm_pass_leads(const hm_pass *pass, size_t from, size_t to)
{
    return pass && pass->from == from && pass->to == to;
}

static void release_room(hm_pass *pass)
{
    for (size_t i = 0; pass->values && i <= pass->steps; i++)
        hm_values_release(pass->backend, &pass->values[i]);
    free(pass->block);
    pass->block = NULL;
    pass->capacity = 0;
}

void hm_pass_free(hm_pass *pass)
{
    if (!pass)
        return;
    release_room(pass);
    for (size_t i = 0; i < pass->steps; i++)
        hm_dense_release(pass->backend, &pass->dense[i]);
    free(pass->dense);
    free(pass->values);
    free(pass);
}

/* As outputs. Only binary units pass through a sigmoid; convert_rows sets the scale of inputs. */
static float visible_scale(const hm_model *model)
{
    return hm_kind_of(&model->schema)->support == HM_BITS ? HM_PROBABILITY_SCALE : HM_CODE_SCALE;
}

/* For `rows` rows, or for a block of them. */
static hm_status make_room(hm_pass *pass, size_t rows)
{
    size_t widest = 1;
    for (size_t i = 0; i <= pass->steps; i++) {
        const size_t pitch = hm_dense_pitch(units_at(pass->model, place_of(pass, i)));
        widest = pitch > widest ? pitch : widest;
    }
    rows = hm_smaller(rows, hm_ceil_div(BLOCK_CELLS, widest));
    if (rows <= pass->capacity)
        return HM_OK;
    release_room(pass);
    for (size_t i = 0; i <= pass->steps; i++) {
        const size_t place = place_of(pass, i);
        HM_TRY(hm_values_create(pass->backend, (uint32_t)rows, units_at(pass->model, place),
                                place ? hm_values_scale(pass->model, place)
                                      : visible_scale(pass->model),
                                &pass->values[i]));
    }
    pass->block = hm_allocate(rows * widest, sizeof *pass->block, "a block of rows");
    if (!pass->block)
        return HM_ERROR_MEMORY;
    pass->capacity = rows;
    return HM_OK;
}

/* What a product cannot do for a stack's first layer, the host does. */
static hm_status finish_first(const hm_pass *pass, hm_rows rows)
{
    const hm_layer *layer = pass->model->layers;
    const bool real = hm_has_real_features(layer);
    if (pass->model->type != HM_MODEL_STACK || !(real || hm_count_incomplete(rows)))
        return HM_OK;
    const hm_values *values = &pass->values[1];
    const size_t size = rows.count * values->pitch * sizeof(float);
    HM_TRY(hm_read(pass->backend, pass->block, values->buffer, size));
    for (size_t row = 0; real && row < rows.count; row++)
        hm_respond(layer, pass->block + row * values->pitch);
    HM_TRY(hm_sum_out_missing(layer, rows, NULL, pass->block, values->pitch));
    pass->backend->ops->write(pass->backend, values->buffer, pass->block, size);
    return HM_OK;
}

/* The inputs, without padding, may be the block itself. They are those `rows`, unless that is NULL.
 */
static hm_status run_block(const hm_pass *pass, const float *inputs, const hm_rows *rows,
                           size_t count, float *outputs)
{
    hm_backend *backend = pass->backend;
    const hm_values *first = pass->values;
    const hm_values *last = &pass->values[pass->steps];
    for (size_t row = count; row-- > 0;)
        memmove(pass->block + row * first->pitch, inputs + row * first->units,
                first->units * sizeof(float));
    backend->ops->write(backend, first->buffer, pass->block, count * first->pitch * sizeof(float));
    for (size_t i = 0; i < pass->steps; i++) {
        const hm_multiplication product =
            hm_dense_forward(&pass->dense[i], (uint32_t)count, &first[i], &first[i + 1]);
        backend->ops->multiply(backend, &product);
        if (rows && i == 0)
            HM_TRY(finish_first(pass, *rows));
    }
    HM_TRY(hm_read(backend, pass->block, last->buffer, count * last->pitch * sizeof(float)));
    for (size_t row = 0; row < count; row++)
        memcpy(outputs + row * last->units, pass->block + row * last->pitch,
               last->units * sizeof(float));
    return HM_OK;
}

hm_status hm_pass_values(hm_pass *pass, const float *inputs, size_t count, float *outputs)
{
    HM_TRY(make_room(pass, count));
    for (size_t done = 0; done < count; done += pass->capacity)
        HM_TRY(run_block(pass, inputs + done * pass->values[0].units, NULL,
                         hm_smaller(count - done, pass->capacity),
                         outputs + done * pass->values[pass->steps].units));
    return HM_OK;
}

/* Some of the rows, after the first `done`. */
static hm_rows part_of(hm_rows rows, size_t done, size_t most)
{
    return (hm_rows){rows.data, hm_row_at(rows, done), hm_smaller(rows.count - done, most),
                     rows.spacing};
}

/* Puts the cells into the block, and sets the scale that gives their levels back. */
static void convert_rows(hm_pass *pass, hm_rows rows)
{
    const hm_data *data = rows.data;
    const hm_conversion conversion = hm_conversion_of(data, data->columns);
    pass->values[0].scale = hm_cell_scale(&data->schema);
    for (size_t i = 0; i < rows.count; i++) {
        if (data->lists) {
            const uint64_t *bounds = data->lists + hm_row_at(rows, i);
            float *values =
                memset(pass->block + i * data->columns, 0, data->columns * sizeof *values);
            for (const uint64_t *cell = data->lists + bounds[0]; cell < data->lists + bounds[1];
                 cell++)
                values[hm_listed_column(*cell)] = (float)hm_listed_level(*cell) * conversion.step;
            continue;
        }
        const uint8_t *cells = hm_data_row(data, hm_row_at(rows, i));
        for (uint32_t column = 0; column < data->columns; column++)
            pass->block[i * data->columns + column] = hm_converted(conversion, cells, 0, column);
    }
}

static hm_status pass_first(const hm_pass *pass, hm_rows rows, float *outputs)
{
    const hm_layer *layer = pass->model->layers;
    HM_TRY(hm_hidden_probabilities(pass->backend, pass->first, rows, outputs));
    return hm_sum_out_missing(layer, rows, NULL, outputs, layer->hidden);
}

hm_status hm_pass_rows(hm_pass *pass, hm_rows rows, float *outputs)
{
    const hm_model *model = pass->model;
    HM_TRY(hm_check_rows(model, rows));
    if (!pass->steps)
        return pass_first(pass, rows, outputs);
    HM_TRY(make_room(pass, rows.count));
    for (size_t done = 0; done < rows.count; done += pass->capacity) {
        const hm_rows part = part_of(rows, done, pass->capacity);
        if (pass->first)
            HM_TRY(pass_first(pass, part, pass->block));
        else
            convert_rows(pass, part);
        HM_TRY(run_block(pass, pass->block, pass->first ? NULL : &part, part.count,
                         outputs + done * units_at(model, pass->to)));
    }
    return HM_OK;
}

static hm_status lift(hm_pass *pass, hm_rows rows, hm_data *lifted)
{
    const size_t most = hm_smaller(rows.count, hm_ceil_div(BLOCK_CELLS, lifted->columns));
    float *block = hm_allocate(most * lifted->columns, sizeof *block, "a block of rows");
    hm_status status = block ? HM_OK : HM_ERROR_MEMORY;
    for (size_t done = 0; status == HM_OK && done < rows.count; done += most) {
        const hm_rows part = part_of(rows, done, most);
        status = hm_pass_rows(pass, part, block);
        uint8_t *cells = lifted->cells + done * lifted->row_bytes;
        for (size_t i = 0; i < part.count * lifted->columns; i++)
            hm_set_level(cells, lifted->depth, i,
                         (uint32_t)hm_round_scaled(block[i] * HM_PROBABILITY_SCALE, 1));
    }
    free(block);
    return status;
}

hm_status hm_check_lifting(size_t rows, uint32_t units)
{
    return hm_check_memory(2. * (double)rows * units, "a layer's hidden probabilities");
}

hm_status hm_lift_rows(hm_backend *backend, const hm_model *model, hm_rows rows, hm_data **lifted)
{
    *lifted = NULL;
    const uint32_t units = units_at(model, model->layer_count);
    HM_TRY(hm_check_lifting(rows.count, units));
    HM_TRY(hm_data_create((uint32_t)rows.count, units, 16, lifted));
    hm_pass *pass = NULL;
    hm_data *taken = NULL;
    hm_status status = hm_pass_create(backend, model, NULL, 0, model->layer_count, &pass);
    if (status == HM_OK && (rows.data->weights || model->schema.spreads))
        status = hm_take_rows_for(&model->schema, rows, &taken);
    if (status == HM_OK)
        status = lift(pass, taken ? (hm_rows){taken, 0, rows.count, 1} : rows, *lifted);
    if (taken) {
        (*lifted)->weights = taken->weights;
        taken->weights = NULL;
    }
    hm_data_free(taken);
    hm_pass_free(pass);
    if (status != HM_OK) {
        hm_data_free(*lifted);
        *lifted = NULL;
    }
    return status;
}
