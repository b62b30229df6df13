#include "training.h"

#include "console.h"
#include "files.h"
#include "ranks.h"

#include <inttypes.h>

void note_best(const curves *watch)
{
    if (watch->best)
        note("Keeping the %s of update %" PRIu64 ", which did best on the held-out rows",
             trains_stack(watch->trainer) ? "layer" : "model", watch->best_updates);
}

static hm_status run_updates(training *job, const training_steps *steps)
{
    hm_trainer *trainer = job->trainer;
    const uint64_t total = hm_trainer_updates_total(trainer);
    const uint64_t first = hm_trainer_updates_done(trainer);
    progress work = start_progress("update", total);
    work.first = first;
    bool stop = false;
    if (first == total) { /* resumed at its end */
        TRY(json_array_size(job->watch.reports) ? save_log(&job->watch) : report(&job->watch));
        return keep_checkpoint(&job->plan, &job->watch, &stop);
    }
    for (uint64_t done = first; done < total && !stop && !out_of_patience(&job->watch);) {
        if (!updates_to_report(&job->watch))
            TRY(steps->next_layer(job));
        const uint64_t to_report = updates_to_report(&job->watch);
        const uint64_t to_checkpoint = updates_to_checkpoint(&job->plan, done);
        const uint64_t due = done + to_report;
        TRY(hm_trainer_advance(trainer, to_report < to_checkpoint ? to_report : to_checkpoint));
        done = hm_trainer_updates_done(trainer);
        if (done == due)
            TRY(report(&job->watch));
        TRY(keep_checkpoint(&job->plan, &job->watch, &stop));
        show_progress(&work, done);
    }
    return HM_OK;
}

static hm_status save_trained(const training *job, const char *path)
{
    note_best(&job->watch);
    if (job->watch.best)
        return save_model(job->watch.best, path);
    hm_model *model = NULL;
    TRY(hm_trainer_model(job->trainer, &model));
    const hm_status status = save_model(model, path);
    hm_model_free(model);
    return status;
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

/* A signal takes effect on release, once the checkpoint is saved. */
static hm_status run_until_stopped(training *job, const training_steps *steps)
{
    hold_signals(job->plan.path);
    hm_status status = steps->announce(job);
    if (status == HM_OK)
        status = run_updates(job, steps);
    if (status != HM_OK && interrupted())
        print_error();
    release_signals();
    return status;
}

static hm_status train(training *job, const training_steps *steps)
{
    const invocation *call = job->call;
    TRY(check_curves(call));
    TRY(check_output(call));
    TRY(plan_checkpoints(call, &job->plan));
    const char *resume = call->flags[FLAG_RESUME];
    if (resume)
        TRY(hm_model_load(resume, &job->resumed));
    TRY(steps->prepare(job));
    TRY(start_curves(call, job->trainer, job->data, steps->measure, &job->watch));
    if (resume)
        TRY(recall_curves(&job->watch, &job->resumed));

    TRY(note_devices(hm_trainer_device(job->trainer), hm_trainer_kernel(job->trainer)));

    const double start = seconds_now();
    TRY(run_until_stopped(job, steps));
    const double seconds = seconds_now() - start;
    const uint64_t updates = hm_trainer_updates_done(job->trainer);
    TRY(save_trained(job, output_path(call)));
    note("Wrote %s after %" PRIu64 " updates in %.2f s", output_path(call), updates, seconds);
    if (steps->conclude && leads())
        TRY(steps->conclude(job));
    return call->flags[FLAG_JSON] ? print_summary(job, seconds) : HM_OK;
}

hm_status run_training(const invocation *call, const training_steps *steps)
{
    training job = {.call = call};
    const hm_status status = train(&job, steps);
    release_curves(&job.watch);
    hm_model_free(job.base);
    hm_model_free(job.resumed);
    hm_trainer_free(job.trainer);
    hm_labels_free(job.labels);
    hm_data_free(job.data);
    return status;
}
