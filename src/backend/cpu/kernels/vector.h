/* The vector types that the kernels are written in, and the few operations on them that C's
 * operators do not express. An instruction set's file defines VECTOR_BYTES, includes this, defines
 * those operations and its block sizes, and then includes all.h. */
#ifndef HM_BACKEND_CPU_KERNELS_VECTOR_H
#define HM_BACKEND_CPU_KERNELS_VECTOR_H

#include "backend/cpu/tasks.h"

/* With every access checked, or with no optimiser, the inlined kernels take long to build. Only
 * AVX2's, where sanitized tests spend most of their time, repay that. */
#if (defined __SANITIZE_ADDRESS__ && VECTOR_BYTES != 32) || !defined __OPTIMIZE__
#define INLINE static inline
#define UNROLLED(i, count) for (size_t i = 0; (i) < (count); (i)++)
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (size_t i = 0; (i) < (count); (i)++)
#endif
#define VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(2), may_alias))

/* Ends a step of a long sum. Otherwise GCC regroups the sum until it runs out of registers. */
#if defined __x86_64__
#define SETTLE(sum) __asm__("" : "+v"(sum))
#elif defined __aarch64__
#define SETTLE(sum) __asm__("" : "+w"(sum))
#else
#define SETTLE(sum) (void)(sum)
#endif

typedef float floats VECTOR;
typedef int32_t ints VECTOR;
typedef uint32_t uints VECTOR;
typedef int16_t shorts VECTOR;
typedef uint16_t ushorts VECTOR;

enum {
    WIDTH = VECTOR_BYTES / 4, /* 32-bit elements in a vector */
    LINE_VECTORS = sizeof(hm_line) / VECTOR_BYTES,
};

/* a * b + c, rounded once. */
INLINE floats fused(floats a, floats b, floats c);
INLINE floats clamp(floats x, floats low, floats high);
INLINE uints larger(uints a, uints b);
/* total + |x|, or 65535 if that is less. */
INLINE ushorts add_magnitude(ushorts total, shorts x);
/* total[i] + a[2i] b[2i] + a[2i+1] b[2i+1] */
INLINE ints add_products(ints total, shorts a, shorts b);
INLINE bool any(ints mask);

/* Element i has the low 16 bits of low[i], and above them those of high[i]. So vector v of a line
 * holds the 2 WIDTH columns from 2 v WIDTH on, and shifts alone take it apart. */
INLINE uints pack(uints low, uints high);
/* WIDTH bytes or levels, one in each element. */
INLINE uints load_bytes(const uint8_t *from);
INLINE uints load_levels(const uint8_t *from);
INLINE void store_bytes(uint8_t *to, uints bytes);
/* WIDTH words of 64 bits, as their halves. */
INLINE void load_halves(const void *from, uints halves[2]);
INLINE void store_halves(void *to, const uints halves[2]);
INLINE void transpose(uints square[WIDTH]);
/* One bit from each of 64 bytes. */
INLINE uint64_t collect_bits(const uint8_t *bytes, size_t bit);

/* Subtracting 0 keeps a negative zero. */
INLINE floats all(float x)
{
    return x - (floats){0};
}

INLINE floats to_floats(ints x)
{
    return __builtin_convertvector(x, floats);
}

INLINE ints low_shorts(shorts x)
{
    return (ints)((uints)x << 16) >> 16;
}

INLINE ints high_shorts(shorts x)
{
    return (ints)x >> 16;
}

INLINE ints element_numbers(void)
{
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const ints *)numbers;
}

#endif
