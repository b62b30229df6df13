/* Sets the training of a layer up and takes it down. advance.c runs it. */
#include "train/learner.h"

#include "base/error.h"
#include "model/normal.h"
#include "sampling/independent.h"
#include "train/defaults.h"
#include "train/normal.h"
#include "train/start.h"

#include <stdlib.h>

enum { MAX_RUN_UPDATES = 8192, MAX_GATHERED_BYTES = 64 << 20 };

static uint64_t stream_key(const hm_learner *learner, hm_stream stream)
{
    return hm_stream_key(learner->options.seed, learner->layer, stream);
}

void hm_learner_state(const hm_learner *learner, hm_named_buffer state[HM_STATE_BUFFERS])
{
    const hm_rbm *rbm = &learner->rbm;
    const hm_run *run = &learner->run;
    const hm_units visible = learner->trajectory ? run->chain[HM_VISIBLE] : (hm_units){0};
    const hm_named_buffer buffers[HM_STATE_BUFFERS] = {
        {"data hidden generators", run->data_hidden.generators, HM_GENERATORS, HM_HIDDEN,
         HM_POSITIVE},
        {"data visible generators", learner->imputer.visible.generators, HM_GENERATORS, HM_VISIBLE,
         HM_POSITIVE},
        {"chain visible generators", run->chain[HM_VISIBLE].generators, HM_GENERATORS, HM_VISIBLE,
         HM_NEGATIVE},
        {"chain hidden generators", run->chain[HM_HIDDEN].generators, HM_GENERATORS, HM_HIDDEN,
         HM_NEGATIVE},
        {"chain hidden states", run->chain[HM_HIDDEN].states, HM_STATES, HM_HIDDEN, HM_NEGATIVE},
        {"chain hidden values", run->chain[HM_HIDDEN].values, HM_VALUES, HM_HIDDEN, HM_NEGATIVE},
        {"chain visible states", visible.states, HM_STATES, HM_VISIBLE, HM_NEGATIVE},
        {"chain visible values", visible.values, HM_VALUES, HM_VISIBLE, HM_NEGATIVE},
        {"visible biases", rbm->parameters[HM_VISIBLE], HM_PARAMETERS, .side = HM_VISIBLE},
        {"hidden biases", rbm->parameters[HM_HIDDEN], HM_PARAMETERS, .side = HM_HIDDEN},
        {"visible gains", rbm->sides[HM_VISIBLE].shapes, HM_PARAMETERS, .side = HM_VISIBLE},
        {"hidden shapes", rbm->sides[HM_HIDDEN].shapes, HM_PARAMETERS, .side = HM_HIDDEN},
        {"velocities", rbm->velocities, HM_WEIGHTS, .side = HM_HIDDEN},
        {"squared gradients", rbm->squares, HM_WEIGHTS, .side = HM_HIDDEN},
        {"weights", rbm->weights, HM_WEIGHTS, .side = HM_HIDDEN},
        {"damping factors", learner->damping.factors, HM_FACTORS, .side = HM_VISIBLE},
    };
    memcpy(state, buffers, sizeof buffers);
}

uint32_t hm_learner_rungs(const hm_learner *learner, int phase)
{
    return phase == HM_NEGATIVE && learner->options.temperatures ? learner->options.temperatures
                                                                 : 1;
}

static uint32_t room_for(const hm_learner *learner, int phase)
{
    return hm_held_rows(learner->shares[phase], hm_learner_rungs(learner, phase));
}

static void release_rows(hm_learner *learner)
{
    hm_buffer_release(learner->backend, &learner->gathering.cells);
    hm_buffer_release(learner->backend, &learner->gathering.ends);
    hm_buffer_release(learner->backend, &learner->imputer.mask.cells);
    hm_buffer_release(learner->backend, &learner->imputer.mask.ends);
    free(learner->ends);
}

hm_status hm_learner_take_rows(hm_learner *learner, const hm_data *rows)
{
    hm_backend *backend = learner->backend;
    release_rows(learner);
    HM_TRY(hm_row_ends(rows, &learner->ends));
    hm_gathering *gatherings[] = {&learner->gathering, &learner->imputer.mask};
    for (size_t i = 0; rows && i < 2; i++, rows = rows->missing) {
        gatherings[i]->cells = hm_upload_cells(backend, rows, "the data");
        gatherings[i]->listed = rows->lists != NULL;
        gatherings[i]->ends =
            hm_upload_ends(backend, gatherings[i]->cells, learner->ends, rows->rows);
    }
    return backend->status;
}

