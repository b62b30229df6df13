/* Runs the training of a layer.
 *
 * A device with a queue gets many updates at once, a "run", and reports only afterwards that a
 * weight or a value outgrew its grid or that a wait timed out. The learner then returns to the
 * snapshot taken before the run and goes on more carefully, so the result is that of checking after
 * every update. Ranks meet in every update, so theirs are runs of one.
 */
#include "base/clock.h"
#include "base/error.h"
#include "sampling/sweeps.h"
#include "train/divergence.h"
#include "train/learner.h"
#include "train/schedule.h"

#include <inttypes.h>

/* Of the hidden biases' steps, under trajectory tempering. A bias that runs ahead of its weights
 * switches its unit off for good. */
static const float RESTRAINT = .875F;

void hm_learner_prepare(hm_learner *learner, uint64_t first, uint32_t count)
{
    hm_gathering *gathering = &learner->gathering;
    gathering->first_update = first;
    gathering->count = count;
    if (gathering->order.batch && !hm_gathers_singly(learner))
        learner->backend->ops->gather(learner->backend, gathering);
    for (uint32_t i = 0; i < count; i++) {
        hm_step *step = &learner->steps[i];
        *step = hm_scheduled_step(&learner->options, gathering->order, first + i);
        if (learner->trajectory && learner->options.rate > 0) { /* a short batch is noisier */
            const double rows = fmin(hm_whole_batch(gathering->order), gathering->order.rows);
            const double factor = hm_course_rate(&learner->trajectory->course) /
                                  learner->options.rate * step->rows[HM_POSITIVE] / rows;
            step->rate = hm_flush((float)(step->rate * factor), HM_TINY);
            step->restraint = RESTRAINT;
        }
    }
    learner->run.steps = learner->steps;
    learner->run.first_update = first;
    learner->run.count = count;
}

static void copy_state(hm_learner *learner, bool restore)
{
    hm_backend *backend = learner->backend;
    hm_named_buffer state[HM_STATE_BUFFERS];
    hm_learner_state(learner, state);
    for (int i = 0; i < HM_STATE_BUFFERS; i++) {
        if (!state[i].buffer.size)
            continue;
        if (restore)
            backend->ops->copy(backend, state[i].buffer, learner->snapshot[i]);
        else
            backend->ops->copy(backend, learner->snapshot[i], state[i].buffer);
    }
    if (restore)
        backend->ops->quantize(backend, &learner->rbm);
}

/* The weights' grid can widen, but a real value that left its own is past saving. */
static hm_status answer(hm_learner *learner, uint32_t events)
{
    if (learner->trajectory && events & HM_RUNAWAY)
        return hm_trajectory_step_back(learner);
    const hm_status status =
        events & HM_RUNAWAY ? HM_FAIL(HM_ERROR_DIVERGED,
                                      "a chain's value is more than %.0f deviations from its mean",
                                      hm_value_limit(&learner->rbm))
                            : hm_rbm_fit_grid(learner->backend, &learner->rbm);
    if (status == HM_ERROR_DIVERGED) {
        learner->backend->status = status;
        return HM_FAIL(status, "training diverged at update %" PRIu64 ": %s; lower --rate (now %g)",
                       learner->done, hm_last_error(), learner->options.rate);
    }
    return status;
}

static bool run_fused(const hm_learner *learner)
{
    hm_backend *backend = learner->backend;
    return backend->ops->train && !learner->replicas.temperatures &&
           !learner->gradient.matrix.size && !learner->trajectory && !hm_gathers_singly(learner) &&
           backend->ops->train(backend, &learner->run);
}

static void queue_updates(hm_learner *learner, uint64_t first, uint32_t count)
{
    hm_learner_prepare(learner, first, count);
    for (uint32_t i = run_fused(learner) ? count : 0; i < count; i++) {
        hm_units batch;
        hm_phase phases[2];
        hm_sample_phases(learner, i, &batch, phases);
        hm_variance_learn(learner, phases[HM_POSITIVE], learner->steps[i], first + i);
        hm_learn(learner, phases, learner->steps[i]);
    }
}

/* Makes `count` updates, or none if the run must be redone. */
static hm_status try_run(hm_learner *learner, uint32_t count)
{
    hm_backend *backend = learner->backend;
    const double start = hm_seconds();
    if (backend->queued)
        copy_state(learner, false);
    for (uint32_t made = 0; made < count; made += learner->capacity)
        queue_updates(learner, learner->done + made, hm_smaller(learner->capacity, count - made));
    uint32_t events = 0;
    HM_TRY(hm_finish(backend, &events));

    if (events & HM_TIMED_OUT || (events && count > 1)) {
        copy_state(learner, true);
        learner->run_length = 1;
        return backend->status;
    }
    learner->done += count;
    learner->run_length =
        hm_pace(learner->run_length, learner->longest_run, count, hm_seconds() - start);
    return events ? answer(learner, events) : HM_OK;
}

/* Makes one update with the other ranks, or none if this one's sampling must be redone. */
static hm_status try_together(hm_learner *learner)
{
    hm_backend *backend = learner->backend;
    if (backend->queued)
        copy_state(learner, false);
    hm_learner_prepare(learner, learner->done, 1);
    const hm_step step = learner->steps[0];
    for (int phase = 0; phase < 2; phase++)
        learner->steps[0].rows[phase] = hm_cut_share(learner->shares[phase], step.rows[phase]).own;
    hm_units batch;
    hm_phase phases[2];
    hm_sample_phases(learner, 0, &batch, phases);
    uint32_t events = 0;
    HM_TRY(hm_finish(backend, &events));
    if (events & HM_TIMED_OUT) {
        copy_state(learner, true);
        return backend->status;
    }
    if (learner->trajectory && hm_is_real(&learner->rbm))
        HM_TRY(hm_join_events(backend, &events)); /* all ranks step back together */
    if (!events || learner->trajectory) {
        const uint32_t earlier = events;
        hm_variance_learn(learner, phases[HM_POSITIVE], step, learner->done);
        hm_learn(learner, phases, step);
        HM_TRY(hm_finish(backend, &events));
        events |= earlier;
    }
    learner->done++;
    return events ? answer(learner, events) : HM_OK;
}

hm_status hm_learner_advance(hm_learner *learner, uint64_t limit)
{
    const uint64_t first = learner->done;
    const uint64_t left = learner->options.updates - first;
    uint64_t wanted = limit < left ? limit : left;
    const uint64_t to_review = HM_REVIEW_UPDATES - first % HM_REVIEW_UPDATES;
    if (learner->trajectory && wanted && !learner->trajectory->course.frozen)
        HM_TRY(hm_trajectory_start(learner));
    wanted = learner->trajectory && to_review < wanted ? to_review : wanted;
    if (learner->variance && wanted)
        HM_TRY(hm_variance_prepare(learner, &wanted));
    while (wanted && learner->done == first)
        HM_TRY(hm_alone(learner->backend)
                   ? try_run(learner, hm_smaller(wanted, learner->run_length))
                   : try_together(learner));
    const uint64_t made = learner->done - first;
    if (learner->trajectory && made && (made == to_review || made == left))
        return hm_trajectory_review(learner);
    return learner->backend->status;
}
