/* How an owner samples its units. A crew does one block at a time: each of its warps sums a
 * quarter of the slices, and then each tile is sampled by one of them.
 *
 * States pass between the sides through a mailbox, [block][tile][chain % 2][lane][unit] bytes. A
 * byte has the four chains that a thread of multiply_block needs, and a tag that flips with every
 * message. So a reader polls the states themselves, and no fence or counter delays them. One copy
 * is enough: no owner writes a block again before all its readers have answered. */
#include "cl/nvidia/resident_groups.cl"

#define TAGS 0x80808080U
#define MAILBOX_TILES(side) (CEIL_DIV(OWNERS(side) * TILES(side), 4) * 4)

/* A quarter of a sweep. The delay is made up for after some 8 sweeps. */
#define STAGGER_CYCLES 1100
#define STAGGERED_SWEEPS 10

/* Slices for each warp of a crew. */
#define SHARE(side) CEIL_DIV(SLICES(side), CREW)
#define MOST_SHARE CEIL_DIV(MOST_SLICES, CREW)

HM_INLINE bool has_slice(const int side, const int i)
{
    return CREW * (i + 1) <= SLICES(side) || CREW * i + MEMBER < SLICES(side);
}

HM_INLINE global uchar *mailbox(const int side, const owner *o, uint block, uint tile)
{
    return o->area + o->run.mailbox[side] + (block * MAILBOX_TILES(side) + tile) * 64;
}

/* Four units' cells are joined into a word, the size at which they are read. */
HM_INLINE void send_cell(const int side, const owner *o, uint block, uint tile, uint states)
{
    uint word = states << 8 * (G % 4);
    word |= exchange(word, 4);
    word |= exchange(word, 8);
    global uint *slots = (global uint *)mailbox(side, o, block, o->first_unit / 8 + tile);
    if (G % 4 < 2)
        store_shared_word(slots + G % 2 * 8 + 2 * Q + G / 4,
                          (word >> G % 2 & 0x55555555U) | o->sent);
}

HM_INLINE void receive_slices(const int side, owner *o, uint block, uint2 states[MOST_SHARE])
{
    const uint last = CEIL_DIV(UNITS(!side), 8) - 1; /* tiles beyond it meet only weights of 0 */
    global const uchar *slot = mailbox(!side, o, block, 0) + G % 2 * 32 + G / 2 * 8;
    uint polls = 0;
    uint stale;
    do {
        UNROLLED_BELOW (i, SHARE(side), MOST_SHARE)
            states[i] = load_shared_pair(slot + min(4 * (CREW * i + MEMBER) + Q, last) * 64);
        stale = 0;
        UNROLLED_BELOW (i, SHARE(side), MOST_SHARE)
            stale |= (states[i].x ^ o->received) | (states[i].y ^ o->received);
    } while (any_in_warp(stale & TAGS) && keep_waiting(&polls, &o->run.patience, o->events));
}

HM_INLINE void read_slices(const int side, global const uchar *batch, uint block,
                           uint2 states[MOST_SHARE])
{
    const uint lane = min(4 * block + G / 2, (uint)DATA_LANES - 1);
    global const uint2 *cells = (global const uint2 *)(batch + lane * STRIDE(HM_VISIBLE)) + Q;
    UNROLLED_BELOW (i, SHARE(side), MOST_SHARE)
        states[i] = cells[4 * min(CREW * i + MEMBER, (uint)SLICES(side) - 1)] >> G % 2;
}

/* One half of a Gibbs sweep, or the positive phase. */
typedef struct {
    uint rows;
    global const uchar *batch; /* the positive phase's input */
    bool send;
    bool stagger;                  /* set the crews apart in time, so that they no longer compete */
    global uchar *values, *states; /* outputs, or null */
} sampling;

HM_INLINE local hm_generator *generator_of(const int side, const int phase, const owner *o,
                                           uint block, uint tile)
{
    const uint first = phase == HM_NEGATIVE ? CELLS(side, HM_POSITIVE) : 0;
    return &o->memory->generators[first + block * TILES(side) + tile][THREAD];
}

