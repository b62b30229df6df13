/* Cuts each operation into tasks, and hands them to the threads. */
#include "backend/cpu/tasks.h"
#include "backend/host.h"
#include "base/error.h"
#include "base/pool.h"

#include <stdio.h>
#include <stdlib.h>

/* Work is counted in weights times rows, and other things at about what they cost beside that. */
enum {
    CELL_WORK = 100,     /* sampling a unit in one chain */
    UNIT_WORK = 3000,    /* updating a bias */
    WEIGHT_WORK = 50,    /* updating a weight */
    COUNT_WORK = 16,     /* gathering or counting a unit in one row */
    REAL_WORK = 4,       /* a product of two real values */
    THREAD_WORK = 600000 /* the least that is worth another thread */
};

typedef struct {
    hm_backend base;
    const hm_isa *isa;
    hm_pool *pool;
    uint32_t threads;
    uint64_t stamps;
    hm_buffer scratch, factors[2]; /* the current job's arrays, and its rounded left factors */
    hm_buffer workspaces[];
} cpu_backend;

/* ---- Tasks ---- */

typedef struct {
    const cpu_backend *cpu;
    hm_kernel_task *kernel;
    const void *job;
} call;

static void run_task(void *context, uint32_t task, uint32_t thread)
{
    const call *made = context;
    made->kernel(made->job, task, made->cpu->workspaces[thread].handle);
}

static uint32_t threads_for(const cpu_backend *cpu, double work)
{
    return (uint32_t)fmax(1, fmin(cpu->threads, work / THREAD_WORK));
}

static void run(cpu_backend *cpu, hm_kernel_task *kernel, const void *job, size_t tasks,
                double work)
{
    call made = {cpu, kernel, job};
    if (cpu->base.status == HM_OK)
        hm_pool_run(cpu->pool, threads_for(cpu, work), (uint32_t)tasks, run_task, &made);
}

static hm_split split_rows(cpu_backend *cpu, uint32_t rows, size_t chunk_rows, uint32_t width)
{
    const hm_split split = {.rows = rows,
                            .chunk_rows = (uint32_t)chunk_rows,
                            .chunks = (uint32_t)hm_ceil_div(rows, chunk_rows),
                            .tiles = width / HM_TILE,
                            .first_stamp = cpu->stamps + 1};
    cpu->stamps += split.chunks;
    return split;
}

static size_t task_count(hm_split split)
{
    return (size_t)split.chunks * split.tiles;
}

static double weight_count(const hm_rbm *rbm)
{
    return (double)rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN];
}

/* Grows as needed. NULL after a failure. */
static void *grown(cpu_backend *cpu, hm_buffer *buffer, size_t size, const char *what)
{
    if (size > buffer->size) {
        hm_buffer_release(&cpu->base, buffer);
        *buffer = hm_buffer_allocate(&cpu->base, size, what);
    }
    return buffer->handle;
}

/* ---- Products ---- */

/* Long chunks reuse the most, so they are cut shorter only if threads would idle. */
static hm_split split_product(cpu_backend *cpu, uint32_t rows, uint32_t width, double work)
{
    const size_t busy = hm_ceil_div((size_t)threads_for(cpu, work) * 3 * HM_TILE / 4, width);
    const size_t least = hm_ceil_div(rows, HM_CHUNK);
    const size_t lanes = hm_ceil_div(hm_lanes(rows), busy > least ? busy : least);
    return split_rows(cpu, rows, lanes * HM_LANE, width);
}

static double product_work(const hm_rbm *rbm, int target, uint32_t rows)
{
    return rows * (weight_count(rbm) + (double)rbm->stride[target] * CELL_WORK);
}

static void run_product(cpu_backend *cpu, hm_kernel_task *kernel, hm_product_job job, int target,
                        uint32_t rows)
{
    if (cpu->base.status != HM_OK || !rows)
        return;
    const double work = product_work(job.rbm, target, rows);
    job.split = split_product(cpu, rows, job.rbm->stride[target], work);
    run(cpu, kernel, &job, task_count(job.split), work);
}

static hm_dense_job round_left(cpu_backend *cpu, const hm_multiplication *product, hm_buffer *room)
{
    const size_t rows = hm_round_up(product->shape.rows, HM_STRIP_ROWS);
    const size_t blocks = rows * hm_ceil_div(product->shape.terms, HM_BLOCK_TERMS);
    const hm_dense_job job = {product, .padded_rows = rows,
                              grown(cpu, room, blocks * sizeof(hm_byte_block), "a rounded matrix")};
    run(cpu, cpu->isa->split_factor, &job, blocks / HM_STRIP_ROWS,
        (double)blocks * HM_BLOCK_TERMS * COUNT_WORK);
    return job;
}

