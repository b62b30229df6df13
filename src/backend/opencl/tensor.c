/* The operations for NVIDIA's sm_80 and later. They go onto the tape, but for the largest
 * activations, which have a kernel of their own on sm_90. */
#include "backend/opencl/opencl.h"

enum { BLOCK = 64 }; /* units on each side of a block of the planes */

/* Weights times rows for each multiprocessor, from which on `wgmma` pays for a launch. */
static const double LARGE_PRODUCT = 2.3e7;

/* Two byte planes, for each side as the target. */
static size_t grid_size(hm_backend *backend, const hm_rbm *rbm)
{
    (void)backend;
    return (size_t)4 * rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN];
}

static bool is_large(const hm_cl *cl, const hm_rbm *rbm, uint32_t rows)
{
    return cl->device.wgmma && !hm_is_real(rbm) &&
           (double)rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN] * rows >=
               LARGE_PRODUCT * cl->device.compute_units;
}

/* See hopper_product.cl. */
static bool activate_by_wgmma(hm_cl *cl, const hm_rbm *rbm, const hm_activation *job)
{
    const unsigned warps = 16;
    const size_t groups =
        rbm->stride[job->target] / BLOCK * hm_ceil_div(hm_lanes(job->rows), (size_t)2 * warps);
    if (!is_large(cl, rbm, job->rows) || !hm_fusable(rbm, job->target) ||
        rbm->stride[!job->target] > HM_WARP_INPUTS || job->rows <= warps * HM_LANE ||
        groups < cl->device.compute_units / 2)
        return false;
    cl_kernel kernel =
        hm_cl_kernel(cl, "nvidia/hopper_product.cl", "hopper_product", "-DWARPS=%u", warps);
    const hm_cl_product product = hm_cl_activation(rbm, job);
    hm_cl_launch_product(cl, kernel,
                         groups < cl->device.compute_units ? groups : cl->device.compute_units,
                         (size_t)32 * warps, rbm->grid, &product);
    return true;
}

static bool has_bits(const hm_rbm *rbm, const hm_activation *job)
{
    return !rbm->sides[!job->target].real && job->from->states.handle;
}

/* The choice takes longer than a small activation does. */
static bool tile_activation(hm_cl *cl, uint32_t widest, float density, hm_activation_shape *s)
{
    const uint32_t key[] = {
        s->block.block.kind, s->block.block.items,  s->block.rows, s->input_stride, widest,
        s->input_scale > 0,  hm_float_bits(density)};
    hm_cl_tiling *known =
        &cl->tilings[hm_hash32(key[0] + 8 * key[1], key[2] + 7 * key[3]) % HM_CL_TILINGS];
    if (memcmp(known->key, key, sizeof key) != 0) {
        memcpy(known->key, key, sizeof key);
        known->shape = *s;
        known->suits = hm_cl_tile_activation(cl, widest, density, &known->shape);
    }
    s->patch = known->shape.patch;
    s->warps = known->shape.warps;
    s->items = known->shape.items;
    s->tasks_down = known->shape.tasks_down;
    s->places = known->shape.places;
    return known->suits;
}

/* Without generators or totals, it only writes the inputs. */
static bool plan_activation(hm_cl *cl, const hm_rbm *rbm, const hm_activation *half,
                            const hm_block_job *job, bool inputs_only, hm_activation_shape *shape)
{
    const int target = half->target;
    const hm_side *side = &rbm->sides[target];
    const uint32_t units = rbm->units[target];
    *shape =
        (hm_activation_shape){job->shape, target, half->from->first_lane, rbm->stride[!target],
                              .input_scale = has_bits(rbm, half) ? 0 : half->from->value_scale};
    if (inputs_only)
        shape->block.block = (hm_block){HM_BINARY, 0, units, 0, units};
    const uint32_t kind = side->blocks->kind;
    const bool known = side->real || kind == HM_BINARY || kind == HM_CATEGORICAL;
    const bool drawable = known && side->block_count == 1 && side->widest <= HM_WIDEST_GROUP &&
                          !(side->widest && half->probabilities);
    const bool only_bits = hm_fusable(rbm, target) && !job->values && !job->means;
    const float density = only_bits ? rbm->sides[!target].density : 0;
    return (inputs_only || drawable) && shape->input_scale != HM_LEVEL_ONE &&
           tile_activation(cl, inputs_only || !side->widest ? 1 : side->widest, density, shape);
}

