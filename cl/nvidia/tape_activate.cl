/* Half a sweep on the tape, for units of any kind. A task has some items in some chains:
 *
 *   sum        each warp multiplies a *patch* of units by chains, straight from global memory
 *   cells      an item joins the shares of a cell. Binary units of bits are drawn here
 *   items      an item draws a cell of another plain kind, or one chain of a group or of a unit
 *              with a shape
 *   outputs    an item writes a cell of a group
 */
#include "cl/nvidia/tape_crew.cl"

#define PATCH_UNITS(patch) ((patch) == HM_8_BY_32 ? 8 : (patch) == HM_16_BY_64 ? 16 : 32)
#define PATCH_ROWS(patch) ((patch) == HM_8_BY_32 ? 32 : (patch) == HM_16_BY_64 ? 64 : 8)

enum { MOST_CELLS = CREW_WARPS * 16 * 64 / HM_LANE, ROW_PADDING = 4, NOT_IN_A_GROUP = -1 };

typedef struct {
    int sums[CREW_WARPS * 16 * (64 + ROW_PADDING)]; /* [share][place][unit][row] */
    int states[MOST_CELLS];
    uint starts[GROUP + 1]; /* of the items, among the task's units */
} activation_memory;

typedef struct {
    IN_INSTRUCTION(hm_activation_shape, shape);
    global const uchar *planes;
    global const void *from;
    global const float *parameters, *unit_shapes, *base;
    global const uint *groups;
    global long *inputs;
    global uint *generators;
    global uchar *states, *bytes;
    global float *values, *means;
    global const uchar *missing;
    global long *totals; /* if given, they get the groups' cumulants, and nothing is drawn */
    global uint *events;
} activation;

typedef struct {
    local activation_memory *memory;
    uint first_item, items, first_unit, units, first_lane;
    uint unit_bits, row_bits, pitch; /* of the sums */
} activation_task;

/* ---- Sums ---- */

/* Thread (g, q) has inputs 8q to 8q + 7 of either half of a square, for unit g of each tile. */
HM_INLINE global const uchar *tile_planes(local const activation *a, uint unit)
{
    const uint stride = a->shape.block.stride;
    unit = min(unit + G, stride - 1);
    return a->planes + square_at(a->shape.target, stride, a->shape.input_stride, unit, 0) +
           in_square(unit % SQUARE, 8 * Q);
}

HM_INLINE uint4 load_weights(global const uchar *planes, const int part)
{
    planes += in_square(0, 32 * part);
    const uint2 high = *(global const uint2 *)planes;
    const uint2 low = *(global const uint2 *)(planes + PLANE_BYTES);
    return (uint4)(high.x, low.x, high.y, low.y);
}

HM_INLINE uint own_squares(local const activation *a, warp_place w)
{
    return (a->shape.input_stride / SQUARE + w.shares - 1 - w.share) >> (31 - clz(w.shares));
}

HM_INLINE local int *sums_at(const activation_task *t, uint layer, uint unit, uint row)
{
    return t->memory->sums + ((layer << t->unit_bits) + unit) * t->pitch + row;
}

/* Here the states are the A, as the loads then leave all words where an mma needs them. Rows g and
 * g + 8 of two mma are the chains 4 (g % 2) + j of lane g / 2, and their sums carry a factor 2^j.
 */
HM_INLINE void add_block(int sums[2][2][4], uint4 weights, uint2 states)
{
    UNROLLED (m, 2) {
        const uint4 chains = states.xxyy & (uint4)(0x01010101, 0x02020202, 0x01010101, 0x02020202)
                                               << 2 * m;
        MMA("u8.s8", sums[m][0], chains, weights.x, weights.z);
        MMA("u8.s8", sums[m][1], chains, weights.y, weights.w);
    }
}

