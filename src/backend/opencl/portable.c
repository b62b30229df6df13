/* Launches the kernels that run on any OpenCL 1.2 device: the families "reduce" and "tiled". */
#include "backend/opencl/opencl.h"

enum {
    CELL_SUMS = HM_LANE * sizeof(int64_t), /* bytes */
    MAX_PARTIAL_SUMS = 1 << 20,            /* of the reduction, in one launch */
    PAIRS_ACROSS = 16,                     /* items of a work-group in pairs.cl */
};

static size_t weight_groups(const hm_cl *cl, const hm_rbm *rbm)
{
    return (size_t)rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN] / 4 / cl->group;
}

/* ---- Products ---- */

hm_cl_product hm_cl_activation(const hm_rbm *rbm, const hm_activation *job)
{
    const int target = job->target;
    const hm_units *to = job->to;
    return (hm_cl_product){
        .shape = {.target = target,
                  .units = rbm->units[target],
                  .stride = rbm->stride[target],
                  .input_stride = rbm->stride[!target],
                  .rows = job->rows,
                  .first_lane = job->from->first_lane,
                  .step = rbm->step,
                  .scale = 1 / rbm->step,
                  .ladder = job->tempering.ladder},
        .inputs = job->from->states,
        .outputs = {rbm->parameters[target], to->generators, to->states,
                    job->probabilities ? to->probabilities : (hm_buffer){0}, to->inputs,
                    target == HM_VISIBLE ? job->tempering.base : (hm_buffer){0}},
    };
}

#define OUTPUTS(product)                                                                           \
    HM_BUFFER((product)->outputs[0]), HM_BUFFER((product)->outputs[1]),                            \
        HM_BUFFER((product)->outputs[2]), HM_BUFFER((product)->outputs[3]),                        \
        HM_BUFFER((product)->outputs[4]), HM_BUFFER((product)->outputs[5])

void hm_cl_launch_product(hm_cl *cl, cl_kernel kernel, size_t groups, size_t items,
                          hm_buffer weights, const hm_cl_product *product)
{
    HM_LAUNCH(cl, kernel, groups, items, HM_VALUE(product->shape), HM_BUFFER(weights),
              HM_BUFFER(product->inputs), OUTPUTS(product));
}

static cl_kernel reduce_kernel(hm_cl *cl, const char *name)
{
    return hm_cl_kernel(cl, "portable/reduce.cl", name, "-DGROUP=%u", cl->group);
}

static void reduce_product(hm_cl *cl, const hm_rbm *rbm, const hm_cl_product *product)
{
    const hm_product shape = product->shape;
    const size_t slices = hm_ceil_div(shape.input_stride, HM_SLICE);
    const uint64_t total = (uint64_t)hm_lanes(shape.rows) * shape.units;
    const size_t most = hm_smaller(total, MAX_PARTIAL_SUMS / slices);
    const hm_buffer partial = hm_cl_scratch(cl, HM_CL_PARTIAL_SUMS, most * slices * CELL_SUMS);
    for (uint64_t first = 0; first < total; first += most) {
        const uint32_t cells = hm_smaller(total - first, most);
        HM_LAUNCH(cl, reduce_kernel(cl, "sum_slices"), cells * slices, cl->group, HM_VALUE(shape),
                  HM_VALUE(first), HM_BUFFER(rbm->weights), HM_BUFFER(product->inputs),
                  HM_BUFFER(partial));
        HM_LAUNCH(cl, reduce_kernel(cl, "sum_cells"), hm_ceil_div(cells, cl->group), cl->group,
                  HM_VALUE(shape), HM_VALUE(first), HM_VALUE(cells), HM_BUFFER(partial),
                  OUTPUTS(product));
    }
}

/* See tables.cl. */
enum { TABLE_ITEMS = 256, TABLE_UNITS = 32, TABLE_LANES = 32, TABLE_INPUTS = 1 << 16 };

/* So that a multiprocessor holds two work-groups. */
static const char *register_cap(const hm_cl *cl)
{
    return cl->device.nvidia ? "-DCAPPED -cl-nv-maxrregcount=128" : "";
}

static cl_kernel table_kernel(hm_cl *cl, unsigned target, size_t lanes)
{
    return hm_cl_kernel(cl, "portable/table_product.cl", "table_product",
                        "-DTARGET=%u -DLANES=%zu %s", target, lanes, register_cap(cl));
}

