/* The statistics and the update of each unit. On the way, the states and probabilities are laid
 * out as the two factors of the pairs. */
#ifndef HM_BACKEND_CPU_KERNELS_UNITS_H
#define HM_BACKEND_CPU_KERNELS_UNITS_H

#include "product.h"
#include "reals.h"

/* A dot is below 2^40 for visible units and at most 2^32 for hidden ones. Cut at this bit, either
 * piece's products with the values of 64 rows fit 32 bits. */
enum { DOT_CUT = 17, CROSS_LANES = 8 };

/* The values of WIDTH units in one lane: a byte of states, or 8 probability bytes. */
typedef struct {
    uints halves[2];
} cells;

/* Chains beyond the phase's rows read as 0. */
INLINE cells load_cells(const hm_learning_job *job, int side, int phase, size_t lane, size_t unit)
{
    const size_t stride = job->rbm->stride[side];
    const size_t chains = hm_smaller(HM_LANE, job->step.rows[phase] - lane * HM_LANE);
    cells loaded = {0};
    if (side == HM_VISIBLE) {
        const hm_units *visible = job->phases[phase].visible;
        const uint8_t *states = visible->states.handle;
        loaded.halves[0] = load_bytes(states + (visible->first_lane + lane) * stride + unit) &
                           ((1U << chains) - 1);
        return loaded;
    }
    const uint8_t *bytes = job->phases[phase].hidden->probabilities.handle;
    load_halves(bytes + (lane * stride + unit) * HM_LANE, loaded.halves);
    UNROLLED (half, 2)
        loaded.halves[half] &= (uint32_t)(UINT64_MAX >> (64 - 8 * chains) >> 32 * half);
    return loaded;
}

INLINE uints value(cells lane, int side, size_t chain)
{
    if (side == HM_VISIBLE)
        return lane.halves[0] >> chain & 1;
    return lane.halves[chain / 4] >> chain % 4 * 8 & 255;
}

/* The sum of the 8 values. */
INLINE uints lane_total(cells lane, int side)
{
    uints x = lane.halves[0];
    if (side == HM_VISIBLE) {
        x -= x >> 1 & 0x55;
        x = (x & 0x33) + (x >> 2 & 0x33);
        return (x + (x >> 4)) & 15;
    }
    const uints y = lane.halves[1];
    x = (x & 0xff00ff) + (x >> 8 & 0xff00ff) + (y & 0xff00ff) + (y >> 8 & 0xff00ff);
    return (x & 0xffff) + (x >> 16);
}

/* ---- Centering: each row's values times their offsets ---- */

INLINE uints load_offsets(const float *means)
{
    const floats rounded = fused(*(const floats *)means, all(HM_OFFSET_ONE), all(HM_ROUNDER));
    return (uints)rounded - hm_float_bits(HM_ROUNDER);
}

INLINE void dot_lane(const hm_learning_job *job, int side, int phase, size_t lane)
{
    enum { RUN = 2048 }; /* units whose products fit 32 bits */
    const size_t units = job->rbm->units[side];
    const float *means = means_of(job->rbm, side);
    int64_t dots[HM_LANE] = {0};
    for (size_t first = 0; first < units; first += RUN) {
        ints sums[HM_LANE] = {0};
        for (size_t unit = first; unit < hm_smaller(units, first + RUN); unit += WIDTH) {
            const cells values = load_cells(job, side, phase, lane, unit);
            const shorts offsets = (shorts)load_offsets(means + unit);
            UNROLLED (chain, HM_LANE)
                sums[chain] =
                    add_products(sums[chain], (shorts)value(values, side, chain), offsets);
        }
        int32_t flat[HM_LANE][WIDTH];
        memcpy(flat, sums, sizeof flat);
        for (size_t chain = 0; chain < HM_LANE; chain++)
            for (size_t i = 0; i < WIDTH; i++)
                dots[chain] += flat[chain][i];
    }
    memcpy(job->dots[!side] + (job->first_lane[phase] + lane) * HM_LANE, dots, sizeof dots);
}

static void sum_rows(const void *context, uint32_t task, hm_workspace *workspace)
{
    (void)workspace;
    const hm_learning_job *job = context;
    const uint32_t positive = hm_lanes(job->step.rows[HM_POSITIVE]);
    if (task < positive + hm_lanes(job->step.rows[HM_NEGATIVE])) {
        const int phase = task < positive ? HM_POSITIVE : HM_NEGATIVE;
        const size_t lane = task < positive ? task : task - positive;
        if (hm_is_real(job->rbm)) {
            dot_real_lane(job, phase, lane);
        } else {
            dot_lane(job, HM_VISIBLE, phase, lane);
            dot_lane(job, HM_HIDDEN, phase, lane);
        }
        return;
    }
    for (int side = 0; side < 2; side++) {
        const float *means = means_of(job->rbm, side);
        int64_t norm = 0;
        for (size_t unit = 0; unit < job->rbm->units[side]; unit++)
            norm += (int64_t)hm_offset(means[unit]) * hm_offset(means[unit]);
        job->norms[!side] = norm;
        uints *packed = (uints *)job->other_offsets[!side];
        for (size_t unit = 0; unit < job->rbm->stride[side]; unit += (size_t)2 * WIDTH)
            *packed++ = pack(load_offsets(means + unit), load_offsets(means + unit + WIDTH));
    }
}

