/* harmonium train */
#include "checkpoints.h"
#include "command.h"
#include "console.h"
#include "curves.h"
#include "files.h"

#include <inttypes.h>

typedef struct {
    const invocation *call;
    hm_data *data;
    hm_trainer *trainer;
    curves watch;
    checkpoints plan;
    hm_model *resumed; /* the checkpoint as a model */
} training;

/* With the settings that may have been chosen from the data. */
static hm_status announce(const training *job)
{
    const hm_options *options = hm_trainer_options(job->trainer);
    char hidden[VALUE_SIZE];
    char k[VALUE_SIZE];
    char rate[VALUE_SIZE];
    TRY(hm_options_get(options, "hidden", hidden, sizeof hidden));
    TRY(hm_options_get(options, "k", k, sizeof k));
    TRY(hm_options_get(options, "rate", rate, sizeof rate));
    note("Training %zu x %s units on %zu rows with --updates %" PRIu64
         " -k %s --rate %s (device: %s, kernel: %s)",
         hm_data_columns(job->data), hidden, hm_data_rows(job->data),
         hm_trainer_updates_total(job->trainer), k, rate, hm_trainer_device(job->trainer),
         hm_trainer_kernel(job->trainer));
    return HM_OK;
}

static hm_status run_updates(training *job)
{
    hm_trainer *trainer = job->trainer;
    const uint64_t total = hm_trainer_updates_total(trainer);
    const uint64_t interval = report_interval(&job->watch);
    const uint64_t first = hm_trainer_updates_done(trainer);
    progress work = start_progress("update", total);
    work.first = first;
    bool stop = false;
    if (first == total) { /* resumed at its end */
        TRY(json_array_size(job->watch.reports) ? save_log(&job->watch) : report(&job->watch));
        return keep_checkpoint(&job->plan, &job->watch, &stop);
    }
    for (uint64_t done = first; done < total && !stop;) {
        const uint64_t to_report = interval - done % interval;
        const uint64_t to_checkpoint = updates_to_checkpoint(&job->plan, done);
        TRY(hm_trainer_advance(trainer, to_report < to_checkpoint ? to_report : to_checkpoint));
        done = hm_trainer_updates_done(trainer);
        if (done % interval == 0 || done == total)
            TRY(report(&job->watch));
        TRY(keep_checkpoint(&job->plan, &job->watch, &stop));
        show_progress(&work, done);
    }
    return HM_OK;
}

static hm_status save_trained(const training *job, const char *path)
{
    if (job->watch.best) {
        note("Keeping the model of update %" PRIu64 ", whose held-out pseudo-likelihood is %.3f",
             job->watch.best_updates, job->watch.best_score);
        return save_model(job->watch.best, path);
    }
    hm_model *model = NULL;
    TRY(hm_trainer_model(job->trainer, &model));
    const hm_status status = save_model(model, path);
    hm_model_free(model);
    return status;
}

static void relay_warning(const char *text, void *context)
{
    (void)context;
    print_warning("%s", text);
}

static hm_status print_summary(const training *job, double seconds)
{
    const curves *watch = &job->watch;
    json_t *best = watch->best ? json_integer((json_int_t)watch->best_updates) : NULL;
    return print_json(json_pack("{ss ss sI sf so* sO*}", "device", hm_trainer_device(job->trainer),
                                "kernel", hm_trainer_kernel(job->trainer), "updates",
                                (json_int_t)hm_trainer_updates_done(job->trainer), "seconds",
                                seconds, "best_updates", best, "validation",
                                watch->valid ? watch->reports : NULL));
}

/* A resumed run reads its data as the checkpoint's model remembers. */
static hm_status prepare(training *job)
{
    const invocation *call = job->call;
    const char *resume = call->flags[FLAG_RESUME];
    if (resume)
        TRY(hm_model_load(resume, &job->resumed));
    TRY(hm_data_read(call->operands[0], call->options, job->resumed, &job->data));
    TRY(resume ? hm_trainer_resume(resume, job->data, call->options, &job->trainer)
               : hm_trainer_create(job->data, call->options, &job->trainer));
    TRY(start_curves(call, job->trainer, job->data, &job->watch));
    return resume ? recall_curves(&job->watch, &job->resumed) : HM_OK;
}

/* A signal takes effect on release, once the checkpoint is saved. */
static hm_status run_until_stopped(training *job)
{
    hold_signals(job->plan.path);
    hm_status status = announce(job);
    if (status == HM_OK)
        status = run_updates(job);
    if (status != HM_OK && interrupted())
        print_error();
    release_signals();
    return status;
}

static hm_status train(training *job)
{
    const invocation *call = job->call;
    TRY(check_curves(call));
    TRY(check_output(call));
    TRY(plan_checkpoints(call, &job->plan));
    TRY(prepare(job));

    const double start = seconds_now();
    TRY(run_until_stopped(job));
    const double seconds = seconds_now() - start;
    const uint64_t updates = hm_trainer_updates_done(job->trainer);
    TRY(save_trained(job, output_path(call)));
    note("Wrote %s after %" PRIu64 " updates in %.2f s", output_path(call), updates, seconds);
    if (!job->watch.best || job->watch.best_updates == updates)
        TRY(hm_trainer_diagnose(job->trainer, relay_warning, NULL));
    return call->flags[FLAG_JSON] ? print_summary(job, seconds) : HM_OK;
}

static hm_status run(const invocation *call)
{
    training job = {.call = call};
    const hm_status status = train(&job);
    release_curves(&job.watch);
    hm_model_free(job.resumed);
    hm_trainer_free(job.trainer);
    hm_data_free(job.data);
    return status;
}

const verb train_verb = {
    .name = "train",
    .usage = "DATA -o MODEL [OPTIONS]",
    .summary = "train a model on a data file",
    .description = "Trains an RBM by contrastive divergence, and saves it as safetensors.\n"
                   "DATA is a table, array or sparse matrix, gzipped or not; - is standard input.\n"
                   "Its values are 0 and 1, or probabilities between them.\n",
    .examples = "  harmonium train images.idx.gz --hidden 500 -o model.safetensors\n"
                "  harmonium train counts.csv --threshold 0 -k 10 -o model.safetensors\n"
                "  harmonium train a.npy --valid b.npy --keep-best -o model.safetensors\n",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {[FLAG_OUTPUT] = true,
              [FLAG_VALID] = true,
              [FLAG_KEEP_BEST] = true,
              [FLAG_LOG] = true,
              [FLAG_CHECKPOINT] = true,
              [FLAG_CHECKPOINT_EVERY] = true,
              [FLAG_RESUME] = true},
    .groups = HM_OPTIONS_TRAINING | HM_OPTIONS_DATA | HM_OPTIONS_DEVICE,
    .run = run,
};