static size_t table_groups(hm_product shape, size_t lanes)
{
    return shape.stride / TABLE_UNITS * hm_ceil_div(hm_lanes(shape.rows), lanes * TABLE_LANES);
}

static bool has_tables(const hm_cl *cl)
{
    return cl->family != HM_KERNEL_REDUCE && cl->group >= TABLE_ITEMS;
}

static void small_tiles(hm_cl *cl, const hm_rbm *rbm, const hm_cl_product *product)
{
    const hm_product shape = product->shape;
    const unsigned across = hm_smaller(cl->group, 4);
    const unsigned lanes = hm_smaller(cl->group / across, hm_lanes(shape.rows) > 2 ? 4 : 1);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a group has at least one item
    const unsigned split = cl->group / across / lanes;
    cl_kernel kernel = hm_cl_kernel(cl, "portable/tiled_small.cl", "tiled_small",
                                    "-DTARGET=%u -DACROSS=%u -DLANES=%u -DSPLIT=%u", shape.target,
                                    across, lanes, split);
    const size_t groups = shape.stride / (4 * across) * hm_ceil_div(hm_lanes(shape.rows), lanes);
    hm_cl_launch_product(cl, kernel, groups, cl->group, rbm->weights, product);
}

/* Tables pay if many rows use each, and there are enough of them to fill the device. */
void hm_cl_portable_product(hm_cl *cl, const hm_rbm *rbm, const hm_cl_product *product)
{
    const hm_product shape = product->shape;
    const size_t lanes = 1 + (hm_lanes(shape.rows) > 3 * TABLE_LANES / 2 &&
                              table_groups(shape, 2) >= cl->device.compute_units);
    if (has_tables(cl) && shape.input_stride <= TABLE_INPUTS &&
        hm_lanes(shape.rows) >= TABLE_LANES / 2 &&
        table_groups(shape, lanes) >= cl->device.compute_units / 2)
        hm_cl_launch_product(cl, table_kernel(cl, shape.target, lanes), table_groups(shape, lanes),
                             TABLE_ITEMS, rbm->weights, product);
    else if (cl->family != HM_KERNEL_REDUCE)
        small_tiles(cl, rbm, product);
    else
        reduce_product(cl, rbm, product);
}

/* ---- Statistics and updates ---- */

hm_learning hm_cl_learning_shape(const hm_rbm *rbm, hm_step step)
{
    return (hm_learning){.step = step,
                         .reals = rbm->reals,
                         .units = {rbm->units[0], rbm->units[1]},
                         .stride = {rbm->stride[0], rbm->stride[1]},
                         .scale = 1 / rbm->step};
}

#define PHASES(learning)                                                                           \
    HM_IN((learning).states[0].handle), HM_IN((learning).bytes[0].handle),                         \
        HM_IN((learning).states[1].handle), HM_IN((learning).bytes[1].handle)