/* The loads of `depth` squares are on their way at any time. */
HM_INLINE void sum_bits(local const activation *a, const activation_task *t, const int size,
                        const int depth, turn now)
{
    const warp_place w = place_of(a->shape.warps);
    const uint lanes = lanes_of(a->shape.block.rows);
    const uint unit = w.across * 8 * size;
    const uint lane = t->first_lane + w.down * 4 * size;
    int left = unit < t->units && lane < lanes ? own_squares(a, w) : 0;
    global const uchar *planes[2];
    global const uint2 *cells[2];
    UNROLLED_BELOW (i, size, 2) {
        planes[i] = tile_planes(a, t->first_unit + unit + 8 * i) + w.share * SQUARE_BYTES;
        const size_t own = a->shape.first_lane + min(lane + 4 * i + G / 2, lanes - 1);
        cells[i] =
            (global const uint2 *)a->from + own * (a->shape.input_stride / 8) + 8 * w.share + Q;
    }
    await(now);
    int sums[2][2][2][2][4] = {0};
    uint4 weights[6][2] = {0};
    uint2 states[6][2] = {0};
#define FETCH(slot, wanted)                                                                        \
    UNROLLED_BELOW (i, size, 2) {                                                                  \
        if (wanted) {                                                                              \
            weights[slot][i] = load_weights(planes[i], (slot) % 2);                                \
            states[slot][i] = cells[i][(slot) % 2 * 4];                                            \
        }                                                                                          \
        planes[i] += (slot) % 2 * w.shares * SQUARE_BYTES;                                         \
        cells[i] += (slot) % 2 * w.shares * 8;                                                     \
    }
    UNROLLED_BELOW (slot, 2 * depth, 6)
        FETCH(slot, slot / 2 < left)
#pragma unroll 1
    for (; left > 0; left -= depth)
        UNROLLED_BELOW (slot, 2 * depth, 6) {
            if (slot / 2 >= left)
                break;
            UNROLLED_BELOW (b, size, 2)
                UNROLLED_BELOW (tile, size, 2)
                    add_block(sums[tile][b], weights[slot][tile], states[slot][b] >> G % 2 * 4);
            FETCH(slot, depth + slot / 2 < left)
        }
#undef FETCH
    const uint places = size == 1 ? a->shape.places : 1;
    UNROLLED_BELOW (n, 2 * size * size, 8) {
        const int e = n % 2;
        const int b = n / 2 % 2;
        const int tile = n / 4;
        int4 four;
        UNROLLED (j, 4)
            four[j] = (uint)sums[tile][b][j / 2][0][j % 2 * 2 + e] * (256 >> j) +
                      (sums[tile][b][j / 2][1][j % 2 * 2 + e] >> j);
        local int4 *to = (local int4 *)sums_at(t, w.share * places, unit + 8 * tile + 2 * Q + e,
                                               (w.down * size + b) * 32 + 4 * G);
        *to = places == 2 ? four & ((1 << PLACE_BITS) - 1) : four;
        if (places == 2)
            to[(t->pitch << t->unit_bits) / 4] = four >> PLACE_BITS;
    }
}

