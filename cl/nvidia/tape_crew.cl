/* How a crew on the tape does what a work-group does elsewhere. See tape.cl. */
#include "cl/nvidia/tape.h"
#include "cl/nvidia/tensor.cl"

#define CREW ((uint)get_local_id(0) / GROUP)
#define CREW_WARPS (GROUP / 32)

enum { CREW_BYTES = (WGMMA ? 76 : 44) << 10 };
#define FITS_A_CREW(type) _Static_assert(sizeof(type) <= CREW_BYTES, #type)

/* Whether this program has an operation. */
#define HAS(operation) ((ulong)OPERATIONS >> (operation)&1)

HM_INLINE void MEET(void)
{
    sync_warps(1 + CREW, CREW_WARPS);
}

HM_INLINE void meet_crews(void)
{
    sync_warps(0, HM_CREWS * CREW_WARPS);
}

/* Starts a type through which an operation sees its instruction. The buffers follow. */
#define IN_INSTRUCTION(type, name)                                                                 \
    union {                                                                                        \
        type name;                                                                                 \
        hm_any_shape any;                                                                          \
    }

/* The counter of the phases that work-groups have finished, and what it must reach before this
 * task may touch global memory. That is 0 if it has done so. */
typedef struct {
    global uint *counter;
    uint awaited;
} turn;

/* Both crews must call it. */
HM_INLINE void await(turn t)
{
    if (!t.awaited)
        return;
    if (get_local_id(0) == HM_CREWS * GROUP - 1)
        while (load_acquire(t.counter) < t.awaited) {
        }
    meet_crews();
}

/* A warp's place in its task. */
typedef struct {
    uint across, down, share, shares;
} warp_place;

HM_INLINE warp_place place_of(hm_warps warps)
{
    const uint tile_bits = warps.across + warps.down;
    const warp_place place = {WARP & ((1U << warps.across) - 1),
                              WARP >> warps.across & ((1U << warps.down) - 1), WARP >> tile_bits,
                              CREW_WARPS >> tile_bits};
    return place;
}

/* Adds SHARE(i) for i below 1, 2, 4 or 8. A branch for each would take longer than they all do. */
#define ADD_SHARES(total, count, SHARE)                                                            \
    total = SHARE(0);                                                                              \
    if ((count) > 1) {                                                                             \
        total += SHARE(1);                                                                         \
        if ((count) > 2)                                                                           \
            total += SHARE(2) + SHARE(3);                                                          \
        if ((count) > 4)                                                                           \
            total += SHARE(4) + SHARE(5) + SHARE(6) + SHARE(7);                                    \
    }

/* A word of the low bytes and one of the high ones, of 4 floats that HM_ROUNDER was added to. */
HM_INLINE uint2 split_rounded(float4 x)
{
    const uint front = pick_bytes(as_uint(x.x), as_uint(x.y), 0x5140);
    const uint back = pick_bytes(as_uint(x.z), as_uint(x.w), 0x5140);
    return (uint2)(pick_bytes(front, back, 0x5410), pick_bytes(front, back, 0x7632));
}

/* These two round as hm_round_into does. */
HM_INLINE uint2 split_signed(float scale, float4 x)
{
    UNROLLED (i, 4)
        x[i] = fma(within(x[i], HM_SIGNED_LIMIT * hm_inverse_power(scale)), scale, HM_ROUNDER);
    return split_rounded(x);
}

HM_INLINE uint2 split_levels(float4 x)
{
    UNROLLED (i, 4)
        x[i] = hm_clamp(x[i], 0.F, 1.F) * HM_LEVEL_ONE + HM_ROUNDER;
    return split_rounded(x);
}

/* As in tree.cl. Each exchange halves the sums that a thread still has. */
HM_INLINE long8 tree_sum(local long8 *tree, long8 value)
{
    long sums[8];
    vstore8(value, 0, sums);
    UNROLLED (round, 3) {
        const int kept = 4 >> round;
        const bool upper = THREAD & kept;
        UNROLLED_BELOW (i, kept, 4)
            sums[i] = (upper ? sums[kept + i] : sums[i]) +
                      exchange_long(upper ? sums[i] : sums[kept + i], kept);
    }
    local long *parts = (local long *)tree;
    parts[ITEM] = sums[0];
    MEET();
    if (WARP == 0) {
        long total = 0;
        UNROLLED (warp, CREW_WARPS)
            total += parts[32 * warp + THREAD];
        total += exchange_long(total, 8);
        parts[THREAD] = total + exchange_long(total, 16);
        sync_warp();
    }
    return ITEM ? 0 : tree[0];
}

/* Unlike tree.cl's, it takes a word for each warp from `largest` on. */
HM_INLINE void publish_amax(uint amax, local uint *largest, global uint *to)
{
    largest[WARP] = largest_in_warp(amax);
    MEET();
    if (WARP == 0)
        amax = largest_in_warp(largest[THREAD % CREW_WARPS]);
    if (ITEM == 0 && amax)
        atomic_max(to, amax);
}
