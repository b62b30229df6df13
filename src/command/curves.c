#include "curves.h"

#include "console.h"
#include "files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Bounds that keep measuring cheap beside training. */
enum { MAX_REPORTS = 50, ENERGY_ROWS = 5000, LIKELIHOOD_ROWS = 1000 };

hm_status check_curves(const invocation *call)
{
    const char *valid = call->flags[FLAG_VALID];
    const char *log = call->flags[FLAG_LOG];
    if (valid && strcmp(valid, "-") == 0 && strcmp(call->operands[0], "-") == 0)
        return FAIL(HM_ERROR_USAGE, "standard input can be read only once; give --valid a file");
    if (call->flags[FLAG_KEEP_BEST] && !valid)
        return FAIL(HM_ERROR_USAGE, "--keep-best judges by held-out rows; give --valid too");
    if (!log)
        return HM_OK;
    if (!has_extension(log, ".csv") && !has_extension(log, ".jsonl"))
        return FAIL(HM_ERROR_USAGE,
                    "cannot tell which format %s should have; end it in .csv or .jsonl", log);
    return check_second_output(call, "--log", log);
}

/* The held-out rows are read as any later data will be: by what the model remembers. */
static hm_status read_valid(curves *watch)
{
    const invocation *call = watch->call;
    hm_model *model = NULL;
    TRY(hm_trainer_model(watch->trainer, &model));
    const hm_status status =
        hm_data_read(call->flags[FLAG_VALID], call->options, model, &watch->valid);
    hm_model_free(model);
    return status;
}

hm_status start_curves(const invocation *call, hm_trainer *trainer, const hm_data *data,
                       curves *watch)
{
    *watch = (curves){.call = call, .trainer = trainer, .data = data};
    if (call->flags[FLAG_VALID])
        TRY(read_valid(watch));
    if (!watch->valid && !call->flags[FLAG_LOG])
        return HM_OK;
    watch->reports = json_array();
    return watch->reports ? HM_OK : OUT_OF_MEMORY();
}

void release_curves(curves *watch)
{
    hm_data_free(watch->valid);
    json_decref(watch->reports);
    hm_model_free(watch->best);
}

static uint64_t divide_up(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

uint64_t updates_to_report(const curves *watch)
{
    uint64_t done = 0;
    uint64_t total = 0;
    hm_trainer_layer(watch->trainer, &done, &total);
    const uint64_t epoch = hm_trainer_updates_per_epoch(watch->trainer);
    const uint64_t interval =
        watch->reports ? epoch * divide_up(divide_up(total, epoch), MAX_REPORTS) : total;
    const uint64_t to_next = interval - done % interval;
    return to_next < total - done ? to_next : total - done;
}

bool trains_stack(const hm_trainer *trainer)
{
    char hidden[VALUE_SIZE] = "";
    hm_options_get(hm_trainer_options(trainer), "hidden", hidden, sizeof hidden);
    return strchr(hidden, ',');
}

/* ---- The log ---- */

/* The keys, or else the values. Keys need no quotes, and a null is an empty cell. */
static void print_csv_line(FILE *text, json_t *row, bool keys)
{
    for (void *at = json_object_iter(row); at;) {
        const json_t *value = json_object_iter_value(at);
        if (keys)
            fputs(json_object_iter_key(at), text);
        else if (!json_is_null(value))
            json_dumpf(value, text, JSON_ENCODE_ANY | JSON_DIGITS);
        at = json_object_iter_next(row, at);
        fputc(at ? ',' : '\n', text);
    }
}

static void print_log(FILE *text, const json_t *reports, bool csv)
{
    if (csv)
        print_csv_line(text, json_array_get(reports, 0), true);
    for (size_t i = 0; i < json_array_size(reports); i++) {
        if (csv) {
            print_csv_line(text, json_array_get(reports, i), false);
        } else {
            json_dumpf(json_array_get(reports, i), text, JSON_DIGITS);
            fputc('\n', text);
        }
    }
}

/* The whole file is replaced each time, so it can be read during the run and outlives a failure. */
static hm_status write_log(const char *path, const json_t *reports)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&bytes, &size);
    if (!text)
        return OUT_OF_MEMORY();
    print_log(text, reports, has_extension(path, ".csv"));
    const hm_status status = fclose(text) == 0 ? write_file(path, bytes, size) : OUT_OF_MEMORY();
    free(bytes);
    return status;
}

