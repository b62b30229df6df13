/* The resident kernel for long chains. Owners still keep and update the weights, but the sweeps
 * of an update pass to *teams*.
 *
 * A team of TEAM work-groups runs two lanes, and holds the whole model in its registers. So a
 * member waits for a few short messages from its own team, where an owner would wait for every
 * chain's states from all owners of the other side. Half a sweep is:
 *
 *   receive    a thread polls each message, and puts it into local memory
 *   multiply   a warp sums one of SPLIT parts of the inputs, for a tile and both lanes
 *   sample     a thread takes two chains of one unit, and its warp's votes are a message
 *
 * A message has four units: two words, for even and odd chains, with a byte for each unit, in
 * which bit 2 (chain / 2) + lane is a state. Each word travels with the number of its sweep. One
 * mailbox is enough: no member sends again before all its readers have answered. */
#include "cl/nvidia/resident_run.cl"

#define ALL_TILES(side) CEIL_DIV(UNITS(side), 8)
#define OWN(side) CEIL_DIV(ALL_TILES(side), TEAM) /* tiles of a member */
#define SPLIT(side) ((side) == HM_HIDDEN ? H_SPLIT : V_SPLIT)
#define DEPTH(side) CEIL_DIV(SLICES(side), SPLIT(side))       /* slices of a warp */
#define ROUNDS(side) CEIL_DIV(OWN(side) * SPLIT(side), WARPS) /* tiles of a warp */
#define TURNS(side) CEIL_DIV(2 * OWN(side), WARPS)            /* messages of a warp */
#define BOTH(count) LARGER(count(HM_VISIBLE), count(HM_HIDDEN))
#define FIRST_OWN(side) ((side) == HM_HIDDEN ? OWN(HM_VISIBLE) : 0)
#define PADDED_SLICES(side) (DEPTH(side) * SPLIT(side))
#define TEAMS CEIL_DIV(CHAIN_LANES, 2)
#define EVEN_BITS 0x55555555U

/* Cycles. A poll that comes before the messages only delays them. */
#define POLL_DELAY 200

/* Sums and uniforms are [unit][chain / 2][lane][chain % 2]. */
typedef struct {
    uint2 inbox[4 * BOTH(PADDED_SLICES)][2]; /* [tile][chain % 2] */
    int4 sums[BOTH(ROUNDS) * WARPS][32];     /* [own tile][part] */
    float2 uniforms[OWN(HM_VISIBLE) + OWN(HM_HIDDEN)][64];
    uint2 results[2 * BOTH(OWN)];
} member_memory;

/* A thread's share of one side. */
typedef struct {
    uint4 weights[BOTH(ROUNDS)][BOTH(DEPTH)];
    float intercepts[BOTH(TURNS)];
} side_share;

typedef struct {
    local member_memory *memory;
    uint team, member, rows;
    hm_generator generator; /* of one cell, in the last threads */
} member;

/* Where the owners put a tile's planes, for the teams. */
HM_INLINE global uint4 *published(const int side, const owner *o, uint tile)
{
    return (global uint4 *)(o->area + o->run.planes[side]) + tile * SLICES(side) * 32;
}

HM_INLINE void publish(const int side, const owner *o, global float *biases)
{
    const uint item = get_local_id(0);
    for (uint i = item; i < TILES(side) * SLICES(side) * 32; i += 32 * WARPS)
        published(side, o, o->first_unit / 8)[i] = o->memory->planes[0][i];
    if (item < 8 * TILES(side) && o->first_unit + item < UNITS(side))
        biases[o->first_unit + item] = o->memory->units[item].bias;
}

HM_INLINE void take_share(const int side, const owner *o, const member *m,
                          global const float *biases, side_share *share)
{
    UNROLLED_BELOW (r, ROUNDS(side), BOTH(ROUNDS))
        UNROLLED_BELOW (i, DEPTH(side), BOTH(DEPTH)) {
            const uint tile = (r * WARPS + WARP) / SPLIT(side) * TEAM + m->member;
            const uint slice = WARP % SPLIT(side) * DEPTH(side) + i;
            const bool inside = tile < ALL_TILES(side) && slice < SLICES(side);
            share->weights[r][i] = inside ? published(side, o, tile)[32 * slice + THREAD] : 0;
        }
    UNROLLED_BELOW (turn, TURNS(side), BOTH(TURNS)) {
        const uint quad = turn * WARPS + WARP;
        const uint unit = (quad / 2 * TEAM + m->member) * 8 + quad % 2 * 4 + THREAD / 8;
        /* With an intercept of 1, a padding unit never fires. */
        share->intercepts[turn] = unit < UNITS(side) ? hm_intercept(biases[unit]) : 1.F;
    }
}

