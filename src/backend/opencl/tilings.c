/* Chooses how the tape's products are cut into tasks, by their times in clock cycles. Those were
 * measured on an H100, but the choice follows the number of multiprocessors. */
#include "backend/opencl/opencl.h"

enum {
    WARP_BITS = 3,            /* of a crew's warps */
    WGMMA_INPUTS = 512,       /* fewer do not make up for its longer start */
    ROUND_TRIP = 650,         /* to the shared cache */
    CACHE_BYTES_A_CYCLE = 24, /* that it gives each multiprocessor */
};

/* What one task takes of the tensor cores, of the cache and of the schedulers; and how long it
 * takes if it has them to itself. */
typedef struct {
    double products, bytes, instructions, latency;
} load;

static double cycles(const hm_cl *cl, size_t tasks, load task)
{
    const size_t each = hm_ceil_div(tasks, cl->device.compute_units);
    const double parts[] = {2 * task.products, task.bytes / CACHE_BYTES_A_CYCLE,
                            task.instructions / 4};
    const double busy = fmax(parts[0], fmax(parts[1], parts[2]));
    return (double)each * (.7 * busy + .3 * (parts[0] + parts[1] + parts[2])) +
           (double)hm_ceil_div(each, HM_CREWS) * task.latency;
}

typedef struct {
    uint32_t units, rows;
    uint32_t depth;        /* steps that are fetched together */
    uint32_t products;     /* in a step, */
    uint32_t instructions; /* and likewise */
} patch;

static const patch PATCHES[] = {[HM_8_BY_32] = {8, 32, 6, 4, 30},
                                [HM_16_BY_64] = {16, 64, 2, 16, 55},
                                [HM_32_BY_8_REALS] = {32, 8, 2, 8, 80},
                                [HM_64_BY_128] = {64, 128, 8, 64, 150},
                                [HM_32_BY_8_SPARSE] = {.units = 32, .rows = 8}};

static double activation_cycles(const hm_cl *cl, const hm_activation_shape *s, uint32_t widest)
{
    const patch p = PATCHES[s->patch];
    const size_t all_steps = s->input_stride / 32;
    const size_t shares =
        s->patch == HM_64_BY_128 ? 1 : 1U << (WARP_BITS - s->warps.across - s->warps.down);
    const size_t steps = 2 * hm_ceil_div(all_steps / 2, shares);
    const size_t units = hm_smaller(s->items, s->block.block.items) * widest;
    const size_t rows = hm_smaller(p.rows << s->warps.down, hm_round_up(s->block.rows, HM_LANE));
    const size_t warps = hm_ceil_div(units, p.units) * hm_ceil_div(rows, p.rows);
    const size_t cells = (size_t)(p.units << s->warps.across) * rows / HM_LANE;
    const size_t joining = 230 + 14 * shares * s->places;
    const bool by_chain = widest > 1 || hm_is_shaped(s->block.block.kind);
    const size_t chains = by_chain ? units / widest * rows : 0;
    const size_t drawing = widest > 1 ? 150 + 28 * widest : 500;
    const load task = {(double)(warps * all_steps * p.products),
                       (double)(all_steps * (64 * units + rows * (s->input_scale > 0 ? 128 : 4))),
                       (double)(warps * all_steps * p.instructions + (150 << WARP_BITS) +
                                hm_ceil_div(cells, 32) * joining +
                                hm_ceil_div(chains, 32) * drawing),
                       (double)((hm_ceil_div(steps, p.depth) + 2) * (ROUND_TRIP >> 1) +
                                hm_ceil_div(cells, HM_CREW) * 2 * joining +
                                (p.units * p.rows > HM_CREW ? 2 * ROUND_TRIP : 0) +
                                hm_ceil_div(chains, HM_CREW) * drawing)};
    return cycles(cl, hm_cl_activation_tasks(s), task);
}

static double sparse_cycles(const hm_cl *cl, const hm_activation_shape *s, float density)
{
    const double cells = fmin(1, HM_LANE * density) * s->input_stride;
    const load task = {0, s->input_stride + 64 * cells,
                       .1 * s->input_stride + 50 * cells + (300 << WARP_BITS),
                       (3 + s->input_stride / 20000. + cells / 48) * ROUND_TRIP};
    return cycles(cl, hm_cl_activation_tasks(s), task);
}

