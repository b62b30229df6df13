/* The statistics and the update of single units, and the plain passes over the weights.
 *
 * `dots` holds, for centering, each side's norm and then each row's dot with the other side's
 * offsets: long8 [2 + [side][phase][lane]], with room for the larger phase's lanes in both. If the
 * penalty reaches the biases, each unit's `weighted` follows, visible units first. */
#include "cl/portable/operations.h"
#include "cl/portable/tree.cl"

HM_INLINE uint most_lanes(hm_step step)
{
    return lanes_of(max(step.rows[HM_POSITIVE], step.rows[HM_NEGATIVE]));
}

/* Loops load several cells before they unpack any, so that the loads overlap. For that, the side
 * must be a constant. */
#define AT_ONCE (REALS ? 2 : 4)

#if REALS
typedef int8 packed_cell;
#define cell_values(side, cell) (cell)
#define cell_total(side, cell)                                                                     \
    ((cell).s0 + (cell).s1 + (cell).s2 + (cell).s3 + (cell).s4 + (cell).s5 + (cell).s6 + (cell).s7)

HM_INLINE int8 load_cell(hm_learning l, int side, int phase, size_t lane, uint unit,
                         PHASE_PARAMETERS)
{
    const bool positive = phase == HM_POSITIVE;
    global const float *visible = (global const float *)(positive ? data_states : chain_states);
    global const float *hidden = (global const float *)(positive ? data_bytes : chain_bytes);
    visible += (size_t)(positive ? l.first_lane[0] : l.first_lane[1]) * HM_LANE * l.stride[0];
    int values[HM_LANE];
    UNROLLED (chain, HM_LANE) {
        const size_t row = lane * HM_LANE + chain;
        const float x = (side == HM_HIDDEN ? hidden : visible)[row * l.stride[side] + unit];
        const int live = row < (positive ? l.step.rows[0] : l.step.rows[1]);
        values[chain] = hm_round_scaled(x, hm_inverse_power(l.reals.steps[side])) & -live;
    }
    return vload8(0, values);
}
#else
typedef uint2 packed_cell;

HM_INLINE uint2 load_cell(hm_learning l, int side, int phase, size_t lane, uint unit,
                          PHASE_PARAMETERS)
{
    global const uint2 *bytes = phase == HM_POSITIVE ? data_bytes : chain_bytes;
    uint2 cell = 0;
    if (side == HM_VISIBLE)
        cell.x = phase_states(l, phase, PHASE_ARGUMENTS)[lane * l.stride[HM_VISIBLE] + unit];
    else
        cell = bytes[lane * l.stride[HM_HIDDEN] + unit];
    return cell;
}

HM_INLINE int8 cell_values(int side, uint2 cell)
{
    return side == HM_VISIBLE ? unpack_states(cell.x) : convert_int8(as_uchar8(cell));
}

HM_INLINE uint cell_total(int side, uint2 cell)
{
    const uint halves = (cell.x & 0xff00ff) + (cell.x >> 8 & 0xff00ff) + (cell.y & 0xff00ff) +
                        (cell.y >> 8 & 0xff00ff);
    return side == HM_VISIBLE ? popcount(cell.x) : (halves & 0xffff) + (halves >> 16);
}
#endif

HM_INLINE long sum_of(long8 x)
{
    return x.s0 + x.s1 + x.s2 + x.s3 + x.s4 + x.s5 + x.s6 + x.s7;
}

HM_INLINE long8 partial_dot(hm_learning l, const int other, int phase, uint lane, bool norm,
                            global const float *parameters, PHASE_PARAMETERS)
{
    const uint stride = l.stride[other];
    global const float *means = parameters + HM_MEAN * stride;
    long8 sum = 0;
    const uint end = norm || lane < phase_lanes(l.step, phase) ? stride : 0;
    for (uint first = ITEM; first < end; first += AT_ONCE * GROUP) {
        packed_cell cells[AT_ONCE];
        float mean[AT_ONCE];
        UNROLLED (n, AT_ONCE) {
            const uint unit = min(first + n * GROUP, stride - 1);
            cells[n] = load_cell(l, other, phase, norm ? 0 : lane, unit, PHASE_ARGUMENTS);
            mean[n] = means[unit];
        }
        UNROLLED (n, AT_ONCE) {
            const int offset = first + n * GROUP < stride ? hm_offset(mean[n]) : 0;
            sum += convert_long8((norm ? offset : cell_values(other, cells[n])) * offset);
        }
    }
    return sum;
}

