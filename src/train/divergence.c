#include "train/divergence.h"

#include "backend/sampling.h"
#include "train/replicas.h"

static void sample(hm_backend *backend, const hm_rbm *rbm, int target, uint32_t rows,
                   const hm_units *from, const hm_units *to, bool probabilities)
{
    const hm_activation job = {
        .target = target, .rows = rows, .from = from, .to = to, .probabilities = probabilities};
    hm_activate(backend, rbm, &job);
}

void hm_gibbs_sweeps(hm_backend *backend, const hm_rbm *rbm, const hm_sweeping *job)
{
    if (job->sweeps > 1 && rbm->kind == HM_VISIBLE_BINARY && backend->ops->sweep &&
        backend->ops->sweep(backend, rbm, job))
        return;
    const hm_units *visible = &job->chain[HM_VISIBLE];
    const hm_units *hidden = &job->chain[HM_HIDDEN];
    for (uint32_t sweep = 0; sweep < job->sweeps; sweep++) {
        sample(backend, rbm, HM_VISIBLE, job->rows, sweep ? hidden : job->start, visible, false);
        sample(backend, rbm, HM_HIDDEN, job->rows, visible, hidden, false);
    }
}

void hm_contrastive_divergence(hm_backend *backend, const hm_run *run, uint32_t index,
                               const hm_statistics *statistics)
{
    const hm_rbm *rbm = run->rbm;
    const hm_step step = run->steps[index];
    hm_units batch = run->batches;
    batch.first_lane = index * run->batch_lanes;
    const hm_units *visible = &run->chain[HM_VISIBLE];
    const hm_units *hidden = &run->chain[HM_HIDDEN];

    /* Positive phase: the hidden units, given the data. */
    if (rbm->kind == HM_VISIBLE_GAUSSIAN)
        hm_gather_reals(backend, run->source, run->first_update + index, &batch);
    sample(backend, rbm, HM_HIDDEN, step.rows[HM_POSITIVE], &batch, &run->data_hidden, true);

    /* Negative phase: k Gibbs sweeps, from the data (CD) or from where the chains stopped (PCD).
     * Parallel tempering makes them with all replicas, and then one more with the coldest. */
    const uint32_t chains = step.rows[HM_NEGATIVE];
    const hm_units *start = run->persistent ? hidden : &run->data_hidden;
    if (run->replicas.temperatures)
        hm_replica_sweeps(backend, rbm, &run->replicas, run->chain,
                          (run->first_update + index) * run->k, run->k);
    else
        hm_gibbs_sweeps(backend, rbm, &(hm_sweeping){chains, run->k - 1, start, run->chain});
    sample(backend, rbm, HM_VISIBLE, chains, run->k > 1 ? hidden : start, visible, false);
    sample(backend, rbm, HM_HIDDEN, chains, visible, hidden, true);

    /* The gradient is <v h'> over the data less <v h'> over the chains. */
    const hm_phase phases[2] = {{&batch, &run->data_hidden}, {visible, hidden}};
    hm_learn(backend, rbm, phases, step, statistics);
}