static hm_status create_batches(hm_learner *learner, const hm_data *data)
{
    hm_backend *backend = learner->backend;
    const hm_options *options = &learner->options;
    const hm_order whole = {
        .shuffle_key = stream_key(learner, HM_STREAM_SHUFFLE),
        .sample_key = stream_key(learner, HM_STREAM_DATA_VISIBLE),
        .rows = data->rows,
        .batch = hm_all_rows(learner->shares[HM_POSITIVE]),
    };
    const uint32_t rows = room_for(learner, HM_POSITIVE);
    const size_t batch_size = hm_batch_size(&learner->rbm, rows);
    learner->longest_run =
        backend->queued && hm_alone(backend) ? hm_smaller(options->updates, MAX_RUN_UPDATES) : 1;
    learner->capacity =
        (uint32_t)hm_smaller(learner->longest_run, hm_ceil_div(MAX_GATHERED_BYTES, batch_size));
    learner->gathering = (hm_gathering){
        .row_bytes = (uint32_t)data->row_bytes,
        .conversion = hm_conversion_of(data, learner->rbm.stride[HM_VISIBLE]),
        .order = hm_own_order(backend, whole),
    };
    hm_batches_create(backend, &learner->rbm, rows,
                      hm_gathers_singly(learner) ? 1 : learner->capacity, &learner->gathering,
                      &learner->run.batches);
    if (data->missing)
        HM_TRY(hm_imputer_create(backend, &learner->rbm, data, options->k,
                                 learner->shares[HM_POSITIVE],
                                 stream_key(learner, HM_STREAM_IMPUTING), &learner->imputer));
    return hm_learner_take_rows(learner, data);
}

static void create_units(const hm_learner *learner, int phase, int side, hm_stream stream,
                         hm_units *units)
{
    hm_units_create(learner->backend, &learner->rbm, side, room_for(learner, phase),
                    learner->shares[phase], stream_key(learner, stream), units);
}

static void create_chains(hm_learner *learner)
{
    hm_run *run = &learner->run;
    *run = (hm_run){.rbm = &learner->rbm,
                    .batches = run->batches,
                    .batch_lanes = hm_lanes(learner->gathering.order.batch),
                    .k = learner->options.k,
                    .persistent = learner->options.method != HM_METHOD_CD};
    create_units(learner, HM_POSITIVE, HM_HIDDEN, HM_STREAM_DATA_HIDDEN, &run->data_hidden);
    create_units(learner, HM_NEGATIVE, HM_VISIBLE, HM_STREAM_CHAIN_VISIBLE,
                 &run->chain[HM_VISIBLE]);
    create_units(learner, HM_NEGATIVE, HM_HIDDEN, HM_STREAM_CHAIN_HIDDEN, &run->chain[HM_HIDDEN]);
}

static void choose_shares(hm_learner *learner)
{
    const hm_options *options = &learner->options;
    const uint32_t rows = (uint32_t)hm_smaller(options->batch, learner->data->rows);
    learner->shares[HM_POSITIVE] = hm_share_of(learner->backend, rows);
    learner->shares[HM_NEGATIVE] =
        hm_share_of(learner->backend, options->method == HM_METHOD_CD ? rows : options->chains);
}

/* The hottest replicas are nearly the best model of independent columns. */
static hm_status create_replicas(hm_learner *learner, const hm_data *data)
{
    hm_backend *backend = learner->backend;
    const hm_options *options = &learner->options;
    if (options->method != HM_METHOD_PT)
        return HM_OK;
    const size_t rows = room_for(learner, HM_NEGATIVE);
    hm_replicas *replicas = &learner->replicas;
    *replicas = (hm_replicas){learner->shares[HM_NEGATIVE], options->temperatures,
                              .key = stream_key(learner, HM_STREAM_EXCHANGE)};
    const size_t size = learner->rbm.stride[HM_VISIBLE] * sizeof(float);
    replicas->log_ratios = hm_buffer_allocate(backend, rows * sizeof(int64_t), "the energies");
    replicas->base = hm_buffer_allocate(backend, size, "the base biases");
    float *base = hm_allocate(size, 1, "the base biases");
    const hm_status status = base ? hm_independent_biases(data, base) : HM_ERROR_MEMORY;
    if (status == HM_OK)
        backend->ops->write(backend, replicas->base, base, size);
    free(base);
    return status;
}