hm_cl_learning hm_cl_learn_units(hm_cl *cl, const hm_rbm *rbm, const hm_phase phases[2],
                                 hm_step step, const hm_statistics *statistics, uint32_t work)
{
    const size_t units = (size_t)rbm->stride[HM_VISIBLE] + rbm->stride[HM_HIDDEN];
    hm_cl_learning learning = {
        .shape = hm_cl_learning_shape(rbm, step),
        .corrections = hm_cl_scratch(cl, HM_CL_CORRECTIONS, units * sizeof(hm_correction)),
    };
    size_t across = hm_smaller(cl->group, 32);
    while (across < cl->group && units > across * cl->device.compute_units)
        across *= 2;
    /* Many lanes take more tasks, until an item has four loads. Centering doubles those. */
    const size_t loads =
        work & HM_STATISTICS ? hm_lanes(step.rows[HM_NEGATIVE]) << step.centering : 0;
    while (across > 8 && 2 * units <= across * cl->device.compute_units &&
           loads * across / 4 > cl->group)
        across /= 2;
    learning.shape.unit_bits = __builtin_ctzl(across);
    learning.shape.work = work;
    for (int phase = 0; phase < 2 && phases; phase++) {
        const hm_units *visible = phases[phase].visible;
        const hm_units *hidden = phases[phase].hidden;
        learning.shape.first_lane[phase] = visible->first_lane;
        learning.states[phase] = hm_is_real(rbm) ? visible->values : visible->states;
        learning.bytes[phase] = hm_is_real(rbm) ? hidden->means : hidden->probabilities;
    }

    hm_buffer dots = {0};
    if (step.centering && work & HM_STATISTICS) {
        const uint32_t rows = step.rows[0] > step.rows[1] ? step.rows[0] : step.rows[1];
        const size_t count =
            2 + (size_t)4 * hm_lanes(rows) + (hm_shifts_penalty(step) ? units / 8 : 0);
        dots = hm_cl_scratch(cl, HM_CL_DOTS, count * CELL_SUMS);
        HM_PERFORM(cl, row_dots, hm_cl_edition_of(rbm), count, learning.shape, PHASES(learning),
                   HM_IN(rbm->parameters[0].handle), HM_IN(rbm->parameters[1].handle),
                   HM_IN(rbm->weights.handle), HM_OUT(dots.handle));
    }
    HM_PERFORM(cl, learn_units, hm_cl_edition_of(rbm), hm_ceil_div(units, across), learning.shape,
               PHASES(learning), HM_IN(dots.handle), HM_OUT(statistics->sides[0].handle),
               HM_OUT(statistics->sides[1].handle), HM_OUT(rbm->parameters[0].handle),
               HM_OUT(rbm->parameters[1].handle), HM_OUT(learning.corrections.handle));
    return learning;
}

static cl_kernel pairs_kernel(hm_cl *cl, size_t tall)
{
    const unsigned across = hm_smaller(cl->group, PAIRS_ACROSS);
    return hm_cl_kernel(cl, "portable/pairs.cl", "tiled_pairs", "-DACROSS=%u -DDOWN=%u -DTALL=%zu",
                        across, cl->group / across, tall);
}

/* See table_pairs.cl. */
static bool learn_by_tables(hm_cl *cl, const hm_rbm *rbm, const hm_cl_learning *learning)
{
    enum { VISIBLE = 256, HIDDEN = 64 };
    const hm_learning *l = &learning->shape;
    const size_t groups =
        hm_ceil_div(l->stride[HM_VISIBLE], VISIBLE) * (l->stride[HM_HIDDEN] / HIDDEN);
    if (!has_tables(cl) || !(l->work & HM_UPDATE) || !hm_balanced(l->step) ||
        l->stride[HM_VISIBLE] < VISIBLE / 2 || groups < cl->device.compute_units / 3)
        return false;
    HM_LAUNCH(cl,
              hm_cl_kernel(cl, "portable/table_pairs.cl", "table_pairs", "%s", register_cap(cl)),
              groups, TABLE_ITEMS, HM_VALUE(*l), HM_CL_PHASES(*learning),
              HM_BUFFER(learning->corrections), HM_BUFFER(rbm->weights), HM_BUFFER(rbm->velocities),
              HM_BUFFER(cl->events));
    return true;
}

static void learn_pairs(hm_cl *cl, const hm_rbm *rbm, const hm_phase phases[2], hm_step step,
                        const hm_statistics *statistics, uint32_t work)
{
    const hm_cl_learning learning = hm_cl_learn_units(cl, rbm, phases, step, statistics, work);
    if (hm_is_real(rbm) || learn_by_tables(cl, rbm, &learning))
        return;
    const size_t across = hm_smaller(cl->group, PAIRS_ACROSS);
    const size_t down = cl->group / across;
    const size_t columns = rbm->stride[HM_HIDDEN] / (4 * across);
    const bool plenty =
        columns * rbm->stride[HM_VISIBLE] / (8 * down) >= (size_t)2 * cl->device.compute_units;
    const size_t tall = plenty ? 8 : 4;
    cl_kernel kernel = pairs_kernel(cl, tall);
    HM_LAUNCH(cl, kernel, columns * hm_ceil_div(rbm->stride[HM_VISIBLE], tall * down), cl->group,
              HM_VALUE(learning.shape), HM_CL_PHASES(learning), HM_BUFFER(statistics->pairs),
              HM_BUFFER(learning.corrections), HM_BUFFER(rbm->weights), HM_BUFFER(rbm->velocities),
              HM_BUFFER(cl->events));
}

