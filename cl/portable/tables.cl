/* Sums of the rows of a matrix that bits select, for large products and statistics on any device.
 *
 * 16 terms at a time, a work-group makes tables of all sums of 5, 5 and 6 of them. Three lookups
 * then do for 16 multiplications. An item has four words of a table's row, for each of its outers.
 */
#include "cl/portable/cell.cl"

enum { ITEMS = 256, ACROSS = 8, DOWN = ITEMS / ACROSS, TERMS = 16 };

/* NVIDIA's compiler would ignore the host's cap on registers if the group's size were required. */
#ifdef CAPPED
#define TABLE_KERNEL kernel
#else
#define TABLE_KERNEL kernel GROUP_OF(ITEMS)
#endif

typedef struct {
    uint4 terms[TERMS][ACROSS];
    uint4 tables[32 + 32 + 64][ACROSS];
    uint4 masks[DOWN][2]; /* 16 bits for each outer */
} stage;

/* An item makes four neighbouring rows. */
HM_INLINE void make_tables(local stage *s)
{
    const uint row = ITEM / ACROSS * 4;
    const uint table = min(row / 32, 2U);
    local const uint4 *terms = &s->terms[5 * table][ITEM % ACROSS];
    uint4 sum = 0;
    for (uint bit = 2; bit < 6; bit++)
        sum += terms[bit * ACROSS] * ((row - 32 * table) >> bit & 1);
    const uint4 first = terms[0];
    const uint4 second = terms[ACROSS];
    local uint4 *to = &s->tables[row][ITEM % ACROSS];
    to[0] = sum;
    to[ACROSS] = sum + first;
    to[2 * ACROSS] = sum + second;
    to[3 * ACROSS] = sum + first + second;
}

/* Of 8 outers. */
HM_INLINE void look_up(local const stage *s, uint4 masks, uint4 sums[8])
{
    local const uint4 *tables = &s->tables[0][ITEM % ACROSS];
    const uint words[4] = {masks.x, masks.y, masks.z, masks.w};
    UNROLLED (i, 8) {
        const uint mask = words[i / 2] >> i % 2 * TERMS;
        sums[i] += tables[(mask & 31) * ACROSS] + tables[(32 + (mask >> 5 & 31)) * ACROSS] +
                   tables[(64 + (mask >> 10 & 63)) * ACROSS];
    }
}