static void create_update(hm_learner *learner)
{
    hm_backend *backend = learner->backend;
    const hm_options *options = &learner->options;
    const hm_rbm *rbm = &learner->rbm;
    const size_t hidden = rbm->stride[HM_HIDDEN];
    if (options->l1 > 0 || options->l1b > 0)
        learner->penalty = (hm_penalty){
            hm_flush((float)fmax(options->l1, 0), HM_TINY),
            hm_flush((float)(fmax(options->l1b, 0) / rbm->units[HM_VISIBLE]), HM_TINY),
            hm_buffer_allocate(backend, hidden * sizeof(float), "the penalty"),
            hm_buffer_allocate(backend, hidden * sizeof(int64_t), "the penalty"),
        };
    if (learner->damping.count || learner->penalty.strengths.size)
        learner->gradient =
            (hm_gradient){hm_buffer_allocate(backend, hm_gradient_size(rbm), "the gradient"),
                          hm_buffer_allocate(backend, 2 * sizeof(uint32_t), "the gradient")};
    if (rbm->sides[HM_HIDDEN].shapes.size)
        learner->half_sums = hm_buffer_allocate(
            backend, hidden * 2 * HM_HALF_SUMS * sizeof(int64_t), "the statistics");
    const bool pairs = !backend->ops->learn || options->optimizer == HM_OPTIMIZER_ADAM ||
                       !hm_alone(backend) || hm_is_real(rbm) || learner->gradient.matrix.size;
    hm_statistics_create(backend, rbm, pairs, &learner->statistics);
}

hm_status hm_learner_check(const hm_data *data, const hm_options *options)
{
    const hm_kind *hidden = &hm_kinds[hm_hidden_kind_of(options)];
    if (!hm_kinds_agree(&data->schema, hm_hidden_kind_of(options)))
        return HM_FAIL(HM_ERROR_USAGE,
                       "with real units on both sides, a model's probabilities need not add up; "
                       "leave out --hidden-units %s, or give --visible gaussian --hidden-units "
                       "gaussian",
                       hidden->name);
    if (hm_trains_normal(data, options) &&
        (options->method != HM_METHOD_CD || options->optimizer == HM_OPTIMIZER_ADAM))
        return HM_FAIL(HM_ERROR_USAGE,
                       "Gaussian units on both sides train only by damped steps of --method cd, "
                       "since their chains hardly move; leave out %s",
                       options->method != HM_METHOD_CD ? "--method and --hold-out" : "--optimizer");
    if (hidden->support == HM_REALS && !isnan(options->sparsity))
        return HM_FAIL(HM_ERROR_USAGE,
                       "--sparsity is a target for probabilities, which %s units do not have; use "
                       "--l1b for sparse weights",
                       hidden->name);
    if (options->learn_variance == HM_SWITCH_ON && !hm_has_reals(&data->schema))
        return HM_FAIL(HM_ERROR_USAGE, "--learn-variance is for columns of real numbers; leave it "
                                       "out, or give --visible gaussian or mixed");
    if (isnan(options->sparsity) && !isnan(options->sparsity_rate))
        return HM_FAIL(HM_ERROR_USAGE, "--sparsity-rate needs a target; give --sparsity too");
    const bool trajectory = options->method == HM_METHOD_TRAJECTORY;
    if (!trajectory && !isnan(options->hold_out))
        return HM_FAIL(HM_ERROR_USAGE, "--hold-out is for --method trajectory; with other methods, "
                                       "use --valid and --keep-best");
    if (trajectory && options->chains % HM_LANE)
        return HM_FAIL(HM_ERROR_USAGE,
                       "--method trajectory runs its chains in eights; give --chains %zu",
                       hm_round_up(options->chains, HM_LANE));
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
    return HM_OK;
}

