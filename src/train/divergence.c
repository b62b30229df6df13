/* The gradient is <v h'> over the data less <v h'> over the chains. */
#include "train/divergence.h"

#include "ranks/reduce.h"
#include "sampling/sweeps.h"
#include "train/normal.h"

static const float RESHAPING = .1F;

static void sample(const hm_learner *learner, int target, uint32_t rows, const hm_units *from,
                   const hm_units *to)
{
    const hm_activation job = {target, rows, from, to, .probabilities = target == HM_HIDDEN};
    hm_activate(learner->backend, &learner->rbm, &job);
}

/* k Gibbs sweeps, from the data (CD) or from where the chains stopped (PCD). Parallel tempering
 * makes them with all replicas, and then one more with the coldest. Trajectory tempering first
 * offers each chain a sample of the last rung. */
static void negative_phase(const hm_learner *learner, uint64_t update, uint32_t chains)
{
    hm_backend *backend = learner->backend;
    const hm_run *run = &learner->run;
    const hm_units *visible = &run->chain[HM_VISIBLE];
    const hm_units *hidden = &run->chain[HM_HIDDEN];
    const hm_units *start = run->persistent ? hidden : &run->data_hidden;
    const uint64_t key = hm_stream_key(learner->options.seed, learner->layer, HM_STREAM_OFFERS);
    if (learner->trajectory)
        hm_reservoir_offer(&learner->trajectory->reservoir, hm_hash(key, update));
    if (learner->replicas.temperatures)
        hm_replica_sweeps(backend, run->rbm, &learner->replicas, run->chain, update * run->k,
                          run->k);
    else
        hm_gibbs_sweeps(backend, run->rbm, &(hm_sweeping){chains, run->k - 1, start, run->chain});
    sample(learner, HM_VISIBLE, chains, run->k > 1 ? hidden : start, visible);
    sample(learner, HM_HIDDEN, chains, visible, hidden);
}

void hm_sample_phases(const hm_learner *learner, uint32_t index, hm_units *batch,
                      hm_phase phases[2])
{
    const hm_run *run = &learner->run;
    const uint32_t *rows = run->steps[index].rows;
    *batch = run->batches;
    batch->first_lane = hm_gathers_singly(learner) ? 0 : index * run->batch_lanes;
    if (learner->imputer.sweeps)
        *batch = learner->imputer.visible;
    if (rows[HM_POSITIVE] && learner->imputer.sweeps)
        hm_impute(learner->backend, run->rbm, &learner->imputer, &learner->gathering,
                  run->first_update + index, &run->data_hidden);
    else if (rows[HM_POSITIVE] && hm_gathers_singly(learner))
        hm_gather_batch(learner->backend, run->rbm, &learner->gathering, run->first_update + index);
    if (rows[HM_POSITIVE])
        sample(learner, HM_HIDDEN, rows[HM_POSITIVE], batch, &run->data_hidden);
    if (rows[HM_NEGATIVE])
        negative_phase(learner, run->first_update + index, rows[HM_NEGATIVE]);
    phases[HM_POSITIVE] = (hm_phase){batch, &run->data_hidden};
    phases[HM_NEGATIVE] = (hm_phase){&run->chain[HM_VISIBLE], &run->chain[HM_HIDDEN]};
}

void hm_sum_statistics(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                       hm_step step, const hm_statistics *statistics)
{
    for (int phase = 0; hm_is_real(rbm) && phase < 2; phase++) {
        const hm_multiplication pairs = hm_pair_product(rbm, phases, step, phase, statistics);
        backend->ops->multiply(backend, &pairs);
    }
    backend->ops->statistics(backend, rbm, phases, step, statistics);
}

/* A shape follows the weights at a fraction of their pace. Adam's steps are longer than its rate.
 */
static void reshape(const hm_learner *learner, const hm_phase phases[2], hm_step step)
{
    if (!learner->half_sums.size)
        return;
    hm_backend *backend = learner->backend;
    const hm_side *side = &learner->rbm.sides[HM_HIDDEN];
    const float pace = fminf(1, step.rate * (step.adam ? 10 : 1) / (1 - step.momentum));
    const uint32_t rows = step.rows[HM_POSITIVE];
    hm_reshaping_job job = {
        {side->blocks->kind, HM_SUMMING | HM_MOVING, side->blocks->items,
         learner->rbm.stride[HM_HIDDEN], .per_row = {step.per_row[0], step.per_row[1]},
         side->value_scale, hm_flush(RESHAPING * pace, HM_TINY),
         rows > 1 ? (float)rows / (float)(rows - 1) : 0},
        phases[HM_POSITIVE].hidden->values.handle,
        phases[HM_NEGATIVE].hidden->values.handle,
        learner->half_sums.handle,
        side->shapes.handle,
    };
    for (int phase = 0; phase < 2; phase++)
        job.shape.rows[phase] = hm_cut_share(learner->shares[phase], step.rows[phase]).own;
    if (!hm_alone(backend)) {
        job.shape.work = HM_SUMMING;
        backend->ops->reshape(backend, &job);
        hm_all_reduce_sums(backend, learner->half_sums);
        job.shape.work = HM_MOVING;
    }
    backend->ops->reshape(backend, &job);
}

void hm_update(const hm_learner *learner, const hm_phase phases[2], hm_step step,
               const hm_statistics *statistics)
{
    hm_backend *backend = learner->backend;
    const hm_rbm *rbm = &learner->rbm;
    const hm_gradient *gradient = &learner->gradient;
    reshape(learner, phases, step);
    if (!gradient->matrix.size) {
        backend->ops->update(backend, rbm, step, statistics);
        return;
    }
    backend->ops->gradient(backend, rbm, step, statistics, gradient);
    if (learner->penalty.strengths.size)
        backend->ops->penalize(backend, rbm, &learner->penalty, gradient);
    hm_damp(backend, rbm, &learner->damping, gradient);
    backend->ops->ascend(backend, rbm, step, statistics, gradient);
}

void hm_learn(const hm_learner *learner, const hm_phase phases[2], hm_step step)
{
    hm_backend *backend = learner->backend;
    const hm_rbm *rbm = &learner->rbm;
    const hm_statistics *statistics = &learner->statistics;
    if (hm_both_real(rbm))
        step.rate = hm_normal_rate(learner, phases[HM_POSITIVE], step);
    if (backend->ops->learn && hm_alone(backend) && !learner->gradient.matrix.size &&
        backend->ops->learn(backend, rbm, phases, step, statistics)) {
        reshape(learner, phases, step);
        return;
    }
    hm_step own = step;
    hm_share shares[2];
    for (int phase = 0; phase < 2; phase++) {
        shares[phase] = hm_cut_share(learner->shares[phase], step.rows[phase]);
        own.rows[phase] = shares[phase].own ? shares[phase].own : 1; /* back ends need a row */
    }
    hm_sum_statistics(backend, rbm, phases, own, statistics);
    if (!hm_alone(backend))
        hm_all_reduce_statistics(backend, rbm, step, shares, statistics);
    hm_update(learner, phases, step, statistics);
}