static bool can_tile(const hm_cl *cl, float density, const hm_activation_shape *s)
{
    const uint32_t used = s->warps.across + s->warps.down;
    const bool wgmma =
        cl->device.wgmma && s->places == 1 && !used && s->input_stride >= WGMMA_INPUTS;
    const bool own[HM_PATCHES] = {[HM_8_BY_32] = true,
                                  [HM_16_BY_64] = s->places == 1 && s->warps.down,
                                  [HM_32_BY_8_REALS] = true,
                                  [HM_64_BY_128] = wgmma,
                                  [HM_32_BY_8_SPARSE] = density > 0 && !used};
    return own[s->patch] && (s->patch == HM_32_BY_8_REALS) == (s->input_scale > 0) &&
           used <= WARP_BITS && s->input_stride <= (uint32_t)HM_WARP_INPUTS << (WARP_BITS - used);
}

bool hm_cl_tile_activation(const hm_cl *cl, uint32_t widest, float density,
                           hm_activation_shape *shape)
{
    hm_activation_shape s = *shape;
    s.places = 1 + (s.input_scale > 0 || s.input_stride > HM_WARP_INPUTS);
    double best = INFINITY;
    for (s.patch = 0; s.patch < HM_PATCHES; s.patch++)
        for (uint32_t choice = 0; choice < 16; choice++) {
            s.warps = (hm_warps){choice % 4, choice / 4};
            s.items = (PATCHES[s.patch].units << s.warps.across) / widest;
            if (!s.items || !can_tile(cl, density, &s))
                continue;
            s.tasks_down =
                (uint32_t)hm_ceil_div(s.block.rows, PATCHES[s.patch].rows << s.warps.down);
            const double time = s.patch == HM_32_BY_8_SPARSE ? sparse_cycles(cl, &s, density)
                                                             : activation_cycles(cl, &s, widest);
            if (time < best) {
                best = time;
                *shape = s;
            }
        }
    return best < INFINITY;
}

/* A narrow layer has too few tasks to fill the device. In a round, each of a task's warps takes a
 * step, and pooling takes as long as two rounds. */
static void cut_into_sections(const hm_cl *cl, hm_multiply_shape *s)
{
    const hm_dense_shape *d = &s->dense;
    const size_t tasks = hm_cl_product_tasks(s);
    if (d->finish != HM_FORWARD || d->left.transposed || d->right.transposed || s->warps.across ||
        s->warps.down || !tasks || tasks > cl->device.compute_units)
        return;
    const size_t rounds = hm_ceil_div(d->terms, HM_SUM_TERMS << WARP_BITS);
    const size_t sections = hm_smaller(rounds, cl->device.compute_units / tasks);
    if (hm_ceil_div(rounds, sections) + 2 < rounds)
        s->sections = (uint32_t)sections;
}

bool hm_cl_tile_product(const hm_cl *cl, hm_multiply_shape *shape)
{
    const hm_dense_shape *d = &shape->dense;
    const size_t all_steps = hm_ceil_div(d->terms, HM_SUM_TERMS);
    const size_t output_bytes = d->finish != HM_STEP_WEIGHTS ? 8 : d->step.adam ? 24 : 16;
    shape->sections = 1;
    hm_multiply_shape s = *shape;
    double best = INFINITY;
    for (uint32_t choice = 0; choice < 16; choice++) {
        s.warps = (hm_warps){choice % 4, choice / 4};
        const uint32_t used = s.warps.across + s.warps.down;
        if (used > WARP_BITS || d->terms > (uint32_t)HM_WARP_TERMS << (WARP_BITS - used))
            continue;
        const size_t rows = hm_smaller(d->rows, HM_SUM_ROWS << s.warps.down);
        const size_t columns = hm_smaller(d->columns, HM_SUM_COLUMNS << s.warps.across);
        const size_t steps =
            hm_ceil_div(rows, HM_SUM_ROWS) * hm_ceil_div(columns, HM_SUM_COLUMNS) * all_steps;
        const size_t rounds = hm_ceil_div(rows * (8U << s.warps.across), HM_CREW);
        const load task = {
            (double)(16 * steps),
            (double)((rows + columns) * d->terms * (s.packed ? 2 : 4) +
                     rows * columns * output_bytes),
            (double)((s.packed ? 40 : 350) * steps + (400 << WARP_BITS) + 2 * rows * columns),
            (double)((hm_ceil_div(all_steps, 1U << (WARP_BITS - used) << s.packed) + 1) *
                         ROUND_TRIP +
                     rounds * 300)};
        const double time = cycles(cl, hm_cl_product_tasks(&s), task);
        if (time < best) {
            best = time;
            shape->warps = s.warps;
        }
    }
    cut_into_sections(cl, shape);
    return best < INFINITY;
}
