/* Runs a training.
 *
 * A device with a queue gets many updates at once, a "run", and reports only afterwards that a
 * weight outgrew the grid or that a wait timed out. The trainer then returns to the snapshot taken
 * before the run and goes on more carefully, so the result is that of checking after every update.
 */
#include "base/clock.h"
#include "base/error.h"
#include "train/divergence.h"
#include "train/schedule.h"
#include "train/trainer.h"

#include <inttypes.h>

static const double ADVANCE_SECONDS = .1;
static const double RUN_SECONDS = .03; /* a display's driver may end a much longer launch */
enum { RUN_GROWTH = 8 };

void hm_trainer_prepare(hm_trainer *trainer, uint32_t count)
{
    hm_gathering *gathering = &trainer->gathering;
    gathering->first_update = trainer->done;
    gathering->count = count;
    trainer->backend->ops->gather(trainer->backend, gathering);
    for (uint32_t i = 0; i < count; i++)
        trainer->steps[i] =
            hm_scheduled_step(&trainer->options, gathering->order, trainer->done + i);
    trainer->run.steps = trainer->steps;
    trainer->run.first_update = trainer->done;
    trainer->run.count = count;
}

static void copy_state(hm_trainer *trainer, bool restore)
{
    hm_backend *backend = trainer->backend;
    hm_named_buffer state[HM_STATE_BUFFERS];
    hm_trainer_state(trainer, state);
    for (int i = 0; i < HM_STATE_BUFFERS; i++) {
        if (!state[i].buffer.size)
            continue;
        if (restore)
            backend->ops->copy(backend, state[i].buffer, trainer->snapshot[i]);
        else
            backend->ops->copy(backend, trainer->snapshot[i], state[i].buffer);
    }
    if (restore)
        backend->ops->quantize(backend, &trainer->rbm);
}

static hm_status widen_grid(hm_trainer *trainer)
{
    const hm_status status = hm_rbm_fit_grid(trainer->backend, &trainer->rbm);
    if (status == HM_ERROR_DIVERGED) {
        trainer->backend->status = status;
        return HM_FAIL(status, "training diverged at update %" PRIu64 ": %s; lower --rate (now %g)",
                       trainer->done, hm_last_error(), trainer->options.rate);
    }
    return status;
}

/* Sizes the next run from how long this one took. */
static void pace(hm_trainer *trainer, uint32_t count, double seconds)
{
    const double fitting = fmin(count * RUN_SECONDS / seconds, (double)count * RUN_GROWTH);
    if (fitting > trainer->run_length || seconds > RUN_SECONDS)
        trainer->run_length = (uint32_t)fmax(1, fmin(fitting, trainer->capacity));
}

/* Makes `count` updates, or none if the run must be redone. */
static hm_status try_run(hm_trainer *trainer, uint32_t count)
{
    hm_backend *backend = trainer->backend;
    const double start = hm_seconds();
    if (backend->queued)
        copy_state(trainer, false);
    hm_trainer_prepare(trainer, count);
    if (trainer->run.replicas.temperatures || !backend->ops->train ||
        !backend->ops->train(backend, &trainer->run))
        for (uint32_t i = 0; i < count; i++)
            hm_contrastive_divergence(backend, &trainer->run, i, &trainer->statistics);
    uint32_t events = 0;
    HM_TRY(hm_finish(backend, &events));

    if (events & HM_TIMED_OUT || (events & HM_OUTGROWN && count > 1)) {
        copy_state(trainer, true);
        trainer->run_length = 1;
        return backend->status;
    }
    trainer->done += count;
    pace(trainer, count, hm_seconds() - start);
    return events & HM_OUTGROWN ? widen_grid(trainer) : HM_OK;
}

hm_status hm_trainer_advance(hm_trainer *trainer, uint64_t limit)
{
    const uint64_t first = trainer->done;
    const uint64_t left = trainer->options.updates - first;
    const uint64_t end = first + (limit < left ? limit : left);
    const double deadline = hm_seconds() + ADVANCE_SECONDS;
    while (trainer->done < end && (trainer->done == first || hm_seconds() < deadline)) {
        const uint64_t wanted = end - trainer->done;
        HM_TRY(try_run(trainer, wanted < trainer->run_length ? wanted : trainer->run_length));
    }
    return trainer->backend->status;
}