static void multiply(hm_backend *backend, const hm_multiplication *product)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const hm_dense_shape *shape = &product->shape;
    hm_dense_job job = round_left(cpu, product, cpu->factors);
    const uint32_t width = (uint32_t)hm_round_up(shape->columns, HM_TILE);
    const double work =
        (double)job.padded_rows * width * (REAL_WORK * (double)shape->terms + CELL_WORK);
    job.split = split_product(cpu, shape->rows, width, work);
    run(cpu, cpu->isa->multiply, &job, task_count(job.split), work);
}

static void sum_and_draw(hm_backend *backend, const hm_rbm *rbm, const hm_activation *activation)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const hm_energy energy = activation->energy;
    const uint32_t rows = activation->rows;
    hm_product_job job = {rbm, .activation = activation};
    hm_kernel_task *kernel = cpu->isa->activate;
    if (energy.totals.handle && backend->status == HM_OK) {
        kernel = energy.summed_out ? cpu->isa->add_cumulants : cpu->isa->add_state_terms;
        if (!energy.add)
            memset(energy.totals.handle, 0, rows * sizeof(int64_t));
    }
    if (energy.totals.handle && energy.given) {
        const uint32_t width = rbm->stride[!activation->target];
        job.split = split_rows(cpu, rows, HM_CHUNK, width);
        run(cpu, cpu->isa->add_given_terms, &job, task_count(job.split),
            (double)rows * width * CELL_WORK / 4);
    }
    run_product(cpu, kernel, job, activation->target, rows);
}

/* Neighbouring runs of tiles sum one twice, so there are only as many as the threads need. */
static bool activate_groups(cpu_backend *cpu, const hm_rbm *rbm, const hm_activation *half)
{
    const hm_side *side = &rbm->sides[half->target];
    if (hm_is_real(rbm) || side->block_count > 1 || side->blocks->kind != HM_CATEGORICAL ||
        side->widest > HM_TILE || rbm->stride[!half->target] > HM_SPAN || half->probabilities ||
        half->energy.totals.handle || !half->rows)
        return false;
    const uint32_t width = rbm->stride[half->target];
    const double work = product_work(rbm, half->target, half->rows);
    hm_product_job job = {rbm, split_product(cpu, half->rows, width, work), .activation = half};
    const uint32_t threads = threads_for(cpu, work);
    const uint32_t runs = job.split.chunks % threads ? threads : 1;
    job.split.tiles = runs < job.split.tiles ? runs : job.split.tiles;
    run(cpu, cpu->isa->activate_groups, &job, task_count(job.split), work);
    return true;
}

static bool activate(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    if (!hm_fusable(rbm, job->target))
        return activate_groups((cpu_backend *)backend, rbm, job);
    sum_and_draw(backend, rbm, job);
    return true;
}

static void inputs(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    const hm_units undrawn = {.inputs = job->to->inputs};
    sum_and_draw(backend, rbm, &(hm_activation){job->target, job->rows, job->from, .to = &undrawn});
}

static void transform(hm_backend *backend, const hm_rbm *rbm, const hm_transforming *job)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    run_product(cpu, cpu->isa->transform, (hm_product_job){rbm, .transforming = job}, HM_HIDDEN,
                job->rows);
}

static void gather(hm_backend *backend, const hm_gathering *job)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const size_t lanes = (size_t)job->count * hm_lanes(job->order.batch);
    const double row_work = UNIT_WORK + (double)job->conversion.pitch * COUNT_WORK;
    if (job->values.handle)
        hm_host_gather_values(backend, job);
    if (job->states.handle)
        run(cpu, cpu->isa->gather, job, lanes, (double)lanes * HM_LANE * row_work);
}

static size_t grid_size(hm_backend *backend, const hm_rbm *rbm)
{
    (void)backend;
    const size_t lines = hm_matrix_lines(rbm->stride[0], rbm->stride[1]) +
                         hm_matrix_lines(rbm->stride[1], rbm->stride[0]);
    return lines * sizeof(hm_line) +
           (size_t)(rbm->stride[0] / HM_TILE) * (rbm->stride[1] / HM_TILE);
}

static void quantize(hm_backend *backend, const hm_rbm *rbm)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const hm_product_job job = {
        rbm, .split = split_rows(cpu, rbm->units[HM_VISIBLE], HM_TILE, rbm->stride[HM_HIDDEN])};
    run(cpu, cpu->isa->quantize, &job, task_count(job.split), weight_count(rbm) * WEIGHT_WORK);
}

/* ---- Learning ---- */

