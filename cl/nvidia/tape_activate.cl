/* Half a sweep on the tape, for units of any kind. Once a task's inputs are summed, an item draws a
 * cell of a plain kind, or one chain of a group or of a unit with a shape. All that needs no memory
 * is done before the task's turn. */
#include "cl/nvidia/hopper_sums.cl"
#include "cl/nvidia/softmax.cl"
#include "cl/nvidia/tape_sparse.cl"

/* What an item draws next: the task's item or unit `own`, in its row or lane `down`. */
typedef struct {
    uint exists;
    uint own, down;
    uint start, count; /* of a group, among the task's units */
    global uint *words;
    hm_generator generator;
    float bias;
    float uniforms[HM_LANE];
} drawing;

HM_INLINE bool by_chain(const int way)
{
    return way == HM_DRAW_GROUPS || way == HM_DRAW_SHAPED;
}

/* In a mixed block it has units of one way, and passes the others over. The groups never change, so
 * they may be read at any time. */
HM_INLINE void find_drawing(local const activation *a, const activation_task *t, const int way,
                            const bool mixed, uint number, drawing *d)
{
    d->own = by_chain(way) ? number >> t->row_bits : number & ((1U << t->unit_bits) - 1);
    d->down = by_chain(way) ? number & ((1U << t->row_bits) - 1) : number >> t->unit_bits;
    const uint lane = by_chain(way) ? d->down / HM_LANE : d->down;
    const hm_block_job job = {a->shape.block, .groups = a->groups};
    uint item = t->first_item + min(d->own, t->items - 1);
    d->start = d->own;
    d->count = 1;
    if (way == HM_DRAW_GROUPS || mixed) {
        global const uint *starts = job.groups + job.shape.block.first_group + item;
        d->start = starts[0] - t->first_unit;
        d->count = starts[1] - starts[0];
    }
    d->exists =
        d->own < t->items && lane < t->lanes &&
        (!mixed || (hm_kind_of_item(&job, &item) == HM_CATEGORICAL) == (way == HM_DRAW_GROUPS));
    const size_t cell =
        (size_t)4 * job.shape.stride * (t->first_lane + lane) + t->first_unit + d->start;
    d->words = a->generators && d->exists ? a->generators + cell : 0;
}

HM_INLINE void fetch_drawing(local const activation *a, const activation_task *t, const int way,
                             drawing *d)
{
    const uint stride = a->shape.block.stride;
    const uint unit = t->first_unit + d->start;
    const bool wanted = d->words && way != HM_DRAW_PLAIN;
    d->generator.x = wanted ? d->words[0] : 0;
    d->generator.y = wanted ? d->words[stride] : 0;
    d->generator.z = wanted ? d->words[2 * stride] : 0;
    d->generator.w = wanted ? d->words[3 * stride] : 0;
    d->bias = wanted && way != HM_DRAW_GROUPS ? a->parameters[unit] : 0.F;
    UNROLLED (i, 4) {
        if (way == HM_DRAW_PLAIN)
            bring_near(d->words + i * stride, d->words);
        if (way == HM_DRAW_SHAPED && i < HM_DRELU_ROWS)
            bring_near(a->unit_shapes + i * stride + unit, d->words);
    }
    if (way == HM_DRAW_PLAIN)
        bring_near(a->parameters + unit, d->words);
}

HM_INLINE void draw_numbers(local const activation *a, const int way, drawing *d)
{
    if (way == HM_DRAW_BITS)
        draw_uniforms(&d->generator, d->uniforms);
    UNROLLED_BELOW (n, way == HM_DRAW_SHAPED ? 2 : way == HM_DRAW_GROUPS, 2)
        d->uniforms[n] = draw_own_uniform(&d->generator);
    if (by_chain(way))
        sync_warp();
    if (d->words && (way == HM_DRAW_BITS || (by_chain(way) && ITEM % HM_LANE == 0)))
        hm_store_generator(d->words, a->shape.block.stride, d->generator);
}

/* ---- The ways. Each returns the events. ---- */

