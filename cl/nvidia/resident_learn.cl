/* How an owner updates its weights and its units. A warp does one slice at a time: the other
 * side's units are the rows of its mma, its own units the columns, and the chains the depth. */
#include "cl/nvidia/resident_sample.cl"

#define ONES 0x01010101U

/* A thread's statistics of one phase: inputs 4g + i and, in each tile, own units 2q + e. */
typedef struct {
    int pairs[MOST_TILES][2][4];
    int other[4], own[MOST_TILES][2];
} slice_sums;

#define PAIR(sums, t, e, i) ((sums).pairs[t][(i) / 2][(i) % 2 * 2 + (e)])

/* A block's operands as they are loaded. Four blocks are loaded before any is used. */
#define AT_ONCE 4

typedef struct {
    uint4 others[2]; /* four cells of bytes; or of states, in the first word */
    uint2 own[MOST_TILES];
} block_values;

HM_INLINE void load_block(const int side, const int phase, const owner *o,
                          global const uchar *states, global const uint2 *bytes, uint slice,
                          uint block, block_values *loaded)
{
    const uint lane = min(4 * block + Q, (uint)LANES(phase) - 1);
    states += lane * STRIDE(HM_VISIBLE);
    if (side == HM_HIDDEN) {
        loaded->others[0].x = ((global const uint *)states)[8 * slice + G];
    } else {
        UNROLLED (m, 2)
            loaded->others[m] =
                *(global const uint4 *)(bytes + cell_place(lane, 4 * G + 2 * m) + 128 * slice);
    }
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        const uint unit = min(o->first_unit + 8 * t + G, (uint)STRIDE(side) - 1);
        if (side == HM_HIDDEN)
            loaded->own[t] = bytes[cell_place(lane, unit)];
        else
            loaded->own[t].x = states[unit];
    }
}

HM_INLINE void sum_slice(const int side, const int phase, const owner *o, uint update,
                         global const uchar *batch, uint slice, slice_sums *s)
{
    global const uchar *states =
        phase == HM_POSITIVE ? batch : values_of(HM_VISIBLE, o, update, phase);
    global const uint2 *bytes = (global const uint2 *)values_of(HM_HIDDEN, o, update, phase);
    int pairs[MOST_TILES][2][4] = {0};
    int other[2][4] = {0};
    int own[MOST_TILES][4] = {0};
#pragma unroll 1
    for (uint first = 0; first < BLOCKS(phase); first += AT_ONCE) {
        block_values loaded[AT_ONCE];
        UNROLLED_BELOW (b, BLOCKS(phase), AT_ONCE)
            load_block(side, phase, o, states, bytes, slice, first + b, &loaded[b]);
        sync_warp();
        UNROLLED_BELOW (b, BLOCKS(phase), AT_ONCE) {
            const bool inside = 4 * (first + b) + Q < LANES(phase);
            uint4 others[2];
            UNROLLED (m, 2) {
                others[m] = side == HM_HIDDEN ? spread_cells(loaded[b].others[0].x, 2 * m)
                                              : loaded[b].others[m].xzyw;
                if (CENTERING)
                    mma_unsigned(other[m], others[m], inside ? ONES : 0, inside ? ONES : 0);
            }
            UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
                uint2 cell = inside && o->first_unit + 8 * t < UNITS(side) ? loaded[b].own[t] : 0;
                if (side == HM_VISIBLE)
                    cell = (uint2)(spread_nibble(cell.x), spread_nibble(cell.x >> 4));
                mma_unsigned(pairs[t][0], others[0], cell.x, cell.y);
                mma_unsigned(pairs[t][1], others[1], cell.x, cell.y);
                mma_unsigned(own[t], (uint4)(ONES), cell.x, cell.y);
            }
        }
    }
    const int shift = side == HM_HIDDEN ? STATE_SHIFT : 0;
    UNROLLED (i, 4)
        s->other[i] = other[i / 2][i % 2 * 2] >> shift;
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        UNROLLED (n, 8)
            s->pairs[t][n / 4][n % 4] = pairs[t][n / 4][n % 4] >> shift;
        s->own[t][0] = own[t][0];
        s->own[t][1] = own[t][1];
    }
}

/* ---- Centering's sums over the other side ---- */

/* Sums two values over the threads with the same q. Thread g = 0 gets the first total, and g = 1
 * the second. */
HM_INLINE long sum_over_rows(long first, long second)
{
    long sum = (G % 2 ? second : first) + exchange_long(G % 2 ? first : second, 4);
    sum += exchange_long(sum, 8);
    return sum + exchange_long(sum, 16);
}

HM_INLINE void add_wide(local wide_sum *sum, long value)
{
    atomic_add(&sum->low, (int)value & 0x3fffff);
    atomic_add(&sum->high, (int)(value >> 22));
}

