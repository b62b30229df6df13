/* Launches blocks.cl and refine.cl, in every kernel family. */
#include "backend/opencl/opencl.h"

/* A pointer that is a buffer's handle. */
#define HANDLE(pointer) ((hm_cl_argument){sizeof(cl_mem), (const void *)&(pointer)})

/* The tape draws within its products, and needs this for very wide groups or their means. */
void hm_cl_draw(hm_backend *backend, const hm_rbm *rbm, const hm_activation *half)
{
    hm_cl *cl = (hm_cl *)backend;
    cl_kernel kernel =
        hm_cl_kernel(cl, "portable/blocks.cl", "draw", "-DGROUP=%u -DREALS=0", cl->group);
    for (uint32_t block = 0; block < rbm->sides[half->target].block_count; block++) {
        const hm_block_job job = hm_block_job_of(rbm, half, block);
        const size_t items = (size_t)hm_lanes(half->rows) * job.shape.block.items;
        HM_LAUNCH(cl, kernel, hm_ceil_div(items, cl->group), cl->group, HM_VALUE(job.shape),
                  HANDLE(job.parameters), HANDLE(job.unit_shapes), HANDLE(job.base),
                  HANDLE(job.groups), HANDLE(job.inputs), HANDLE(job.generators),
                  HANDLE(job.states), HANDLE(job.bytes), HANDLE(job.values), HANDLE(job.means),
                  HANDLE(job.scratch), HANDLE(job.missing), HM_BUFFER(cl->events));
    }
}

void hm_cl_sum_energy(hm_cl *cl, const hm_rbm *rbm, const hm_activation *half, uint32_t block,
                      bool given_only)
{
    const hm_block_job job =
        given_only ? (hm_block_job){.shape.rows = half->rows} : hm_block_job_of(rbm, half, block);
    const hm_energy_job sum = hm_energy_job_of(rbm, half, block);
    const hm_summing_shape shape = {job.shape, sum.shape};
    const bool drawn = !sum.shape.summed_out;
    HM_PERFORM(cl, energy, HM_CL_ANY, hm_lanes(half->rows), shape, HM_IN(job.parameters),
               HM_IN(job.unit_shapes), HM_IN(job.groups), HM_IN(job.inputs),
               HM_IN(drawn ? job.states : NULL), HM_IN(drawn ? job.values : NULL),
               HM_OUT(job.scratch), HM_IN(sum.biases), HM_IN(sum.base), HM_IN(sum.states),
               HM_IN(sum.values), HM_OUT(sum.totals));
}

void hm_cl_energy(hm_backend *backend, const hm_rbm *rbm, const hm_activation *half)
{
    for (uint32_t block = 0; block < rbm->sides[half->target].block_count; block++)
        hm_cl_sum_energy((hm_cl *)backend, rbm, half, block, false);
}

/* The products' kernels draw binary units if they are given generators. */
static void launch_product(hm_cl *cl, const hm_rbm *rbm, const hm_activation *job)
{
    const hm_cl_product product = hm_cl_activation(rbm, job);
    hm_cl_portable_product(cl, rbm, &product);
}

void hm_cl_inputs(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    const hm_units undrawn = {.inputs = job->to->inputs};
    launch_product((hm_cl *)backend, rbm,
                   &(hm_activation){job->target, job->rows, job->from, .to = &undrawn});
}

hm_units hm_cl_product_units(hm_cl *cl, const hm_rbm *rbm, const hm_activation *job)
{
    enum { SMALL = 1 << 22 }; /* larger ones fill the device alone */
    hm_units to = *job->to;
    const size_t size =
        sizeof(int64_t) * hm_round_up(job->rows, HM_LANE) * rbm->stride[job->target];
    if (job->energy.totals.handle && !to.inputs.handle)
        to.inputs = hm_cl_scratch(
            cl, HM_CL_INPUTS + (size > SMALL ? 0 : cl->energies++ % HM_CL_INPUT_BUFFERS), size);
    if (job->energy.summed_out)
        to.generators = (hm_buffer){0};
    return to;
}

