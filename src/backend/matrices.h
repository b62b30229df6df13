/* The operations on real matrices. cl/shared/dense.h has their arithmetic. They touch no element
 * beyond the shapes that they are given, so these matrices need no padding. */
#ifndef HM_BACKEND_MATRICES_H
#define HM_BACKEND_MATRICES_H

#include "backend/backend.h"

/* The terms are at most 2^20, and at least 1. No output may be a factor too. */
struct hm_multiplication {
    hm_dense_shape shape;
    hm_buffer left, right;
    hm_buffer amaxes; /* uint32; optional if no factor and no output has one */
    hm_buffer outputs, biases, values, velocities, squares; /* as in hm_dense_arrays */
};

/* What gives one phase's pairs in a real RBM. */
hm_multiplication hm_pair_product(const hm_rbm *rbm, const hm_phase phases[2], hm_step step,
                                  int phase, const hm_statistics *statistics);

/* Replaces inputs by hm_softmax_errors, in each group of each row. */
struct hm_softmax_job {
    uint32_t rows, pitch, groups;
    hm_buffer starts;          /* uint32 [groups + 1], the groups' first columns and the end */
    hm_buffer targets, errors; /* float [rows][pitch] */
    hm_buffer amaxes;
    uint32_t amax;
};

/* ---- For the back ends on the host ---- */

static inline hm_dense_arrays hm_host_arrays(const hm_multiplication *job)
{
    return (hm_dense_arrays){job->outputs.handle, job->biases.handle, job->values.handle,
                             job->velocities.handle, job->squares.handle};
}

/* Threads may call it at once. */
void hm_host_raise_amax(hm_buffer amaxes, uint32_t index, uint32_t amax);
void hm_host_softmax_errors(hm_backend *backend, const hm_softmax_job *job);
void hm_reference_multiply(hm_backend *backend, const hm_multiplication *job);

#endif
