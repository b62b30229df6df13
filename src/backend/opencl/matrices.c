/* Launches the operations on real matrices. */
#include "backend/matrices.h"
#include "backend/opencl/opencl.h"

/* Of the largest square work-group. */
static size_t side(const hm_cl *cl)
{
    return (size_t)1 << __builtin_ctz(cl->group) / 2;
}

cl_kernel hm_cl_dense_kernel(hm_cl *cl)
{
    return hm_cl_kernel(cl, "portable/dense.cl", "multiply", "-DSIDE=%zu -DGROUP=%zu", side(cl),
                        side(cl) * side(cl));
}

void hm_cl_multiply(hm_backend *backend, const hm_multiplication *job)
{
    hm_cl *cl = (hm_cl *)backend;
    const size_t tile = 2 * side(cl);
    HM_LAUNCH(cl, hm_cl_dense_kernel(cl),
              hm_ceil_div(job->shape.rows, tile) * hm_ceil_div(job->shape.columns, tile),
              side(cl) * side(cl), HM_VALUE(job->shape), HM_BUFFER(job->left),
              HM_BUFFER(job->right), HM_BUFFER(job->amaxes), HM_BUFFER(job->outputs),
              HM_BUFFER(job->biases), HM_BUFFER(job->values), HM_BUFFER(job->velocities),
              HM_BUFFER(job->squares));
}

void hm_cl_softmax_errors(hm_backend *backend, const hm_softmax_job *job)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_softmax_shape shape = {job->rows, job->pitch, job->groups, job->amax};
    HM_PERFORM(cl, softmax_errors, HM_CL_ANY,
               hm_ceil_div((size_t)job->rows * job->groups, cl->group), shape,
               HM_IN(job->starts.handle), HM_IN(job->targets.handle), HM_OUT(job->errors.handle),
               HM_OUT(job->amaxes.handle));
}