HM_INLINE long wide_value(wide_sum sum)
{
    return (long)sum.high * 0x400000 + sum.low;
}

/* Adds `s` less `less` to a phase's sums. */
HM_INLINE void add_centering(const int side, const owner *o, const int phase, const slice_sums *s,
                             const slice_sums *less, const int offsets[4])
{
    long dots = 0;
    int norm = 0;
    UNROLLED (i, 4) {
        dots += (long)(s->other[i] - less->other[i]) * offsets[i];
        norm += offsets[i] * offsets[i];
    }
    const long total = sum_over_rows(dots, norm);
    if (Q == 0 && G < (phase == HM_POSITIVE ? 2 : 1))
        add_wide(G ? &o->memory->norm : &o->memory->dots[phase], total);
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        long cross[2] = {0, 0};
        UNROLLED (n, 8)
            cross[n / 4] +=
                (long)(PAIR(*s, t, n / 4, n % 4) - PAIR(*less, t, n / 4, n % 4)) * offsets[n % 4];
        const long sum = sum_over_rows(cross[0], cross[1]);
        if (G < 2)
            add_wide(&o->memory->cross[phase][8 * t + 2 * Q + G], sum);
    }
}

/* Adds a slice's weights, as they are before the update, times its inputs' offsets. */
HM_INLINE void add_weighted(const int side, const owner *o, uint slice, const int offsets[4])
{
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        int weighted[2] = {0, 0};
        UNROLLED (e, 2) {
            float weights[4];
            unpack4(weights, o->memory->weights[patch_of(side, t, slice)][e][THREAD]);
            UNROLLED (i, 4)
                weighted[e] += hm_round_scaled(weights[i], o->run.scale) * offsets[i];
        }
        const long sum = sum_over_rows(weighted[0], weighted[1]);
        if (G < 2)
            add_wide(&o->memory->weighted[8 * t + 2 * Q + G], sum);
    }
}

/* Finds the inputs' corrections, moves their means on, and adds to the centering sums. */
HM_INLINE void center_slice(const int side, const owner *o, hm_step step, uint slice,
                            const slice_sums sums[2], hm_correction others[4])
{
    float means[4];
    int offsets[4];
    unpack4(means, o->memory->other_means[slice][G]);
    UNROLLED (i, 4) {
        others[i] = hm_unit_correction(step, !side, sums[0].other[i], sums[1].other[i], means[i]);
        offsets[i] = hm_offset(means[i]);
        means[i] = hm_next_mean(
            !side, hm_batch_mean(step, (float)sums[0].other[i], hm_value_unit(!side)), means[i]);
    }
    sync_warp();
    if (Q == 0)
        o->memory->other_means[slice][G] = pack4(means);
    const slice_sums none = {0};
    if (hm_balanced(step)) {
        add_centering(side, o, HM_POSITIVE, &sums[0], &sums[1], offsets);
    } else {
        add_centering(side, o, HM_POSITIVE, &sums[0], &none, offsets);
        add_centering(side, o, HM_NEGATIVE, &sums[1], &none, offsets);
    }
    if (hm_shifts_penalty(step))
        add_weighted(side, o, slice, offsets);
}

/* ---- The update ---- */

HM_INLINE void write_patch_planes(const owner *o, uint patch, int e, float4 weights, uint *extent)
{
    ((local uint2 *)o->memory->planes[patch])[(2 * Q + e) * 8 + G] =
        split_planes(round_four(weights, o->run.scale, extent));
}

/* The warp that updates the units. Of those that have slices, it has the fewest. */
#define COUNTING(side) (min(SLICES(side), WARPS) - 1)

HM_INLINE void update_slice(const int side, const owner *o, hm_step step, uint slice,
                            const slice_sums sums[2], uint *extent)
{
    local owner_memory *memory = o->memory;
    hm_correction others[4] = {0};
    if (CENTERING)
        center_slice(side, o, step, slice, sums, others);
    UNROLLED_BELOW (n, 2 * TILES(side), 2 * MOST_TILES) {
        const int t = n / 2;
        const int e = n % 2;
        const uint unit = 8 * t + 2 * Q + e;
        const uint patch = patch_of(side, t, slice);
        const hm_correction own = hm_unit_correction(step, side, sums[0].own[t][e],
                                                     sums[1].own[t][e], memory->units[unit].mean);
        float weights[4];
        float velocities[4];
        float squares[4];
        unpack4(weights, memory->weights[patch][e][THREAD]);
        unpack4(velocities, memory->velocities[patch][e][THREAD]);
        unpack4(squares, ADAM ? memory->squares[patch][e][THREAD] : 0.F);
        UNROLLED (i, 4) {
            const float gradient = hm_weight_gradient(
                step, hm_pair_contrast(step, PAIR(sums[0], t, e, i), PAIR(sums[1], t, e, i)),
                side == HM_HIDDEN ? others[i] : own, side == HM_HIDDEN ? own : others[i],
                weights[i]);
            weights[i] += hm_change(step, gradient, &velocities[i], &squares[i]);
        }
        memory->weights[patch][e][THREAD] = pack4(weights);
        memory->velocities[patch][e][THREAD] = pack4(velocities);
        if (ADAM)
            memory->squares[patch][e][THREAD] = pack4(squares);
        write_patch_planes(o, patch, e, pack4(weights), extent);
        if (slice == COUNTING(side) && G == 0)
            memory->counts[HM_NEGATIVE][unit] = sums[1].own[t][e];
    }
}