HM_INLINE hm_input_rule rule_of(local const activation *a, uint lane, uint unit, float bias)
{
    return hm_tempered_rule((hm_input_rule){a->shape.block.step, bias}, a->shape.block.ladder, lane,
                            a->base, unit);
}

HM_INLINE uint draw_cell(local const activation *a, const activation_task *t, const int way,
                         const drawing *d)
{
    hm_block_job job = {a->shape.block, a->parameters,     a->unit_shapes, a->base,
                        a->groups,      a->inputs,         a->generators,  a->states,
                        a->bytes,       a->values,         a->means,       0,
                        a->missing,     .holds_sums = true};
    const uint lane = t->first_lane + d->down;
    const uint unit = t->first_unit + d->start;
    const size_t cell = hm_cell_at(&job, lane, unit);
    const uint live = live_chains(job.shape.rows, lane);
    float rounded[HM_LANE];
    join_shares(t, sums_at(t, d->start, d->down * HM_LANE), HM_LANE, job.sums, rounded);
    if (job.inputs)
        store_sums(a->inputs + cell * HM_LANE, job.sums, live);
    if (way == HM_DRAW_PLAIN) {
        uint item = t->first_item + d->own;
        const uint kind = hm_kind_of_item(&job, &item);
#define DRAW_PLAIN(number, name)                                                                   \
    if (kind == (number))                                                                          \
        return name##_draw(&job, lane, item);
        HM_EACH_PLAIN_KIND(DRAW_PLAIN)
    } else if (d->words) {
        fire_cell(rule_of(a, lane, unit, d->bias), rounded, d->uniforms, live, job.states + cell,
                  job.bytes ? (global uint2 *)job.bytes + cell : 0);
    }
    return 0;
}

HM_INLINE uint draw_shaped(local const activation *a, const activation_task *t, const drawing *d)
{
    const hm_block_job job = {a->shape.block};
    const uint lane = t->first_lane + d->down / HM_LANE;
    const uint chain = d->down % HM_LANE;
    const uint unit = t->first_unit + d->own;
    const bool live = hm_live(&job, lane, chain);
    long exact;
    float sum;
    join_shares(t, sums_at(t, d->own, d->down), 1, &exact, &sum);
    if (a->inputs)
        a->inputs[hm_cell_at(&job, lane, unit) * HM_LANE + chain] = live ? exact : 0;
    const hm_input_rule rule = rule_of(a, lane, unit, d->bias);
    float value = 0.F;
    float mean = 0.F;
#define DRAW_ONE(number, name)                                                                     \
    if (job.shape.block.kind == (number))                                                          \
        value = name##_draw_one(fma(sum, rule.step, rule.bias), a->unit_shapes + unit,             \
                                job.shape.stride, d->uniforms[0], d->uniforms[1], &mean);
    HM_EACH_SHAPED_KIND(DRAW_ONE)
    const uint events = hm_round_value(&job, lane, chain, &value);
    const size_t at = hm_in_row(job.shape.stride, lane, chain, unit);
    a->values[at] = live ? value : 0.F;
    if (a->means)
        a->means[at] = live ? mean : 0.F;
    return events;
}

/* Tempered biases differ by lane. */
HM_INLINE uint bias_pitch(local const activation *a, const activation_task *t)
{
    return a->shape.block.ladder.lanes ? 1U << t->unit_bits : 0;
}