/* The chains of one lane are the columns of two mma, for their low and their high bytes. */
HM_INLINE void sum_reals(local const activation *a, const activation_task *t, turn now)
{
    enum { TILES = 4 };
    const warp_place w = place_of(a->shape.warps);
    const uint unit = w.across * 8 * TILES;
    const uint row = (t->first_lane + w.down) * HM_LANE;
    uint left = unit < t->units && row < a->shape.block.rows ? own_squares(a, w) : 0;
    const hm_range range = {a->shape.input_scale, -HM_SIGNED_LIMIT, HM_SIGNED_LIMIT};
    global const uchar *planes[TILES];
    UNROLLED (tile, TILES)
        planes[tile] = tile_planes(a, t->first_unit + unit + 8 * tile) + w.share * SQUARE_BYTES;
    const size_t own = a->shape.first_lane * HM_LANE + min(row + G, a->shape.block.rows - 1);
    global const float4 *values =
        (global const float4 *)a->from + own * (a->shape.input_stride / 4) + 16 * w.share + 2 * Q;
    await(now);
    int sums[TILES][2][4] = {0};
#pragma unroll 1
    for (; left; left--) {
        uint4 weights[2][TILES];
        float4 states[2][2];
        UNROLLED (part, 2) {
            UNROLLED (i, 2)
                states[part][i] = values[8 * part + i];
            UNROLLED (tile, TILES)
                weights[part][tile] = load_weights(planes[tile], part);
        }
        values += 16 * w.shares;
        UNROLLED (tile, TILES)
            planes[tile] += w.shares * SQUARE_BYTES;
        UNROLLED (part, 2) {
            const uint2 front = split_reals(range, states[part][0]);
            const uint2 back = split_reals(range, states[part][1]);
            UNROLLED (tile, TILES) {
                mma_signed(sums[tile][0], weights[part][tile], front.x, back.x);
                MMA("s8.s8", sums[tile][1], weights[part][tile], front.y, back.y);
            }
        }
    }
    UNROLLED (tile, TILES) {
        int2 pair[2];
        UNROLLED (e, 2)
            pair[e] = into_places(65536L * sums[tile][1][e] + 256L * sums[tile][1][2 + e] +
                                  256L * sums[tile][0][e] + sums[tile][0][2 + e]);
        UNROLLED (place, 2)
            *(local int2 *)sums_at(t, 2 * w.share + place, unit + 8 * tile + G,
                                   w.down * HM_LANE + 2 * Q) =
                (int2)(pair[0][place], pair[1][place]);
    }
}

/* ---- Cells ---- */

HM_INLINE int8 add_shares(const activation_task *t, local const int *first, uint count, uint gap)
{
    int8 total = 0;
    for (uint share = 0; share < count; share++, first += gap * t->pitch << t->unit_bits)
        total += (int8)(((local const int4 *)first)[0], ((local const int4 *)first)[1]);
    return total;
}

HM_INLINE bool is_grouped(uint kind)
{
    return kind == HM_CATEGORICAL || kind == HM_MIXED;
}

HM_INLINE hm_product product_of(local const activation *a, const activation_task *t)
{
    const hm_product p = {.units = t->first_unit + t->units,
                          .stride = a->shape.block.stride,
                          .rows = a->shape.block.rows,
                          .step = a->shape.block.step,
                          .ladder = a->shape.block.ladder};
    return p;
}

/* The other kinds' generators are read only to bring them near. */
HM_INLINE hm_generator early_generator(local const activation *a, const activation_task *t,
                                       uint cell)
{
    global uint *generators = is_grouped(a->shape.block.block.kind) ? 0 : a->generators;
    const uint lane = t->first_lane + (cell >> t->unit_bits);
    const uint unit = t->first_unit + (cell & ((1U << t->unit_bits) - 1));
    return start_cell(product_of(a, t), lane, unit, a->parameters, generators, 0, 0, 0, 0)
        .generator;
}

/* Leaves the inputs as floats in the place of the first share. True if that was all to do. */
HM_INLINE bool join_cells(local const activation *a, const activation_task *t, cell_start next)
{
    const hm_product p = product_of(a, t);
    const bool last =
        !a->totals &&
        (!a->generators || (a->shape.block.block.kind == HM_BINARY && !a->values && !a->means));
    const uint own = ITEM & ((1U << t->unit_bits) - 1);
    const uint unit = t->first_unit + own;
    const uint cells = min(1U << t->row_bits >> 3, lanes_of(p.rows) - t->first_lane)
                       << t->unit_bits;
    const uint shares = place_of(a->shape.warps).shares;
    const uint places = a->shape.places;
#pragma unroll 1
    for (uint cell = ITEM; cell < cells && own < t->units; cell += GROUP) {
        const cell_start start = next;
        if (cell + GROUP < cells && last)
            next.generator = early_generator(a, t, cell + GROUP);
        const uint lane = t->first_lane + (cell >> t->unit_bits);
        local int *sums = sums_at(t, 0, own, (cell >> t->unit_bits) * HM_LANE);
        const int8 low = add_shares(t, sums, shares, places);
        long exact[HM_LANE];
        float rounded[HM_LANE];
        if (places == 1) {
            UNROLLED (chain, HM_LANE) {
                exact[chain] = low[chain];
                rounded[chain] = (float)low[chain];
            }
        } else {
            const int8 high = add_shares(t, sums + (t->pitch << t->unit_bits), shares, places);
            UNROLLED (chain, HM_LANE) {
                exact[chain] = from_places(low[chain], high[chain]);
                rounded[chain] = (float)exact[chain];
            }
        }
        if (a->inputs)
            store_sums(p, lane, unit, exact, a->inputs);
        if (last && a->generators)
            sample_cell(p, lane, unit, start, exact, rounded, 0, a->generators, a->states,
                        (global uint2 *)a->bytes, 0, a->base);
        if (last)
            continue;
        const hm_input_rule rule =
            hm_tempered_rule((hm_input_rule){p.step, start.bias}, p.ladder, lane, a->base, unit);
        UNROLLED (part, 2)
            ((local float4 *)sums)[part] = fma(pack4(rounded + 4 * part), rule.step, rule.bias);
        t->memory->states[cell] = NOT_IN_A_GROUP;
    }
    return last;
}

