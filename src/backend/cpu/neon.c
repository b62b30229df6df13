/* 64-bit Arm, which always has NEON. */
#ifdef __aarch64__
#define VECTOR_BYTES 16
#include "kernels/vector.h"

#include <arm_neon.h>

/* Tables of 16 KB. Costs are counts of loads and operations for a tile; none has been timed. */
enum { TABLE_VECTORS = 4 };
enum { WEIGHT_LINE_COST = 16, BYTE_LINE_COST = 12, TABLE_COST = 5000, LOOKUP_COST = 200 };

INLINE floats fused(floats a, floats b, floats c)
{
    return (floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

INLINE floats clamp(floats x, floats low, floats high)
{
    return (floats)vminq_f32((float32x4_t)high, vmaxq_f32((float32x4_t)low, (float32x4_t)x));
}

INLINE uints larger(uints a, uints b)
{
    return (uints)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE ushorts add_magnitude(ushorts total, shorts x)
{
    return (ushorts)vqaddq_u16((uint16x8_t)total, (uint16x8_t)vabsq_s16((int16x8_t)x));
}

INLINE ints add_products(ints total, shorts a, shorts b)
{
    const int32x4_t first = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return total + (ints)vpaddq_s32(first, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

INLINE bool any(ints mask)
{
    return vmaxvq_u32((uint32x4_t)mask);
}

INLINE uints pack(uints low, uints high)
{
    return (uints)vtrn1q_u16((uint16x8_t)low, (uint16x8_t)high);
}

INLINE uints load_bytes(const uint8_t *from)
{
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return (uints)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
}

INLINE uints load_levels(const uint8_t *from)
{
    return (uints)vmovl_u16((uint16x4_t)vld1_u8(from));
}

INLINE void store_bytes(uint8_t *to, uints bytes)
{
    const uint8x8_t narrow = vqtbl1_u8((uint8x16_t)bytes, vcreate_u8(0x0c080400));
    memcpy(to, &narrow, WIDTH);
}

INLINE uints interleave(uints a, uints b, int half)
{
    return (uints)vzipq_u32((uint32x4_t)a, (uint32x4_t)b).val[half];
}

INLINE void load_halves(const void *from, uints halves[2])
{
    const uint32x4x2_t loaded = vld2q_u32(from);
    halves[0] = (uints)loaded.val[0];
    halves[1] = (uints)loaded.val[1];
}

/* Each byte gets its bit's worth in the result, and neighbours are added until 8 are left. */
INLINE uint64_t collect_bits(const uint8_t *bytes, size_t bit)
{
    const uint8x16_t worth = (uint8x16_t)vdupq_n_u64(0x8040201008040201);
    uint8x16_t quarters[4];
    UNROLLED (i, 4)
        quarters[i] = vtstq_u8(vld1q_u8(bytes + 16 * i), vdupq_n_u8(1 << bit)) & worth;
    const uint8x16_t sums =
        vpaddq_u8(vpaddq_u8(quarters[0], quarters[1]), vpaddq_u8(quarters[2], quarters[3]));
    return vgetq_lane_u64((uint64x2_t)vpaddq_u8(sums, sums), 0);
}

#include "kernels/interleaved.h"

#include "kernels/all.h"

const hm_isa hm_isa_neon = {"neon", 1.5e11, KERNELS};
#endif
