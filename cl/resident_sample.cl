/* How an owner samples its units. A warp does one block at a time, on its own.
 *
 * States pass between the sides through a mailbox, [block][tile][chain % 2][lane][unit] bytes. A
 * byte has the four chains that a thread of multiply_block needs, and a tag that flips with every
 * message. So a reader polls the states themselves, and no fence or counter delays them. One copy
 * is enough: no owner writes a block again before all its readers have answered. */

#define TAGS 0x80808080U
#define MAILBOX_TILES(side) (CEIL_DIV(OWNERS(side) * TILES(side), 4) * 4)

/* Slices whose states are in registers together. */
#define MOST_HELD 26
#define PARTS(side) CEIL_DIV(SLICES(side), TILES(side) > 2 ? 12 : MOST_HELD)
#define HELD(side) CEIL_DIV(SLICES(side), PARTS(side))

HM_INLINE global uchar *mailbox(const int side, const owner *o, uint block, uint tile)
{
    return o->area + o->run.mailbox[side] + (block * MAILBOX_TILES(side) + tile) * 64;
}

HM_INLINE void send_cell(const int side, const owner *o, uint block, int tile, uint states)
{
    global uchar *slot = mailbox(side, o, block, o->first_unit / 8 + tile) + 8 * Q + G;
    store_shared_byte(slot, (states & 0x55) | o->sent);
    store_shared_byte(slot + 32, (states >> 1 & 0x55) | o->sent);
}

HM_INLINE void receive_slices(const int side, owner *o, uint block, const int first,
                              uint2 states[MOST_HELD])
{
    global const uchar *slot = mailbox(!side, o, block, Q) + G % 2 * 32 + G / 2 * 8;
    const uint count = min(HELD(side), SLICES(side) - first);
    uint polls = 0;
    uint stale;
    do {
        UNROLLED_BELOW (i, HELD(side), MOST_HELD) {
            const bool sent = i < count && (4 * (first + i) + 3 < CEIL_DIV(UNITS(!side), 8) ||
                                            4 * (first + i) + Q < CEIL_DIV(UNITS(!side), 8));
            states[i] = sent ? load_shared_pair(slot + (first + i) * 256) : o->received;
        }
        stale = 0;
        UNROLLED_BELOW (i, HELD(side), MOST_HELD)
            stale |= (states[i].x ^ o->received) | (states[i].y ^ o->received);
    } while (any_in_warp(stale & TAGS) && keep_waiting(o, &polls));
}

HM_INLINE void read_slices(const int side, global const uchar *batch, uint block, const int first,
                           uint2 states[MOST_HELD])
{
    const uint lane = min(4 * block + G / 2, (uint)DATA_LANES - 1);
    global const uint2 *cells = (global const uint2 *)(batch + lane * STRIDE(HM_VISIBLE)) + Q;
    UNROLLED_BELOW (i, HELD(side), MOST_HELD)
        if (first + i < SLICES(side))
            states[i] = cells[4 * (first + i)] >> G % 2;
}

/* One half of a Gibbs sweep, or the positive phase. */
typedef struct {
    uint rows;
    global const uchar *batch; /* the positive phase's input */
    global uint *generators;
    bool send;
    global uchar *values, *states; /* outputs, or null */
} sampling;

HM_INLINE void sum_inputs(const int side, const int phase, owner *o, const sampling *job,
                          uint block, int sums[MOST_TILES][4][4])
{
    int odd[4][4] = {0}; /* with one tile, a second chain of mma hides their latency */
    UNROLLED_BELOW (part, PARTS(side), LARGER(PARTS(HM_VISIBLE), PARTS(HM_HIDDEN))) {
        const int first = part * HELD(side);
        uint2 states[MOST_HELD];
        if (phase == HM_POSITIVE)
            read_slices(side, job->batch, block, first, states);
        else
            receive_slices(side, o, block, first, states);
        UNROLLED_BELOW (i, HELD(side), MOST_HELD)
            UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
                if (first + i >= SLICES(side))
                    continue;
                const uint4 weights = o->memory->planes[patch_of(side, t, first + i)][THREAD];
                if (TILES(side) == 1 && i % 2)
                    multiply_block(odd, weights, states[i]);
                else
                    multiply_block(sums[t], weights, states[i]);
            }
    }
    UNROLLED (n, 16)
        sums[0][n / 4][n % 4] += odd[n / 4][n % 4];
}

HM_INLINE void sample_block(const int side, const int phase, owner *o, const sampling *job,
                            uint block)
{
    /* The draws do not depend on the inputs, so they are made before the wait. */
    const uint lane = 4 * block + Q;
    const uint live = live_chains(job->rows, lane);
    float uniforms[MOST_TILES][HM_LANE];
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        const uint unit = o->first_unit + 8 * t + G;
        global uint *words = job->generators +
                             4 * STRIDE(side) * min(lane, (uint)LANES(phase) - 1) +
                             min(unit, (uint)UNITS(side) - 1);
        hm_generator generator = hm_load_generator(words, STRIDE(side));
        draw_uniforms(&generator, uniforms[t]);
        if (live && unit < UNITS(side))
            hm_store_generator(words, STRIDE(side), generator);
    }

    int sums[MOST_TILES][4][4] = {0};
    sum_inputs(side, phase, o, job, block, sums);

    float odds[MOST_TILES][HM_LANE];
    uint states[MOST_TILES];
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        const float intercept = hm_intercept(o->memory->units[8 * t + G].bias);
        UNROLLED (chain, HM_LANE)
            odds[t][chain] =
                hm_odds_against((float)chain_sum(sums[t], chain), hm_slope(o->run.step), intercept);
        states[t] =
            sample_states(odds[t], uniforms[t], o->first_unit + 8 * t + G < UNITS(side) ? live : 0);
        if (job->send)
            send_cell(side, o, block, t, states[t]);
    }
    if (!job->values || lane >= LANES(phase))
        return;
    UNROLLED_BELOW (t, TILES(side), MOST_TILES) {
        const uint unit = o->first_unit + 8 * t + G;
        if (unit >= UNITS(side))
            continue;
        if (side == HM_VISIBLE)
            job->values[lane * STRIDE(side) + unit] = states[t];
        else
            ((global uint2 *)job->values)[lane * STRIDE(side) + cell_place(unit)] =
                sample_bytes(odds[t], uniforms[t], live);
        if (job->states && live)
            job->states[lane * STRIDE(side) + unit] = states[t];
    }
}

HM_INLINE void sample_units(const int side, const int phase, owner *o, const sampling *job)
{
    o->sent ^= job->send ? TAGS : 0;
    o->received ^= phase == HM_NEGATIVE ? TAGS : 0;
#pragma unroll 1
    for (uint block = WARP; block < BLOCKS(phase); block += WARPS) {
        sample_block(side, phase, o, job, block);
        sync_warp();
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