/* ---- Items ---- */

HM_INLINE hm_block_job job_of(local const activation *a)
{
    const hm_block_job job = {a->shape.block, a->parameters, a->unit_shapes, a->base,
                              a->groups,      a->inputs,     a->generators,  a->states,
                              a->bytes,       a->values,     a->means,       0,
                              a->missing};
    return job;
}

/* As hm_group_powers, for one chain and in place. */
HM_INLINE float sum_powers(local float *x, uint pitch, uint count, float *top)
{
    *top = -INFINITY;
#pragma unroll 4
    for (uint i = 0; i < count; i++)
        *top = fmax(*top, x[i * pitch]);
    float sum = 0.F;
#pragma unroll 1
    for (; count >= 4; count -= 4, x += 4 * pitch) {
        float powers[4];
        UNROLLED (i, 4)
            powers[i] = hm_exp(x[i * pitch] - *top);
        UNROLLED (i, 4)
            sum += x[i * pitch] = powers[i];
    }
#pragma unroll 1
    for (; count; count--, x += pitch)
        sum += *x = hm_exp(*x - *top);
    return sum;
}

/* As hm_categorical_draw. If bytes or means are wanted, it also leaves the means in `x`. */
HM_INLINE uint choose_unit(local float *x, uint pitch, uint count, float sum, float uniform,
                           bool live, bool means, global uchar *bytes)
{
    const float scale = hm_reciprocal(sum);
    float running = 0.F;
    uint chosen = 0;
#pragma unroll 4
    for (uint i = 0; i + 1 < count; i++) {
        running += x[i * pitch] * scale;
        chosen += running <= uniform;
    }
    running = 0.F;
    int mark = live ? 0 : HM_BYTE_ONE;
#pragma unroll 1
    for (uint i = 0; (means || bytes) && i < count; i++) {
        x[i * pitch] *= scale;
        running += x[i * pitch] + (i + 1 < count ? 0.F : 1.F);
        const int byte = max(hm_dither(running, uniform) - mark, 0);
        mark += byte;
        if (bytes)
            bytes[i * HM_LANE] = byte;
    }
    return chosen;
}

HM_INLINE float uniform_of(hm_generator *generator, uint chain)
{
    uint own = 0;
    UNROLLED (i, HM_LANE) {
        const uint draw = hm_draw(generator);
        own = i == chain ? draw : own;
    }
    return hm_uniform(own);
}

