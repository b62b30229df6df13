/* A trial: one update taken apart into the back end's primitives, and then the trainer's own
 * updates, which may take fused paths. */
#include "base/error.h"
#include "data/data.h"
#include "sampling/sweeps.h"
#include "train/divergence.h"
#include "verify/transcript.h"

#include <stdlib.h>

typedef struct {
    hm_transcript *transcript;
    hm_backend *backend;
    hm_learner learner;
} trial_run;

static const char *const SIDES[] = {"visible unit", "hidden unit"};

static void witness(trial_run *run, const char *stage, const char *what, hm_buffer buffer,
                    hm_layout layout)
{
    hm_witness(run->transcript, run->backend, stage, what, buffer, buffer.size, layout);
}

static hm_layout states(const hm_rbm *rbm, int side)
{
    return (hm_layout){1, false, {"lane", SIDES[side]}, {rbm->stride[side]}};
}

static hm_layout generators(const hm_rbm *rbm, int side)
{
    return (hm_layout){4, false, {"lane", "word", SIDES[side]}, {4, rbm->stride[side]}};
}

/* New weights are too small to reach a high byte. These give sums of every size, and a few lie at
 * the grid's edge, which the next updates may cross. Real values must stay in their range. */
static hm_status enlarge_weights(trial_run *run)
{
    hm_rbm *rbm = &run->learner.rbm;
    float *weights = hm_allocate(rbm->weights.size, 1, "the weights");
    if (!weights)
        return HM_ERROR_MEMORY;
    hm_read(run->backend, weights, rbm->weights, rbm->weights.size);
    const uint32_t widest = rbm->units[0] > rbm->units[1] ? rbm->units[0] : rbm->units[1];
    const bool real = hm_is_real(rbm);
    const float most = widest > 4096 ? 4.F : 24.F;
    float factor = real ? fminf(most, 2000.F / (float)rbm->units[HM_HIDDEN]) : most;
    if (hm_both_real(rbm)) /* to a top singular value of about a half */
        factor = 50 / (sqrtf((float)rbm->units[0]) + sqrtf((float)rbm->units[1]));
    else if (rbm->sides[HM_HIDDEN].real) /* a unit may switch on all the columns that it favours */
        factor = fminf(factor, 6000.F / (float)rbm->units[HM_VISIBLE]);
    for (size_t i = 0; i < rbm->weights.size / sizeof *weights; i++) {
        weights[i] *= factor;
        if (!real && weights[i] != 0 && hm_hash32(0, (uint32_t)i) % (4 * widest) == 0)
            weights[i] = copysignf(HM_GRID_LIMIT * HM_FIRST_STEP - .02F, weights[i]);
    }
    run->backend->ops->write(run->backend, rbm->weights, weights, rbm->weights.size);
    free(weights);
    return hm_rbm_fit_grid(run->backend, rbm);
}

static void activate(trial_run *run, const char *stage, int target, uint32_t rows,
                     const hm_units *from, const hm_units *to)
{
    hm_backend *backend = run->backend;
    const hm_rbm *rbm = &run->learner.rbm;
    hm_units own = *to;
    const size_t size = to->states.size * HM_LANE * sizeof(int64_t);
    own.inputs = hm_buffer_allocate(backend, size, "the inputs");
    const hm_activation job = {target, rows, from, &own, .probabilities = true};
    hm_activate(backend, rbm, &job);
    if (!hm_fusable(rbm, target))
        hm_sum_inputs(backend, rbm, &job);
    witness(
        run, stage, "inputs", own.inputs,
        (hm_layout){8, false, {"lane", SIDES[target], "chain"}, {rbm->stride[target], HM_LANE}});
    hm_witness_units(run->transcript, backend, stage, rbm, target, to);
    hm_buffer_release(backend, &own.inputs);
}

/* Back ends gather different numbers of batches at once, so only the first counts. */
static void witness_batch(trial_run *run, const char *stage)
{
    const hm_rbm *rbm = &run->learner.rbm;
    hm_units first = run->learner.run.batches;
    const size_t cells =
        (size_t)hm_lanes(run->learner.gathering.order.batch) * rbm->stride[HM_VISIBLE];
    first.states.size = first.states.size ? cells : 0;
    first.values.size = first.values.size ? cells * HM_LANE * sizeof(float) : 0;
    hm_witness_units(run->transcript, run->backend, stage, rbm, HM_VISIBLE, &first);
}