/* Points the job's arrays into the scratch buffer. */
static void lay_out(cpu_backend *cpu, hm_learning_job *job)
{
    const uint32_t *stride = job->rbm->stride;
    const uint32_t lanes = hm_lanes(job->step.rows[HM_POSITIVE]);
    job->first_lane[HM_NEGATIVE] = job->merged ? lanes : (uint32_t)hm_round_up(lanes, 8);
    const size_t height =
        hm_round_up((size_t)job->first_lane[HM_NEGATIVE] * HM_LANE + job->step.rows[1], 64);
    job->pitch = stride[HM_VISIBLE] + 8;

    const size_t lines = hm_matrix_lines(height, stride[HM_HIDDEN]);
    const size_t words = height / 64 * job->pitch;
    const size_t tiles = (stride[0] + stride[1]) / HM_TILE;
    const size_t size = (lines + tiles) * sizeof(hm_line) +
                        (words + 2 * height + 2) * sizeof(int64_t) +
                        (stride[0] + stride[1]) * sizeof(hm_correction);
    if (!grown(cpu, &cpu->scratch, size, "the statistics"))
        return;
    job->bytes = (hm_matrix){cpu->scratch.handle, height};
    job->other_offsets[HM_VISIBLE] = job->bytes.lines + lines;
    job->other_offsets[HM_HIDDEN] = job->other_offsets[HM_VISIBLE] + stride[HM_HIDDEN] / HM_TILE;
    job->states = (uint64_t *)(job->bytes.lines + lines + tiles);
    float *next = (float *)(job->states + words);
    for (int side = 0; side < 2; side++) {
        job->offsets[side] = next;
        job->gradients[side] = next + stride[side];
        next += 2 * (size_t)stride[side];
    }
    job->dots[0] = (int64_t *)next;
    job->dots[1] = job->dots[0] + height;
    job->norms = job->dots[1] + height;
}

static void run_learning(hm_backend *backend, hm_learning_job job)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const hm_rbm *rbm = job.rbm;
    job.merged = job.phases && job.update && hm_balanced(job.step);
    lay_out(cpu, &job);
    const uint32_t lanes = hm_lanes(job.step.rows[0]) + hm_lanes(job.step.rows[1]);
    const uint32_t units = rbm->stride[HM_VISIBLE] + rbm->stride[HM_HIDDEN];
    const double rows = (double)job.step.rows[0] + job.step.rows[1];
    if (job.phases && job.step.centering)
        run(cpu, cpu->isa->sum_rows, &job, lanes + 1, units * rows * COUNT_WORK);
    const double weighing = job.phases && hm_shifts_penalty(job.step) ? 4 * weight_count(rbm) : 0;
    run(cpu, cpu->isa->learn_units, &job, units / HM_TILE,
        units * (rows * COUNT_WORK + UNIT_WORK) + weighing);
    if (job.phases && hm_is_real(rbm) && !job.reals)
        return;

    /* Longer chunks pay once a tile of bytes has outgrown the first-level cache. */
    job.split = split_rows(cpu, rbm->units[HM_VISIBLE],
                           rows > 256 || job.reals ? HM_CHUNK : HM_TILE, rbm->stride[HM_HIDDEN]);
    run(cpu, cpu->isa->learn_weights, &job, task_count(job.split),
        weight_count(rbm) * (rows * (job.reals ? REAL_WORK : .5) + WEIGHT_WORK));
}

static void sum_statistics(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                           hm_step step, const hm_statistics *statistics)
{
    run_learning(backend, (hm_learning_job){rbm, phases, .step = step, .statistics = statistics});
}

static void update(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                   const hm_statistics *statistics)
{
    run_learning(backend,
                 (hm_learning_job){rbm, .update = true, .step = step, .statistics = statistics});
}

static void store_gradient(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                           const hm_statistics *statistics, const hm_gradient *gradient)
{
    run_learning(backend, (hm_learning_job){rbm, .step = step, .statistics = statistics,
                                            .gradient = gradient});
}

static void ascend(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                   const hm_statistics *statistics, const hm_gradient *gradient)
{
    run_learning(backend, (hm_learning_job){rbm, .update = true, .step = step,
                                            .statistics = statistics, .gradient = gradient});
    if (backend->status == HM_OK)
        memset(gradient->amaxes.handle, 0, gradient->amaxes.size);
}

static bool learn(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2], hm_step step,
                  const hm_statistics *statistics)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    if (step.adam && !hm_is_real(rbm))
        return false;
    hm_learning_job job = {rbm, phases, .update = true, .step = step, .statistics = statistics};
    hm_multiplication products[2];
    hm_dense_job reals[2];
    for (int phase = 0; hm_is_real(rbm) && phase < 2; phase++) {
        products[phase] = hm_pair_product(rbm, phases, step, phase, statistics);
        reals[phase] = round_left(cpu, &products[phase], &cpu->factors[phase]);
        job.reals = reals;
    }
    run_learning(backend, job);
    return true;
}