/* The 8 items of a cell all follow its generator, and the first of them stores it. */
HM_INLINE void draw_groups(local const activation *a, const activation_task *t)
{
    const uint stride = a->shape.block.stride;
#pragma unroll 1
    for (uint first = 32 * WARP; first < t->items << t->row_bits; first += GROUP) {
        const uint own = min((first + THREAD) >> t->row_bits, t->items - 1);
        const uint row = (first + THREAD) & ((1U << t->row_bits) - 1);
        const uint lane = t->first_lane + row / HM_LANE;
        const uint chain = row % HM_LANE;
        const hm_block_job job = {a->shape.block, .groups = a->groups};
        uint item = t->first_item + own;
        const bool exists = (first + THREAD) >> t->row_bits < t->items &&
                            lane < lanes_of(job.shape.rows) &&
                            hm_kind_of_item(&job, &item) == HM_CATEGORICAL;
        const uint start = t->memory->starts[own];
        const uint count = exists ? t->memory->starts[own + 1] - start : 0;
        const size_t cell = hm_cell_at(&job, lane, t->first_unit + start);
        global uint *words = a->generators + cell + (size_t)3 * stride * lane;
        hm_generator generator = {0, 0, 0, 0};
        if (exists && !a->totals)
            generator = hm_load_generator(words, stride);
        local float *x = (local float *)sums_at(t, 0, start, row);
        float top;
        const float sum = sum_powers(x, t->pitch, count, &top);
        if (a->totals) {
            if (exists)
                add_to_long(a->totals + lane * HM_LANE + chain, hm_fixed(top + hm_log(sum)));
            continue;
        }
        local int *states = t->memory->states + (row / HM_LANE << t->unit_bits) + start;
        for (uint i = chain; i < count; i += HM_LANE)
            states[i] = 0;
        const float uniform = uniform_of(&generator, chain);
        sync_warp();
        if (exists && chain == 0)
            hm_store_generator(words, stride, generator);
        const bool live = exists && hm_live(&job, lane, chain);
        const uint chosen = choose_unit(x, t->pitch, count, sum, uniform, live, a->means != 0,
                                        a->bytes ? a->bytes + cell * HM_LANE + chain : 0);
        if (live)
            atomic_or(states + chosen, 1 << chain);
    }
}

HM_INLINE void write_groups(local const activation *a, const activation_task *t)
{
    const hm_block_job job = {a->shape.block, .states = a->states, .values = REALS ? a->values : 0};
    const uint own = ITEM & ((1U << t->unit_bits) - 1);
    const uint lanes = min(1U << t->row_bits >> 3, lanes_of(job.shape.rows) - t->first_lane);
#pragma unroll 1
    for (uint lane = ITEM >> t->unit_bits; lane < lanes && own < t->units;
         lane += GROUP >> t->unit_bits) {
        const int states = t->memory->states[(lane << t->unit_bits) + own];
        if (states == NOT_IN_A_GROUP)
            continue;
        hm_store_bits(&job, t->first_lane + lane, t->first_unit + own, states);
        float means[HM_LANE];
        if (REALS && a->means) {
            vstore8(vload8(0, (local const float *)sums_at(t, 0, own, lane * HM_LANE)), 0, means);
            hm_store_reals(&job, a->means, t->first_lane + lane, t->first_unit + own, means);
        }
    }
}

/* Returns the events, as the next does. */
HM_INLINE uint draw_shaped(local const activation *a, const activation_task *t)
{
    const hm_block_job job = {a->shape.block};
    const uint stride = job.shape.stride;
    uint events = 0;
#pragma unroll 1
    for (uint first = 32 * WARP; first < t->items << t->row_bits; first += GROUP) {
        const uint own = (first + THREAD) >> t->row_bits;
        const uint row = (first + THREAD) & ((1U << t->row_bits) - 1);
        const uint lane = t->first_lane + row / HM_LANE;
        const uint chain = row % HM_LANE;
        const uint unit = t->first_unit + own;
        const bool exists = own < t->items && lane < lanes_of(job.shape.rows);
        global uint *words = a->generators + (size_t)4 * stride * lane + unit;
        hm_generator generator = {0, 0, 0, 0};
        float value = 0.F;
        float mean = 0.F;
        if (exists) {
            generator = hm_load_generator(words, stride);
            const float choice = uniform_of(&generator, chain);
            const float uniform = uniform_of(&generator, chain);
            const float input = as_float(*sums_at(t, 0, own, row));
#define DRAW_ONE(number, name)                                                                     \
    if (job.shape.block.kind == (number))                                                          \
        value = name##_draw_one(input, a->unit_shapes + unit, stride, choice, uniform, &mean);
            HM_EACH_SHAPED_KIND(DRAW_ONE)
        }
        sync_warp();
        if (!exists)
            continue;
        if (chain == 0)
            hm_store_generator(words, stride, generator);
        events |= hm_round_value(&job, lane, chain, &value);
        const size_t at = hm_in_row(stride, lane, chain, unit);
        a->values[at] = hm_live(&job, lane, chain) ? value : 0.F;
        if (a->means)
            a->means[at] = hm_live(&job, lane, chain) ? mean : 0.F;
    }
    return events;
}