void hm_witness_state(hm_transcript *transcript, const hm_learner *learner, const char *stage)
{
    const hm_rbm *rbm = &learner->rbm;
    hm_named_buffer state[HM_STATE_BUFFERS];
    hm_learner_state(learner, state);
    for (int i = 0; i < HM_STATE_BUFFERS; i++) {
        const int side = state[i].side;
        const hm_layout layouts[] = {
            [HM_STATES] = states(rbm, side),
            [HM_VALUES] = {4, true, {"chain", SIDES[side]}, {rbm->stride[side]}},
            [HM_GENERATORS] = generators(rbm, side),
            [HM_PARAMETERS] = {4, true, {"row", SIDES[side]}, {rbm->stride[side]}},
            [HM_WEIGHTS] = {4, true, {SIDES[HM_VISIBLE], SIDES[side]}, {rbm->stride[side]}},
            [HM_FACTORS] = {4, true, {"direction", SIDES[side]}, {learner->damping.pitch}},
        };
        if (state[i].buffer.size)
            hm_witness(transcript, learner->backend, stage, state[i].name, state[i].buffer,
                       state[i].buffer.size, layouts[state[i].kind]);
    }
}

static void learn(trial_run *run, const hm_phase phases[2], hm_step step)
{
    hm_backend *backend = run->backend;
    const hm_rbm *rbm = &run->learner.rbm;
    hm_statistics statistics;
    hm_statistics_create(backend, rbm, true, &statistics);
    hm_sum_statistics(backend, rbm, phases, step, &statistics);
    witness(run, "statistics", "pairs", statistics.pairs,
            (hm_layout){hm_is_real(rbm) ? 8 : 4,
                        false,
                        {"phase", SIDES[0], SIDES[1]},
                        {rbm->stride[0], rbm->stride[1]}});
    for (int side = 0; side < 2; side++)
        witness(run, "statistics", "units", statistics.sides[side],
                (hm_layout){8, false, {SIDES[side], "sum"}, {sizeof(hm_unit_statistics) / 8}});
    const hm_damping *damping = &run->learner.damping;
    const size_t pitch = hm_gradient_pitch(rbm->units[HM_HIDDEN]);
    hm_update(&run->learner, phases, step, &statistics);
    if (damping->count)
        witness(run, "damping", "projections", damping->projections,
                (hm_layout){4, true, {"direction", SIDES[HM_HIDDEN]}, {pitch}});
    if (run->learner.gradient.matrix.size)
        witness(run, "update", "gradient", run->learner.gradient.matrix,
                (hm_layout){4, true, {SIDES[HM_VISIBLE], SIDES[HM_HIDDEN]}, {pitch}});
    hm_statistics_release(backend, &statistics);
}

static hm_status first_update(trial_run *run)
{
    hm_backend *backend = run->backend;
    hm_rbm *rbm = &run->learner.rbm;
    const hm_run *parts = &run->learner.run;
    const hm_units *chain = parts->chain;
    hm_learner_prepare(&run->learner, run->learner.done, 1);
    const hm_step step = parts->steps[0];
    const hm_imputer *imputer = &run->learner.imputer;
    const hm_units *batch = imputer->sweeps ? &imputer->visible : &parts->batches;
    if (imputer->sweeps) {
        hm_impute(backend, rbm, imputer, &run->learner.gathering, 0, &parts->data_hidden);
        hm_witness_units(run->transcript, backend, "missing cells", rbm, HM_VISIBLE, batch);
    } else if (hm_gathers_singly(&run->learner)) {
        hm_gather_batch(backend, rbm, &run->learner.gathering, 0);
    }
    witness_batch(run, "batch");

    const uint32_t chains = step.rows[HM_NEGATIVE];
    const hm_units *start = parts->persistent ? &chain[HM_HIDDEN] : &parts->data_hidden;
    activate(run, "hidden given data", HM_HIDDEN, step.rows[0], batch, &parts->data_hidden);
    activate(run, "visible given hidden", HM_VISIBLE, chains, start, &chain[HM_VISIBLE]);
    activate(run, "hidden given visible", HM_HIDDEN, chains, &chain[HM_VISIBLE], &chain[HM_HIDDEN]);

    const hm_phase phases[2] = {{batch, &parts->data_hidden}, {&chain[0], &chain[1]}};
    learn(run, phases, step);
    hm_witness_state(run->transcript, &run->learner, "first update");
    run->learner.done = 1;
    uint32_t events = 0;
    HM_TRY(hm_finish(backend, &events));
    return events & HM_OUTGROWN ? hm_rbm_fit_grid(backend, rbm) : HM_OK;
}