static void record_activation(hm_cl *cl, const hm_rbm *rbm, const hm_activation *half,
                              const hm_block_job *job, const hm_activation_shape *shape,
                              hm_buffer totals)
{
    const uint32_t kind = shape->block.block.kind;
    const uint32_t way = kind == HM_CATEGORICAL      ? HM_DRAW_GROUPS
                         : kind == HM_MIXED          ? HM_DRAW_BOTH
                         : hm_is_shaped(kind)        ? HM_DRAW_SHAPED
                         : job->values || job->means ? HM_DRAW_PLAIN
                                                     : HM_DRAW_BITS;
    /* Fewer programs serve all widths, and those of proteins and RNA lose little. */
    const bool grouped = way == HM_DRAW_GROUPS || way == HM_DRAW_BOTH;
    const hm_cl_edition edition = {
        .widest = grouped ? hm_round_up(rbm->sides[half->target].widest, 3) : 0};
    HM_RECORD(cl, activate + shape->patch * HM_WAYS + way, edition, hm_cl_activation_tasks(shape),
              *shape, HM_IN(rbm->grid.handle),
              HM_IN(shape->input_scale > 0 ? half->from->values.handle : half->from->states.handle),
              HM_IN(job->parameters), HM_IN(job->unit_shapes), HM_IN(job->base), HM_IN(job->groups),
              HM_OUT(job->inputs), HM_OUT(job->generators), HM_OUT(job->states), HM_OUT(job->bytes),
              HM_OUT(job->values), HM_OUT(job->means), HM_IN(job->missing), HM_OUT(totals.handle),
              HM_EVENTS(cl));
}

/* A group's cumulant is added to the given side's terms. Other energies follow from the inputs. */
static bool record_half_sweep(hm_cl *cl, const hm_rbm *rbm, const hm_activation *half)
{
    const hm_energy energy = half->energy;
    hm_block_job job = hm_block_job_of(rbm, half, 0);
    const uint32_t kind = job.shape.block.kind;
    const bool cumulants = energy.summed_out && kind == HM_CATEGORICAL;
    const bool inputs_only = !cumulants && (energy.summed_out || !job.generators);
    hm_activation_shape shape;
    if (!plan_activation(cl, rbm, half, &job, inputs_only, &shape))
        return false;
    if (inputs_only || cumulants)
        job = (hm_block_job){
            .parameters = job.parameters, .groups = job.groups, .inputs = job.inputs};
    if (cumulants || (!inputs_only && !energy.totals.handle && !hm_fusable(rbm, half->target)))
        job.inputs = NULL;
    if (cumulants) {
        shape.block.ladder.lanes = 0;
        hm_cl_sum_energy(cl, rbm, half, 0, true);
    }
    record_activation(cl, rbm, half, &job, &shape, cumulants ? energy.totals : (hm_buffer){0});
    if (energy.totals.handle && !cumulants)
        hm_cl_energy(&cl->base, rbm, half);
    return true;
}

static bool activate(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    hm_cl *cl = (hm_cl *)backend;
    hm_units to = hm_cl_product_units(cl, rbm, job);
    hm_activation own = *job;
    own.to = &to;
    if (!has_bits(rbm, job) || !activate_by_wgmma(cl, rbm, &own))
        return record_half_sweep(cl, rbm, &own) || hm_cl_activate(backend, rbm, job);
    if (job->energy.totals.handle)
        hm_cl_energy(backend, rbm, &own);
    return true;
}

static void inputs(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    const hm_units undrawn = {.inputs = job->to->inputs};
    if (!activate(backend, rbm,
                  &(hm_activation){job->target, job->rows, job->from, .to = &undrawn}))
        hm_cl_inputs(backend, rbm, job);
}

static void copy(hm_backend *backend, hm_buffer to, hm_buffer from)
{
    const uint32_t words = (uint32_t)(from.size / sizeof(uint32_t));
    if (from.size != words * sizeof(uint32_t) || from.size > 1 << 23)
        hm_cl_copy(backend, to, from);
    else
        HM_RECORD((hm_cl *)backend, copy_words, HM_CL_ANY,
                  hm_ceil_div(words, (size_t)HM_COPIED_WORDS * HM_CREW), words, HM_IN(from.handle),
                  {to.handle, 0, words < HM_CL_PARTS ? (1U << words) - 1 : HM_CL_WHOLE});
}

static void update(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                   const hm_statistics *statistics)
{
    hm_cl_update(backend, rbm, step, statistics);
    hm_cl_write_planes(backend, rbm);
}

static void ascend(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                   const hm_statistics *statistics, const hm_gradient *gradient)
{
    hm_cl_ascend(backend, rbm, step, statistics, gradient);
    hm_cl_write_planes(backend, rbm);
}

const hm_backend_ops hm_cl_tensor_ops = {
    HM_CL_COMMON_OPS,
    .copy = copy,
    .quantize = hm_cl_write_planes,
    .inputs = inputs,
    .multiply = hm_cl_tape_multiply,
    .statistics = hm_cl_tape_statistics,
    .update = update,
    .ascend = ascend,
    .grid_size = grid_size,
    .activate = activate,
    .learn = hm_cl_tape_learn,
    .train = hm_cl_train_resident,
    .sweep = hm_cl_sweep,
};
