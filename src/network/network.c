/* Puts a network on a back end and takes it off. backpropagation.c runs it. */
#include "network/network.h"

#include "base/error.h"

#include <stdlib.h>

enum { MOST_SPARE_BYTES = 16 << 20 }; /* a larger batch keeps a GPU busy by itself */

static hm_status create_layer(hm_network *network, const hm_model *model, uint32_t index, bool adam)
{
    hm_backend *backend = network->backend;
    hm_network_layer *layer = &network->layers[index];
    const hm_dense *dense = &layer->dense;
    HM_TRY(hm_dense_create(backend, &model->layers[index], HM_HIDDEN, &layer->dense));
    layer->velocities = hm_buffer_allocate(backend, dense->weights.size, "the velocities");
    if (adam)
        layer->squares = hm_buffer_allocate(backend, dense->weights.size, "the squared gradients");
    layer->errors =
        hm_buffer_allocate(backend, sizeof(float) * network->rows * dense->pitch, "the errors");
    return hm_values_create(backend, network->rows, dense->inputs, hm_values_scale(model, index),
                            &layer->inputs);
}

static hm_status create_outputs(hm_network *network, const hm_model *model)
{
    hm_backend *backend = network->backend;
    const uint32_t units = model->layers[network->depth - 1].hidden;
    const uint32_t one_group[2] = {0, units};
    const uint32_t *starts = NULL;
    if (model->type == HM_MODEL_CLASSIFIER) {
        network->groups = 1;
        starts = one_group;
    } else if (model->type == HM_MODEL_AUTOENCODER) {
        network->groups = (uint32_t)model->schema.group_count;
        starts = model->schema.group_starts;
    }
    if (network->groups) {
        network->starts =
            hm_buffer_allocate(backend, (network->groups + 1) * sizeof *starts, "the groups");
        backend->ops->write(backend, network->starts, starts, network->starts.size);
    }
    const float scale = hm_values_scale(model, network->depth);
    HM_TRY(hm_values_create(backend, network->rows, units, scale, &network->outputs));
    return hm_values_create(backend, network->rows, units, scale, &network->targets);
}

hm_status hm_network_create(hm_backend *backend, const hm_model *model, uint32_t rows, bool adam,
                            hm_network *network)
{
    const uint32_t depth = (uint32_t)model->layer_count;
    *network = (hm_network){.backend = backend, .rows = rows};
    network->layers = hm_allocate(depth, sizeof *network->layers, "the layers");
    if (!network->layers)
        return HM_ERROR_MEMORY;
    network->depth = depth;
    uint32_t amaxes[2 * HM_MAX_NETWORK_LAYERS] = {0};
    for (uint32_t i = 0; i < depth; i++) {
        HM_TRY(create_layer(network, model, i, adam));
        amaxes[depth + i] = network->layers[i].dense.amax;
    }
    network->zeros = hm_buffer_allocate(backend, depth * sizeof *amaxes, "the amaxes");
    network->amaxes = hm_buffer_allocate(backend, 2 * network->zeros.size, "the amaxes");
    backend->ops->write(backend, network->amaxes, amaxes, network->amaxes.size);
    const hm_values *inputs = &network->layers->inputs;
    if (backend->queued && inputs->buffer.size <= MOST_SPARE_BYTES)
        HM_TRY(hm_values_create(backend, rows, inputs->units, inputs->scale, &network->spare));
    return create_outputs(network, model);
}

void hm_network_release(hm_network *network)
{
    hm_backend *backend = network->backend;
    for (uint32_t i = 0; i < network->depth; i++) {
        hm_network_layer *layer = &network->layers[i];
        hm_dense_release(backend, &layer->dense);
        hm_values_release(backend, &layer->inputs);
        hm_buffer_release(backend, &layer->velocities);
        hm_buffer_release(backend, &layer->squares);
        hm_buffer_release(backend, &layer->errors);
    }
    hm_values_release(backend, &network->outputs);
    hm_values_release(backend, &network->targets);
    hm_values_release(backend, &network->spare);
    hm_buffer_release(backend, &network->starts);
    hm_buffer_release(backend, &network->amaxes);
    hm_buffer_release(backend, &network->zeros);
    free(network->layers);
    *network = (hm_network){0};
}

hm_status hm_network_check(const hm_network *network)
{
    const float limit = HM_GRID_LIMIT * HM_LAST_STEP;
    uint32_t amaxes[2 * HM_MAX_NETWORK_LAYERS];
    HM_TRY(hm_read(network->backend, amaxes, network->amaxes, network->amaxes.size));
    for (uint32_t i = 0; i < network->depth; i++)
        if (amaxes[network->depth + i] > hm_float_bits(limit))
            return HM_FAIL(HM_ERROR_DIVERGED, "a weight is beyond the limit of %.0f", limit);
    return HM_OK;
}

hm_status hm_network_read(const hm_network *network, hm_model *model)
{
    uint32_t amaxes[2 * HM_MAX_NETWORK_LAYERS];
    HM_TRY(hm_read(network->backend, amaxes, network->amaxes, network->amaxes.size));
    for (uint32_t i = 0; i < network->depth; i++)
        HM_TRY(hm_dense_read(network->backend, &network->layers[i].dense,
                             amaxes[network->depth + i], &model->layers[i]));
    return HM_OK;
}