HM_INLINE uint draw_plain(local const activation *a, const activation_task *t)
{
    const hm_block_job job = job_of(a);
    const uint own = ITEM & ((1U << t->unit_bits) - 1);
    const uint end = min(t->first_lane + (1U << t->row_bits >> 3), lanes_of(job.shape.rows));
    uint item = t->first_item + min(own, t->items - 1);
    const uint kind = hm_kind_of_item(&job, &item);
    uint events = 0;
#pragma unroll 1
    for (uint lane = t->first_lane + (ITEM >> t->unit_bits); lane < end && own < t->items;
         lane += GROUP >> t->unit_bits) {
#define DRAW_PLAIN(number, name)                                                                   \
    if (kind == (number))                                                                          \
        events |= name##_draw(&job, lane, item);
        HM_EACH_PLAIN_KIND(DRAW_PLAIN)
    }
    return events;
}

/* ---- A task ---- */

/* The groups never change, so they are read before the task's turn. */
HM_INLINE activation_task find_task(local const activation *a, uint number,
                                    local activation_memory *memory)
{
    const hm_block block = a->shape.block.block;
    const uint patch = a->shape.patch;
    activation_task t = {memory, number / a->shape.tasks_down * a->shape.items};
    t.units = t.items = min(a->shape.items, block.items - t.first_item);
    t.first_unit = block.first + t.first_item;
    t.unit_bits = 31 - clz((uint)PATCH_UNITS(patch)) + a->shape.warps.across;
    t.row_bits = 31 - clz((uint)PATCH_ROWS(patch)) + a->shape.warps.down;
    t.pitch = (1U << t.row_bits) + ROW_PADDING;
    t.first_lane = number % a->shape.tasks_down << t.row_bits >> 3;
    if (is_grouped(block.kind)) {
        global const uint *starts = a->groups + block.first_group + t.first_item;
        t.first_unit = starts[0];
        t.units = starts[t.items] - t.first_unit;
        for (uint i = ITEM; i <= t.items; i += GROUP)
            memory->starts[i] = starts[i] - t.first_unit;
    }
    return t;
}

HM_INLINE void activate(local const activation *a, uint number, local activation_memory *memory,
                        turn now)
{
    const activation_task t = find_task(a, number, memory);
    if (a->shape.patch == HM_8_BY_32)
        sum_bits(a, &t, 1, 3, now);
    else if (a->shape.patch == HM_16_BY_64)
        sum_bits(a, &t, 2, 1, now);
    else if (REALS)
        sum_reals(a, &t, now);
    const uint own = min(ITEM & ((1U << t.unit_bits) - 1), t.units - 1);
    const cell_start start = {early_generator(a, &t, ITEM), a->parameters[t.first_unit + own]};
    MEET();
    if (join_cells(a, &t, start))
        return;
    MEET();
    const uint kind = a->shape.block.block.kind;
    if (is_grouped(kind)) {
        draw_groups(a, &t);
        MEET();
        if (!a->totals)
            write_groups(a, &t);
    }
    if (REALS && kind != HM_CATEGORICAL &&
        (hm_is_shaped(kind) ? draw_shaped(a, &t) : draw_plain(a, &t)))
        atomic_or(a->events, HM_RUNAWAY);
}
