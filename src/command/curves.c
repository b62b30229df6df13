#include "curves.h"

#include "console.h"
#include "files.h"
#include "labels.h"
#include "ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REPORTS = 50 }; /* keeps measuring cheap beside training */

bool keeps_best(const invocation *call)
{
    return call->flags[FLAG_KEEP_BEST] || call->flags[FLAG_PATIENCE];
}

/* In epochs; 0 if it is not given, or not a count. */
static uint64_t patience(const invocation *call)
{
    const char *text = call->flags[FLAG_PATIENCE];
    return text && !text[strspn(text, "0123456789")] && strlen(text) < 10 ? strtoul(text, NULL, 10)
                                                                          : 0;
}

hm_status check_curves(const invocation *call)
{
    const char *valid = call->flags[FLAG_VALID];
    const char *log = call->flags[FLAG_LOG];
    if (keeps_best(call) && !valid)
        return FAIL(HM_ERROR_USAGE, "%s judges by held-out rows; give --valid too",
                    call->flags[FLAG_PATIENCE] ? "--patience" : "--keep-best");
    if (call->flags[FLAG_PATIENCE] && !patience(call))
        return FAIL(HM_ERROR_USAGE, "--patience takes a whole number of epochs from 1, not '%s'",
                    call->flags[FLAG_PATIENCE]);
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
    hm_status status = hm_data_read(call->flags[FLAG_VALID], call->options, model, &watch->valid);
    if (status == HM_OK && hm_model_type_of(model) == HM_MODEL_CLASSIFIER)
        status = find_labels(call, FLAG_VALID_LABELS, watch->valid, &watch->own_labels,
                             &watch->valid_labels);
    hm_model_free(model);
    return status;
}

int64_t valid_checksum(const curves *watch)
{
    if (!watch->valid)
        return -1;
    uint32_t checksum = hm_data_checksum(watch->valid);
    for (size_t row = 0; watch->valid_labels && row < hm_data_rows(watch->valid); row++)
        checksum = checksum * 31 + (uint32_t)hm_labels_class(watch->valid_labels, row);
    return checksum;
}

hm_status start_curves(const invocation *call, hm_trainer *trainer, const hm_data *data,
                       curve_measure *measure, curves *watch)
{
    *watch = (curves){.call = call, .trainer = trainer, .data = data, .measure = measure};
    if (call->flags[FLAG_VALID])
        TRY(read_valid(watch));
    TRY(match_leader(valid_checksum(watch), "the data of --valid"));
    if (!watch->valid && !call->flags[FLAG_LOG])
        return HM_OK;
    watch->reports = json_array();
    return watch->reports ? HM_OK : OUT_OF_MEMORY();
}

void release_curves(curves *watch)
{
    hm_labels_free(watch->own_labels);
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
    uint64_t epochs = divide_up(divide_up(total, epoch), MAX_REPORTS);
    const uint64_t allowed = patience(watch->call);
    if (allowed && allowed < epochs)
        epochs = allowed;
    const uint64_t interval = watch->reports ? epoch * epochs : total;
    const uint64_t to_next = interval - done % interval;
    return to_next < total - done ? to_next : total - done;
}

bool out_of_patience(const curves *watch)
{
    const json_t *last = json_array_get(watch->reports, json_array_size(watch->reports) - 1);
    const uint64_t measured = json_integer_value(json_object_get(last, "updates"));
    const uint64_t allowed = patience(watch->call) * hm_trainer_updates_per_epoch(watch->trainer);
    return allowed && measured >= watch->best_updates + allowed;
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

hm_status add_figure(findings *found, const char *key, double value)
{
    json_t *figure = isfinite(value) ? json_real(value) : json_null();
    return json_object_set_new(found->row, key, figure) == 0 ? HM_OK : OUT_OF_MEMORY();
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
    uint64_t updates = 0;
    const size_t layer = hm_trainer_layer(watch->trainer, &updates, NULL) + 1;
    const bool stack = trains_stack(watch->trainer);
    const uint64_t epoch = hm_trainer_updates_per_epoch(watch->trainer);
    const double epochs = (double)updates / (double)epoch;
    findings found = {.row = json_pack("{so* sI sf}", "layer",
                                       stack ? json_integer((json_int_t)layer) : NULL, "updates",
                                       (json_int_t)updates, "epochs", epochs)};
    if (json_array_append_new(watch->reports, found.row) != 0)
        return OUT_OF_MEMORY();
    TRY(watch->measure(watch, &found));
    char place[32] = "";
    if (stack)
        snprintf(place, sizeof place, "layer %zu  ", layer);
    if (watch->valid && !watch->call->flags[FLAG_JSON])
        print_result("%sepoch %-6.*f %s", place, updates % epoch ? 2 : 0, epochs, found.line);
    if (keeps_best(watch->call))
        TRY(keep_if_best(watch, found.score));
    return save_log(watch);
}

hm_status save_log(const curves *watch)
{
    const char *log = watch->call->flags[FLAG_LOG];
    const bool last =
        hm_trainer_updates_done(watch->trainer) == hm_trainer_updates_total(watch->trainer);
    return log && (last || !is_stream(log)) ? write_log(log, watch->reports) : HM_OK;
}
