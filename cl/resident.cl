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

HM_INLINE size_t weight_at(const int side, uint unit, uint input)
{
    return side == HM_HIDDEN ? input * STRIDE(HM_HIDDEN) + unit : unit * STRIDE(HM_HIDDEN) + input;
}

/* Copies the owner's weights into local memory, or back. */
HM_INLINE void move_weights(const int side, const owner *o, const bool in, global float *weights,
                            global float *velocities)
{
    for (uint n = WARP; n < 2 * TILES(side) * SLICES(side); n += WARPS) {
        const uint patch = n / 2;
        const uint e = n % 2;
        const uint unit = o->first_unit + patch / SLICES(side) * 8 + 2 * Q + e;
        float weight[4];
        float velocity[4];
        if (!in) {
            unpack4(weight, o->memory->weights[patch][e][THREAD]);
            unpack4(velocity, o->memory->velocities[patch][e][THREAD]);
        }
        UNROLLED (i, 4) {
            const size_t at = weight_at(side, unit, patch % SLICES(side) * 32 + 4 * G + i);
            if (in) {
                weight[i] = unit < UNITS(side) ? weights[at] : 0.F;
                velocity[i] = unit < UNITS(side) ? velocities[at] : 0.F;
            } else if (unit < UNITS(side)) {
                weights[at] = weight[i];
                velocities[at] = velocity[i];
            }
        }
        if (in) {
            uint extent = 0;
            o->memory->weights[patch][e][THREAD] = pack4(weight);
            o->memory->velocities[patch][e][THREAD] = pack4(velocity);
            write_patch_planes(o, patch, e, weight, &extent);
        }
    }
}

HM_INLINE void load_units(const int side, const owner *o, global const float *own,
                          global const float *other)
{
    local owner_memory *memory = o->memory;
    const uint item = get_local_id(0);
    if (item < 8 * TILES(side)) {
        const hm_unit none = {0.F, 0.F, 0.F};
        const wide_sum zero = {0, 0};
        const uint unit = o->first_unit + item;
        memory->units[item] = unit < UNITS(side) ? hm_load_unit(own + unit, STRIDE(side)) : none;
        memory->cross[0][item] = memory->cross[1][item] = zero;
        memory->dots[0] = memory->dots[1] = memory->norm = zero;
    }
    for (uint i = item; i < 8 * SLICES(side); i += 32 * WARPS)
        memory->other_means[i / 8][i % 8] =
            ((global const float4 *)(other + HM_MEAN * STRIDE(!side)))[i];
}

#define BATCH_BYTES (DATA_LANES * STRIDE(HM_VISIBLE))

/* Brings the next update's settings into local memory, and its batch into the cache. */
HM_INLINE void look_ahead(const owner *o, global const hm_step *steps, global const uchar *batch,
                          uint update)
{
    if (WARP != WARPS - 2 || update + 1 == o->run.updates)
        return;
    for (uint at = 128 * (get_group_id(0) * 32 + THREAD); at < BATCH_BYTES;
         at += 128 * 32 * get_num_groups(0))
        prefetch_l2(batch + BATCH_BYTES + at);
    if (THREAD < sizeof(hm_step) / sizeof(uint))
        ((local uint *)&o->memory->steps[!(update % 2)])[THREAD] =
            ((global const uint *)&steps[update + 1])[THREAD];
}

#define RUN_PARAMETERS                                                                             \
    global const hm_step *steps, global const uchar *batches, global float *weights,               \
        global float *velocities, global float *visible, global float *hidden,                     \
        global uint *data_generators, global uint *visible_generators,                             \
        global uint *hidden_generators, global uchar *hidden_states
#define RUN_ARGUMENTS                                                                              \
    steps, batches, weights, velocities, visible, hidden, data_generators, visible_generators,     \
        hidden_generators, hidden_states

HM_INLINE void own_units(const int side, owner *o, RUN_PARAMETERS)
{
    const hm_residency run = o->run;

    global float *own = side == HM_HIDDEN ? hidden : visible;
    move_weights(side, o, true, weights, velocities);
    load_units(side, o, own, side == HM_HIDDEN ? visible : hidden);
    global uint *generators = side == HM_HIDDEN ? hidden_generators : visible_generators;
    move_generators(side, HM_POSITIVE, o, true, data_generators);
    move_generators(side, HM_NEGATIVE, o, true, generators);
    if (get_local_id(0) == 0)
        o->memory->steps[0] = steps[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (side == HM_HIDDEN && run.persistent)
        send_stored_states(o, hidden_states);

#pragma unroll 1
    for (uint update = 0; update < run.updates; update++) {
        global const uchar *batch = batches + (size_t)update * BATCH_BYTES;
        local const hm_step *step = &o->memory->steps[update % 2];
        if (side == HM_HIDDEN) {
            const sampling positive = {.rows = step->rows[HM_POSITIVE],
                                       .batch = batch,
                                       .send = !run.persistent,
                                       .values = values_of(side, o, update, HM_POSITIVE)};
            sample_units(side, HM_POSITIVE, o, &positive);
            meet(side, o, update, NO_COUNTER, DATA_HIDDEN_DONE);
            tally_positive(side, o, update, batch);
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
            meet(side, o, update, CHAIN_VISIBLE_DONE, CHAIN_HIDDEN_DONE);
        } else {
            meet(side, o, update, DATA_HIDDEN_DONE, CHAIN_VISIBLE_DONE);
            tally_positive(side, o, update, batch);
            look_ahead(o, steps, batch, update);
            meet(side, o, update, CHAIN_HIDDEN_DONE, NO_COUNTER);
        }
        learn(side, o, *step, update);
    }

    move_generators(side, HM_POSITIVE, o, false, data_generators);
    move_generators(side, HM_NEGATIVE, o, false, generators);
    /* By now every owner has long read what this overwrites. */
    if (side == HM_HIDDEN)
        move_weights(side, o, false, weights, velocities);
    const uint unit = o->first_unit + get_local_id(0);
    if (get_local_id(0) < 8 * TILES(side) && unit < UNITS(side))
        hm_store_unit(own + unit, STRIDE(side), o->memory->units[get_local_id(0)]);
}

kernel GROUP_OF(32 * WARPS) void train_resident(hm_residency run, RUN_PARAMETERS,
                                                global uchar *area, global uint *events)
{
    local owner_memory memory;
    owner o = {.memory = &memory, .area = area, .events = events, .run = run};
    const uint group = get_group_id(0);
    if (group < OWNERS(HM_HIDDEN)) {
        o.first_unit = group * 8 * H_TILES;
        own_units(HM_HIDDEN, &o, RUN_ARGUMENTS);
    } else {
        o.first_unit = (group - OWNERS(HM_HIDDEN)) * 8 * V_TILES;
        own_units(HM_VISIBLE, &o, RUN_ARGUMENTS);
    }
}
