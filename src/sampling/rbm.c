#include "sampling/rbm.h"

#include "base/error.h"

#include <stdlib.h>

/* Transposing in strips this wide keeps both matrices in the cache. */
enum { STRIP = 16 };

/* Chains reach twice as far as the data can, and at least to 64 deviations. */
static const double LEAST_VALUE_STEP = 0x1p-9;
/* A hidden unit of a normal density varies as much as all the columns that it sums. */
static const float FACTOR_STEP = 0x1p-5F;
static const float PROBABILITY_STEP = 0x1p-14F;
static const float BIT_STEP =
    1.F / HM_OFFSET_ONE; /* so that the cut of a row's dot loses nothing */

static size_t padded_weights(const hm_rbm *rbm)
{
    return (size_t)rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN];
}

static size_t strip_end(size_t first, size_t count)
{
    return first + STRIP < count ? first + STRIP : count;
}

/* To the device, or from it. */
static hm_status move_shapes(hm_backend *backend, const hm_rbm *rbm, const hm_layer *layer, bool up)
{
    const hm_buffer buffer = rbm->sides[HM_HIDDEN].shapes;
    if (!hm_shape_size(layer))
        return backend->status;
    float *padded = hm_allocate(buffer.size, 1, "the hidden units");
    if (!padded)
        return HM_ERROR_MEMORY;
    if (!up)
        hm_read(backend, padded, buffer, buffer.size);
    for (size_t row = 0; row < hm_kinds[layer->hidden_kind].shape_rows; row++) {
        float *rows[2] = {layer->hidden_shape + row * layer->hidden,
                          padded + row * rbm->stride[HM_HIDDEN]};
        memcpy(rows[up], rows[!up], layer->hidden * sizeof *padded);
    }
    if (up)
        backend->ops->write(backend, buffer, padded, buffer.size);
    free(padded);
    return backend->status;
}

hm_status hm_rbm_write(hm_backend *backend, hm_rbm *rbm, const hm_layer *layer)
{
    float *masters = hm_allocate(padded_weights(rbm), sizeof *masters, "the weights");
    if (!masters)
        return HM_ERROR_MEMORY;
    for (size_t first = 0; first < layer->hidden; first += STRIP)
        for (size_t v = 0; v < layer->visible; v++)
            for (size_t h = first; h < strip_end(first, layer->hidden); h++)
                masters[v * rbm->stride[HM_HIDDEN] + h] = layer->weight[h * layer->visible + v];
    backend->ops->write(backend, rbm->weights, masters, rbm->weights.size);
    free(masters);
    const float *biases[2] = {layer->visible_bias, layer->hidden_bias};
    for (int side = 0; side < 2; side++)
        backend->ops->write(backend, rbm->parameters[side], biases[side],
                            rbm->units[side] * sizeof(float));
    HM_TRY(move_shapes(backend, rbm, layer, true));
    rbm->step = hm_finest_step(rbm);
    return hm_rbm_fit_grid(backend, rbm);
}

hm_status hm_rbm_create(hm_backend *backend, const hm_layer *layer, bool training, hm_rbm *rbm)
{
    *rbm = (hm_rbm){.units = {layer->visible, layer->hidden}};
    for (int side = 0; side < 2; side++) {
        const uint32_t units = rbm->units[side];
        rbm->stride[side] = (uint32_t)hm_round_up(units, HM_PADDING);
        rbm->sides[side] = (hm_side){1, {{HM_BINARY, 0, units, 0, units}}, .value_scale = 1};
        rbm->parameters[side] = hm_buffer_allocate(
            backend, sizeof(float) * HM_UNIT_ROWS * rbm->stride[side], "the biases");
    }
    const hm_block hidden = {layer->hidden_kind, 0, layer->hidden, 0, layer->hidden};
    hm_rbm_set_blocks(backend, rbm, HM_HIDDEN, &hidden, 1, NULL, 0);
    if (hm_shape_size(layer))
        rbm->sides[HM_HIDDEN].shapes = hm_buffer_allocate(
            backend, sizeof(float) * hm_kinds[hidden.kind].shape_rows * rbm->stride[HM_HIDDEN],
            "the hidden units");
    const size_t count = padded_weights(rbm);
    rbm->weights = hm_buffer_allocate(backend, count * sizeof(float), "the weights");
    if (training)
        rbm->velocities = hm_buffer_allocate(backend, count * sizeof(float), "the velocities");
    if (backend->ops->grid_size)
        rbm->grid = hm_buffer_allocate(backend, backend->ops->grid_size(backend, rbm),
                                       "the rounded weights");
    HM_TRY(backend->status);
    return hm_rbm_write(backend, rbm, layer);
}

void hm_rbm_set_blocks(hm_backend *backend, hm_rbm *rbm, int side, const hm_block *blocks,
                       uint32_t count, const uint32_t *groups, double step)
{
    hm_side *own = &rbm->sides[side];
    size_t group_count = 0;
    own->block_count = count;
    for (uint32_t i = 0; i < count; i++) {
        const hm_support support = hm_kinds[blocks[i].kind].support;
        own->blocks[i] = blocks[i];
        own->real |= support == HM_REALS;
        group_count += support == HM_ONE_HOT ? blocks[i].items : 0;
        group_count += blocks[i].kind == HM_MIXED ? 2 * blocks[i].items : 0;
        const bool grouped = support == HM_ONE_HOT || blocks[i].kind == HM_MIXED;
        for (uint32_t item = 0; grouped && item < blocks[i].items; item++) {
            const uint32_t *start = groups + blocks[i].first_group + item;
            own->widest = start[1] - *start > own->widest ? start[1] - *start : own->widest;
        }
    }
    if (group_count) {
        own->groups = hm_buffer_allocate(backend, (group_count + 1) * sizeof *groups, "the groups");
        backend->ops->write(backend, own->groups, groups, own->groups.size);
    }
    if (!own->real)
        return;
    const double chain_step = fmax(2 * step, LEAST_VALUE_STEP);
    own->value_scale = (float)(1 / chain_step);
    hm_real_steps *reals = &rbm->reals;
    if (!hm_is_real(rbm))
        *reals = (hm_real_steps){{BIT_STEP, PROBABILITY_STEP}, 1};
    reals->steps[side] = (float)(side == HM_VISIBLE ? step : chain_step);
    if (side == HM_VISIBLE)
        reals->coarseness = (uint32_t)(chain_step / step);
}

