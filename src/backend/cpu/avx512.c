/* x86-64 with AVX-512 F, BW, DQ and VNNI. */
#define VECTOR_BYTES 64
#include "kernels/vector.h"

#include <immintrin.h>

/* Tables of 32 KB. Costs are in tenths of a cycle for a tile, estimated from the ports. */
enum { TABLE_VECTORS = 2 };
enum { WEIGHT_LINE_COST = 35, BYTE_LINE_COST = 18, TABLE_COST = 7000, LOOKUP_COST = 280 };

INLINE floats fused(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE floats clamp(floats x, floats low, floats high)
{
    return _mm512_min_ps(high, _mm512_max_ps(low, x));
}

INLINE uints larger(uints a, uints b)
{
    return (uints)_mm512_max_epu32((__m512i)a, (__m512i)b);
}

INLINE ushorts add_magnitude(ushorts total, shorts x)
{
    return (ushorts)_mm512_adds_epu16((__m512i)total, _mm512_abs_epi16((__m512i)x));
}

INLINE ints add_products(ints total, shorts a, shorts b)
{
    return (ints)_mm512_dpwssd_epi32((__m512i)total, (__m512i)a, (__m512i)b);
}

INLINE bool any(ints mask)
{
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
}

INLINE uints pack(uints low, uints high)
{
    return (uints)_mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)low, (__m512i)(high << 16));
}

INLINE uints load_bytes(const uint8_t *from)
{
    return (uints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}

INLINE uints load_levels(const uint8_t *from)
{
    return (uints)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}

INLINE void store_bytes(uint8_t *to, uints bytes)
{
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)bytes));
}

/* Elements 0 to 15 are a's, and 16 to 31 are b's. */
INLINE uints choose(uints a, uints b, ints elements)
{
    return (uints)_mm512_permutex2var_epi32((__m512i)a, (__m512i)elements, (__m512i)b);
}

INLINE uints interleave(uints a, uints b, int half)
{
    const ints first = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return choose(a, b, first + 8 * half);
}

INLINE void load_halves(const void *from, uints halves[2])
{
    const uints *words = from;
    UNROLLED (half, 2)
        halves[half] = choose(words[0], words[1], 2 * element_numbers() + (int)half);
}

INLINE uint64_t collect_bits(const uint8_t *bytes, size_t bit)
{
    return _mm512_test_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8((char)(1 << bit)));
}

#include "kernels/interleaved.h"

#include "kernels/all.h"

const hm_isa hm_isa_avx512 = {"avx512", 2e11, KERNELS};
