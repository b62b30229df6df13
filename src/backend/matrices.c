/* The definition of the operations on real matrices, in plain C. */
#include "backend/matrices.h"

#include <stdatomic.h>

hm_multiplication hm_pair_product(const hm_rbm *rbm, const hm_phase phases[2], hm_step step,
                                  int phase, const hm_statistics *statistics)
{
    const uint32_t *stride = rbm->stride;
    const hm_units *visible = phases[phase].visible;
    return (hm_multiplication){
        .shape = {.rows = rbm->units[HM_VISIBLE],
                  .columns = rbm->units[HM_HIDDEN],
                  .terms = step.rows[phase],
                  .left = {stride[HM_VISIBLE], true, hm_statistics_scale(rbm, visible),
                           .first = visible->first_lane * HM_LANE * stride[HM_VISIBLE]},
                  .right = {stride[HM_HIDDEN], .scale = 1 / rbm->reals.steps[HM_HIDDEN]},
                  .finish = HM_SUMS,
                  .pitch = stride[HM_HIDDEN],
                  .amax = HM_NO_AMAX,
                  .first_row = phase * stride[HM_VISIBLE]},
        .left = visible->values,
        .right = phases[phase].hidden->means,
        .outputs = statistics->pairs,
    };
}

void hm_host_raise_amax(hm_buffer amaxes, uint32_t index, uint32_t amax)
{
    if (index == HM_NO_AMAX)
        return;
    _Atomic uint32_t *shared = (_Atomic uint32_t *)amaxes.handle + index;
    uint32_t known = atomic_load(shared);
    while (known < amax && !atomic_compare_exchange_weak(shared, &known, amax))
        ;
}

void hm_reference_multiply(hm_backend *backend, const hm_multiplication *job)
{
    if (backend->status != HM_OK)
        return;
    const hm_dense_shape *shape = &job->shape;
    const float *left = job->left.handle;
    const float *right = job->right.handle;
    const hm_range left_range = hm_range_of(shape->left, job->amaxes.handle);
    const hm_range right_range = hm_range_of(shape->right, job->amaxes.handle);
    const float unit = hm_sum_unit(left_range, right_range);
    for (uint32_t row = 0; row < shape->rows; row++)
        for (uint32_t column = 0; column < shape->columns; column++) {
            int64_t sum = 0;
            for (uint32_t term = 0; term < shape->terms; term++)
                sum += (int64_t)hm_round_into(left_range, left[hm_place(shape->left, row, term)]) *
                       hm_round_into(right_range, right[hm_place(shape->right, term, column)]);
            if (hm_keeps_sums(shape)) {
                ((int64_t *)job->outputs.handle)[hm_sum_place(shape, row, column)] = sum;
                continue;
            }
            float x = (float)sum;
            const uint32_t amax = hm_finish_sums(shape, hm_host_arrays(job), unit,
                                                 hm_strip_at(shape, row, column, 1), &x);
            hm_host_raise_amax(job->amaxes, shape->amax, amax);
        }
}

void hm_host_softmax_errors(hm_backend *backend, const hm_softmax_job *job)
{
    if (backend->status != HM_OK)
        return;
    const uint32_t *starts = job->starts.handle;
    for (size_t row = 0; row < job->rows; row++)
        for (uint32_t group = 0; group < job->groups; group++) {
            const size_t at = row * job->pitch + starts[group];
            const uint32_t amax = hm_softmax_errors((float *)job->errors.handle + at,
                                                    (const float *)job->targets.handle + at,
                                                    starts[group + 1] - starts[group]);
            hm_host_raise_amax(job->amaxes, job->amax, amax);
        }
}
