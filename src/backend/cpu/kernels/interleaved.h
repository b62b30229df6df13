/* For instruction sets with a cheap `interleave(a, b, half)`, which takes elements in turn from
 * the given half of a and of b. */
#ifndef HM_BACKEND_CPU_KERNELS_INTERLEAVED_H
#define HM_BACKEND_CPU_KERNELS_INTERLEAVED_H

#include "vector.h"

INLINE void store_halves(void *to, const uints halves[2])
{
    UNROLLED (half, 2)
        ((uints *)to)[half] = interleave(halves[0], halves[1], half);
}

/* Each round rotates the bits of an element's place by one, until row and column have swapped. */
INLINE void transpose(uints square[WIDTH])
{
    UNROLLED (round, __builtin_ctz(WIDTH)) {
        uints next[WIDTH];
        UNROLLED (i, WIDTH)
            next[i] = interleave(square[i / 2], square[i / 2 + WIDTH / 2], i % 2);
        UNROLLED (i, WIDTH)
            square[i] = next[i];
    }
}

#endif