/* Each unit's grid weights times the other side's offsets. In the other side's half of the grid
 * they are whole lines. An element sums at most 16 products of a line, which fit 32 bits. */
INLINE void weigh_tile(const hm_learning_job *job, int side, size_t tile,
                       hm_unit_statistics *totals)
{
    _Static_assert(2 * LINE_VECTORS <= INT32_MAX / (HM_GRID_LIMIT * HM_OFFSET_ONE), "they do");
    const hm_matrix grid = hm_grid(job->rbm, !side);
    const size_t units = tile_units(job->rbm, side, tile);
    ints low[HM_TILE] = {0};
    ints high[HM_TILE] = {0};
    for (size_t other = 0; other < job->rbm->stride[!side] / HM_TILE; other++) {
        const hm_line *lines = hm_tile(grid, other) + tile * HM_TILE;
        shorts offsets[LINE_VECTORS];
        UNROLLED (v, LINE_VECTORS)
            offsets[v] = ((const shorts *)&job->other_offsets[side][other])[v];
        for (size_t i = 0; i < units; i++) {
            ints sum = {0};
            UNROLLED (v, LINE_VECTORS)
                sum = add_products(sum, ((const shorts *)&lines[i])[v], offsets[v]);
            low[i] += sum & 0xffff;
            high[i] += sum >> 16;
        }
    }
    for (size_t i = 0; i < units; i++)
        UNROLLED (element, WIDTH)
            totals[i].weighted += (int64_t)high[i][element] * 0x10000 + low[i][element];
}

/* ---- The factors of the pairs ---- */

static void lay_out_states(const hm_learning_job *job, size_t tile)
{
    for (size_t unit = tile * HM_TILE; unit < (tile + 1) * HM_TILE; unit += WIDTH)
        for (size_t word = 0; word < job->bytes.height / 64; word++) {
            uints halves[2] = {0};
            UNROLLED (byte, 8) {
                const int phase = word * 8 + byte >= job->first_lane[HM_NEGATIVE];
                const size_t lane = word * 8 + byte - job->first_lane[phase];
                if (lane * HM_LANE < job->step.rows[phase])
                    halves[byte / 4] |= load_cells(job, HM_VISIBLE, phase, lane, unit).halves[0]
                                        << byte % 4 * 8;
            }
            store_halves(job->states + word * job->pitch + unit, halves);
        }
}

/* No bit selects the lines between and after the phases, so they may hold anything. */
static void lay_out_bytes(const hm_learning_job *job, size_t tile)
{
    hm_line *const lines = hm_tile(job->bytes, tile);
    memset(&lines[job->bytes.height], 0, sizeof *lines);
    for (int phase = 0; phase < 2; phase++) {
        const uint16_t sign = job->merged && phase == HM_NEGATIVE ? UINT16_MAX : 1;
        for (size_t lane = 0; lane < hm_lanes(job->step.rows[phase]); lane++)
            for (size_t v = 0; v < LINE_VECTORS; v++) {
                const size_t unit = tile * HM_TILE + 2 * v * WIDTH;
                const cells low = load_cells(job, HM_HIDDEN, phase, lane, unit);
                const cells high = load_cells(job, HM_HIDDEN, phase, lane, unit + WIDTH);
                hm_line *first = lines + (job->first_lane[phase] + lane) * HM_LANE;
                UNROLLED (pair, HM_LANE / 2) {
                    const int shift = pair % 2 * 16;
                    const ushorts two = (ushorts)pack(low.halves[pair / 2] >> shift,
                                                      high.halves[pair / 2] >> shift);
                    ((ushorts *)&first[2 * pair])[v] = (two & 255) * sign;
                    ((ushorts *)&first[2 * pair + 1])[v] = (two >> 8) * sign;
                }
            }
    }
}

/* ---- The units ---- */