static hm_status transform_rows(trial_run *run)
{
    const hm_rbm *rbm = &run->learner.rbm;
    const hm_data *data = NULL;
    HM_TRY(hm_learner_rows(&run->learner, &data));
    const uint32_t batch = run->learner.gathering.order.batch;
    const hm_rows rows = {data, 0, batch < data->rows ? batch : data->rows, 1};
    const size_t units = rbm->units[HM_HIDDEN];
    double *energies =
        hm_allocate(rows.count, sizeof(double) + units * sizeof(float), "the outputs");
    if (!energies)
        return HM_ERROR_MEMORY;
    float *probabilities = (float *)(energies + rows.count);
    hm_status status = hm_hidden_probabilities(run->backend, rbm, rows, probabilities);
    if (status == HM_OK)
        status = hm_free_energies(run->backend, rbm, rows, energies);
    if (status == HM_OK) {
        hm_witness_memory(run->transcript, run->backend, "transform", "probabilities",
                          probabilities, rows.count * units * sizeof(float),
                          (hm_layout){4, true, {"row", SIDES[HM_HIDDEN]}, {units}});
        hm_witness_memory(run->transcript, run->backend, "score", "free energies", energies,
                          rows.count * sizeof(double), (hm_layout){8, false, {"row"}, {0}});
    }
    free(energies);
    return status;
}

/* As one of several ranks would, between the slots of two others. */
static void gather_share(trial_run *run)
{
    hm_gathering share = run->learner.gathering;
    share.order.before = HM_LANE;
    share.order.after = 3;
    share.first_update = 1;
    share.count = 1;
    if (share.values.size) /* a short batch leaves the rest as it was */
        run->backend->ops->gather(run->backend,
                                  &(hm_gathering){share.cells, share.row_bytes, share.conversion,
                                                  run->learner.gathering.order, .count = 1,
                                                  .values = share.values, .ends = share.ends,
                                                  .listed = share.listed});
    run->backend->ops->gather(run->backend, &share);
    witness_batch(run, "a rank's batch");
}

static hm_status go_through(trial_run *run, const hm_trial *trial)
{
    hm_learner *learner = &run->learner;
    HM_TRY(hm_learner_init(learner, run->backend, trial->data, &trial->options, 0));
    if (learner->trajectory)
        return hm_run_trajectory_stages(run->transcript, learner);
    HM_TRY(enlarge_weights(run));
    HM_TRY(first_update(run));
    HM_TRY(hm_learner_advance(learner, 1));
    hm_witness_state(run->transcript, learner, "second update");
    learner->run_length = learner->longest_run;
    learner->capacity -= learner->capacity / 2; /* so that the run gathers twice */
    while (learner->done < learner->options.updates)
        HM_TRY(hm_learner_advance(learner, UINT64_MAX));
    hm_witness_state(run->transcript, learner, "last update");
    gather_share(run);
    HM_TRY(transform_rows(run));
    if (!learner->rbm.sides[HM_HIDDEN].real)
        HM_TRY(hm_run_stack_stages(run->transcript, learner));
    return hm_run_chain_stages(run->transcript, run->backend, &learner->rbm,
                               learner->gathering.order.batch);
}

hm_status hm_run_stages(hm_transcript *transcript, const hm_trial *trial, hm_backend *backend)
{
    trial_run run = {.transcript = transcript, .backend = backend};
    const hm_status status = go_through(&run, trial);
    hm_learner_release(&run.learner);
    return status;
}
