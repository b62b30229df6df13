/* What an update may do besides update.cl: penalize the weights' sizes, reshape hidden units, and
 * find a network's errors. */
#include "cl/portable/operations.h"
#include "cl/portable/tree.cl"

#define PENALTY_PARAMETERS                                                                         \
    global const float *weights, global const float *visible, global const float *hidden,          \
        global float *matrix, global float *strengths, global long *pulls

OPERATION penalize_columns(SHAPE(hm_penalty_shape, shape), PENALTY_PARAMETERS)
{
    LOCAL(long8, tree, GROUP + 2);
    const hm_penalty_job job = {shape, weights, visible, hidden, matrix, strengths, pulls};
    const size_t first = TASK * HM_PENALIZED_UNITS;
    long sums[2][HM_PENALIZED_UNITS] = {0};
    for (size_t v = ITEM; v < shape.units[HM_VISIBLE]; v += GROUP)
        hm_add_sizes(&job, v, first, HM_PENALIZED_UNITS, sums[0], sums[1]);
    UNROLLED (i, 2) {
        const long8 total = tree_sum(tree, vload8(0, sums[i]));
        if (ITEM == 0)
            tree[GROUP + i] = total;
        MEET();
    }
    local const long *totals = (local const long *)(tree + GROUP);
    for (uint i = ITEM; i < HM_PENALIZED_UNITS && first + i < shape.units[HM_HIDDEN]; i += GROUP)
        hm_penalize_column(&job, first + i, totals[i], totals[HM_PENALIZED_UNITS + i]);
}

/* The items are dealt out among a task's rows. */
#define ROW_ITEMS (GROUP < HM_PENALIZED_UNITS ? 1 : GROUP / HM_PENALIZED_UNITS)

OPERATION penalize_rows(SHAPE(hm_penalty_shape, shape), PENALTY_PARAMETERS, global uint *amax_of)
{
    LOCAL(long, parts, HM_PENALIZED_UNITS *ROW_ITEMS + 1);
    const hm_penalty_job job = {shape, weights, visible, hidden, matrix, strengths, pulls};
    const size_t first = TASK * HM_PENALIZED_UNITS;
    const uint rows = min((size_t)HM_PENALIZED_UNITS, shape.units[HM_VISIBLE] - first);
    uint amax = 0;
    for (uint i = ITEM; i < rows * ROW_ITEMS; i += GROUP) {
        long pull = 0;
        amax = max(amax, hm_penalize_weights(&job, first + i / ROW_ITEMS, i % ROW_ITEMS, ROW_ITEMS,
                                             &pull));
        parts[i] = pull;
    }
    MEET();
    for (uint row = ITEM; row < rows; row += GROUP) {
        long pull = 0;
        for (uint i = 0; i < ROW_ITEMS; i++)
            pull += parts[row * ROW_ITEMS + i];
        amax = max(amax, hm_penalize_bias(&job, first + row, pull));
    }
    publish_amax(amax, (local uint *)(parts + HM_PENALIZED_UNITS * ROW_ITEMS), amax_of);
}

/* A task to each unit. */
OPERATION reshape(SHAPE(hm_reshaping_shape, shape), global float *data, global float *chains,
                  global long *sums, global float *unit_shapes)
{
    LOCAL(long8, tree, GROUP);
    const hm_reshaping_job job = {shape, data, chains, sums, unit_shapes};
    long own[2 * HM_HALF_SUMS] = {0};
    if (shape.work == HM_SCALING)
        hm_scale_unit(&job, TASK, ITEM, GROUP);
    UNROLLED (phase, 2)
        if (shape.work & HM_SUMMING)
            hm_add_halves(&job, phase, TASK, ITEM, GROUP, own + phase * HM_HALF_SUMS);
    const long8 total = tree_sum(tree, vload8(0, own));
    if (ITEM == 0 && shape.work & HM_SUMMING)
        vstore8(total, TASK, sums);
    if (ITEM == 0 && shape.work & HM_MOVING)
        hm_move_shape(&job, TASK);
}

/* An item takes one group of one row. */
OPERATION softmax_errors(SHAPE(hm_softmax_shape, shape), global const uint *starts,
                         global const float *targets, global float *errors, global uint *amax_of)
{
    LOCAL(uint, largest, 1);
    const size_t row = GLOBAL_ITEM / shape.groups;
    const uint group = GLOBAL_ITEM % shape.groups;
    const size_t at = row * shape.pitch + starts[group];
    const uint count = starts[group + 1] - starts[group];
    const uint amax = row < shape.rows ? hm_softmax_errors(errors + at, targets + at, count) : 0;
    publish_amax(amax, largest, amax_of + shape.amax);
}