/* Weights that a warp takes into registers before it waits, in slices of each tile. */
#define EARLY(side) (8 / TILES(side))

HM_INLINE uint4 share_weights(const int side, const owner *o, const int i, const int tile)
{
    const uint slice = min(CREW * i + MEMBER, (uint)SLICES(side) - 1);
    return has_slice(side, i) ? o->memory->planes[patch_of(side, tile, slice)][THREAD] : 0;
}

/* Sums this warp's slices. */
HM_INLINE void sum_share(const int side, const int phase, owner *o, const sampling *job, uint block)
{
    uint4 early[MOST_SHARE][MOST_TILES];
    UNROLLED_BELOW (i, min(SHARE(side), EARLY(side)), MOST_SHARE)
        UNROLLED_BELOW (t, TILES(side), MOST_TILES)
            early[i][t] = share_weights(side, o, i, t);
    uint2 states[MOST_SHARE];
    if (phase == HM_POSITIVE)
        read_slices(side, job->batch, block, states);
    else
        receive_slices(side, o, block, states);

    if (job->stagger)
        pause(WARP / CREW * STAGGER_CYCLES);

    int sums[MOST_TILES][4][4] = {0};
    UNROLLED_BELOW (i, SHARE(side), MOST_SHARE)
        UNROLLED_BELOW (t, TILES(side), MOST_TILES)
            multiply_block(sums[t], i < EARLY(side) ? early[i][t] : share_weights(side, o, i, t),
                           states[i]);
    UNROLLED_BELOW (t, TILES(side), MOST_TILES)
        UNROLLED (part, 2)
            o->memory->shares[WARP][t][part][THREAD] =
                (int4)(chain_sum(sums[t], 4 * part), chain_sum(sums[t], 4 * part + 1),
                       chain_sum(sums[t], 4 * part + 2), chain_sum(sums[t], 4 * part + 3));
}

/* `bytes` are those of hidden units, if the job wants them. */
HM_INLINE void hand_on(const int side, const int phase, const owner *o, const sampling *job,
                       uint block, uint tile, uint states, uint live, const float odds[HM_LANE],
                       const float uniforms[HM_LANE])
{
    const uint lane = 4 * block + Q;
    const uint unit = o->first_unit + 8 * tile + G;
    if (job->send)
        send_cell(side, o, block, tile, states);

    if (!job->values || lane >= LANES(phase) || unit >= UNITS(side))
        return;
    if (side == HM_VISIBLE)
        job->values[lane * STRIDE(side) + unit] = states;
    else
        ((global uint2 *)job->values)[cell_place(lane, unit)] = sample_bytes(odds, uniforms, live);
    if (job->states && live)
        job->states[lane * STRIDE(side) + unit] = states;
}

HM_INLINE void sample_tile(const int side, const int phase, const owner *o, const sampling *job,
                           uint block, uint tile, const float uniforms[HM_LANE])
{
    const uint unit = o->first_unit + 8 * tile + G;
    const uint live = unit < UNITS(side) ? live_chains(job->rows, 4 * block + Q) : 0;
    const float intercept = hm_intercept(o->memory->units[8 * tile + G].bias);
    int4 sums[2] = {0, 0};
    UNROLLED (n, 2 * CREW)
        sums[n / CREW] += o->memory->shares[WARP - MEMBER + n % CREW][tile][n / CREW][THREAD];
    if (GROUPED(side)) {
        leave_inputs(o, tile, sums);
        return;
    }
    float odds[HM_LANE];
    UNROLLED (chain, HM_LANE)
        odds[chain] =
            hm_odds_against((float)sums[chain / 4][chain % 4], hm_slope(o->run.step), intercept);
    hand_on(side, phase, o, job, block, tile, sample_states(odds, uniforms, live), live, odds,
            uniforms);
}