hm_status hm_learner_init(hm_learner *learner, hm_backend *backend, const hm_data *data,
                          const hm_options *options, size_t layer)
{
    *learner = (hm_learner){.backend = backend,
                            .data = &learner->plain,
                            .plain = hm_without_gains(data),
                            .options = hm_plan_layer(data, options),
                            .layer = layer,
                            .run_length = 1};
    data = learner->data;
    HM_TRY(hm_learner_check(data, &learner->options));
    HM_TRY(hm_choose_rate(data, &learner->options));
    choose_shares(learner);
    HM_TRY(hm_variance_create(learner));
    HM_TRY(hm_start_rbm(backend, data, hm_learner_schema(learner), &learner->options, layer,
                        &learner->rbm, &learner->visible_mean));
    if (learner->variance)
        HM_TRY(hm_variance_start(learner));
    HM_TRY(create_batches(learner, data));
    HM_TRY(create_replicas(learner, data));
    create_chains(learner);
    const hm_data *rows = NULL;
    HM_TRY(hm_learner_rows(learner, &rows));
    HM_TRY(hm_damping_create(backend, &learner->rbm, rows, &learner->options, &learner->damping));
    HM_TRY(backend->status);
    if (options->method == HM_METHOD_TRAJECTORY)
        HM_TRY(hm_trajectory_create(learner));
    create_update(learner);
    hm_named_buffer state[HM_STATE_BUFFERS];
    hm_learner_state(learner, state);
    for (int i = 0; i < HM_STATE_BUFFERS && backend->queued; i++)
        if (state[i].buffer.size)
            learner->snapshot[i] =
                hm_buffer_allocate(backend, state[i].buffer.size, "the snapshot");
    HM_TRY(backend->status);
    learner->steps = hm_allocate(learner->capacity, sizeof *learner->steps, "the schedule");
    return learner->steps ? HM_OK : HM_ERROR_MEMORY;
}

void hm_learner_release(hm_learner *learner)
{
    hm_backend *backend = learner->backend;
    for (int i = 0; i < HM_STATE_BUFFERS; i++)
        hm_buffer_release(backend, &learner->snapshot[i]);
    hm_buffer *buffers[] = {&learner->penalty.strengths, &learner->penalty.pulls,
                            &learner->gradient.matrix, &learner->gradient.amaxes,
                            &learner->half_sums};
    for (size_t i = 0; i < sizeof buffers / sizeof(hm_buffer *); i++)
        hm_buffer_release(backend, buffers[i]);
    hm_damping_release(backend, &learner->damping);
    hm_statistics_release(backend, &learner->statistics);
    hm_variance_free(backend, learner->variance);
    hm_trajectory_free(learner->trajectory);
    hm_units_release(backend, &learner->run.data_hidden);
    hm_units_release(backend, &learner->run.chain[HM_VISIBLE]);
    hm_units_release(backend, &learner->run.chain[HM_HIDDEN]);
    hm_buffer_release(backend, &learner->replicas.base);
    hm_buffer_release(backend, &learner->replicas.log_ratios);
    release_rows(learner);
    hm_imputer_release(backend, &learner->imputer);
    hm_units_release(backend, &learner->run.batches);
    hm_rbm_release(backend, &learner->rbm);
    free(learner->visible_mean);
    free(learner->steps);
}

hm_job hm_learner_job(const hm_data *data, const hm_options *given)
{
    const hm_options options = hm_plan_layer(data, given);
    const uint32_t rows = (uint32_t)hm_smaller(options.batch, data->rows);
    const uint32_t chains = options.method == HM_METHOD_CD ? rows : options.chains;
    const double replicas = options.temperatures ? options.temperatures : 1;
    /* The statistics of a row cost about as much as its product. */
    const double offers = options.method == HM_METHOD_TRAJECTORY ? 8 : 0; /* and refilling */
    const double per_update = 2. * rows + (2. * options.k * replicas + 1 + offers) * chains;
    return (hm_job){.visible = data->columns,
                    .hidden = options.hidden,
                    .rows = rows > chains ? rows : chains,
                    .products = per_update * (double)options.updates};
}

hm_status hm_learner_model(const hm_learner *learner, hm_model **model)
{
    const hm_rbm *rbm = &learner->rbm;
    HM_TRY(hm_model_create(rbm->units[HM_VISIBLE], rbm->units[HM_HIDDEN], model));
    (*model)->options = learner->options;
    hm_status status = hm_schema_copy(hm_learner_schema(learner), &(*model)->schema);
    if (status == HM_OK)
        status = hm_layer_set_means((*model)->layers, learner->visible_mean);
    if (status == HM_OK)
        status = hm_layer_set_kind((*model)->layers, rbm->sides[HM_HIDDEN].blocks->kind, NULL);
    if (status == HM_OK)
        status = hm_both_real(rbm) ? hm_read_normal(learner, (*model)->layers)
                                   : hm_rbm_read(learner->backend, rbm, (*model)->layers);
    const hm_trajectory *t = learner->trajectory;
    if (status == HM_OK && t)
        status = hm_layer_set_ladder((*model)->layers, t->ladder.ladder, t->course.kept);
    if (status != HM_OK) {
        hm_model_free(*model);
        *model = NULL;
    }
    return status;
}
