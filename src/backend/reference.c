/* The reference back end: the definition of every operation, in plain single-threaded C.
 * All other back ends must give its bytes. */
#include "backend/host.h"
#include "backend/lanes.h"
#include "backend/matrices.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    hm_backend base;
    uint32_t events;
} reference_backend;

/* ---- Reading the buffers ---- */

static size_t weight_index(const hm_rbm *rbm, size_t visible, size_t hidden)
{
    return visible * rbm->stride[HM_HIDDEN] + hidden;
}

static size_t pair_index(const hm_rbm *rbm, int phase, size_t visible, size_t hidden)
{
    return weight_index(rbm, (size_t)phase * rbm->stride[HM_VISIBLE] + visible, hidden);
}

/* The grid weight between `unit` of side `target` and `input` of the other side. */
static int64_t weight(const hm_rbm *rbm, int target, uint32_t unit, uint32_t input)
{
    const int16_t *grid = rbm->grid.handle;
    return grid[target == HM_HIDDEN ? weight_index(rbm, input, unit)
                                    : weight_index(rbm, unit, input)];
}

static float parameter(const hm_rbm *rbm, int side, size_t which, uint32_t unit)
{
    const float *parameters = rbm->parameters[side].handle;
    return parameters[which * rbm->stride[side] + unit];
}

static uint32_t state(const hm_units *units, size_t stride, uint32_t row, uint32_t unit)
{
    const uint8_t *states = units->states.handle;
    return states[(units->first_lane + row / HM_LANE) * stride + unit] >> row % HM_LANE & 1U;
}

/* A unit's value in the statistics: a visible unit's state, or a hidden unit's mean. */
static int64_t value(const hm_rbm *rbm, hm_phase phase, int side, uint32_t row, uint32_t unit)
{
    const size_t stride = rbm->stride[side];
    const hm_units *units = side == HM_VISIBLE ? phase.visible : phase.hidden;
    if (hm_is_real(rbm)) {
        const float *reals = (side == HM_VISIBLE ? units->values : units->means).handle;
        return hm_round_scaled(reals[hm_in_row(stride, units->first_lane, row, unit)],
                               1 / rbm->reals.steps[side]);
    }
    if (side == HM_VISIBLE)
        return state(units, stride, row, unit);
    const uint8_t *bytes = units->probabilities.handle;
    return bytes[(row / HM_LANE * stride + unit) * HM_LANE + row % HM_LANE];
}

/* ---- Batches ---- */

static void gather(hm_backend *backend, const hm_gathering *job)
{
    if (job->values.handle)
        hm_host_gather_values(backend, job);
    if (backend->status != HM_OK || !job->states.handle)
        return;
    const size_t stride = job->conversion.pitch;
    const size_t batch_size = hm_lanes(job->order.batch) * stride;
    hm_buffer spare = hm_host_spare_row(backend, job);
    for (uint32_t i = 0; backend->status == HM_OK && i < job->count; i++) {
        const uint64_t update = job->first_update + i;
        uint8_t *states = (uint8_t *)job->states.handle + i * batch_size;
        memset(states, 0, batch_size);
        for (uint32_t slot = 0; slot < hm_batch_rows(job->order, update); slot++) {
            const uint8_t *cells = hm_gathered_row(job, update, slot, spare.handle);
            const uint32_t key = hm_slot_key(job->order, update, slot);
            for (uint32_t unit = 0; unit < job->conversion.columns; unit++) {
                const uint32_t on =
                    hm_sample_level(hm_level_at(cells, job->conversion.depth, unit), key, unit);
                states[slot / HM_LANE * stride + unit] |= on << slot % HM_LANE;
            }
        }
    }
    hm_buffer_release(backend, &spare);
}

/* ---- Half a sweep ---- */

static void inputs(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    if (backend->status != HM_OK)
        return;
    const int target = job->target;
    const size_t stride = rbm->stride[target];
    int64_t *sums = job->to->inputs.handle;
    memset(sums, 0, hm_lanes(job->rows) * stride * HM_LANE * sizeof *sums);
    for (uint32_t row = 0; row < job->rows; row++)
        for (uint32_t input = 0; input < rbm->units[!target]; input++) {
            if (!state(job->from, rbm->stride[!target], row, input))
                continue;
            for (uint32_t unit = 0; unit < rbm->units[target]; unit++)
                sums[(row / HM_LANE * stride + unit) * HM_LANE + row % HM_LANE] +=
                    weight(rbm, target, unit, input);
        }
}

static void draw(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    for (uint32_t lane = 0; backend->status == HM_OK && lane < hm_lanes(job->rows); lane++)
        ((reference_backend *)backend)->events |= hm_draw_lane(rbm, job, lane);
}

static void energy(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job)
{
    for (uint32_t lane = 0; backend->status == HM_OK && lane < hm_lanes(job->rows); lane++)
        hm_lane_energy(rbm, job, lane);
}