bool hm_cl_activate(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    hm_cl *cl = (hm_cl *)backend;
    if (!hm_fusable(rbm, job->target))
        return false;
    const hm_units to = hm_cl_product_units(cl, rbm, job);
    hm_activation own = *job;
    own.to = &to;
    launch_product(cl, rbm, &own);
    if (job->energy.totals.handle)
        hm_cl_energy(backend, rbm, &own);
    return true;
}

void hm_cl_clamp(hm_backend *backend, const hm_clamping *job)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_lanes_shape shape = {.lanes = job->lanes, .stride = job->stride};
    const hm_units *units = job->units;
    HM_PERFORM(cl, clamp_known, HM_CL_ANY, hm_ceil_div((size_t)job->lanes * job->stride, cl->group),
               shape, HM_IN(job->missing.handle), HM_IN(job->known->states.handle),
               HM_IN(job->known->values.handle), HM_OUT(units->states.handle),
               HM_IN(units->probabilities.handle), HM_OUT(units->values.handle),
               HM_IN(units->means.handle), HM_OUT(job->totals.handle));
}

static size_t moving_tasks(const hm_cl *cl, size_t lanes, size_t stride)
{
    return hm_ceil_div(lanes * (stride / HM_MOVED_UNITS), cl->group);
}

void hm_cl_exchange(hm_backend *backend, const hm_exchange *job)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_exchange_shape shape = {job->offers, job->stride};
    const size_t lanes = (size_t)job->offers.pairs * job->offers.ladder.lanes;
    HM_PERFORM(cl, exchange_states, HM_CL_ANY, moving_tasks(cl, lanes, job->stride), shape,
               HM_IN(job->totals.handle), HM_OUT(job->states.handle), HM_OUT(job->values.handle));
}

void hm_cl_offer(hm_backend *backend, const hm_offering *job)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_lanes_shape shape = {job->lanes, job->stride, job->key, job->offered->first_lane};
    const hm_buffer *sums = job->energies;
    HM_PERFORM(cl, offer, HM_CL_ANY, moving_tasks(cl, job->lanes, job->stride), shape,
               HM_IN(sums[0].handle), HM_IN(sums[1].handle), HM_IN(sums[2].handle),
               HM_IN(sums[3].handle), HM_IN(job->offered->states.handle),
               HM_IN(job->offered->values.handle), HM_OUT(job->units->states.handle),
               HM_OUT(job->units->values.handle));
}

void hm_cl_flip(hm_backend *backend, const hm_flipping *job)
{
    hm_cl *cl = (hm_cl *)backend;
    HM_PERFORM(cl, flip, HM_CL_ANY, hm_ceil_div(job->flips.rows, cl->group), job->flips,
               HM_IN(job->energies[0].handle), HM_IN(job->energies[1].handle),
               HM_OUT(job->states.handle));
}

#define PENALTY(job)                                                                               \
    HM_IN((job).weights), HM_IN((job).visible), HM_IN((job).hidden), HM_OUT((job).matrix),         \
        HM_OUT((job).strengths), HM_OUT((job).pulls)

void hm_cl_penalize(hm_backend *backend, const hm_rbm *rbm, const hm_penalty *penalty,
                    const hm_gradient *gradient)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_penalty_job job = hm_penalty_job_of(rbm, penalty, gradient);
    HM_PERFORM(cl, penalize_columns, HM_CL_ANY,
               hm_ceil_div(rbm->units[HM_HIDDEN], HM_PENALIZED_UNITS), job.shape, PENALTY(job));
    HM_PERFORM(cl, penalize_rows, HM_CL_ANY,
               hm_ceil_div(rbm->units[HM_VISIBLE], HM_PENALIZED_UNITS), job.shape, PENALTY(job),
               HM_OUT(gradient->amaxes.handle));
}

void hm_cl_reshape(hm_backend *backend, const hm_reshaping_job *job)
{
    const bool scaling = job->shape.work == HM_SCALING;
    HM_PERFORM((hm_cl *)backend, reshape, HM_CL_ANY, job->shape.units, job->shape,
               scaling ? HM_OUT(job->data) : HM_IN(job->data), HM_IN(job->chains),
               HM_OUT(job->sums), HM_OUT(job->unit_shapes));
}