/* Adds the sums of WIDTH units over some of a phase's lanes. */
INLINE void count_lanes(const hm_learning_job *job, int side, int phase, size_t first, size_t end,
                        size_t unit, hm_unit_statistics *totals)
{
    const int64_t *dots = job->dots[side] + (size_t)job->first_lane[phase] * HM_LANE;
    uints count = {0};
    uints low = {0};
    uints high = {0};
    for (size_t lane = first; lane < end; lane++) {
        const cells values = load_cells(job, side, phase, lane, unit);
        count += lane_total(values, side);
        if (job->step.centering)
            UNROLLED (chain, HM_LANE) {
                const int64_t dot = dots[lane * HM_LANE + chain];
                low += value(values, side, chain) * (uint32_t)(dot & ((1 << DOT_CUT) - 1));
                high += value(values, side, chain) * (uint32_t)(dot >> DOT_CUT);
            }
    }
    UNROLLED (i, WIDTH) {
        totals[i].count[phase] += count[i];
        if (job->step.centering)
            totals[i].cross[phase] += low[i] + ((int64_t)high[i] << DOT_CUT);
    }
}

INLINE void count_tile(const hm_learning_job *job, int side, size_t tile,
                       hm_unit_statistics *totals)
{
    hm_unit_statistics common = {0};
    for (int phase = 0; job->step.centering && phase < 2; phase++) {
        common.norm = job->norms[side];
        for (size_t row = 0; row < job->step.rows[phase]; row++)
            common.dots[phase] += job->dots[side][(size_t)job->first_lane[phase] * HM_LANE + row];
    }
    const size_t units = tile_units(job->rbm, side, tile);
    for (size_t i = 0; i < units; i++)
        totals[i] = common;
    if (hm_shifts_penalty(job->step))
        weigh_tile(job, side, tile, totals);
    for (int phase = 0; phase < 2; phase++) {
        if (hm_is_real(job->rbm)) {
            count_real_tile(job, side, phase, tile, totals);
            continue;
        }
        const size_t lanes = hm_lanes(job->step.rows[phase]);
        const size_t run = job->step.centering ? CROSS_LANES : lanes;
        for (size_t first = 0; first < lanes; first += run)
            for (size_t i = 0; i < units; i += WIDTH)
                count_lanes(job, side, phase, first, hm_smaller(lanes, first + run),
                            tile * HM_TILE + i, totals + i);
    }
}

INLINE void update_tile(const hm_learning_job *job, int side, size_t tile,
                        const hm_unit_statistics *totals)
{
    const hm_rbm *rbm = job->rbm;
    const hm_step step = job->step;
    const size_t first = tile * HM_TILE;
    const size_t units = tile_units(rbm, side, tile);
    float *matrix = job->gradient ? job->gradient->matrix.handle : NULL;
    const float divisor = hm_bias_divisor(rbm->units[!side]);
    uint32_t amax = 0;
    for (size_t i = 0; i < units; i++) {
        float *parameters = (float *)rbm->parameters[side].handle + first + i;
        hm_unit unit = hm_load_unit(parameters, rbm->stride[side]);
        const hm_correction plain = hm_correction_of(step, rbm->reals, side, totals[i], unit.mean);
        job->offsets[side][first + i] = plain.offset;
        job->gradients[side][first + i] = plain.gradient;
        const float gradient =
            hm_bias_gradient(step, rbm->reals, rbm->step, side, totals[i], plain);
        const size_t place = hm_bias_place(rbm->units[0], rbm->units[1], side, first + i);
        if (matrix && !job->update) {
            matrix[place] = gradient / divisor;
            amax = hm_raise_amax(amax, matrix[place]);
            continue;
        }
        hm_move_unit(step, rbm->reals, side, totals[i].count[HM_POSITIVE],
                     matrix ? matrix[place] * divisor : gradient, &unit);
        hm_store_unit(parameters, rbm->stride[side], unit);
    }
    for (size_t i = units; i < HM_TILE; i++)
        job->offsets[side][first + i] = job->gradients[side][first + i] = 0;
    if (matrix && side == HM_VISIBLE)
        hm_host_raise_amax(job->gradient->amaxes, 0, amax);
}

INLINE void learn_tile(const hm_learning_job *job, int side, size_t tile)
{
    const hm_rbm *rbm = job->rbm;
    const size_t first = tile * HM_TILE;
    hm_unit_statistics *totals = (hm_unit_statistics *)job->statistics->sides[side].handle + first;
    if (job->phases)
        count_tile(job, side, tile, totals);
    if (job->phases && !hm_is_real(rbm))
        (side == HM_VISIBLE ? lay_out_states : lay_out_bytes)(job, tile);
    if (job->update || job->gradient)
        update_tile(job, side, tile, totals);
}

static void learn_units(const void *context, uint32_t task, hm_workspace *workspace)
{
    (void)workspace;
    const hm_learning_job *job = context;
    const size_t visible_tiles = job->rbm->stride[HM_VISIBLE] / HM_TILE;
    if (task < visible_tiles)
        learn_tile(job, HM_VISIBLE, task);
    else
        learn_tile(job, HM_HIDDEN, task - visible_tiles);
}

#endif
