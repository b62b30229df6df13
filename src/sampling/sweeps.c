#include "sampling/sweeps.h"

#include "base/error.h"

hm_multiplication hm_input_product(const hm_rbm *rbm, const hm_activation *job)
{
    const int target = job->target;
    const hm_units *from = job->from;
    const uint32_t pitch = rbm->stride[!target];
    return (hm_multiplication){
        .shape = {.rows = job->rows,
                  .columns = rbm->units[target],
                  .terms = rbm->units[!target],
                  .left = {pitch, .scale = from->value_scale,
                           .first = from->first_lane * HM_LANE * pitch},
                  .right = {rbm->stride[HM_HIDDEN], target == HM_VISIBLE, .scale = 1 / rbm->step},
                  .finish = HM_INPUTS,
                  .pitch = rbm->stride[target],
                  .amax = HM_NO_AMAX},
        .left = from->values,
        .right = rbm->weights,
        .outputs = job->to->inputs,
    };
}

void hm_sum_inputs(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    if (!rbm->sides[!job->target].real && job->from->states.handle) {
        backend->ops->inputs(backend, rbm, job);
        return;
    }
    const hm_multiplication product = hm_input_product(rbm, job);
    backend->ops->multiply(backend, &product);
}

void hm_activate(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    if (backend->ops->activate && backend->ops->activate(backend, rbm, job))
        return;
    hm_sum_inputs(backend, rbm, job);
    if (!job->energy.summed_out)
        backend->ops->draw(backend, rbm, job);
    if (job->energy.totals.handle)
        backend->ops->energy(backend, rbm, job);
}

void hm_sum_out_hidden(hm_backend *backend, const hm_rbm *rbm, uint32_t rows,
                       const hm_units *visible, const hm_units *hidden, hm_buffer totals)
{
    const hm_energy energy = {totals, .summed_out = true, .given = true};
    hm_activate(backend, rbm, &(hm_activation){HM_HIDDEN, rows, visible, hidden, .energy = energy});
}

hm_tempered_sweep hm_sweep_at(const hm_chains *chains, float beta)
{
    const hm_ladder ladder = {.beta = beta, .lanes = hm_lanes(chains->rows)};
    return (hm_tempered_sweep){chains->rows, chains->units, .tempering = {ladder, chains->base}};
}

hm_activation hm_half_sweep(const hm_tempered_sweep *sweep, int target)
{
    hm_activation half = {target, sweep->rows, &sweep->chain[!target], &sweep->chain[target],
                          .tempering = sweep->tempering};
    if (target == HM_HIDDEN)
        half.energy = (hm_energy){sweep->log_ratios, .given = true, .add = sweep->add};
    return half;
}

void hm_temper(hm_backend *backend, const hm_rbm *rbm, const hm_tempered_sweep *sweep)
{
    for (int target = HM_VISIBLE; target <= HM_HIDDEN; target++) {
        const hm_activation half = hm_half_sweep(sweep, target);
        hm_activate(backend, rbm, &half);
    }
}

void hm_gibbs_sweeps(hm_backend *backend, const hm_rbm *rbm, const hm_sweeping *job)
{
    if (job->sweeps > 1 && backend->ops->sweep && hm_fusable(rbm, HM_VISIBLE) &&
        hm_fusable(rbm, HM_HIDDEN) && backend->ops->sweep(backend, rbm, job))
        return;
    const hm_units *visible = &job->chain[HM_VISIBLE];
    const hm_units *hidden = &job->chain[HM_HIDDEN];
    for (uint32_t sweep = 0; sweep < job->sweeps; sweep++) {
        const hm_units *start = sweep ? hidden : job->start;
        hm_activate(backend, rbm, &(hm_activation){HM_VISIBLE, job->rows, start, .to = visible});
        hm_activate(backend, rbm, &(hm_activation){HM_HIDDEN, job->rows, visible, .to = hidden});
    }
}

hm_status hm_finish_chains(hm_backend *backend, const hm_rbm *rbm, uint32_t *events)
{
    HM_TRY(hm_finish(backend, events));
    if (*events & HM_RUNAWAY)
        return HM_FAIL(HM_ERROR_INPUT,
                       "the model gives values more than %.0f deviations from their means; train "
                       "it again, at a lower rate",
                       hm_value_limit(rbm));
    return HM_OK;
}