/* ---- Statistics: sums over the data's rows, and over the chains ---- */

static void sum_units(const hm_rbm *rbm, const hm_phase phases[2], hm_step step, int side,
                      hm_unit_statistics *totals)
{
    const uint32_t others = step.centering ? rbm->units[!side] : 0;
    int64_t norm = 0;
    for (uint32_t other = 0; other < others; other++) {
        const int64_t offset = hm_offset(parameter(rbm, !side, HM_MEAN, other));
        norm += offset * offset;
    }
    for (uint32_t unit = 0; unit < rbm->units[side]; unit++)
        totals[unit] = (hm_unit_statistics){.norm = norm};
    for (uint32_t unit = 0; hm_shifts_penalty(step) && unit < rbm->units[side]; unit++)
        for (uint32_t other = 0; other < others; other++)
            totals[unit].weighted +=
                weight(rbm, side, unit, other) * hm_offset(parameter(rbm, !side, HM_MEAN, other));

    for (int phase = 0; phase < 2; phase++)
        for (uint32_t row = 0; row < step.rows[phase]; row++) {
            int64_t dot = 0;
            for (uint32_t other = 0; other < others; other++)
                dot += value(rbm, phases[phase], !side, row, other) *
                       hm_offset(parameter(rbm, !side, HM_MEAN, other));
            dot >>= hm_is_real(rbm) ? HM_OFFSET_BITS : 0;
            for (uint32_t unit = 0; unit < rbm->units[side]; unit++) {
                const int64_t x = value(rbm, phases[phase], side, row, unit);
                totals[unit].count[phase] += x;
                totals[unit].cross[phase] += x * dot;
                totals[unit].dots[phase] += dot;
            }
        }
}

static void sum_statistics(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                           hm_step step, const hm_statistics *statistics)
{
    if (backend->status != HM_OK)
        return;
    for (int side = 0; side < 2; side++)
        sum_units(rbm, phases, step, side, statistics->sides[side].handle);
    if (hm_is_real(rbm))
        return;
    int32_t *pairs = statistics->pairs.handle;
    memset(pairs, 0, statistics->pairs.size);
    for (int phase = 0; phase < 2; phase++)
        for (uint32_t row = 0; row < step.rows[phase]; row++)
            for (uint32_t v = 0; v < rbm->units[HM_VISIBLE]; v++) {
                if (!value(rbm, phases[phase], HM_VISIBLE, row, v))
                    continue;
                for (uint32_t h = 0; h < rbm->units[HM_HIDDEN]; h++)
                    pairs[pair_index(rbm, phase, v, h)] +=
                        (int32_t)value(rbm, phases[phase], HM_HIDDEN, row, h);
            }
}

/* ---- The update ---- */

/* The grid is int16, shaped like the weights. */
static size_t grid_size(hm_backend *backend, const hm_rbm *rbm)
{
    (void)backend;
    return sizeof(int16_t) * rbm->stride[HM_VISIBLE] * rbm->stride[HM_HIDDEN];
}

static void quantize(hm_backend *backend, const hm_rbm *rbm)
{
    if (backend->status != HM_OK)
        return;
    const float *weights = rbm->weights.handle;
    int16_t *grid = rbm->grid.handle;
    for (size_t i = 0; i < rbm->grid.size / sizeof *grid; i++) {
        const int32_t rounded = hm_round_scaled(weights[i], 1 / rbm->step);
        if (!hm_on_grid(rounded))
            ((reference_backend *)backend)->events |= HM_OUTGROWN;
        grid[i] = (int16_t)rounded;
    }
}

static hm_unit_statistics totals_of(const hm_statistics *statistics, int side, uint32_t unit)
{
    return ((const hm_unit_statistics *)statistics->sides[side].handle)[unit];
}

static hm_correction correction(const hm_rbm *rbm, hm_step step, const hm_statistics *statistics,
                                int side, uint32_t unit)
{
    return hm_correction_of(step, rbm->reals, side, totals_of(statistics, side, unit),
                            parameter(rbm, side, HM_MEAN, unit));
}

static float contrast(const hm_rbm *rbm, hm_step step, hm_buffer pairs, uint32_t v, uint32_t h)
{
    const size_t data = pair_index(rbm, HM_POSITIVE, v, h);
    const size_t chains = pair_index(rbm, HM_NEGATIVE, v, h);
    const int64_t *reals = pairs.handle;
    const int32_t *bits = pairs.handle;
    return hm_is_real(rbm) ? hm_real_contrast(step, rbm->reals, reals[data], reals[chains])
                           : hm_pair_contrast(step, bits[data], bits[chains]);
}