HM_INLINE uint first_weighted(hm_step step)
{
    return 2 + 4 * most_lanes(step);
}

/* Of the 8 units from `unit` on. */
HM_INLINE long8 partial_weighted(hm_learning l, const int side, uint unit,
                                 global const float *weights, global const float *others)
{
    const uint stride = l.stride[!side];
    const size_t pitch = l.stride[HM_HIDDEN];
    long8 sum = 0;
    for (uint first = ITEM; first < stride; first += AT_ONCE * GROUP) {
        float loaded[AT_ONCE][8];
        float mean[AT_ONCE];
        UNROLLED (n, AT_ONCE) {
            const uint other = min(first + n * GROUP, stride - 1);
            if (side == HM_HIDDEN) {
                global const float4 *eight =
                    (global const float4 *)(weights + other * pitch + unit);
                unpack4(loaded[n], eight[0]);
                unpack4(loaded[n] + 4, eight[1]);
            } else {
                UNROLLED (i, 8)
                    loaded[n][i] = weights[(unit + i) * pitch + other];
            }
            mean[n] = others[HM_MEAN * stride + other];
        }
        UNROLLED (n, AT_ONCE) {
            const int offset = first + n * GROUP < stride ? hm_offset(mean[n]) : 0;
            uint extent = 0;
            const int8 grid = (int8)(round_four(pack4(loaded[n]), l.scale, &extent),
                                     round_four(pack4(loaded[n] + 4), l.scale, &extent));
            sum += convert_long8(grid * offset);
        }
    }
    return sum;
}

/* A task to each element of `dots`. */
OPERATION row_dots(SHAPE(hm_learning, l), PHASE_PARAMETERS, global const float *visible,
                   global const float *hidden, global const float *weights, global long8 *dots)
{
    LOCAL(long8, tree, GROUP);
    const uint group = TASK;
    const bool norm = group < 2;
    const uint lane = (group - 2) % most_lanes(l.step);
    const int phase = (group - 2) / most_lanes(l.step) % 2;
    const int other = !(norm ? group : (group - 2) / most_lanes(l.step) / 2);
    const bool weighted = group >= first_weighted(l.step);
    const uint unit = 8 * (group - first_weighted(l.step));
    long8 sum;
    if (weighted && unit < l.stride[HM_VISIBLE])
        sum = partial_weighted(l, HM_VISIBLE, unit, weights, hidden);
    else if (weighted)
        sum = partial_weighted(l, HM_HIDDEN, unit - l.stride[HM_VISIBLE], weights, visible);
    else if (other == HM_HIDDEN)
        sum = partial_dot(l, HM_HIDDEN, phase, lane, norm, hidden, PHASE_ARGUMENTS);
    else
        sum = partial_dot(l, HM_VISIBLE, phase, lane, norm, visible, PHASE_ARGUMENTS);
    sum = tree_sum(tree, sum);
    if (ITEM == 0)
        dots[group] = REALS && !norm && !weighted ? sum >> HM_OFFSET_BITS : sum;
}

HM_INLINE hm_unit_statistics partial_statistics(hm_learning l, const int side, uint unit, uint end,
                                                global const long8 *dots, PHASE_PARAMETERS)
{
    hm_unit_statistics s = {{0, 0}, {0, 0}, {0, 0}, 0, 0};
    const uint spacing = GROUP >> l.unit_bits;
    for (uint first = ITEM >> l.unit_bits; first < end; first += AT_ONCE * spacing) {
        packed_cell cells[2][AT_ONCE];
        UNROLLED (phase, 2)
            UNROLLED (n, AT_ONCE) {
                const uint lane = min(first + n * spacing, phase_lanes(l.step, phase) - 1);
                cells[phase][n] = load_cell(l, side, phase, lane, unit, PHASE_ARGUMENTS);
            }
        UNROLLED (phase, 2)
            UNROLLED (n, AT_ONCE) {
                const uint lane = first + n * spacing;
                if (lane >= phase_lanes(l.step, phase))
                    continue;
                s.count[phase] += cell_total(side, cells[phase][n]);
                if (l.step.centering) {
                    const long8 dot = dots[2 + (2 * side + phase) * most_lanes(l.step) + lane];
                    s.cross[phase] +=
                        sum_of(convert_long8(cell_values(side, cells[phase][n])) * dot);
                    s.dots[phase] += sum_of(dot);
                }
            }
    }
    return s;
}

