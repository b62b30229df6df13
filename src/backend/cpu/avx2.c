/* x86-64 with AVX2, FMA and BMI2. */
#define VECTOR_BYTES 32
#include "kernels/vector.h"

#include <immintrin.h>

/* Tables of 16 KB. Costs are in tenths of a cycle for a tile, on Zen 3. */
enum { TABLE_VECTORS = 2 };
enum { WEIGHT_LINE_COST = 38, BYTE_LINE_COST = 28, TABLE_COST = 11000, LOOKUP_COST = 400 };

INLINE floats fused(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE floats clamp(floats x, floats low, floats high)
{
    return _mm256_min_ps(high, _mm256_max_ps(low, x));
}

INLINE uints larger(uints a, uints b)
{
    return (uints)_mm256_max_epu32((__m256i)a, (__m256i)b);
}

INLINE ushorts add_magnitude(ushorts total, shorts x)
{
    return (ushorts)_mm256_adds_epu16((__m256i)total, _mm256_abs_epi16((__m256i)x));
}

INLINE ints add_products(ints total, shorts a, shorts b)
{
    return total + (ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

INLINE bool any(ints mask)
{
    return _mm256_movemask_epi8((__m256i)mask);
}

INLINE uints pack(uints low, uints high)
{
    return (uints)_mm256_blend_epi16((__m256i)low, (__m256i)(high << 16), 0xaa);
}

INLINE uints load_bytes(const uint8_t *from)
{
    return (uints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
}

INLINE uints load_levels(const uint8_t *from)
{
    return (uints)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

INLINE void store_bytes(uint8_t *to, uints bytes)
{
    const __m128i narrow = _mm_packus_epi32(_mm256_castsi256_si128((__m256i)bytes),
                                            _mm256_extracti128_si256((__m256i)bytes, 1));
    _mm_storel_epi64((void *)to, _mm_packus_epi16(narrow, narrow));
}

INLINE void load_halves(const void *from, uints halves[2])
{
    const floats *words = from;
    const floats first = _mm256_permute2f128_ps(words[0], words[1], 0x20);
    const floats second = _mm256_permute2f128_ps(words[0], words[1], 0x31);
    halves[0] = (uints)_mm256_shuffle_ps(first, second, 0x88);
    halves[1] = (uints)_mm256_shuffle_ps(first, second, 0xdd);
}

INLINE void store_halves(void *to, const uints halves[2])
{
    const floats first = _mm256_unpacklo_ps((floats)halves[0], (floats)halves[1]);
    const floats second = _mm256_unpackhi_ps((floats)halves[0], (floats)halves[1]);
    ((floats *)to)[0] = _mm256_permute2f128_ps(first, second, 0x20);
    ((floats *)to)[1] = _mm256_permute2f128_ps(first, second, 0x31);
}

/* Two rounds of interleaving transpose the four quarters, and two of those then change places. */
INLINE void transpose(uints square[WIDTH])
{
    __m256i once[WIDTH];
    __m256i twice[WIDTH];
    UNROLLED (i, WIDTH / 2) {
        const size_t from = i / 2 * 4 + i % 2;
        once[2 * i] = _mm256_unpacklo_epi32((__m256i)square[from], (__m256i)square[from + 2]);
        once[2 * i + 1] = _mm256_unpackhi_epi32((__m256i)square[from], (__m256i)square[from + 2]);
    }
    UNROLLED (i, WIDTH / 2) {
        const size_t from = i / 2 * 4 + i % 2;
        twice[2 * i] = _mm256_unpacklo_epi32(once[from], once[from + 2]);
        twice[2 * i + 1] = _mm256_unpackhi_epi32(once[from], once[from + 2]);
    }
    UNROLLED (i, WIDTH / 2) {
        square[i] = (uints)_mm256_permute2x128_si256(twice[i], twice[i + 4], 0x20);
        square[i + 4] = (uints)_mm256_permute2x128_si256(twice[i], twice[i + 4], 0x31);
    }
}

INLINE uint64_t collect_bits(const uint8_t *bytes, size_t bit)
{
    const uints *halves = (const uints *)bytes;
    const uint32_t low = _mm256_movemask_epi8((__m256i)(halves[0] << (7 - bit)));
    const uint32_t high = _mm256_movemask_epi8((__m256i)(halves[1] << (7 - bit)));
    return (uint64_t)high << 32 | low;
}

#include "kernels/all.h"

const hm_isa hm_isa_avx2 = {"avx2", 2e11, KERNELS};