/* ---- Cells: a thread to each, from the last thread down ---- */

typedef struct {
    uint index; /* [own tile][unit][lane % 2] */
    uint lane, unit;
    bool exists;
} team_cell;

HM_INLINE team_cell cell_of(const int side, const member *m)
{
    const uint index = 32 * WARPS - 1 - (uint)get_local_id(0) - 16 * FIRST_OWN(side);
    const uint lane = 2 * m->team + index % 2;
    const uint unit = (index / 16 * TEAM + m->member) * 8 + index / 2 % 8;
    const team_cell cell = {index, lane, unit,
                            index < 16 * OWN(side) && lane < CHAIN_LANES && unit < UNITS(side)};
    return cell;
}

HM_INLINE void move_generator(const int side, member *m, const bool in, global uint *generators)
{
    const team_cell cell = cell_of(side, m);
    if (!cell.exists || !live_chains(m->rows, cell.lane))
        return;
    global uint *words = generators + 4 * STRIDE(side) * cell.lane + cell.unit;
    if (in)
        m->generator = hm_load_generator(words, STRIDE(side));
    else
        hm_store_generator(words, STRIDE(side), m->generator);
}

HM_INLINE void draw_cell(const int side, member *m)
{
    const uint index = cell_of(side, m).index;
    if (index >= 16 * OWN(side))
        return;
    float uniforms[HM_LANE];
    draw_uniforms(&m->generator, uniforms);
    UNROLLED (pair, 4)
        m->memory->uniforms[FIRST_OWN(side)][index / 2 * 8 + 2 * pair + index % 2] =
            (float2)(uniforms[2 * pair], uniforms[2 * pair + 1]);
}

/* Stores the states of the side that was sampled last. */
HM_INLINE void store_cell(const int side, const member *m, global uchar *states)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    const team_cell cell = cell_of(side, m);
    const uint live = live_chains(m->rows, cell.lane);
    if (!cell.exists || (side == HM_HIDDEN && !live))
        return;
    const uint2 words = m->memory->results[cell.index / 8] >> (cell.unit % 4 * 8 + cell.lane % 2);
    states[cell.lane * STRIDE(side) + cell.unit] =
        ((words.x & EVEN_BITS) | (words.y & EVEN_BITS) << 1) & live;
}

/* ---- Half a sweep ---- */

/* No line of the cache has two senders. */
HM_INLINE global ulong2 *messages(const int side, const owner *o, const member *m, uint sender)
{
    return (global ulong2 *)(o->area + o->run.team_mailbox[side]) +
           (m->team * TEAM + sender) * CEIL_DIV(2 * OWN(side), 8) * 8;
}

HM_INLINE void deliver(const member *m, uint quad, uint even, uint odd)
{
    local uint *words = (local uint *)m->memory->inbox[quad / 2] + quad % 2;
    words[0] = even;
    words[2] = odd;
}

HM_INLINE void read_start(const member *m, global const uint *states)
{
    for (uint quad = get_local_id(0); quad < 2 * ALL_TILES(HM_HIDDEN); quad += 32 * WARPS) {
        const uint other = min(2 * m->team + 1, (uint)CHAIN_LANES - 1);
        const uint first = states[2 * m->team * STRIDE(HM_HIDDEN) / 4 + quad];
        const uint second = states[other * STRIDE(HM_HIDDEN) / 4 + quad];
        deliver(m, quad, (first & EVEN_BITS) | (second & EVEN_BITS) << 1,
                (first >> 1 & EVEN_BITS) | (second & ~EVEN_BITS));
    }
}

HM_INLINE void receive(const int side, owner *o, const member *m, uint tag)
{
    if (32 * WARP >= 2 * OWN(side) * TEAM)
        return;
    const uint sender = (uint)get_local_id(0) / (2 * OWN(side));
    const uint slot = (uint)get_local_id(0) % (2 * OWN(side));
    const uint quad = 2 * (slot / 2 * TEAM + sender) + slot % 2;
    const bool exists = sender < TEAM && quad < 2 * ALL_TILES(side);
    global const ulong2 *from = messages(side, o, m, min(sender, TEAM - 1U)) + (exists ? slot : 0);
    spin(POLL_DELAY);
    uint polls = 0;
    uint4 message;
    do
        message = as_uint4(load_shared_longs(from));
    while (any_in_warp((message.y ^ tag) | (message.w ^ tag)) &&
           keep_waiting(&polls, &o->run.patience, o->events));
    if (exists)
        deliver(m, quad, message.x, message.z);
}

