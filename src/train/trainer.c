/* Sets a training up and takes it down. advance.c runs it. */
#include "train/trainer.h"

#include "base/error.h"
#include "data/data.h"
#include "train/defaults.h"
#include "train/replicas.h"
#include "train/start.h"

#include <stdlib.h>

/* Bounds on one run's batches, which are gathered ahead. */
enum { MAX_RUN_UPDATES = 8192, MAX_RUN_BYTES = 64 << 20 };

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void hm_trainer_state(const hm_trainer *trainer, hm_named_buffer state[HM_STATE_BUFFERS])
{
    const hm_rbm *rbm = &trainer->rbm;
    const hm_run *run = &trainer->run;
    const hm_named_buffer buffers[HM_STATE_BUFFERS] = {
        {"data hidden generators", run->data_hidden.generators, HM_GENERATORS, HM_HIDDEN},
        {"chain visible generators", run->chain[HM_VISIBLE].generators, HM_GENERATORS, HM_VISIBLE},
        {"chain hidden generators", run->chain[HM_HIDDEN].generators, HM_GENERATORS, HM_HIDDEN},
        {"chain hidden states", run->chain[HM_HIDDEN].states, HM_STATES, HM_HIDDEN},
        {"visible biases", rbm->sides[HM_VISIBLE], HM_PARAMETERS, HM_VISIBLE},
        {"hidden biases", rbm->sides[HM_HIDDEN], HM_PARAMETERS, HM_HIDDEN},
        {"velocities", rbm->velocities, HM_WEIGHTS, HM_HIDDEN},
        {"squared gradients", rbm->squares, HM_WEIGHTS, HM_HIDDEN},
        {"weights", rbm->weights, HM_WEIGHTS, HM_HIDDEN},
    };
    memcpy(state, buffers, sizeof buffers);
}

static void create_batches(hm_trainer *trainer, const hm_data *data)
{
    hm_backend *backend = trainer->backend;
    const hm_options *options = &trainer->options;
    const hm_order order = {
        .shuffle_key = hm_stream_key(options->seed, 0, HM_STREAM_SHUFFLE),
        .sample_key = hm_stream_key(options->seed, 0, HM_STREAM_DATA_VISIBLE),
        .rows = data->rows,
        .batch = (uint32_t)smaller(options->batch, data->rows),
    };
    const uint32_t stride = trainer->rbm.stride[HM_VISIBLE];
    const size_t batch_size = (size_t)hm_lanes(order.batch) * stride;
    const uint64_t most = backend->queued ? smaller(options->updates, MAX_RUN_UPDATES) : 1;
    trainer->capacity = (uint32_t)smaller(most, hm_ceil_div(MAX_RUN_BYTES, batch_size));
    trainer->gathering = (hm_gathering){
        .cells =
            backend->ops->share(backend, data->cells, data->rows * data->row_bytes, "the data"),
        .columns = data->columns,
        .depth = data->depth,
        .row_bytes = (uint32_t)data->row_bytes,
        .order = order,
        .stride = stride,
        .states = hm_buffer_allocate(backend, trainer->capacity * batch_size, "the batches"),
    };
}

static void create_chains(hm_trainer *trainer)
{
    hm_backend *backend = trainer->backend;
    const hm_options *options = &trainer->options;
    const hm_rbm *rbm = &trainer->rbm;
    const uint32_t rows = trainer->gathering.order.batch;
    hm_run *run = &trainer->run;
    *run = (hm_run){.rbm = rbm,
                    .batches = {.states = trainer->gathering.states},
                    .batch_lanes = hm_lanes(rows),
                    .k = options->k,
                    .replicas = run->replicas,
                    .persistent = options->method != HM_METHOD_CD};
    uint32_t chains = run->persistent ? options->chains : rows;
    if (options->temperatures)
        chains = (uint32_t)hm_replica_rows(chains, options->temperatures);
    const uint64_t seed = options->seed;
    hm_units_create(backend, rbm, HM_HIDDEN, rows, hm_stream_key(seed, 0, HM_STREAM_DATA_HIDDEN),
                    &run->data_hidden);
    hm_units_create(backend, rbm, HM_VISIBLE, chains,
                    hm_stream_key(seed, 0, HM_STREAM_CHAIN_VISIBLE), &run->chain[HM_VISIBLE]);
    hm_units_create(backend, rbm, HM_HIDDEN, chains, hm_stream_key(seed, 0, HM_STREAM_CHAIN_HIDDEN),
                    &run->chain[HM_HIDDEN]);
}

/* The hottest replicas are nearly the best model of independent columns. */
static hm_status create_replicas(hm_trainer *trainer, const hm_data *data)
{
    hm_backend *backend = trainer->backend;
    const hm_options *options = &trainer->options;
    if (options->method != HM_METHOD_PT)
        return options->temperatures
                   ? HM_FAIL(HM_ERROR_USAGE,
                             "--temperatures is for parallel tempering; give --method pt too")
                   : HM_OK;
    const uint64_t rows = hm_replica_rows(options->chains, options->temperatures);
    if (rows > HM_MAX_CHAINS)
        return HM_FAIL(HM_ERROR_USAGE,
                       "%u chains at %u temperatures are more than the limit of %d in all; lower "
                       "--chains or --temperatures",
                       options->chains, options->temperatures, HM_MAX_CHAINS);
    hm_replicas *replicas = &trainer->run.replicas;
    *replicas = (hm_replicas){options->chains, options->temperatures,
                              .key = hm_stream_key(options->seed, 0, HM_STREAM_EXCHANGE)};
    const size_t size = trainer->rbm.stride[HM_VISIBLE] * sizeof(float);
    replicas->harmonies = hm_buffer_allocate(backend, rows * sizeof(int64_t), "the energies");
    replicas->base = hm_buffer_allocate(backend, size, "the base biases");
    float *base = hm_allocate(size, 1, "the base biases");
    const hm_status status = base ? hm_data_log_odds(data, base) : HM_ERROR_MEMORY;
    if (status == HM_OK)
        backend->ops->write(backend, replicas->base, base, size);
    free(base);
    return status;
}

