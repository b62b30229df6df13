/* Records products of real matrices. See tape_terms.cl. */
#include "backend/matrices.h"
#include "backend/opencl/opencl.h"

enum { PACKED_STEPS = 20, NARROW = 2 * HM_SUM_COLUMNS };

static uint16_t amax_part(bool used, uint32_t index)
{
    return used ? 1U << index % HM_CL_PARTS : 0;
}

/* Packing costs a phase, so it pays if each multiprocessor has many steps, and each fragment many
 * uses. */
bool hm_cl_is_worth_packing(const hm_cl *cl, size_t rows, size_t columns, size_t terms,
                            size_t least_steps)
{
    const size_t steps = hm_ceil_div(rows, HM_SUM_ROWS) * hm_ceil_div(columns, HM_SUM_COLUMNS) *
                         hm_ceil_div(terms, HM_SUM_TERMS);
    return rows > NARROW && columns > NARROW && steps >= least_steps * cl->device.compute_units &&
           (rows + columns) * terms < cl->device.memory / 32 / HM_CL_PACKED_BUFFERS;
}

hm_buffer hm_cl_pack(hm_cl *cl, hm_packing_shape shape, hm_buffer floats, hm_buffer amaxes)
{
    const size_t outers = shape.right ? HM_SUM_COLUMNS : HM_SUM_ROWS;
    const size_t steps = hm_ceil_div(shape.outers, outers) * hm_ceil_div(shape.terms, HM_SUM_TERMS);
    const hm_buffer packed = hm_cl_scratch(cl, HM_CL_PACKED + cl->packings++ % HM_CL_PACKED_BUFFERS,
                                           2 * steps * outers * HM_SUM_TERMS);
    HM_RECORD(cl, pack_factor, HM_CL_ANY, hm_ceil_div(steps, HM_CREW / 32), shape,
              HM_IN(floats.handle),
              {amaxes.handle, amax_part(shape.rounding.scale == 0, shape.rounding.amax), 0},
              HM_OUT(packed.handle));
    return packed;
}

void hm_cl_tape_multiply(hm_backend *backend, const hm_multiplication *job)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_dense_shape *d = &job->shape;
    hm_multiply_shape shape = {
        *d, .packed = hm_cl_is_worth_packing(cl, d->rows, d->columns, d->terms, PACKED_STEPS)};
    const bool reads_rows =
        d->finish == HM_STEP_WEIGHTS || job->values.handle || (job->biases.handle && d->first_row);
    if (d->left.pitch % 4 || d->right.pitch % 4 || (d->pitch % 4 && reads_rows) ||
        (d->left.transposed && d->right.transposed) || !hm_cl_tile_product(cl, &shape)) {
        hm_cl_multiply(backend, job);
        return;
    }
    hm_buffer left = job->left;
    hm_buffer right = job->right;
    if (shape.packed) {
        left = hm_cl_pack(cl, (hm_packing_shape){d->left, false, d->rows, d->terms}, left,
                          job->amaxes);
        right = hm_cl_pack(cl, (hm_packing_shape){d->right, true, d->columns, d->terms}, right,
                           job->amaxes);
    }
    const hm_cl_operand amaxes = {job->amaxes.handle,
                                  amax_part(d->left.scale == 0, d->left.amax) |
                                      amax_part(d->right.scale == 0, d->right.amax),
                                  amax_part(d->amax != HM_NO_AMAX, d->amax)};
    const uint32_t variant = d->finish == HM_SUMS ? 0 : d->finish - HM_INPUTS;
    const uint32_t layout = d->left.transposed    ? HM_LEFT_TRANSPOSED
                            : d->right.transposed ? HM_RIGHT_TRANSPOSED
                                                  : HM_NONE_TRANSPOSED;
    const size_t pool_size = HM_POOL_WORDS * sizeof(int64_t);
    const hm_buffer pools =
        shape.sections > 1 ? hm_cl_scratch(cl, HM_CL_POOLS, cl->device.compute_units * pool_size)
                           : (hm_buffer){0};
    HM_RECORD(cl, multiply + variant * HM_LAYOUTS + layout, HM_CL_ANY, hm_cl_product_tasks(&shape),
              shape, HM_IN(left.handle), HM_IN(right.handle), amaxes, HM_OUT(job->outputs.handle),
              HM_IN(job->biases.handle), HM_IN(job->values.handle), HM_OUT(job->velocities.handle),
              HM_OUT(job->squares.handle), HM_OUT(pools.handle));
}
