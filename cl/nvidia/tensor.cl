/* What the tensor-core kernels share.
 *
 * A grid weight is 256 * high + low, both signed bytes. A *tile* is 8 units: their high bytes are
 * rows 0 to 7 of an mma's A, and their low bytes rows 8 to 15. A *block* is 4 lanes, and takes 4
 * mma. Column c of mma j is chain 2j + c % 2 of lane c / 2, so that thread (g, q) ends up with the
 * whole cell of unit g and lane q.
 *
 * For each target side, the planes are [unit / 64][input / 64] squares of 8 KB, and a square is
 * [high, low][unit / 8][input / 16][unit % 8][input % 16]. */
#include "cl/nvidia/ptx.cl"

#define THREAD ((uint)get_local_id(0) % 32)
#define WARP (ITEM / 32)
#define G (THREAD / 4)
#define Q (THREAD % 4)

enum { SQUARE = 64, PLANE_BYTES = SQUARE * SQUARE, SQUARE_BYTES = 2 * PLANE_BYTES };

/* Where a square starts. */
HM_INLINE size_t square_at(uint target, uint stride, uint input_stride, uint unit, uint input)
{
    const size_t across = input_stride / SQUARE;
    return (((size_t)target * (stride / SQUARE) + unit / SQUARE) * across + input / SQUARE) *
           SQUARE_BYTES;
}

/* Where a weight's high byte lies in its square. */
HM_INLINE uint in_square(uint unit, uint input)
{
    return unit / 8 * 512 + input / 16 * 128 + unit % 8 * 16 + input % 16;
}

/* Four grid weights as a word of their high bytes and a word of their low ones. */
HM_INLINE uint2 split_planes(int4 grid)
{
    const uint first = pick_bytes(grid.x + 128, grid.y + 128, 0x5140);
    const uint second = pick_bytes(grid.z + 128, grid.w + 128, 0x5140);
    return (uint2)(pick_bytes(first, second, 0x7632),
                   pick_bytes(first, second, 0x5410) ^ 0x80808080U);
}

/* Adds 32 inputs to a tile and a block. `states` are 8 cells of lane g / 2, shifted right by g % 2.
 * They are masked but not shifted further, so the sums of mma j carry a factor 4^j. */
HM_INLINE void multiply_block(int sums[4][4], uint4 weights, uint2 states)
{
    UNROLLED (j, 4)
        mma_signed(sums[j], weights, states.x & 0x01010101U << 2 * j,
                   states.y & 0x01010101U << 2 * j);
}

HM_INLINE int chain_sum(const int sums[4][4], int chain)
{
    const int j = chain / 2;
    return (uint)sums[j][chain % 2] * (256 >> 2 * j) + (sums[j][2 + chain % 2] >> 2 * j);
}

/* Turns two of a word's four cells into an mma's A, with the chains along its 32 bytes, each 0 or
 * 1 << STATE_SHIFT. The product puts a copy of the cell every 9 bits, so each byte sees another bit
 * at the same place. */
enum { STATE_SHIFT = 3, STATE_ONES = 0x01010101 << STATE_SHIFT };

HM_INLINE uint4 spread_cells(uint cells, int first)
{
    const uint reversed = reverse_bits(cells);
    const uint upper = pick_bytes(reversed, 0, 0x4443 - first) * 0x08040201U;
    const uint lower = pick_bytes(reversed, 0, 0x4442 - first) * 0x08040201U;
    return (uint4)(upper >> 4, lower >> 4, upper, lower) & (uint)STATE_ONES;
}

/* For kernels whose work-groups wait for each other: counts a poll. A warp that runs out of
 * patience, or sees that another has, never waits again. The launch then ends soon, and its work is
 * redone. */
HM_INLINE bool keep_waiting(uint *polls, uint *patience, global uint *events)
{
    ++*polls;
    if (*polls < *patience && (*polls % 1024 || !any_in_warp(load_acquire(events) & HM_TIMED_OUT)))
        return true;
    atomic_or(events, HM_TIMED_OUT);
    *patience = 0;
    return false;
}