typedef long item_sums[3][GROUP];

/* A task takes some units, visible ones first, and deals their lanes out among its items. */
OPERATION learn_units(SHAPE(hm_learning, l), PHASE_PARAMETERS, global const long8 *dots,
                      global hm_unit_statistics *visible_statistics,
                      global hm_unit_statistics *hidden_statistics, global float *visible,
                      global float *hidden, global hm_correction *corrections)
{
    LOCAL(item_sums, partial, 2);
    const uint work = l.work;
    const uint item = ITEM;
    const uint across = 1U << l.unit_bits;
    const uint index = TASK * across + (item & (across - 1));
    const int side = index >= l.stride[HM_VISIBLE];
    const uint unit = side == HM_HIDDEN ? index - l.stride[HM_VISIBLE] : index;
    const uint stride = side == HM_HIDDEN ? l.stride[HM_HIDDEN] : l.stride[HM_VISIBLE];
    const bool leads = item < across && unit < stride;
    const bool exists = unit < (side == HM_HIDDEN ? l.units[HM_HIDDEN] : l.units[HM_VISIBLE]);
    global float *parameters = (side == HM_HIDDEN ? hidden : visible) + unit;
    hm_unit updated = {0.F, 0.F, 0.F, 0.F};
    if (leads && work & HM_UPDATE)
        updated = hm_load_unit(parameters, stride);

    const uint end = exists && work & HM_STATISTICS ? most_lanes(l.step) : 0;
    hm_unit_statistics s =
        side == HM_HIDDEN ? partial_statistics(l, HM_HIDDEN, unit, end, dots, PHASE_ARGUMENTS)
                          : partial_statistics(l, HM_VISIBLE, unit, end, dots, PHASE_ARGUMENTS);
    UNROLLED (phase, 2) {
        partial[phase][0][item] = s.count[phase];
        partial[phase][1][item] = s.cross[phase];
        partial[phase][2][item] = s.dots[phase];
    }
    MEET();
    if (leads && !exists && work & HM_UPDATE)
        corrections[index] = (hm_correction){0.F, 0.F};
    if (!leads || !exists)
        return;
#pragma unroll 4
    for (uint other = item + across; other < GROUP; other += across)
        UNROLLED (phase, 2) {
            s.count[phase] += partial[phase][0][other];
            s.cross[phase] += partial[phase][1][other];
            s.dots[phase] += partial[phase][2][other];
        }

    global hm_unit_statistics *stored = side == HM_HIDDEN ? hidden_statistics : visible_statistics;
    if (work & HM_STATISTICS) {
        s.norm = l.step.centering ? dots[side].s0 : 0;
        if (hm_shifts_penalty(l.step))
            s.weighted = ((global const long *)(dots + first_weighted(l.step)))[index];
        stored[unit] = s;
    } else {
        s = stored[unit];
    }
    if (work & HM_UPDATE) {
        corrections[index] =
            hm_update_unit(l.step, l.reals, hm_inverse_power(l.scale), side, s, &updated);
        hm_store_unit(parameters, stride, updated);
    }
}

HM_INLINE void move_weight(hm_learning l, size_t at, float gradient, global float *weights,
                           global float *velocities, global float *squares, global uint *events)
{
    float velocity = velocities[at];
    float square = l.step.adam ? squares[at] : 0.F;
    const float weight = weights[at] + hm_change(l.step, gradient, &velocity, &square);
    weights[at] = weight;
    velocities[at] = velocity;
    if (l.step.adam)
        squares[at] = square;
    if (!hm_on_grid(hm_round_scaled(weight, l.scale)))
        atomic_or(events, HM_OUTGROWN);
}

/* An item to each weight. */
OPERATION update_weights(SHAPE(hm_learning, l), global const PAIR_TYPE *pairs,
                         global const hm_correction *corrections, global float *weights,
                         global float *velocities, global float *squares, global uint *events)
{
    const size_t at = GLOBAL_ITEM;
    const float gradient = hm_weight_gradient(
        l.step,
        CONTRAST(l, pairs[at], pairs[(size_t)l.stride[HM_VISIBLE] * l.stride[HM_HIDDEN] + at]),
        corrections[at / l.stride[HM_HIDDEN]],
        corrections[l.stride[HM_VISIBLE] + at % l.stride[HM_HIDDEN]], weights[at]);
    move_weight(l, at, gradient, weights, velocities, squares, events);
}