void hm_rbm_set_schema(hm_backend *backend, hm_rbm *rbm, const hm_schema *schema)
{
    const uint32_t units = rbm->units[HM_VISIBLE];
    const hm_block block = {schema->kind, 0, units, 0, (uint32_t)hm_schema_columns(schema, units)};
    uint32_t *mixed = NULL;
    if (block.kind == HM_MIXED) {
        mixed = hm_allocate(2 * block.items + 1, sizeof *mixed, "the groups");
        if (!mixed) {
            backend->status = HM_ERROR_MEMORY;
            return;
        }
        memcpy(mixed, schema->group_starts, (block.items + 1) * sizeof *mixed);
        for (size_t i = 0; i < block.items; i++)
            mixed[block.items + 1 + i] = (uint32_t)(hm_kind_at(schema, mixed[i]) - hm_kinds);
    }
    hm_rbm_set_blocks(backend, rbm, HM_VISIBLE, &block, 1, mixed ? mixed : schema->group_starts,
                      schema->step);
    free(mixed);
    if (!hm_both_real(rbm))
        return;
    rbm->reals.steps[HM_HIDDEN] = fmaxf(FACTOR_STEP, 1 / rbm->sides[HM_VISIBLE].value_scale);
    rbm->sides[HM_HIDDEN].value_scale = 1 / rbm->reals.steps[HM_HIDDEN];
    rbm->step = hm_finest_step(rbm);
    backend->status = hm_rbm_fit_grid(backend, rbm);
}

hm_status hm_rbm_fit_grid(hm_backend *backend, hm_rbm *rbm)
{
    for (;;) {
        uint32_t events = 0;
        backend->ops->quantize(backend, rbm);
        HM_TRY(hm_finish(backend, &events));
        if (!(events & HM_OUTGROWN))
            return HM_OK;
        if (rbm->step >= HM_LAST_STEP)
            return HM_FAIL(HM_ERROR_DIVERGED, "a weight is beyond the limit of %.0f",
                           HM_GRID_LIMIT * (double)HM_LAST_STEP);
        rbm->step *= 2;
    }
}

hm_status hm_rbm_read_masters(hm_backend *backend, const hm_rbm *rbm, hm_layer *layer)
{
    float *masters = hm_allocate(padded_weights(rbm), sizeof *masters, "the weights");
    if (!masters)
        return HM_ERROR_MEMORY;
    hm_read(backend, masters, rbm->weights, rbm->weights.size);
    for (size_t first = 0; first < layer->visible; first += STRIP)
        for (size_t h = 0; h < layer->hidden; h++)
            for (size_t v = first; v < strip_end(first, layer->visible); v++)
                layer->weight[h * layer->visible + v] = masters[v * rbm->stride[HM_HIDDEN] + h];
    free(masters);
    hm_read(backend, layer->visible_bias, rbm->parameters[HM_VISIBLE],
            layer->visible * sizeof(float));
    hm_read(backend, layer->hidden_bias, rbm->parameters[HM_HIDDEN], layer->hidden * sizeof(float));
    return move_shapes(backend, rbm, layer, false);
}

hm_status hm_rbm_read(hm_backend *backend, const hm_rbm *rbm, hm_layer *layer)
{
    HM_TRY(hm_rbm_read_masters(backend, rbm, layer));
    const float step = rbm->step;
    for (size_t i = 0; i < (size_t)layer->visible * layer->hidden; i++)
        layer->weight[i] = (float)hm_round_scaled(layer->weight[i], 1 / step) * step;
    return HM_OK;
}

void hm_rbm_release(hm_backend *backend, hm_rbm *rbm)
{
    hm_buffer_release(backend, &rbm->weights);
    hm_buffer_release(backend, &rbm->velocities);
    hm_buffer_release(backend, &rbm->squares);
    hm_buffer_release(backend, &rbm->grid);
    for (int side = 0; side < 2; side++) {
        hm_buffer_release(backend, &rbm->sides[side].groups);
        hm_buffer_release(backend, &rbm->sides[side].shapes);
        hm_buffer_release(backend, &rbm->parameters[side]);
    }
}

void hm_statistics_create(hm_backend *backend, const hm_rbm *rbm, bool pairs,
                          hm_statistics *statistics)
{
    *statistics = (hm_statistics){0};
    const size_t width = hm_is_real(rbm) ? sizeof(int64_t) : sizeof(int32_t);
    if (pairs)
        statistics->pairs =
            hm_buffer_allocate(backend, 2 * padded_weights(rbm) * width, "the statistics");
    for (int side = 0; side < 2; side++)
        statistics->sides[side] = hm_buffer_allocate(
            backend, rbm->stride[side] * sizeof(hm_unit_statistics), "the statistics");
}

void hm_statistics_release(hm_backend *backend, hm_statistics *statistics)
{
    hm_buffer_release(backend, &statistics->pairs);
    hm_buffer_release(backend, &statistics->sides[HM_VISIBLE]);
    hm_buffer_release(backend, &statistics->sides[HM_HIDDEN]);
}
