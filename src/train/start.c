#include "train/start.h"

#include "base/error.h"
#include "base/memory.h"
#include "data/data.h"
#include "sampling/independent.h"

#include <stdlib.h>

/* Nearly normal with deviation 0.01: four 16-bit uniforms have deviation 65536 / sqrt(3). */
static float random_weight(uint64_t key, size_t index)
{
    const uint64_t bits = hm_hash(key, index);
    int32_t sum = -2 * 0xffff;
    for (int shift = 0; shift < 64; shift += 16)
        sum += (int32_t)(bits >> shift & 0xffff);
    return (float)sum * (.01F * 1.7320508F / 65536);
}

/* Sets the means, whose rounded values are the centering offsets. */
static hm_status write_means(hm_backend *backend, const hm_rbm *rbm, int side, const double *totals,
                             uint32_t rows)
{
    const hm_buffer buffer = rbm->parameters[side];
    float *parameters = hm_allocate(buffer.size, 1, "the offsets");
    if (!parameters)
        return HM_ERROR_MEMORY;
    hm_read(backend, parameters, buffer, buffer.size);
    float *means = parameters + (size_t)HM_MEAN * rbm->stride[side];
    for (uint32_t unit = 0; unit < rbm->units[side]; unit++)
        means[unit] = side == HM_HIDDEN ? .5F : (float)(totals[unit] / rows);
    backend->ops->write(backend, buffer, parameters, buffer.size);
    free(parameters);
    return backend->status;
}

/* Takes the weights' mean input off each bias, so that the model starts beside the first rung. */
static void balance_biases(hm_layer *layer, const double *totals, uint32_t rows)
{
    const float mean = (float)hm_hidden_response(layer, 0, 0).mean;
    for (size_t h = 0; h < layer->hidden; h++)
        for (size_t v = 0; v < layer->visible; v++) {
            const float weight = layer->weight[h * layer->visible + v];
            layer->visible_bias[v] -= weight * mean;
            layer->hidden_bias[h] -= weight * (float)(totals[v] / rows);
        }
}

static hm_status start_from(hm_backend *backend, const hm_data *data, const hm_schema *schema,
                            const hm_options *options, size_t index, hm_layer *layer,
                            const double *totals, hm_rbm *rbm)
{
    HM_TRY(hm_layer_set_kind(layer, hm_hidden_kind_of(options), NULL));
    const uint64_t key = hm_stream_key(options->seed, index, HM_STREAM_WEIGHTS);
    for (size_t i = 0; i < (size_t)layer->visible * layer->hidden; i++)
        layer->weight[i] = random_weight(key, i);
    hm_fit_biases(data, totals, layer->visible_bias);

    if (options->method == HM_METHOD_TRAJECTORY)
        balance_biases(layer, totals, data->rows);

    HM_TRY(hm_rbm_create(backend, layer, true, rbm));
    hm_rbm_set_schema(backend, rbm, schema);
    if (!hm_has_reals(schema))
        for (size_t v = 0; v < layer->visible; v++)
            rbm->sides[HM_VISIBLE].density += (float)(totals[v] / data->rows / layer->visible);
    if (options->optimizer == HM_OPTIMIZER_ADAM)
        rbm->squares = hm_buffer_allocate(backend, rbm->weights.size, "Adam's squared gradients");
    for (int side = 0; side < 2 && options->centering; side++)
        if (!rbm->sides[side].real || rbm->sides[side].groups.size) /* else the means are 0 */
            HM_TRY(write_means(backend, rbm, side, totals, data->rows));
    return backend->status;
}

/* Bytes of the host's. Two float copies of the weights pass through it on their way to any device.
 * A back end on the host adds masters, velocities, the grid, and the chains' generators; for
 * other units than binary ones also their sums, and for real ones the pairs. */
static double least_memory(const hm_backend *backend, const hm_data *data,
                           const hm_options *options)
{
    const double weights = (double)data->columns * options->hidden;
    const double neurons = ((double)data->columns + options->hidden) * options->chains;
    const bool real =
        hm_has_reals(&data->schema) || hm_kinds[hm_hidden_kind_of(options)].support == HM_REALS;
    const double per_weight = real ? 32 : 16;
    const double per_neuron = hm_kind_of(&data->schema)->support == HM_BITS && !real ? 2 : 10;
    return backend->queued ? 8 * weights : per_weight * weights + per_neuron * neurons;
}

hm_status hm_start_rbm(hm_backend *backend, const hm_data *data, const hm_schema *schema,
                       const hm_options *options, size_t layer, hm_rbm *rbm, float **means)
{
    HM_TRY(hm_check_memory(least_memory(backend, data, options), "training this model"));
    hm_model *model = NULL;
    HM_TRY(hm_model_create(data->columns, options->hidden, &model));
    double *totals = NULL;
    *means = hm_allocate(data->columns, sizeof **means, "the data's means");
    hm_status status = *means ? hm_unit_totals(data, &totals) : HM_ERROR_MEMORY;
    if (status == HM_OK) {
        hm_fit_means(data, totals, *means);
        status = start_from(backend, data, schema, options, layer, model->layers, totals, rbm);
    }
    free(totals);
    hm_model_free(model);
    return status;
}