static void penalize(hm_backend *backend, const hm_rbm *rbm, const hm_penalty *penalty,
                     const hm_gradient *gradient)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const hm_penalizing job = {hm_penalty_job_of(rbm, penalty, gradient), gradient->amaxes};
    const double work = weight_count(rbm) * WEIGHT_WORK / 2;
    run(cpu, cpu->isa->penalize_columns, &job, rbm->stride[HM_HIDDEN] / HM_PENALIZED_AT_ONCE, work);
    run(cpu, cpu->isa->penalize_rows, &job, rbm->stride[HM_VISIBLE] / HM_TILE, work);
}

static void reshape(hm_backend *backend, const hm_reshaping_job *job)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    const hm_reshaping_shape shape = job->shape;
    run(cpu, cpu->isa->reshape, job, shape.units,
        (double)shape.units * (shape.rows[0] + shape.rows[1]) * CELL_WORK);
}

/* ---- Blocks of any kind ---- */

static void run_lanes(cpu_backend *cpu, hm_kernel_task *kernel, const hm_rbm *rbm,
                      const hm_activation *job)
{
    const double cells = (double)job->rows * rbm->stride[job->target];
    run(cpu, kernel, &(hm_product_job){rbm, .activation = job}, hm_lanes(job->rows),
        cells * 4 * CELL_WORK);
}

static void draw(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    run_lanes(cpu, cpu->isa->draw_lane, rbm, job);
}

static void energy(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    run_lanes(cpu, cpu->isa->lane_energy, rbm, job);
}

/* ---- The back end ---- */

static uint32_t finish(hm_backend *backend)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    uint32_t events = 0;
    for (uint32_t thread = 0; thread < cpu->threads; thread++) {
        hm_workspace *workspace = cpu->workspaces[thread].handle;
        if (workspace->events) {
            events |= workspace->events;
            workspace->events = 0;
        }
    }
    return events;
}

static void close_backend(hm_backend *backend)
{
    cpu_backend *cpu = (cpu_backend *)backend;
    hm_pool_free(cpu->pool);
    hm_buffer_release(backend, &cpu->scratch);
    for (int phase = 0; phase < 2; phase++)
        hm_buffer_release(backend, &cpu->factors[phase]);
    for (uint32_t thread = 0; thread < cpu->threads; thread++)
        hm_buffer_release(backend, &cpu->workspaces[thread]);
    free(cpu);
}

double hm_cpu_seconds(const hm_isa *isa, uint32_t threads, hm_job job)
{
    const double weights = (double)job.visible * job.hidden;
    const double row_work = weights + (job.visible + job.hidden) * (CELL_WORK / 2.);
    const double helpers = fmax(1, fmin(threads, row_work * job.rows / THREAD_WORK));
    const double operations = job.products / fmax(1, job.rows);
    const double fetching = 2.5e-6 * (helpers - 1); /* seconds, from other cores */
    /* An update passes over the weights once for about five products. */
    const double work = job.products * row_work + operations / 5 * weights * WEIGHT_WORK;
    return work / (isa->speed * helpers) + operations * fetching;
}

hm_status hm_cpu_open(const hm_isa *isa, uint32_t threads, hm_backend **backend)
{
    static const hm_backend_ops ops = {
        HM_HOST_MEMORY_OPS,
        .finish = finish,
        .close = close_backend,
        .quantize = quantize,
        .gather = gather,
        .inputs = inputs,
        .multiply = multiply,
        .draw = draw,
        .energy = energy,
        .clamp = hm_host_clamp,
        .exchange = hm_host_exchange,
        .offer = hm_host_offer,
        .flip = hm_host_flip,
        .statistics = sum_statistics,
        .update = update,
        .gradient = store_gradient,
        .ascend = ascend,
        .penalize = penalize,
        .reshape = reshape,
        .softmax_errors = hm_host_softmax_errors,
        .grid_size = grid_size,
        .activate = activate,
        .transform = transform,
        .learn = learn,
    };
    *backend = NULL;
    cpu_backend *cpu = hm_allocate(1, sizeof *cpu + threads * sizeof(hm_buffer), "the back end");
    if (!cpu)
        return HM_ERROR_MEMORY;
    hm_backend *base = &cpu->base;
    *base = (hm_backend){.ops = &ops, .device = "cpu", .kernel = isa->name};
    cpu->isa = isa;
    cpu->threads = threads;
    base->status = hm_pool_create(threads, &cpu->pool);
    for (uint32_t thread = 0; thread < threads; thread++)
        cpu->workspaces[thread] =
            hm_buffer_allocate(base, sizeof(hm_workspace), "a thread's workspace");
    const hm_status status = base->status;
    if (status == HM_OK)
        *backend = base;
    else
        close_backend(base);
    return status;
}
