/* Any little-endian CPU. The compiler maps the vectors to whatever it has. */
#define VECTOR_BYTES 16
#include "kernels/vector.h"

/* Tables of 16 KB. Costs are estimates, in tenths of a cycle for a tile. */
enum { TABLE_VECTORS = 4 };
enum { WEIGHT_LINE_COST = 90, BYTE_LINE_COST = 50, TABLE_COST = 22000, LOOKUP_COST = 800 };

INLINE floats fused_by_elements(floats a, floats b, floats c)
{
    UNROLLED (i, WIDTH)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

#ifdef FP_FAST_FMAF
INLINE floats fused(floats a, floats b, floats c)
{
    return fused_by_elements(a, b, c);
}
#else
__attribute__((noinline)) static floats fused_by_library(floats a, floats b, floats c)
{
    return fused_by_elements(a, b, c);
}

/* A double holds the product exactly. Denormals aside, rounding the sum twice errs only if it first
 * lands halfway between two floats, which is rare enough to leave to the library. */
INLINE floats fused(floats a, floats b, floats c)
{
    typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    const doubles sum = __builtin_convertvector(a, doubles) * __builtin_convertvector(b, doubles) +
                        __builtin_convertvector(c, doubles);
    uints bits[2];
    load_halves(&sum, bits);
    if (any(bits[0] << 3 == 0x80000000U))
        return fused_by_library(a, b, c);
    return __builtin_convertvector(sum, floats);
}
#endif

INLINE uints choose(ints mask, uints yes, uints no)
{
    return ((uints)mask & yes) | (~(uints)mask & no);
}

INLINE floats clamp(floats x, floats low, floats high)
{
    return (floats)choose(x < low, (uints)low, choose(x > high, (uints)high, (uints)x));
}

INLINE uints larger(uints a, uints b)
{
    return choose(a > b, a, b);
}

INLINE ushorts add_magnitude(ushorts total, shorts x)
{
    const ushorts sum = total + ((ushorts)(x ^ x >> 15) - (ushorts)(x >> 15));
    return sum | (ushorts)(sum < total);
}

INLINE ints add_products(ints total, shorts a, shorts b)
{
    return total + low_shorts(a) * low_shorts(b) + high_shorts(a) * high_shorts(b);
}

INLINE bool any(ints mask)
{
    return mask[0] | mask[1] | mask[2] | mask[3];
}

INLINE uints pack(uints low, uints high)
{
    return (low & 0xffff) | high << 16;
}

INLINE uints load_bytes(const uint8_t *from)
{
    return (uints){from[0], from[1], from[2], from[3]};
}

INLINE uints load_levels(const uint8_t *from)
{
    uint16_t levels[WIDTH];
    memcpy(levels, from, sizeof levels);
    return (uints){levels[0], levels[1], levels[2], levels[3]};
}

INLINE void store_bytes(uint8_t *to, uints bytes)
{
    UNROLLED (i, WIDTH)
        to[i] = (uint8_t)bytes[i];
}

INLINE uints interleave(uints a, uints b, int half)
{
    return half ? (uints){a[2], b[2], a[3], b[3]} : (uints){a[0], b[0], a[1], b[1]};
}

INLINE void load_halves(const void *from, uints halves[2])
{
    const uints a = ((const uints *)from)[0];
    const uints b = ((const uints *)from)[1];
    halves[0] = (uints){a[0], a[2], b[0], b[2]};
    halves[1] = (uints){a[1], a[3], b[1], b[3]};
}

/* The multiplication moves the low bits of 8 bytes into the top one. */
INLINE uint64_t collect_bits(const uint8_t *bytes, size_t bit)
{
    uint64_t bits = 0;
    UNROLLED (i, 8) {
        uint64_t eight;
        memcpy(&eight, bytes + 8 * i, sizeof eight);
        bits |= (eight >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56 << 8 * i;
    }
    return bits;
}

#include "kernels/interleaved.h"

#include "kernels/all.h"

const hm_isa hm_isa_portable = {"portable", 2e10, KERNELS};