static void store_gradient(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                           const hm_statistics *statistics, const hm_gradient *gradient)
{
    if (backend->status != HM_OK)
        return;
    const uint32_t *units = rbm->units;
    const size_t pitch = hm_gradient_pitch(units[HM_HIDDEN]);
    const float *weights = rbm->weights.handle;
    float *matrix = gradient->matrix.handle;
    for (int side = 0; side < 2; side++)
        for (uint32_t unit = 0; unit < units[side]; unit++)
            matrix[hm_bias_place(units[0], units[1], side, unit)] =
                hm_bias_gradient(step, rbm->reals, rbm->step, side,
                                 totals_of(statistics, side, unit),
                                 correction(rbm, step, statistics, side, unit)) /
                hm_bias_divisor(units[!side]);
    uint32_t *amax = gradient->amaxes.handle;
    for (uint32_t v = 0; v < units[HM_VISIBLE]; v++) {
        const hm_correction visible = correction(rbm, step, statistics, HM_VISIBLE, v);
        for (uint32_t h = 0; h < units[HM_HIDDEN]; h++)
            matrix[v * pitch + h] = hm_weight_gradient(
                step, contrast(rbm, step, statistics->pairs, v, h), visible,
                correction(rbm, step, statistics, HM_HIDDEN, h), weights[weight_index(rbm, v, h)]);
        for (uint32_t h = 0; h <= units[HM_HIDDEN]; h++)
            *amax = hm_raise_amax(*amax, matrix[v * pitch + h]);
    }
}

static void penalize(hm_backend *backend, const hm_rbm *rbm, const hm_penalty *penalty,
                     const hm_gradient *gradient)
{
    const hm_penalty_job job = hm_penalty_job_of(rbm, penalty, gradient);
    for (uint32_t h = 0; backend->status == HM_OK && h < rbm->units[HM_HIDDEN]; h++)
        hm_penalize_columns(&job, h, 1);
    for (uint32_t v = 0; backend->status == HM_OK && v < rbm->units[HM_VISIBLE]; v++)
        hm_host_raise_amax(gradient->amaxes, 0, hm_penalize_row(&job, v));
}

static void reshape(hm_backend *backend, const hm_reshaping_job *job)
{
    for (uint32_t unit = 0; backend->status == HM_OK && unit < job->shape.units; unit++)
        hm_reshape_unit(job, unit);
}

static void ascend(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                   const hm_statistics *statistics, const hm_gradient *gradient)
{
    if (backend->status != HM_OK)
        return;
    const uint32_t *units = rbm->units;
    const size_t pitch = hm_gradient_pitch(units[HM_HIDDEN]);
    const float *matrix = gradient->matrix.handle;
    for (int side = 0; side < 2; side++)
        for (uint32_t unit = 0; unit < units[side]; unit++) {
            float *parameters = (float *)rbm->parameters[side].handle + unit;
            hm_unit moved = hm_load_unit(parameters, rbm->stride[side]);
            hm_move_unit(step, rbm->reals, side,
                         totals_of(statistics, side, unit).count[HM_POSITIVE],
                         matrix[hm_bias_place(units[0], units[1], side, unit)] *
                             hm_bias_divisor(units[!side]),
                         &moved);
            hm_store_unit(parameters, rbm->stride[side], moved);
        }
    float *weights = rbm->weights.handle;
    float *velocities = rbm->velocities.handle;
    float *squares = rbm->squares.handle;
    for (uint32_t v = 0; v < units[HM_VISIBLE]; v++)
        for (uint32_t h = 0; h < units[HM_HIDDEN]; h++) {
            const size_t i = weight_index(rbm, v, h);
            weights[i] += hm_change(step, matrix[v * pitch + h], &velocities[i],
                                    squares ? &squares[i] : NULL);
        }
    memset(gradient->amaxes.handle, 0, gradient->amaxes.size);
    quantize(backend, rbm);
}

static void update(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                   const hm_statistics *statistics)
{
    uint32_t amaxes[2] = {0};
    hm_gradient gradient = {hm_buffer_allocate(backend, hm_gradient_size(rbm), "the gradient"),
                            {amaxes, sizeof amaxes, true}};
    store_gradient(backend, rbm, step, statistics, &gradient);
    ascend(backend, rbm, step, statistics, &gradient);
    hm_buffer_release(backend, &gradient.matrix);
}

static uint32_t finish(hm_backend *backend)
{
    reference_backend *reference = (reference_backend *)backend;
    const uint32_t events = reference->events;
    reference->events = 0;
    return events;
}

static void close_backend(hm_backend *backend)
{
    free(backend);
}

hm_status hm_reference_open(hm_backend **backend)
{
    static const hm_backend_ops ops = {
        HM_HOST_MEMORY_OPS,
        .finish = finish,
        .close = close_backend,
        .quantize = quantize,
        .gather = gather,
        .inputs = inputs,
        .multiply = hm_reference_multiply,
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
    };
    *backend = hm_allocate(1, sizeof(reference_backend), "the back end");
    if (!*backend)
        return HM_ERROR_MEMORY;
    **backend = (hm_backend){.ops = &ops, .device = "reference", .kernel = "plain"};
    return HM_OK;
}
