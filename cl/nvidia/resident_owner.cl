/* An owner of the resident kernel: its sizes, its memory, and how it waits. See resident.cl. */
#include "cl/nvidia/sides.cl"

#define TILES(side) ((side) == HM_HIDDEN ? H_TILES : V_TILES) /* of one owner */
#define OWNERS(side) CEIL_DIV(UNITS(side), 8 * TILES(side))
#define LANES(phase) ((phase) == HM_POSITIVE ? DATA_LANES : CHAIN_LANES)
#define BLOCKS(phase) CEIL_DIV(LANES(phase), 4)

#define MOST_TILES LARGER(V_TILES, H_TILES)
#define MOST_LANES LARGER(DATA_LANES, CHAIN_LANES)
#define MOST_PATCHES LARGER(V_TILES *SLICES(HM_VISIBLE), H_TILES *SLICES(HM_HIDDEN))

/* Four warps, one on each scheduler, sample a block together. */
#define CREW 4
#define CREWS (WARPS / CREW)
#define MEMBER (WARP % CREW)

/* An owner's generators, by phase: visible units have none for the positive one. */
#define CELLS(side, phase)                                                                         \
    ((side) == HM_VISIBLE && (phase) == HM_POSITIVE ? 0 : BLOCKS(phase) * TILES(side))
#define ALL_CELLS(side) (CELLS(side, HM_POSITIVE) + CELLS(side, HM_NEGATIVE))

/* A 44-bit sum that threads add to with 32-bit atomics. */
typedef struct {
    int low, high;
} wide_sum;

/* A *patch* is the weights between a tile and a slice. Of its masters and velocities, thread (g, q)
 * has own units 2q + e, for e < 2, and inputs 4g to 4g + 3. */
typedef struct {
    uint4 planes[MOST_PATCHES][32]; /* as multiply_block takes them */
    float4 weights[MOST_PATCHES][2][32], velocities[MOST_PATCHES][2][32];
    float4 squares[ADAM ? MOST_PATCHES : 1][2][32];
    float4 other_means[MOST_SLICES][8];
    int4 positive_pairs[MOST_PATCHES][2][32],
        positive_others[MOST_SLICES][8]; /* while the chains run */
    hm_generator generators[LARGER(ALL_CELLS(HM_VISIBLE), ALL_CELLS(HM_HIDDEN))][32]
        __attribute__((aligned(16)));
    int4 shares[WARPS][MOST_TILES][2][32]; /* of the sums of a crew's cells */
    uint widths[MOST_TILES];               /* of the group that a tile belongs to */
    hm_step steps[2];
    hm_unit units[8 * MOST_TILES];
    int counts[2][8 * MOST_TILES];
    wide_sum cross[2][8 * MOST_TILES], weighted[8 * MOST_TILES], dots[2], norm;
} owner_memory;

typedef struct {
    local owner_memory *memory;
    uint first_unit;
    global uchar *area;
    global uint *events;
    hm_residency run;
    global const uint *groups;
    uint sent, received; /* the tags of the latest states each way */
} owner;

HM_INLINE uint patch_of(const int side, uint tile, uint slice)
{
    return tile * SLICES(side) + slice;
}

/* A side's values for the statistics: cells of states, or of probabilities. Updates take turns
 * between two copies, as one side may be an update ahead of the other. */
HM_INLINE global uchar *values_of(const int side, const owner *o, uint update, int phase)
{
    const uint size =
        CEIL_DIV(MOST_LANES, 4) * 4 * STRIDE(side) * (side == HM_HIDDEN ? HM_LANE : 1);
    return o->area + o->run.values[side] + (update % 2 * 2 + phase) * size;
}

/* Where a hidden unit's cell lies, so that a warp reads a block's slice in the order of its
 * threads: [block][slice][unit % 4 / 2][unit / 4][lane][unit % 2]. */
HM_INLINE uint cell_place(uint lane, uint unit)
{
    return lane / 4 * 4 * STRIDE(HM_HIDDEN) + unit / 32 * 128 + (unit & 2) * 32 + (unit & 28) * 2 +
           lane % 4 * 2 + unit % 2;
}

enum { NO_COUNTER = -1 };

/* Waits until the counter `awaited` is at `count` and all warps are here, and then counts this
 * work-group in `reached`. Warps with little else to do see to both. */
HM_INLINE void meet(owner *o, const int awaited, uint count, const int reached)
{
    global uint *counters = (global uint *)o->area;
    if (awaited != NO_COUNTER && WARP == CREW - 1) {
        uint polls = 0;
        while (any_in_warp(load_acquire(counters + 32 * awaited) < count) &&
               keep_waiting(&polls, &o->run.patience, o->events)) {
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (reached != NO_COUNTER && get_local_id(0) == 32 * (WARPS - 1))
        increment_release(counters + 32 * reached);
}