HM_INLINE void sample_group(const int side, const int phase, const owner *o, const sampling *job,
                            uint block, uint tile, const float uniforms[HM_LANE])
{
    const uint live = o->memory->widths[tile] ? live_chains(job->rows, 4 * block + Q) : 0;
    uint votes[CHOICE_BITS];
    draw_group(o, tile, uniforms[0], votes);
    UNROLLED (i, GROUP_TILES) {
        const uint unit = 8 * i + G;
        const uint states = unit < WIDEST ? takers_of(unit, votes) >> 8 * Q & live : 0;
        hand_on(side, phase, o, job, block, tile + i, states, live, uniforms, uniforms);
    }
}

/* The lane of the block whose generator a thread has. A group's 8 chains each have a copy. */
#define DRAWN_LANE(side) (GROUPED(side) ? THREAD / HM_LANE : Q)

HM_INLINE bool draws(const int side, uint tile)
{
    return tile < TILES(side) && (!GROUPED(side) || 8 * tile % GROUP_ROOM == 0);
}

HM_INLINE void sample_units(const int side, const int phase, owner *o, const sampling *job)
{
    const uint tile = (WARP - WARP / CREW) % CREW; /* so that the crews use different schedulers */
    o->sent ^= job->send ? TAGS : 0;
    o->received ^= phase == HM_NEGATIVE ? TAGS : 0;
#pragma unroll 1
    for (uint block = WARP / CREW; block < BLOCKS(phase); block += CREWS) {
        /* The draws do not depend on the inputs, so they are made before the wait. */
        float uniforms[HM_LANE];
        if (draws(side, tile)) {
            hm_generator generator = *generator_of(side, phase, o, block, tile);
            if (GROUPED(side))
                uniforms[0] = draw_own_uniform(&generator);
            else
                draw_uniforms(&generator, uniforms);
            if (live_chains(job->rows, 4 * block + DRAWN_LANE(side)))
                *generator_of(side, phase, o, block, tile) = generator;
        }
        sync_warps(1 + WARP / CREW, CREW); /* the last shares are read */
        sum_share(side, phase, o, job, block);
        sync_warps(1 + WARP / CREW, CREW);
        if (tile < TILES(side))
            sample_tile(side, phase, o, job, block, tile, uniforms);
        if (GROUPED(side))
            sync_warps(1 + WARP / CREW, CREW);
        if (GROUPED(side) && draws(side, tile))
            sample_group(side, phase, o, job, block, tile, uniforms);
        sync_warp();
    }
}

/* Copies the owner's generators of a phase into local memory, or back. */
HM_INLINE void move_generators(const int side, const int phase, const owner *o, const bool in,
                               global uint *generators)
{
    for (uint n = WARP; n < CELLS(side, phase); n += WARPS) {
        const uint lane = n / TILES(side) * 4 + DRAWN_LANE(side);
        const int unit = stored_unit(side, o->groups,
                                     o->first_unit + n % TILES(side) * 8 + (GROUPED(side) ? 0 : G));
        if (lane >= LANES(phase) || unit < 0 || !draws(side, n % TILES(side)))
            continue;
        global uint *words = generators + 4 * STORED_STRIDE(side) * lane + unit;
        local hm_generator *kept = generator_of(side, phase, o, n / TILES(side), n % TILES(side));
        if (in)
            *kept = hm_load_generator(words, STORED_STRIDE(side));
        else
            hm_store_generator(words, STORED_STRIDE(side), *kept);
    }
}

/* Persistent chains start a launch from the hidden states that the last one left. */
HM_INLINE void send_stored_states(owner *o, global const uchar *states)
{
    o->sent ^= TAGS;
    for (uint block = WARP; block < BLOCKS(HM_NEGATIVE); block += WARPS)
        UNROLLED (t, H_TILES) {
            const uint lane = 4 * block + Q;
            const uint unit = o->first_unit + 8 * t + G;
            const bool inside = lane < CHAIN_LANES && unit < H_UNITS;
            send_cell(HM_HIDDEN, o, block, t, inside ? states[lane * STRIDE(HM_HIDDEN) + unit] : 0);
        }
}