/* In these two, an item takes an element of the gradient's matrix. */
#define GRADIENT_PARAMETERS                                                                        \
    global const hm_unit_statistics *visible_statistics,                                           \
        global const hm_unit_statistics *hidden_statistics, global float *visible,                 \
        global float *hidden, global float *weights, global float *matrix, global uint *amax_of

OPERATION store_gradient(SHAPE(hm_learning, l), GRADIENT_PARAMETERS, global const PAIR_TYPE *pairs)
{
    LOCAL(uint, largest, 1);
    uint amax = 0;
    const uint rows = l.units[HM_VISIBLE];
    const uint columns = l.units[HM_HIDDEN];
    const uint v = GLOBAL_ITEM / hm_gradient_pitch(columns);
    const uint h = GLOBAL_ITEM % hm_gradient_pitch(columns);
    if ((v < rows && h <= columns) || (v == rows && h < columns)) {
        const uint row = min(v, rows - 1);
        const uint column = min(h, columns - 1);
        const hm_correction of_row =
            hm_correction_of(l.step, l.reals, HM_VISIBLE, visible_statistics[row],
                             visible[HM_MEAN * l.stride[HM_VISIBLE] + row]);
        const hm_correction of_column =
            hm_correction_of(l.step, l.reals, HM_HIDDEN, hidden_statistics[column],
                             hidden[HM_MEAN * l.stride[HM_HIDDEN] + column]);
        const size_t at = (size_t)row * l.stride[HM_HIDDEN] + column;
        const size_t gap = (size_t)l.stride[HM_VISIBLE] * l.stride[HM_HIDDEN];
        const float grid_step = hm_inverse_power(l.scale);
        float x;
        if (h == columns)
            x = hm_bias_gradient(l.step, l.reals, grid_step, HM_VISIBLE, visible_statistics[v],
                                 of_row) *
                hm_inverse_power(hm_bias_divisor(columns));
        else if (v == rows)
            x = hm_bias_gradient(l.step, l.reals, grid_step, HM_HIDDEN, hidden_statistics[h],
                                 of_column) *
                hm_inverse_power(hm_bias_divisor(rows));
        else
            x = hm_weight_gradient(l.step, CONTRAST(l, pairs[at], pairs[gap + at]), of_row,
                                   of_column, weights[at]);
        matrix[GLOBAL_ITEM] = x;
        amax = v < rows ? hm_raise_amax(0, x) : 0;
    }
    publish_amax(amax, largest, amax_of);
}

HM_INLINE void move_unit(hm_learning l, const int side, long count, float stored,
                         global float *parameters)
{
    hm_unit moved = hm_load_unit(parameters, l.stride[side]);
    hm_move_unit(l.step, l.reals, side, count, stored * hm_bias_divisor(l.units[!side]), &moved);
    hm_store_unit(parameters, l.stride[side], moved);
}

OPERATION ascend(SHAPE(hm_learning, l), GRADIENT_PARAMETERS, global float *velocities,
                 global float *squares, global uint *events)
{
    const size_t at = GLOBAL_ITEM;
    const uint rows = l.units[HM_VISIBLE];
    const uint columns = l.units[HM_HIDDEN];
    const uint v = at / hm_gradient_pitch(columns);
    const uint h = at % hm_gradient_pitch(columns);
    if (at < 2)
        amax_of[at] = 0;
    if (v < rows && h < columns)
        move_weight(l, (size_t)v * l.stride[HM_HIDDEN] + h, matrix[at], weights, velocities,
                    squares, events);
    else if (v < rows && h == columns)
        move_unit(l, HM_VISIBLE, visible_statistics[v].count[HM_POSITIVE], matrix[at], visible + v);
    else if (v == rows && h < columns)
        move_unit(l, HM_HIDDEN, hidden_statistics[h].count[HM_POSITIVE], matrix[at], hidden + h);
}

OPERATION check_weights(SHAPE(float, scale), global const float4 *weights, global uint *events)
{
    uint extent = 0;
    round_four(weights[GLOBAL_ITEM], scale, &extent);
    report_extent(extent, events);
}