/* ---- Reports ---- */

typedef struct {
    double free_energy, pseudo_likelihood;
} figures;

/* The pseudo-likelihood costs far more than the free energy. */
static bool wants_likelihoods(const invocation *call)
{
    return call->flags[FLAG_LOG] || call->flags[FLAG_KEEP_BEST];
}

static hm_status measure(const curves *watch, const hm_data *data, figures *found)
{
    TRY(hm_trainer_free_energy(watch->trainer, data, ENERGY_ROWS, &found->free_energy));
    if (!wants_likelihoods(watch->call))
        return HM_OK;
    return hm_trainer_pseudo_likelihood(watch->trainer, data, LIKELIHOOD_ROWS,
                                        &found->pseudo_likelihood);
}

static bool add_figure(json_t *row, const char *key, double value)
{
    return json_object_set_new(row, key, isfinite(value) ? json_real(value) : json_null()) == 0;
}

/* log Z cancels in the gap, which is how many nats likelier a training row is than a held-out one.
 */
static hm_status add_report(const curves *watch, figures train, figures valid)
{
    uint64_t updates = 0;
    const size_t layer = hm_trainer_layer(watch->trainer, &updates, NULL) + 1;
    const bool stack = trains_stack(watch->trainer);
    const uint64_t epoch = hm_trainer_updates_per_epoch(watch->trainer);
    const double epochs = (double)updates / (double)epoch;
    const double gap = valid.free_energy - train.free_energy;
    const bool likelihoods = wants_likelihoods(watch->call);

    json_t *row = json_pack("{so* sI sf}", "layer", stack ? json_integer((json_int_t)layer) : NULL,
                            "updates", (json_int_t)updates, "epochs", epochs);
    bool whole = add_figure(row, "train_free_energy", train.free_energy);
    if (watch->valid) {
        whole &= add_figure(row, "valid_free_energy", valid.free_energy);
        whole &= add_figure(row, "gap", gap);
    }
    if (likelihoods)
        whole &= add_figure(row, "train_pseudo_likelihood", train.pseudo_likelihood);
    if (likelihoods && watch->valid)
        whole &= add_figure(row, "valid_pseudo_likelihood", valid.pseudo_likelihood);
    if (json_array_append_new(watch->reports, row) != 0 || !whole)
        return OUT_OF_MEMORY();

    if (!watch->valid || watch->call->flags[FLAG_JSON])
        return HM_OK;
    char more[64] = "";
    if (likelihoods)
        snprintf(more, sizeof more, "; valid pseudo-likelihood %.3f", valid.pseudo_likelihood);
    char place[32] = "";
    if (stack)
        snprintf(place, sizeof place, "layer %zu  ", layer);
    print_result("%sepoch %-6.*f free energy: train %.3f, valid %.3f, gap %.3f%s", place,
                 updates % epoch ? 2 : 0, epochs, train.free_energy, valid.free_energy, gap, more);
    return HM_OK;
}

static hm_status keep_if_best(curves *watch, double score)
{
    if (watch->best && score <= watch->best_score)
        return HM_OK;
    hm_model_free(watch->best);
    watch->best_score = score;
    hm_trainer_layer(watch->trainer, &watch->best_updates, NULL);
    return hm_trainer_model(watch->trainer, &watch->best);
}

hm_status report(curves *watch)
{
    if (!watch->reports)
        return HM_OK;
    figures train = {0};
    figures valid = {0};
    TRY(measure(watch, watch->data, &train));
    if (watch->valid)
        TRY(measure(watch, watch->valid, &valid));
    TRY(add_report(watch, train, valid));
    if (watch->call->flags[FLAG_KEEP_BEST])
        TRY(keep_if_best(watch, valid.pseudo_likelihood));

    return save_log(watch);
}

hm_status save_log(const curves *watch)
{
    const char *log = watch->call->flags[FLAG_LOG];
    const bool last =
        hm_trainer_updates_done(watch->trainer) == hm_trainer_updates_total(watch->trainer);
    return log && (last || !is_stream(log)) ? write_log(log, watch->reports) : HM_OK;
}
