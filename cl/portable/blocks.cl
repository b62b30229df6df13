/* What happens to a side's units between two products. */
#include "cl/portable/operations.h"
#include "cl/portable/tree.cl"

/* A work-item to each item of each lane. */
OPERATION draw(SHAPE(hm_block_shape, shape), global const float *parameters,
               global const float *unit_shapes, global const float *base, global const uint *groups,
               global const long *inputs, global uint *generators, global uchar *states,
               global uchar *bytes, global float *values, global float *means,
               global float *scratch, global const uchar *missing, global uint *events)
{
    const hm_block_job job = {shape,  parameters, unit_shapes, base,  groups,  inputs, generators,
                              states, bytes,      values,      means, scratch, missing};
    const size_t lane = GLOBAL_ITEM / shape.block.items;
    if (lane < lanes_of(shape.rows) && hm_draw_item(&job, lane, GLOBAL_ITEM % shape.block.items))
        atomic_or(events, HM_RUNAWAY);
}

/* A task to a lane. */
OPERATION energy(SHAPE(hm_summing_shape, shape), global const float *parameters,
                 global const float *unit_shapes, global const uint *groups,
                 global const long *inputs, global uchar *states, global float *values,
                 global float *scratch, global const float *given_biases,
                 global const float *given_base, global const uchar *given_states,
                 global const float *given_values, global long *totals)
{
    LOCAL(long8, tree, GROUP);
    const hm_energy_shape terms = shape.terms;
    const hm_block_job job = {
        shape.block,      parameters,       unit_shapes,       0, groups, inputs,
        .states = states, .values = values, .scratch = scratch};
    const hm_energy_job sum = {terms, given_biases, given_base, given_states, given_values, totals};
    const size_t lane = TASK;
    long own[HM_LANE] = {0};
    hm_add_energy(&job, &sum, lane, ITEM, GROUP, own);
    const long8 total = tree_sum(tree, vload8(0, own));
    if (ITEM == 0)
        vstore8(terms.add ? vload8(lane, totals) + total : total, lane, totals);
}

/* An item to a cell. */
OPERATION clamp_known(SHAPE(hm_lanes_shape, shape), global const uchar *missing,
                      global const uchar *known_states, global const float *known_values,
                      global uchar *states, global const uchar *bytes, global float *values,
                      global const float *means, global long *totals)
{
    const size_t cell = GLOBAL_ITEM;
    const size_t stride = shape.stride;
    if (cell >= shape.lanes * stride)
        return;
    const uint drawn = missing[cell];
    states[cell] = (states[cell] & drawn) | (known_states[cell] & ~drawn);
    long total = 0;
    UNROLLED (chain, HM_LANE) {
        const size_t at = hm_in_row(stride, cell / stride, chain, cell % stride);
        if (values && !(drawn >> chain & 1))
            values[at] = known_values[at];
        if (totals && drawn >> chain & 1)
            total += means ? hm_fixed(means[at]) : bytes[cell * HM_LANE + chain];
    }
    if (totals)
        totals[cell] += total;
}

/* An item to some units of a pair of lanes. */
OPERATION exchange_states(SHAPE(hm_exchange_shape, shape), global const long *totals,
                          global uint4 *states, global float16 *values)
{
    const hm_round offers = shape.offers;
    const size_t across = shape.stride / HM_MOVED_UNITS;
    const size_t index = GLOBAL_ITEM / across;
    if (index >= offers.pairs * offers.ladder.lanes)
        return;
    const uint lane = hm_offering_lane(offers, index);
    global uint4 *colder = states + lane * across + GLOBAL_ITEM % across;
    global uint4 *hotter = colder + offers.ladder.lanes * across;
    const uint accepted = hm_accepted(offers, totals, lane);
    const uint4 flips = (*colder ^ *hotter) & accepted * 0x01010101U;
    *colder ^= flips;
    *hotter ^= flips;
    for (uint chain = 0; values && chain < HM_LANE; chain++) {
        const size_t cold = hm_in_row(across, lane, chain, GLOBAL_ITEM % across);
        const size_t hot = cold + offers.ladder.lanes * HM_LANE * across;
        const float16 kept = values[cold];
        if (accepted >> chain & 1) {
            values[cold] = values[hot];
            values[hot] = kept;
        }
    }
}

/* An item to some units of a lane. */
OPERATION offer(SHAPE(hm_lanes_shape, shape), global const long *own,
                global const long *own_on_rung, global const long *offered,
                global const long *offered_on_rung, global const uint4 *offered_states,
                global const float16 *offered_values, global uint4 *states, global float16 *values)
{
    const uint first_lane = shape.first_lane;
    const size_t across = shape.stride / HM_MOVED_UNITS;
    const size_t at = GLOBAL_ITEM;
    const size_t lane = at / across;
    if (lane >= shape.lanes)
        return;
    const hm_offer_energies energies = {own, own_on_rung, offered,
                                        offered_on_rung + (size_t)first_lane * HM_LANE};
    const uint takers = hm_takers(energies, shape.key, lane);
    states[at] ^= (states[at] ^ offered_states[first_lane * across + at]) & takers * 0x01010101U;
    for (uint chain = 0; values && chain < HM_LANE; chain++)
        if (takers >> chain & 1)
            values[hm_in_row(across, lane, chain, at % across)] =
                offered_values[hm_in_row(across, first_lane + lane, chain, at % across)];
}

/* An item to a chain. */
OPERATION flip(SHAPE(hm_flips, flips), global const long *before, global const long *after,
               global uint *states)
{
    const long bit =
        GLOBAL_ITEM < flips.rows ? hm_flipped_bit(flips, before, after, GLOBAL_ITEM) : -1;
    if (bit >= 0)
        atomic_xor(states + bit / 32, 1U << bit % 32);
}
