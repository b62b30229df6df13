/* With x for a layer's inputs, W for its weights and e for its errors:
 *
 *     forward    x of the next layer = f(x W + b)
 *     the top    e = target - output
 *     backward   e of the layer below = f'(x) e W'
 *     step       W and b follow the gradient [x 1]' e / rows
 *
 * Each product is exact once its factors are rounded to 16 bits. Errors and weights are rounded by
 * their amaxes, so small errors deep in the network keep their precision. */
#include "network/network.h"

#include "ranks/reduce.h"

static const hm_values *outputs_of(const hm_network *network, uint32_t layer)
{
    return layer + 1 < network->depth ? &network->layers[layer + 1].inputs : &network->outputs;
}

static bool is_sigmoid(const hm_values *values)
{
    return values->scale == HM_PROBABILITY_SCALE;
}

static double dropout_chance(const hm_network *network, hm_dropping dropping, uint32_t layer)
{
    if (layer == 0)
        return dropping.inputs;
    return is_sigmoid(&network->layers[layer].inputs) ? dropping.hidden : 0;
}

hm_dropout hm_input_dropout(const hm_network *network, hm_dropping dropping, uint32_t layer)
{
    return (hm_dropout){hm_skip32((uint32_t)hm_hash(dropping.key, layer), network->share.before),
                        (uint32_t)(dropout_chance(network, dropping, layer) * 0x1p32)};
}

/* The inputs that are kept make up for the others, so the weights serve unchanged without any. */
static float gain(const hm_network *network, hm_dropping dropping, uint32_t layer)
{
    return (float)(1 / (1 - dropout_chance(network, dropping, layer)));
}

static hm_rounding errors_of(const hm_network *network, uint32_t layer)
{
    return (hm_rounding){.pitch = network->layers[layer].dense.pitch, .amax = layer};
}

static hm_rounding weights_of(const hm_network *network, uint32_t layer, bool transposed)
{
    return (hm_rounding){network->layers[layer].dense.pitch, transposed,
                         .amax = network->depth + layer};
}

static hm_multiplication forward(const hm_network *network, uint32_t rows, uint32_t index)
{
    const hm_network_layer *layer = &network->layers[index];
    hm_multiplication job =
        hm_dense_forward(&layer->dense, rows, &layer->inputs, outputs_of(network, index));
    job.shape.right = weights_of(network, index, false);
    job.amaxes = network->amaxes;
    return job;
}

const hm_values *hm_network_forward(const hm_network *network, uint32_t rows, uint32_t layers)
{
    for (uint32_t i = 0; i < layers; i++) {
        const hm_multiplication job = forward(network, rows, i);
        network->backend->ops->multiply(network->backend, &job);
    }
    return outputs_of(network, layers - 1);
}

static void find_top_errors(const hm_network *network, uint32_t rows, hm_dropping dropping)
{
    hm_backend *backend = network->backend;
    const uint32_t top = network->depth - 1;
    for (uint32_t i = 0; i <= top; i++) {
        hm_multiplication job = forward(network, rows, i);
        job.shape.gain = gain(network, dropping, i);
        if (i < top)
            job.shape.dropout = hm_input_dropout(network, dropping, i + 1);
        else
            job.outputs = network->layers[top].errors;
        if (i == top && !network->groups) {
            job.values = network->targets.buffer;
            job.shape.residual = true;
            job.shape.amax = top;
        }
        backend->ops->multiply(backend, &job);
    }
    const hm_softmax_job softmax = {.rows = rows,
                                    .pitch = network->targets.pitch,
                                    .groups = network->groups,
                                    .starts = network->starts,
                                    .targets = network->targets.buffer,
                                    .errors = network->layers[top].errors,
                                    .amaxes = network->amaxes,
                                    .amax = top};
    if (softmax.groups)
        backend->ops->softmax_errors(backend, &softmax);
}

/* A unit that was dropped is 0, and so has no slope. */
static void pass_errors_down(const hm_network *network, uint32_t rows, uint32_t index, float factor)
{
    const hm_network_layer *layer = &network->layers[index];
    const hm_multiplication job = {
        .shape = {.rows = rows,
                  .columns = layer->dense.inputs,
                  .terms = layer->dense.outputs,
                  .left = errors_of(network, index),
                  .right = weights_of(network, index, true),
                  .finish = HM_BACKWARD,
                  .sigmoid = is_sigmoid(&layer->inputs),
                  .gain = factor,
                  .pitch = layer->inputs.pitch,
                  .amax = index - 1},
        .left = layer->errors,
        .right = layer->dense.weights,
        .amaxes = network->amaxes,
        .outputs = network->layers[index - 1].errors,
        .values = layer->inputs.buffer,
    };
    network->backend->ops->multiply(network->backend, &job);
}

static void step_weights(const hm_network *network, hm_step step, uint32_t index, float factor)
{
    const hm_network_layer *layer = &network->layers[index];
    const hm_multiplication job = {
        .shape = {.rows = layer->dense.inputs + 1,
                  .columns = layer->dense.outputs,
                  .terms = step.rows[HM_POSITIVE],
                  .left = {layer->inputs.pitch, true, .scale = layer->inputs.scale},
                  .right = errors_of(network, index),
                  .finish = HM_STEP_WEIGHTS,
                  .gain = factor,
                  .pitch = layer->dense.pitch,
                  .amax = network->depth + index,
                  .step = step},
        .left = layer->inputs.buffer,
        .right = layer->errors,
        .amaxes = network->amaxes,
        .outputs = layer->dense.weights,
        .velocities = layer->velocities,
        .squares = layer->squares,
    };
    network->backend->ops->multiply(network->backend, &job);
}

/* Gives this rank all rows of the two factors of a layer's gradient. */
static void gather_factors(const hm_network *network, hm_share share, uint32_t index, uint32_t amax)
{
    const hm_network_layer *layer = &network->layers[index];
    const hm_values *inputs = &layer->inputs;
    hm_all_gather_rows(network->backend, share, inputs->units, inputs->pitch, inputs->scale,
                       inputs->buffer);
    hm_all_gather_rows(network->backend, share, layer->dense.outputs, layer->dense.pitch,
                       hm_amax_scale(amax), layer->errors);
}

void hm_network_learn(const hm_network *network, hm_step step, hm_dropping dropping)
{
    hm_backend *backend = network->backend;
    const bool alone = hm_alone(backend);
    const hm_share share = hm_cut_share(network->share, step.rows[HM_POSITIVE]);
    const uint32_t rows = alone ? step.rows[HM_POSITIVE] : share.own;
    backend->ops->copy(backend, network->amaxes, network->zeros);
    if (rows)
        find_top_errors(network, rows, dropping);
    for (uint32_t i = network->depth; i-- > 0;) {
        const uint32_t amax = alone ? 0 : hm_all_reduce_amax(backend, network->amaxes, i);
        if (rows && i > 0)
            pass_errors_down(network, rows, i, gain(network, dropping, i));
        if (!alone)
            gather_factors(network, share, i, amax);
        step_weights(network, step, i, gain(network, dropping, i));
    }
}