/* States are masked but not shifted, so a column's sums carry the factor of its bit. */
HM_INLINE void multiply_part(const int side, const member *m, const side_share *share)
{
    if (WARP >= OWN(side) * SPLIT(side))
        return;
    const uint mask = 0x01010101U << G / 2 * 2;
    uint2 states[BOTH(DEPTH)];
    UNROLLED_BELOW (i, DEPTH(side), BOTH(DEPTH))
        states[i] = m->memory->inbox[4 * (WARP % SPLIT(side) * DEPTH(side) + i) + Q][G % 2];
    sync_warp();
    int sums[BOTH(ROUNDS)][2][4] = {0};
    UNROLLED_BELOW (i, DEPTH(side), BOTH(DEPTH))
        UNROLLED (lane, 2)
            UNROLLED_BELOW (r, ROUNDS(side), BOTH(ROUNDS))
                mma_signed(sums[r][lane], share->weights[r][i], states[i].x & mask << lane,
                           states[i].y & mask << lane);
    UNROLLED_BELOW (r, ROUNDS(side), BOTH(ROUNDS)) {
        int4 joined;
        UNROLLED (n, 4) {
            const uint bit = 2 * Q + n / 2;
            joined[n] =
                (uint)sums[r][n / 2][n % 2] * (256 >> bit) + (sums[r][n / 2][2 + n % 2] >> bit);
        }
        m->memory->sums[r * WARPS + WARP][THREAD] = joined;
    }
}

HM_INLINE void store_bytes(const member *m, uint quad, const float odds[2], float2 uniforms,
                           global uchar *bytes)
{
    const uint lane = 2 * m->team + THREAD % 2;
    const uint unit = 4 * quad + THREAD / 8;
    const uint chain = THREAD & 6;
    const uint live = live_chains(m->rows, lane) >> chain;
    if (lane < CHAIN_LANES && unit < H_UNITS)
        *(global uchar2 *)(bytes + cell_place(lane, unit) * HM_LANE + chain) =
            (uchar2)(live & 1 ? hm_probability_byte(odds[0], uniforms.x) : 0,
                     live & 2 ? hm_probability_byte(odds[1], uniforms.y) : 0);
}

/* In the `last` sweep, it also leaves the results, and the hidden units' bytes. */
HM_INLINE void sample_own(const int side, const owner *o, const member *m, const side_share *share,
                          uint tag, const bool last, global uchar *bytes)
{
    UNROLLED_BELOW (turn, TURNS(side), BOTH(TURNS)) {
        const uint own = (turn * WARPS + WARP) / 2;
        const uint quad = 2 * (own * TEAM + m->member) + WARP % 2;
        if (quad >= 2 * ALL_TILES(side))
            continue;
        const uint at = WARP % 2 * 32 + THREAD;
        const float2 uniforms = m->memory->uniforms[FIRST_OWN(side) + own][at];
        int2 sums = 0;
        UNROLLED_BELOW (part, SPLIT(side), BOTH(SPLIT))
            sums += ((local const int2 *)m->memory->sums[own * SPLIT(side) + part])[at];
        float odds[2];
        uint2 words;
        UNROLLED (e, 2) {
            odds[e] =
                hm_odds_against((float)sums[e], hm_slope(o->run.step), share->intercepts[turn]);
            words[e] = vote(hm_fires(odds[e], uniforms[e]));
        }
        if (THREAD == 0)
            store_shared_longs(messages(side, o, m, m->member) + turn * WARPS + WARP,
                               as_ulong2((uint4)(words.x, tag, words.y, tag)));
        if (last && THREAD == 0)
            m->memory->results[turn * WARPS + WARP] = words;
        if (last && side == HM_HIDDEN)
            store_bytes(m, quad, odds, uniforms, bytes);
    }
}

HM_INLINE void sample_side(const int side, const owner *o, const member *m, const side_share *share,
                           uint tag, const bool last, global uchar *bytes, global uchar *states)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    multiply_part(side, m, share);
    barrier(CLK_LOCAL_MEM_FENCE);
    sample_own(side, o, m, share, tag, last, bytes);
    if (last)
        store_cell(side, m, states);
}

/* The hidden states are in the inbox, and the visible units have drawn. */
HM_INLINE void sweep(owner *o, member *m, const side_share shares[2], uint tag, const bool last,
                     uint update, global uchar *hidden_states)
{
    sample_side(HM_VISIBLE, o, m, &shares[HM_VISIBLE], tag, last, 0,
                values_of(HM_VISIBLE, o, update, HM_NEGATIVE));
    draw_cell(HM_HIDDEN, m);
    receive(HM_VISIBLE, o, m, tag);
    sample_side(HM_HIDDEN, o, m, &shares[HM_HIDDEN], tag, last,
                values_of(HM_HIDDEN, o, update, HM_NEGATIVE), hidden_states);
}