/* For one warp: one thread to a unit. It leaves the centering sums at 0. */
HM_INLINE void update_units(const int side, const owner *o, hm_step step)
{
    local owner_memory *memory = o->memory;
    const uint index = min(THREAD, (uint)(8 * TILES(side) - 1));
    hm_unit_statistics s = {.norm = wide_value(memory->norm),
                            .weighted = wide_value(memory->weighted[index])};
    UNROLLED (phase, 2) {
        s.count[phase] = memory->counts[phase][index];
        s.cross[phase] = wide_value(memory->cross[phase][index]);
        s.dots[phase] = wide_value(memory->dots[phase]);
    }
    hm_unit unit = memory->units[index];
    hm_update_unit(step, (hm_real_steps){0}, o->run.step, side, s, &unit);
    sync_warp();
    if (o->first_unit + index < UNITS(side))
        memory->units[index] = unit;
    if (CENTERING) {
        const wide_sum zero = {0, 0};
        memory->cross[0][index] = memory->cross[1][index] = memory->weighted[index] = zero;
        memory->dots[0] = memory->dots[1] = memory->norm = zero;
    }
}

#define FOUR_PAIRS(sums, t, e)                                                                     \
    (int4)(PAIR(sums, t, e, 0), PAIR(sums, t, e, 1), PAIR(sums, t, e, 2), PAIR(sums, t, e, 3))

/* The positive phase is summed early, while the owner would otherwise wait, and put aside. */
HM_INLINE void sum_positive(const int side, const owner *o, uint update, global const uchar *batch)
{
    local owner_memory *memory = o->memory;
#pragma unroll 1
    for (uint slice = WARP; slice < SLICES(side); slice += WARPS) {
        slice_sums sums;
        sum_slice(side, HM_POSITIVE, o, update, batch, slice, &sums);
        UNROLLED_BELOW (n, 2 * TILES(side), 2 * MOST_TILES) {
            memory->positive_pairs[patch_of(side, n / 2, slice)][n % 2][THREAD] =
                FOUR_PAIRS(sums, n / 2, n % 2);
            if (slice == 0 && G == 0)
                memory->counts[HM_POSITIVE][n / 2 * 8 + 2 * Q + n % 2] = sums.own[n / 2][n % 2];
        }
        if (CENTERING && Q == 0)
            memory->positive_others[slice][G] =
                (int4)(sums.other[0], sums.other[1], sums.other[2], sums.other[3]);
    }
}

HM_INLINE void recall_positive(const int side, const owner *o, uint slice, slice_sums *sums)
{
    local owner_memory *memory = o->memory;
    UNROLLED_BELOW (n, 2 * TILES(side), 2 * MOST_TILES) {
        const int4 pairs = memory->positive_pairs[patch_of(side, n / 2, slice)][n % 2][THREAD];
        UNROLLED (i, 4)
            PAIR(*sums, n / 2, n % 2, i) = pairs[i];
        sums->own[n / 2][n % 2] = memory->counts[HM_POSITIVE][n / 2 * 8 + 2 * Q + n % 2];
    }
    const int4 others = memory->positive_others[slice][G];
    UNROLLED (i, 4)
        sums->other[i] = others[i];
}

HM_INLINE void learn(const int side, const owner *o, hm_step step, uint update)
{
    uint extent = 0;
    step.centering = CENTERING;
    step.adam = ADAM;
#pragma unroll 1
    for (uint slice = WARP; slice < SLICES(side); slice += WARPS) {
        slice_sums sums[2];
        sum_slice(side, HM_NEGATIVE, o, update, 0, slice, &sums[1]);
        recall_positive(side, o, slice, &sums[0]);
        if (hm_balanced(step)) { /* twice the code, but each without the other's case */
            hm_step balanced = step;
            balanced.rows[HM_NEGATIVE] = step.rows[HM_POSITIVE];
            update_slice(side, o, balanced, slice, sums, &extent);
        } else {
            update_slice(side, o, step, slice, sums, &extent);
        }
    }
    report_extent(extent, o->events);
    if (CENTERING)
        barrier(CLK_LOCAL_MEM_FENCE);
    sync_warp();
    if (WARP == COUNTING(side))
        update_units(side, o, step);
    barrier(CLK_LOCAL_MEM_FENCE);
}
