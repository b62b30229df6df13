#include "network/tuner.h"

#include "base/error.h"
#include "base/finetuning.h"
#include "base/memory.h"
#include "data/data.h"
#include "network/start.h"
#include "ranks/ranks.h"
#include "sampling/rbm.h"
#include "train/defaults.h"
#include "train/schedule.h"

/* docs/finetuning.md gives the reasons. */
enum { EPOCHS = 50, LEAST_UPDATES = 3000, MOST_UPDATES = 30000 };
static const double ADAM_RATE = .001;
static const double PLAIN_RATE = .1;

enum { MEASURED_ROWS = 256 }; /* at once, however small the batches are */

static hm_options plan_options(const hm_data *data, uint32_t rows, const hm_options *given)
{
    hm_options options = hm_finetuning_options(given);
    hm_remember_reading(data, &options);
    const uint64_t epoch = hm_ceil_div(rows, options.batch);
    const uint64_t usual = EPOCHS * epoch;
    if (!options.updates && options.epochs)
        options.updates = options.epochs * epoch;
    if (!options.updates)
        options.updates =
            hm_round_up((size_t)fmin(fmax((double)usual, LEAST_UPDATES), MOST_UPDATES), epoch);
    if (isnan(options.rate))
        options.rate = options.optimizer == HM_OPTIMIZER_ADAM ? ADAM_RATE : PLAIN_RATE;
    return options;
}

hm_status hm_tuner_plan(hm_tuner *tuner, const hm_model *model, const hm_data *data,
                        const hm_labels *labels, const hm_options *options, bool resuming)
{
    *tuner = (hm_tuner){.run_length = 1};
    HM_TRY(hm_check_finetuning_options(options));
    if (hm_has_real_features(model->layers))
        return HM_FAIL(HM_ERROR_INPUT,
                       "the model has %s hidden units, and fine-tuning takes only binary ones; "
                       "train it without --hidden-units, or give the features of 'harmonium "
                       "transform' to another classifier",
                       hm_kinds[model->layers->hidden_kind].name);
    HM_TRY(resuming ? hm_copy_network(model, &tuner->start)
                    : hm_start_network(model, labels, &tuner->start));
    if (options->dropout > 0 && hm_role_of(tuner->start, 0) == HM_LAYER_LINEAR)
        return HM_FAIL(HM_ERROR_USAGE,
                       "--dropout spares an autoencoder's code, and this one has no other hidden "
                       "layer; leave it out, or use --input-dropout");
    HM_TRY(hm_examples_choose(tuner->start, data, labels, &tuner->examples));
    const uint32_t rows = tuner->examples.data->rows;
    if (rows < data->rows)
        hm_note("learning from the %u of the %u rows that have a label", rows, data->rows);
    tuner->options = plan_options(data, rows, options);
    const uint64_t seed = tuner->options.seed;
    tuner->order = (hm_order){.shuffle_key = hm_stream_key(seed, 0, HM_STREAM_TUNING_SHUFFLE),
                              .rows = rows,
                              .batch = tuner->options.batch < rows ? tuner->options.batch : rows};
    return tuner->options.from_scratch && !resuming
               ? hm_forget_pretraining(tuner->start, data, seed)
               : HM_OK;
}

/* Bytes of the host's: a copy for each checkpoint, and on the CPU the network itself. */
static double least_memory(const hm_tuner *tuner, uint32_t rows)
{
    double bytes = 0;
    for (size_t i = 0; i < tuner->start->layer_count; i++) {
        const hm_layer *layer = &tuner->start->layers[i];
        const double floats =
            3. * layer->visible * layer->hidden + 2. * rows * (layer->visible + layer->hidden);
        bytes += sizeof(float) * floats * (tuner->backend->queued ? 1 : 2);
    }
    return bytes;
}

static hm_status create_network(hm_tuner *tuner, bool unrolled)
{
    hm_backend *backend = tuner->backend;
    hm_model *start = tuner->start;
    const bool adam = tuner->options.optimizer == HM_OPTIMIZER_ADAM;
    const uint32_t rows = tuner->order.batch > MEASURED_ROWS ? tuner->order.batch : MEASURED_ROWS;
    HM_TRY(hm_check_memory(least_memory(tuner, rows), "fine-tuning this network"));
    HM_TRY(hm_examples_upload(backend, &tuner->examples));
    HM_TRY(hm_network_create(backend, start, rows, adam, &tuner->network));
    if (!unrolled || start->type != HM_MODEL_AUTOENCODER || tuner->options.from_scratch)
        return HM_OK;
    HM_TRY(hm_straighten_code(&tuner->network, &tuner->examples, start));
    hm_network_release(&tuner->network);
    return hm_network_create(backend, start, rows, adam, &tuner->network);
}

hm_status hm_tuner_begin(hm_tuner *tuner, hm_backend *backend, bool unrolled)
{
    tuner->backend = backend;
    HM_TRY(create_network(tuner, unrolled));
    tuner->network.share = hm_share_of(backend, tuner->order.batch);
    return HM_OK;
}

void hm_tuner_release(hm_tuner *tuner)
{
    hm_network_release(&tuner->network);
    hm_examples_release(tuner->backend, &tuner->examples);
    hm_model_free(tuner->start);
}

void hm_tuner_update(hm_tuner *tuner, uint64_t update)
{
    const hm_options *options = &tuner->options;
    hm_network *network = &tuner->network;
    if (network->spare.units) {
        const hm_values last = network->layers->inputs;
        network->layers->inputs = network->spare;
        network->spare = last;
    }
    const uint64_t key = hm_stream_key(options->seed, 0, HM_STREAM_DROPOUT);
    const hm_dropping dropping = {hm_hash(key, update), options->input_dropout, options->dropout};
    const hm_order own = hm_own_order(tuner->backend, tuner->order);
    if (hm_batch_rows(own, update))
        hm_examples_load(&tuner->examples, own, false, update,
                         hm_input_dropout(network, dropping, 0), network);
    hm_network_learn(network, hm_scheduled_step(options, tuner->order, update), dropping);
}
