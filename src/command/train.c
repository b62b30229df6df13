/* harmonium train */
#include "command.h"
#include "console.h"
#include "files.h"

#include <inttypes.h>
#include <string.h>

/* Bounds that keep validation cheap beside training. */
enum { MAX_REPORTS = 50, MAX_REPORT_ROWS = 5000 };

typedef struct {
    const invocation *call;
    hm_data *data;
    hm_data *valid; /* NULL without --valid */
    hm_trainer *trainer;
    json_t *reports; /* NULL unless --valid comes with --json */
} training;

/* The held-out rows are read as any later data will be: by what the model remembers. */
static hm_status read_valid(training *job)
{
    hm_model *model = NULL;
    TRY(hm_trainer_model(job->trainer, &model));
    const hm_status status =
        hm_data_read(job->call->flags[FLAG_VALID], job->call->options, model, &job->valid);
    hm_model_free(model);
    TRY(status);
    if (!job->call->flags[FLAG_JSON])
        return HM_OK;
    job->reports = json_array();
    return job->reports ? HM_OK : OUT_OF_MEMORY();
}

/* log Z cancels in the gap, which is how many nats likelier a training row is than a held-out one.
 */
static hm_status report_free_energy(const training *job)
{
    double train = 0;
    double valid = 0;
    TRY(hm_trainer_free_energy(job->trainer, job->data, MAX_REPORT_ROWS, &train));
    TRY(hm_trainer_free_energy(job->trainer, job->valid, MAX_REPORT_ROWS, &valid));
    const uint64_t updates = hm_trainer_updates_done(job->trainer);
    const double epochs = (double)updates / (double)hm_trainer_updates_per_epoch(job->trainer);
    if (!job->reports) {
        print_result("epoch %-6.*f free energy: train %.3f, valid %.3f, gap %.3f",
                     updates % hm_trainer_updates_per_epoch(job->trainer) ? 2 : 0, epochs, train,
                     valid, valid - train);
        return HM_OK;
    }
    json_t *report =
        json_pack("{sI sf sf sf sf}", "updates", (json_int_t)updates, "epochs", epochs,
                  "train_free_energy", train, "valid_free_energy", valid, "gap", valid - train);
    return json_array_append_new(job->reports, report) == 0 ? HM_OK : OUT_OF_MEMORY();
}

static uint64_t divide_up(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

static hm_status run_updates(const training *job)
{
    hm_trainer *trainer = job->trainer;
    const uint64_t total = hm_trainer_updates_total(trainer);
    const uint64_t epoch = hm_trainer_updates_per_epoch(trainer);
    const uint64_t interval =
        job->valid ? epoch * divide_up(divide_up(total, epoch), MAX_REPORTS) : total;
    progress work = start_progress("update", total);
    for (uint64_t done = 0; done < total;) {
        TRY(hm_trainer_advance(trainer, interval - done % interval));
        done = hm_trainer_updates_done(trainer);
        if (job->valid && (done % interval == 0 || done == total))
            TRY(report_free_energy(job));
        show_progress(&work, done);
    }
    return HM_OK;
}

static hm_status save_trained(hm_trainer *trainer, const char *path)
{
    hm_model *model = NULL;
    TRY(hm_trainer_model(trainer, &model));
    const hm_status status = save_model(model, path);
    hm_model_free(model);
    return status;
}

static hm_status train(training *job)
{
    const invocation *call = job->call;
    const char *valid = call->flags[FLAG_VALID];
    if (valid && strcmp(valid, "-") == 0 && strcmp(call->operands[0], "-") == 0)
        return FAIL(HM_ERROR_USAGE, "standard input can be read only once; give --valid a file");
    TRY(check_output(call));
    TRY(hm_data_read(call->operands[0], call->options, NULL, &job->data));
    TRY(hm_trainer_create(job->data, call->options, &job->trainer));
    if (valid)
        TRY(read_valid(job));

    const char *device = hm_trainer_device(job->trainer);
    const char *kernel = hm_trainer_kernel(job->trainer);
    const uint64_t updates = hm_trainer_updates_total(job->trainer);
    char hidden[VALUE_SIZE];
    TRY(hm_options_get(call->options, "hidden", hidden, sizeof hidden));
    note("Training %zu x %s units on %zu rows (device: %s, kernel: %s)", hm_data_columns(job->data),
         hidden, hm_data_rows(job->data), device, kernel);

    const double start = seconds_now();
    TRY(run_updates(job));
    const double seconds = seconds_now() - start;
    TRY(save_trained(job->trainer, output_path(call)));
    note("Wrote %s after %" PRIu64 " updates in %.2f s", output_path(call), updates, seconds);
    if (!call->flags[FLAG_JSON])
        return HM_OK;
    return print_json(json_pack("{ss ss sI sf sO*}", "device", device, "kernel", kernel, "updates",
                                (json_int_t)updates, "seconds", seconds, "validation",
                                job->reports));
}

static hm_status run(const invocation *call)
{
    training job = {.call = call};
    const hm_status status = train(&job);
    json_decref(job.reports);
    hm_trainer_free(job.trainer);
    hm_data_free(job.valid);
    hm_data_free(job.data);
    return status;
}

const verb train_verb = {
    .name = "train",
    .usage = "DATA -o MODEL [OPTIONS]",
    .summary = "train a model on a data file",
    .description = "Trains an RBM by contrastive divergence, and saves it as safetensors.\n"
                   "DATA is IDX, .npy or rows of text, gzipped or not, or - for standard input.\n"
                   "Its values are 0 and 1, or probabilities between them.\n",
    .examples = "  harmonium train images.idx.gz --hidden 500 -o model.safetensors\n"
                "  harmonium train counts.csv --threshold 0 -k 10 -o model.safetensors\n"
                "  harmonium train a.npy --valid b.npy --epochs 50 -o model.safetensors\n",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {[FLAG_OUTPUT] = true, [FLAG_VALID] = true},
    .groups = HM_OPTIONS_TRAINING | HM_OPTIONS_DATA | HM_OPTIONS_DEVICE,
    .run = run,
};
