/* Many whole updates in one launch, for models that fit the chip's local memory.
 *
 * Each work-group is the *owner* of a few units of one side. It keeps their weights to the whole
 * other side, masters and velocities included, and updates them itself. So every weight has two
 * owners, which never exchange it: the arithmetic is exact, and both get the same bits.
 *
 *   hidden owners    data -> h      .       v -> h   | learn | data -> h
 *                            \     / k times     \   |       |         \
 *   visible owners            h -> v              values -> learn       h -> v
 *
 * Only states and probabilities cross the chip. All owners must run at once, which OpenCL does not
 * promise, so every wait is bounded. */
#include "cl/nvidia/resident_run.cl"

/* Counts of the owners that have written their values of an update. */
enum { DATA_HIDDEN_DONE, CHAIN_VISIBLE_DONE, CHAIN_HIDDEN_DONE };

HM_INLINE void own_units(const int side, owner *o, RUN_PARAMETERS)
{
    const hm_residency run = o->run;
    global uint *generators = side == HM_HIDDEN ? hidden_generators : visible_generators;
    move_generators(side, HM_NEGATIVE, o, true, generators);
    move_in(side, o, RUN_ARGUMENTS);
    if (side == HM_HIDDEN && run.persistent)
        send_stored_states(o, hidden_states);

#pragma unroll 1
    for (uint update = 0; update < run.updates; update++) {
        global const uchar *batch = batches + (size_t)update * BATCH_BYTES;
        const uint others = (update + 1) * OWNERS(!side);
        local const hm_step *step = &o->memory->steps[update % 2];
        if (side == HM_HIDDEN) {
            const sampling positive = {.rows = step->rows[HM_POSITIVE],
                                       .batch = batch,
                                       .send = !run.persistent,
                                       .values = values_of(side, o, update, HM_POSITIVE)};
            sample_units(side, HM_POSITIVE, o, &positive);
            meet(o, NO_COUNTER, others, DATA_HIDDEN_DONE);
            sum_positive(side, o, update, batch);
            look_ahead(o, steps, batch, update);
        }
#pragma unroll 1
        for (uint sweep = 1; sweep <= run.k; sweep++) {
            const bool last = sweep == run.k;
            const sampling negative = {.rows = step->rows[HM_NEGATIVE],
                                       .send = side == HM_VISIBLE || !last || run.persistent,
                                       .stagger = side == HM_VISIBLE && sweep == 1 &&
                                                  run.k >= STAGGERED_SWEEPS &&
                                                  BLOCKS(HM_NEGATIVE) <= CREWS,
                                       .values = last ? values_of(side, o, update, HM_NEGATIVE) : 0,
                                       .states = side == HM_HIDDEN ? hidden_states : 0};
            sample_units(side, HM_NEGATIVE, o, &negative);
        }
        if (side == HM_HIDDEN) {
            meet(o, CHAIN_VISIBLE_DONE, others, CHAIN_HIDDEN_DONE);
        } else {
            meet(o, DATA_HIDDEN_DONE, others, CHAIN_VISIBLE_DONE);
            sum_positive(side, o, update, batch);
            look_ahead(o, steps, batch, update);
            meet(o, CHAIN_HIDDEN_DONE, others, NO_COUNTER);
        }
        learn(side, o, *step, update);
    }

    move_generators(side, HM_NEGATIVE, o, false, generators);
    move_out(side, o, RUN_ARGUMENTS);
}

kernel GROUP_OF(32 * WARPS) void train_resident(hm_residency run, RUN_PARAMETERS,
                                                global uchar *area, global uint *events,
                                                global const uint *groups)
{
    local owner_memory memory;
    owner o = {&memory, first_unit_of(get_group_id(0)), area, events, run, groups};
    if (get_group_id(0) < OWNERS(HM_HIDDEN))
        own_units(HM_HIDDEN, &o, RUN_ARGUMENTS);
    else
        own_units(HM_VISIBLE, &o, RUN_ARGUMENTS);
}