HM_INLINE void draw_group(local const activation *a, const activation_task *t, const drawing *d)
{
    const hm_block_job job = {a->shape.block, .states = a->states, .values = a->values};
    const uint lane = t->first_lane + d->down / HM_LANE;
    const uint chain = d->down % HM_LANE;
    const float step =
        job.shape.step * (job.shape.ladder.lanes ? hm_beta(job.shape.ladder, lane) : 1.F);
    local const float *sums = (local const float *)sums_at(t, d->start, d->down);
    local const float *biases = t->memory->biases + d->down / HM_LANE * bias_pitch(a, t) + d->start;
    float x[WIDEST];
    UNROLLED (i, WIDEST)
        x[i] = fma(sums[i * PITCH(t->patch)], step, biases[i]);
    if (any_in_warp(d->count < WIDEST))
        UNROLLED (i, WIDEST)
            x[i] = i < d->count ? x[i] : -INFINITY;
    float top;
    const float sum = sum_powers(x, &top);
    if (a->totals) {
        if (d->exists)
            add_to_long(a->totals + lane * HM_LANE + chain, hm_fixed(top + hm_log(sum)));
        return;
    }
    uint votes[CHOICE_BITS];
    vote_for_unit(x, sum, d->uniforms[0], d->count, votes);
    const uint end = d->exists ? d->count : 0;
    uint states[(WIDEST + HM_LANE - 1) / HM_LANE];
    /* The cell's items write every eighth unit each. */
    UNROLLED (n, (WIDEST + HM_LANE - 1) / HM_LANE) {
        const uint unit = n * HM_LANE + chain;
        states[n] = takers_of(unit, votes) >> (THREAD - chain) & live_chains(job.shape.rows, lane);
        if (unit < end)
            job.states[hm_cell_at(&job, lane, t->first_unit + d->start) + unit] = states[n];
    }
    if (job.values)
        UNROLLED (n, (WIDEST + HM_LANE - 1) / HM_LANE)
            if (n * HM_LANE + chain < end)
                hm_store_bits(&job, lane, t->first_unit + d->start + n * HM_LANE + chain,
                              states[n]);
}

/* Gives the groups their biases, and their sums as floats in the place of the first share. */
HM_INLINE void prepare_groups(local const activation *a, const activation_task *t, float bias)
{
    const uint own = ITEM & ((1U << t->unit_bits) - 1);
    const uint unit = t->first_unit + own;
    if (!bias_pitch(a, t))
        t->memory->biases[own] = bias;
    if (t->as_floats && !bias_pitch(a, t))
        return;
    MEET();
#pragma unroll 1
    for (uint cell = ITEM; cell < t->lanes << t->unit_bits && own < t->units; cell += GROUP) {
        const uint lane = t->first_lane + (cell >> t->unit_bits);
        if (bias_pitch(a, t))
            t->memory->biases[cell] = rule_of(a, lane, unit, bias).bias;
        if (t->as_floats)
            continue;
        local int *sums = sums_at(t, own, (cell >> t->unit_bits) * HM_LANE);
        long exact[HM_LANE];
        float rounded[HM_LANE];
        join_shares(t, sums, HM_LANE, exact, rounded);
        UNROLLED (part, 2)
            ((local float4 *)sums)[part] = pack4(rounded + 4 * part);
        if (a->inputs)
            store_sums(a->inputs + ((size_t)lane * a->shape.block.stride + unit) * HM_LANE, exact,
                       live_chains(a->shape.block.rows, lane));
    }
}

/* ---- A task ---- */

HM_INLINE void find_task(local const activation *a, uint number, const int patch, const int way,
                         local activation_memory *memory, activation_task *t)
{
    const hm_block block = a->shape.block.block;
    const hm_warps warps = {patch == HM_64_BY_128 ? 0 : a->shape.warps.across,
                            patch == HM_64_BY_128 ? 0 : a->shape.warps.down};
    t->patch = patch;
    t->memory = memory;
    t->first_item = number / a->shape.tasks_down * a->shape.items;
    t->units = t->items = min(a->shape.items, block.items - t->first_item);
    t->first_unit = block.first + t->first_item;
    t->unit_bits = UNIT_BITS(patch) + warps.across;
    t->row_bits = ROW_BITS(patch) + warps.down;
    t->first_lane = number % a->shape.tasks_down << t->row_bits >> 3;
    t->lanes = min(1U << t->row_bits >> 3, lanes_of(a->shape.block.rows) - t->first_lane);
    t->shares = patch == HM_64_BY_128 ? 1 : place_of(warps).shares;
    t->places = is_large(patch) ? 1 : patch == HM_32_BY_8_REALS ? 2 : a->shape.places;
    t->gap = PITCH(patch) << (t->unit_bits + warps.down);
    t->as_floats = way == HM_DRAW_GROUPS && t->shares == 1 && !a->inputs &&
                   (t->places == 1 || patch == HM_32_BY_8_REALS);
    if (way == HM_DRAW_GROUPS || way == HM_DRAW_BOTH) {
        global const uint *starts = a->groups + block.first_group + t->first_item;
        t->first_unit = starts[0];
        t->units = starts[t->items] - t->first_unit;
    }
}