static void sum_statistics(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                           hm_step step, const hm_statistics *statistics)
{
    learn_pairs((hm_cl *)backend, rbm, phases, step, statistics, HM_STATISTICS);
}

static bool learn(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2], hm_step step,
                  const hm_statistics *statistics)
{
    if (step.adam || hm_is_real(rbm))
        return false;
    learn_pairs((hm_cl *)backend, rbm, phases, step, statistics, HM_STATISTICS | HM_UPDATE);
    return true;
}

void hm_cl_update(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                  const hm_statistics *statistics)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_cl_learning learning = hm_cl_learn_units(cl, rbm, NULL, step, statistics, HM_UPDATE);
    HM_PERFORM(cl, update_weights, hm_cl_edition_of(rbm), 4 * weight_groups(cl, rbm),
               learning.shape, HM_IN(statistics->pairs.handle), HM_IN(learning.corrections.handle),
               HM_OUT(rbm->weights.handle), HM_OUT(rbm->velocities.handle),
               HM_OUT(rbm->squares.handle), HM_EVENTS(cl));
}

/* `use` is how the parameters are used. */
#define GRADIENT(rbm, statistics, gradient, use)                                                   \
    HM_IN((statistics)->sides[0].handle), HM_IN((statistics)->sides[1].handle),                    \
        use((rbm)->parameters[0].handle), use((rbm)->parameters[1].handle),                        \
        use((rbm)->weights.handle), HM_OUT((gradient)->matrix.handle),                             \
        HM_OUT((gradient)->amaxes.handle)

static size_t gradient_groups(const hm_cl *cl, const hm_rbm *rbm)
{
    return hm_ceil_div(hm_gradient_size(rbm) / sizeof(float), cl->group);
}

void hm_cl_gradient(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                    const hm_statistics *statistics, const hm_gradient *gradient)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_learning shape = hm_cl_learning_shape(rbm, step);
    HM_PERFORM(cl, store_gradient, hm_cl_edition_of(rbm), gradient_groups(cl, rbm), shape,
               GRADIENT(rbm, statistics, gradient, HM_IN), HM_IN(statistics->pairs.handle));
}

void hm_cl_ascend(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                  const hm_statistics *statistics, const hm_gradient *gradient)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_learning shape = hm_cl_learning_shape(rbm, step);
    HM_PERFORM(cl, ascend, hm_cl_edition_of(rbm), gradient_groups(cl, rbm), shape,
               GRADIENT(rbm, statistics, gradient, HM_OUT), HM_OUT(rbm->velocities.handle),
               HM_OUT(rbm->squares.handle), HM_EVENTS(cl));
}

/* These kernels keep no grid, so there is only the range to check. */
static void quantize(hm_backend *backend, const hm_rbm *rbm)
{
    hm_cl *cl = (hm_cl *)backend;
    const float scale = 1 / rbm->step;
    cl_kernel kernel = hm_cl_kernel(cl, "portable/update.cl", "check_weights",
                                    "-DGROUP=%u -DREALS=%d", cl->group, hm_is_real(rbm));
    HM_LAUNCH(cl, kernel, weight_groups(cl, rbm), cl->group, HM_VALUE(scale),
              HM_BUFFER(rbm->weights), HM_BUFFER(cl->events));
}

hm_status hm_cl_build_ahead(hm_backend *backend)
{
    hm_cl *cl = (hm_cl *)backend;
    hm_cl_operation_kernel(cl, HM_DO_gather_states, HM_CL_ANY);
    hm_cl_operation_kernel(cl, HM_DO_energy, HM_CL_ANY);
    hm_cl_operation_kernel(cl, HM_DO_reshape, HM_CL_ANY);
    hm_cl_dense_kernel(cl);
    pairs_kernel(cl, 4);
    if (has_tables(cl))
        table_kernel(cl, HM_HIDDEN, 1);
    return backend->status;
}

const hm_backend_ops hm_cl_portable_ops = {
    HM_CL_COMMON_OPS,
    .copy = hm_cl_copy,
    .inputs = hm_cl_inputs,
    .multiply = hm_cl_multiply,
    .activate = hm_cl_activate,
    .quantize = quantize,
    .statistics = sum_statistics,
    .update = hm_cl_update,
    .ascend = hm_cl_ascend,
    .learn = learn,
};
