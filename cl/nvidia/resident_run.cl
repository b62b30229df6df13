/* How an owner begins and ends a run of updates. See resident.cl. */
#include "cl/nvidia/resident_learn.cl"

HM_INLINE size_t weight_at(const int side, uint unit, uint input)
{
    return side == HM_HIDDEN ? input * STRIDE(HM_HIDDEN) + unit : unit * STRIDE(HM_HIDDEN) + input;
}

/* Copies the owner's part of a matrix into local memory, or back. */
HM_INLINE void move_matrix(const int side, const owner *o, const bool in, global float *matrix,
                           local float4 own[][2][32])
{
    for (uint n = WARP; n < 2 * TILES(side) * SLICES(side); n += WARPS) {
        const uint patch = n / 2;
        const int unit =
            stored_unit(side, o->groups, o->first_unit + patch / SLICES(side) * 8 + 2 * Q + n % 2);
        float4 four = in ? 0.F : own[patch][n % 2][THREAD];
        UNROLLED (i, 4) {
            const int input = stored_unit(!side, o->groups, patch % SLICES(side) * 32 + 4 * G + i);
            if (unit < 0 || input < 0)
                continue;
            if (in)
                four[i] = matrix[weight_at(side, unit, input)];
            else
                matrix[weight_at(side, unit, input)] = four[i];
        }
        if (in)
            own[patch][n % 2][THREAD] = four;
    }
}

HM_INLINE void move_weights(const int side, const owner *o, const bool in, global float *weights,
                            global float *velocities, global float *squares)
{
    move_matrix(side, o, in, weights, o->memory->weights);
    move_matrix(side, o, in, velocities, o->memory->velocities);
    if (ADAM)
        move_matrix(side, o, in, squares, o->memory->squares);
    for (uint n = WARP; in && n < 2 * TILES(side) * SLICES(side); n += WARPS) {
        uint extent = 0;
        write_patch_planes(o, n / 2, n % 2, o->memory->weights[n / 2][n % 2][THREAD], &extent);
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
        const int unit = stored_unit(side, o->groups, o->first_unit + item);
        memory->units[item] = unit < 0 ? none : hm_load_unit(own + unit, STORED_STRIDE(side));
        if (GROUPED(side) && item % 8 == 0) {
            global const uint *start = o->groups + (o->first_unit + item) / GROUP_ROOM;
            memory->widths[item / 8] = o->first_unit + item < V_UNITS ? start[1] - start[0] : 0;
        }
        memory->cross[0][item] = memory->cross[1][item] = memory->weighted[item] = zero;
        memory->dots[0] = memory->dots[1] = memory->norm = zero;
    }
    for (uint i = item; i < 32 * SLICES(side); i += 32 * WARPS) {
        const int input = stored_unit(!side, o->groups, i);
        ((local float *)memory->other_means)[i] =
            input < 0 ? 0.F : other[HM_MEAN * STORED_STRIDE(!side) + input];
    }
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
        global float *velocities, global float *squares, global float *visible,                    \
        global float *hidden, global uint *data_generators, global uint *visible_generators,       \
        global uint *hidden_generators, global uchar *hidden_states
#define RUN_ARGUMENTS                                                                              \
    steps, batches, weights, velocities, squares, visible, hidden, data_generators,                \
        visible_generators, hidden_generators, hidden_states

HM_INLINE uint first_unit_of(uint group)
{
    return group < OWNERS(HM_HIDDEN) ? group * 8 * H_TILES
                                     : (group - OWNERS(HM_HIDDEN)) * 8 * V_TILES;
}

HM_INLINE void move_in(const int side, const owner *o, RUN_PARAMETERS)
{
    move_weights(side, o, true, weights, velocities, squares);
    load_units(side, o, side == HM_HIDDEN ? hidden : visible, side == HM_HIDDEN ? visible : hidden);
    move_generators(side, HM_POSITIVE, o, true, data_generators);
    if (get_local_id(0) == 0)
        o->memory->steps[0] = steps[0];
    barrier(CLK_LOCAL_MEM_FENCE);
}

HM_INLINE void move_out(const int side, const owner *o, RUN_PARAMETERS)
{
    move_generators(side, HM_POSITIVE, o, false, data_generators);
    /* By now every owner has long read what this overwrites. */
    if (side == HM_HIDDEN)
        move_weights(side, o, false, weights, velocities, squares);
    const int unit = stored_unit(side, o->groups, o->first_unit + get_local_id(0));
    if (get_local_id(0) < 8 * TILES(side) && unit >= 0)
        hm_store_unit((side == HM_HIDDEN ? hidden : visible) + unit, STORED_STRIDE(side),
                      o->memory->units[get_local_id(0)]);
}