/* `d` is the first that this item draws, and has its numbers. Whole warps take each turn. NVIDIA's
 * compiler would keep a drawing in memory if it were copied whole. */
HM_INLINE uint draw_all(local const activation *a, const activation_task *t, const int way,
                        const bool mixed, drawing *d)
{
    const uint end = by_chain(way) ? t->items << t->row_bits : t->lanes << t->unit_bits;
    uint events = 0;
#pragma unroll 1
    for (uint number = ITEM; number - THREAD < end; number += GROUP) {
        const bool more = (is_large(t->patch) || by_chain(way)) && number - THREAD + GROUP < end;
        drawing next;
        if (is_large(t->patch)) {
            find_drawing(a, t, way, mixed, number + GROUP, &next);
            fetch_drawing(a, t, way, &next);
        }
        if (way == HM_DRAW_GROUPS)
            draw_group(a, t, d);
        else if (d->exists)
            events |= way == HM_DRAW_SHAPED ? draw_shaped(a, t, d) : draw_cell(a, t, way, d);
        if (!more)
            break;
        find_drawing(a, t, way, mixed, number + GROUP, d);
        if (is_large(t->patch)) {
            d->generator = next.generator;
            d->bias = next.bias;
        } else {
            fetch_drawing(a, t, way, d);
        }
        draw_numbers(a, way, d);
    }
    return events;
}

HM_INLINE void activate(local const activation *a, uint number, const int patch, const int ways,
                        local activation_memory *memory, turn now)
{
    activation_task t;
    find_task(a, number, patch, ways, memory, &t);
    const bool mixed = ways == HM_DRAW_BOTH;
    const int way = mixed ? HM_DRAW_GROUPS : ways;
    walk w;
    if (patch == HM_64_BY_128)
        start_wgmma_walk(a, &t, &w);
    else
        start_walk(a, &t, &w);
    global const float *bias_at =
        a->parameters + t.first_unit + min(ITEM & ((1U << t.unit_bits) - 1), t.units - 1);
    drawing d;
    if (!is_large(patch))
        find_drawing(a, &t, way, mixed, ITEM, &d);
    await(now);
    const float bias = way == HM_DRAW_GROUPS ? *bias_at : 0.F;
    if (is_large(patch)) { /* it leaves no registers for a drawing */
        if (patch == HM_64_BY_128)
            sum_by_wgmma(a, &t, &w);
        else
            sum_through_ring(a, &t, &w);
        find_drawing(a, &t, way, mixed, ITEM, &d);
        fetch_drawing(a, &t, way, &d);
    } else if (patch == HM_32_BY_8_SPARSE) {
        fetch_drawing(a, &t, way, &d);
        sum_sparsely(a, &t);
        draw_numbers(a, way, &d);
    } else {
        operands first;
        fetch_drawing(a, &t, way, &d);
        fetch_squares(&t, &w, &first);
        draw_numbers(a, way, &d);
        sum_directly(&t, &w, &first, a->shape.input_scale);
    }
    uint events = 0;
    if (mixed) {
        drawing plain;
        find_drawing(a, &t, HM_DRAW_PLAIN, true, ITEM, &plain);
        MEET();
        events = draw_all(a, &t, HM_DRAW_PLAIN, true, &plain);
    }
    if (way == HM_DRAW_GROUPS)
        prepare_groups(a, &t, bias);
    if (is_large(patch))
        draw_numbers(a, way, &d);
    MEET();
    if (events | draw_all(a, &t, way, mixed, &d))
        atomic_or(a->events, HM_RUNAWAY);
}