/* An update's sweeps, from `hidden_states` and back to them. */
HM_INLINE void sweep_as_member(owner *o, member *m, uint update, RUN_PARAMETERS)
{
    side_share shares[2];
    take_share(HM_VISIBLE, o, m, visible, &shares[HM_VISIBLE]);
    read_start(m, (global const uint *)hidden_states);
    move_generator(HM_VISIBLE, m, true, visible_generators);
    move_generator(HM_HIDDEN, m, true, hidden_generators);
    take_share(HM_HIDDEN, o, m, hidden, &shares[HM_HIDDEN]);
    draw_cell(HM_VISIBLE, m);
    const uint last_tag = (update + 1) * o->run.k;
#pragma unroll 1
    for (uint tag = update * o->run.k + 1; tag != last_tag; tag++) {
        sweep(o, m, shares, tag, false, update, hidden_states);
        draw_cell(HM_VISIBLE, m);
        receive(HM_HIDDEN, o, m, tag);
    }
    sweep(o, m, shares, last_tag, true, update, hidden_states);
    move_generator(HM_VISIBLE, m, false, visible_generators);
    move_generator(HM_HIDDEN, m, false, hidden_generators);
}

/* ---- The run ---- */

/* Counts of the work-groups that have come so far in an update. */
enum { WEIGHTS_READY, CHAINS_DONE };

/* `call` finds the side in SIDE. */
#define AS_OWNER(call)                                                                             \
    if (get_group_id(0) < OWNERS(HM_HIDDEN)) {                                                     \
        const int SIDE = HM_HIDDEN;                                                                \
        call;                                                                                      \
    } else if (get_group_id(0) < OWNERS(HM_HIDDEN) + OWNERS(HM_VISIBLE)) {                         \
        const int SIDE = HM_VISIBLE;                                                               \
        call;                                                                                      \
    }

HM_INLINE void begin_update(const int side, owner *o, uint update, RUN_PARAMETERS)
{
    global const uchar *batch = batches + (size_t)update * BATCH_BYTES;
    publish(side, o, side == HM_HIDDEN ? hidden : visible);
    if (side == HM_HIDDEN) {
        const sampling positive = {.rows = o->memory->steps[update % 2].rows[HM_POSITIVE],
                                   .batch = batch,
                                   .values = values_of(side, o, update, HM_POSITIVE),
                                   .states = o->run.persistent ? 0 : hidden_states};
        sample_units(side, HM_POSITIVE, o, &positive);
    }
}

/* Each side sums its positive phase while it waits for one of the counters. */
HM_INLINE void use_wait(const int side, const owner *o, uint update, const int counter,
                        RUN_PARAMETERS)
{
    global const uchar *batch = batches + (size_t)update * BATCH_BYTES;
    if ((side == HM_HIDDEN) == (counter == WEIGHTS_READY)) {
        sum_positive(side, o, update, batch);
        look_ahead(o, steps, batch, update);
    }
}

HM_INLINE void meet_all(owner *o, uint update, const int counter, RUN_PARAMETERS)
{
    meet(o, NO_COUNTER, 0, counter);
    AS_OWNER(use_wait(SIDE, o, update, counter, RUN_ARGUMENTS));
    meet(o, counter, (update + 1) * get_num_groups(0), NO_COUNTER);
}

kernel GROUP_OF(32 * WARPS) void train_in_teams(hm_residency run, RUN_PARAMETERS,
                                                global uchar *area, global uint *events,
                                                global const uint *groups)
{
    local owner_memory memory;
    local member_memory team_memory;
    const uint group = get_group_id(0);
    owner o = {&memory, first_unit_of(group), area, events, run, groups};
    member m = {&team_memory, group / TEAM, group % TEAM};
    AS_OWNER(move_in(SIDE, &o, RUN_ARGUMENTS));
#pragma unroll 1
    for (uint update = 0; update < run.updates; update++) {
        m.rows = steps[update].rows[HM_NEGATIVE];
        AS_OWNER(begin_update(SIDE, &o, update, RUN_ARGUMENTS));
        meet_all(&o, update, WEIGHTS_READY, RUN_ARGUMENTS);
        if (m.team < TEAMS)
            sweep_as_member(&o, &m, update, RUN_ARGUMENTS);
        meet_all(&o, update, CHAINS_DONE, RUN_ARGUMENTS);
        AS_OWNER(learn(SIDE, &o, memory.steps[update % 2], update));
    }
    AS_OWNER(move_out(SIDE, &o, RUN_ARGUMENTS));
}
