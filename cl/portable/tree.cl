#include "cl/portable/cell.cl"

#ifdef TAPE /* see tape_crew.cl */
HM_INLINE long8 tree_sum(local long8 *tree, long8 value);
HM_INLINE void publish_amax(uint amax, local uint *largest, global uint *to);
#else
/* Sums one value of each of a work-group's GROUP items, a power of two, by a tree in local memory.
 * Item 0 gets the total. */
HM_INLINE long8 tree_sum(local long8 *tree, long8 value)
{
    tree[ITEM] = value;
    for (uint width = GROUP / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (ITEM < width)
            tree[ITEM] += tree[ITEM + width];
    }
    return tree[ITEM];
}

/* Raises an amax in memory to the largest of all items'. */
HM_INLINE void publish_amax(uint amax, local uint *largest, global uint *to)
{
    if (ITEM == 0)
        *largest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(largest, amax);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM == 0 && *largest)
        atomic_max(to, *largest);
}
#endif