hm_status hm_trainer_init(hm_trainer *trainer, hm_backend *backend, const hm_data *data,
                          const hm_options *options)
{
    *trainer = (hm_trainer){.backend = backend,
                            .data = data,
                            .options = hm_plan_training(data, options),
                            .run_length = 1};
    if (isnan(options->sparsity) && !isnan(options->sparsity_rate))
        return HM_FAIL(HM_ERROR_USAGE, "--sparsity-rate needs a target; give --sparsity too");
    HM_TRY(hm_choose_rate(data, &trainer->options));
    HM_TRY(hm_start_rbm(backend, data, &trainer->options, &trainer->rbm));
    create_batches(trainer, data);
    HM_TRY(create_replicas(trainer, data));
    create_chains(trainer);
    const bool pairs = !backend->ops->learn || options->optimizer == HM_OPTIMIZER_ADAM;
    hm_statistics_create(backend, &trainer->rbm, pairs, &trainer->statistics);
    hm_named_buffer state[HM_STATE_BUFFERS];
    hm_trainer_state(trainer, state);
    for (int i = 0; i < HM_STATE_BUFFERS && backend->queued; i++)
        if (state[i].buffer.size)
            trainer->snapshot[i] =
                hm_buffer_allocate(backend, state[i].buffer.size, "the snapshot");
    HM_TRY(backend->status);
    trainer->steps = hm_allocate(trainer->capacity, sizeof *trainer->steps, "the schedule");
    return trainer->steps ? HM_OK : HM_ERROR_MEMORY;
}

void hm_trainer_release(hm_trainer *trainer)
{
    hm_backend *backend = trainer->backend;
    for (int i = 0; i < HM_STATE_BUFFERS; i++)
        hm_buffer_release(backend, &trainer->snapshot[i]);
    hm_statistics_release(backend, &trainer->statistics);
    hm_units_release(backend, &trainer->run.data_hidden);
    hm_units_release(backend, &trainer->run.chain[HM_VISIBLE]);
    hm_units_release(backend, &trainer->run.chain[HM_HIDDEN]);
    hm_buffer_release(backend, &trainer->run.replicas.base);
    hm_buffer_release(backend, &trainer->run.replicas.harmonies);
    hm_buffer_release(backend, &trainer->gathering.cells);
    hm_buffer_release(backend, &trainer->gathering.states);
    hm_rbm_release(backend, &trainer->rbm);
    free(trainer->steps);
    free(trainer->memo);
}

static hm_job training_job(const hm_data *data, const hm_options *given)
{
    const hm_options options = hm_plan_training(data, given);
    const uint32_t rows = (uint32_t)smaller(options.batch, data->rows);
    const uint32_t chains = options.method == HM_METHOD_CD ? rows : options.chains;
    const double replicas = options.temperatures ? options.temperatures : 1;
    /* The statistics of a row cost about as much as its product. */
    const double per_update = 2. * rows + (2. * options.k * replicas + 1) * chains;
    return (hm_job){.visible = data->columns,
                    .hidden = options.hidden,
                    .rows = rows > chains ? rows : chains,
                    .products = per_update * (double)options.updates};
}

hm_status hm_trainer_create(const hm_data *data, const hm_options *options, hm_trainer **trainer)
{
    *trainer = hm_allocate(1, sizeof **trainer, "a trainer");
    if (!*trainer)
        return HM_ERROR_MEMORY;
    hm_backend *backend = NULL;
    hm_status status = hm_backend_open(options, training_job(data, options), &backend);
    if (status == HM_OK)
        status = hm_trainer_init(*trainer, backend, data, options);
    if (status != HM_OK) {
        hm_trainer_free(*trainer);
        *trainer = NULL;
    }
    return status;
}

void hm_trainer_free(hm_trainer *trainer)
{
    if (!trainer)
        return;
    hm_trainer_release(trainer);
    hm_backend_close(trainer->backend);
    free(trainer);
}

hm_status hm_trainer_model(hm_trainer *trainer, hm_model **model)
{
    const hm_rbm *rbm = &trainer->rbm;
    HM_TRY(hm_model_create(rbm->units[HM_VISIBLE], rbm->units[HM_HIDDEN], model));
    (*model)->options = trainer->options;
    hm_status status = hm_schema_copy(&trainer->data->schema, &(*model)->schema);
    if (status == HM_OK)
        status = hm_rbm_read(trainer->backend, rbm, (*model)->layers);
    if (status != HM_OK) {
        hm_model_free(*model);
        *model = NULL;
    }
    return status;
}

uint64_t hm_trainer_updates_done(const hm_trainer *trainer)
{
    return trainer->done;
}

uint64_t hm_trainer_updates_total(const hm_trainer *trainer)
{
    return trainer->options.updates;
}

uint64_t hm_trainer_updates_per_epoch(const hm_trainer *trainer)
{
    return hm_batches_per_epoch(trainer->gathering.order);
}

const hm_options *hm_trainer_options(const hm_trainer *trainer)
{
    return &trainer->options;
}

const char *hm_trainer_device(const hm_trainer *trainer)
{
    return trainer->backend->device;
}

const char *hm_trainer_kernel(const hm_trainer *trainer)
{
    return trainer->backend->kernel;
}
