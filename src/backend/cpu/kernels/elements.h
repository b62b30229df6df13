/* The functions of arithmetic.h on vectors: the same names less the prefix, and the same operations
 * in the same order. */
#ifndef HM_BACKEND_CPU_KERNELS_ELEMENTS_H
#define HM_BACKEND_CPU_KERNELS_ELEMENTS_H

#include "vector.h"

typedef struct {
    uints x, y, z, w;
} generators;

INLINE uints draw(generators *g)
{
    const uints t = g->x ^ (g->x << 11);
    *g = (generators){g->y, g->z, g->w, (g->w ^ (g->w >> 19)) ^ (t ^ (t >> 8))};
    return g->w;
}

INLINE floats uniform(uints drawn)
{
    return (floats)(drawn >> 9 | 0x3f800000U) - 0x1.fffffep-1F;
}

/* All ones for a 1. The high half of x * 65535 is x >> 16, less a borrow from the low half. */
INLINE ints sample_level(uints level, uint32_t slot_key, uints column)
{
    uints x = slot_key + column * 0x9e3779b9U;
    x = (x ^ x >> 16) * 0x85ebca6bU;
    x = (x ^ x >> 13) * 0xc2b2ae35U;
    x ^= x >> 16;
    return (ints)(x >> 16) + (x << 16 < x) < (ints)level;
}

INLINE floats scale_by(floats x, floats rounded)
{
    return (floats)((uints)x + ((uints)rounded << 23));
}

INLINE floats reciprocal(floats x)
{
    floats r = (floats)(0x7ef311c7U - (uints)x);
    UNROLLED (newton, 3)
        r = fused(r, fused(-x, r, all(1)), r);
    return r;
}

INLINE floats intercept(floats bias)
{
    return fused(bias, all(-HM_LOG2_E / 64), all(.5F));
}

INLINE floats odds_against(floats sum, floats slope, floats intercepts)
{
    const floats y = clamp(fused(sum, slope, intercepts), all(0), all(1));
    const floats whole = fused(y, all(64), all(HM_ROUNDER - 32));
    const floats f = fused(y, all(64), (HM_ROUNDER - 32) - whole);
    const floats upper = fused(fused(all(HM_EXP2_C4), f, all(HM_EXP2_C3)), f, all(HM_EXP2_C2));
    return scale_by(fused(fused(upper, f, all(HM_EXP2_C1)), f, all(1)), whole);
}

/* All ones for a 1. */
INLINE uints fires(floats odds, floats uniforms)
{
    return (uints)(fused(uniforms, odds, uniforms) < 1.F);
}

INLINE uints probability_byte(floats odds, floats uniforms)
{
    const floats scaled = fused(reciprocal(1.F + odds), all(HM_BYTE_ONE), uniforms);
    return (uints) __builtin_convertvector(clamp(scaled, all(0), all(HM_BYTE_ONE)), ints);
}

enum { AT_ONCE = 4 };

/* Up to AT_ONCE, in place. Stage by stage, so that their long calculations overlap. */
INLINE void exponentials(floats *x, size_t count)
{
    static const float terms[] = {.00967151299F, .0555073358F, .240222424F, .693147004F, 1};
    floats whole[AT_ONCE];
    floats f[AT_ONCE];
    UNROLLED (i, count) {
        const floats t = clamp(x[i] * HM_LOG2_E, all(-100), all(100));
        whole[i] = t + HM_ROUNDER;
        f[i] = t - (whole[i] - HM_ROUNDER);
        x[i] = all(.00132647273F);
    }
    UNROLLED (term, sizeof terms / sizeof *terms)
        UNROLLED (i, count) {
            x[i] = fused(x[i], f[i], all(terms[term]));
            SETTLE(x[i]);
        }
    UNROLLED (i, count)
        x[i] = scale_by(x[i], whole[i]);
}

INLINE floats exponential(floats x)
{
    exponentials(&x, 1);
    return x;
}

INLINE floats sigmoid(floats x)
{
    return reciprocal(1.F + exponential(-x));
}

INLINE floats softplus(floats x)
{
    const floats small = exponential((floats)((uints)x | 0x80000000U));
    floats p = fused(all(.0052326764F), small, all(-.0295051653F));
    p = fused(p, small, all(.0782258287F));
    p = fused(p, small, all(-.136632353F));
    p = fused(p, small, all(.191060022F));
    p = fused(p, small, all(-.248429805F));
    p = fused(p, small, all(.333190978F));
    p = fused(p, small, all(-.499994934F));
    return (floats)((ints)x & (x > 0.F)) + fused(p, small, all(1)) * small;
}

INLINE floats tempered_bias(float beta, floats bias, floats base)
{
    return fused(all(beta), bias - base, base);
}

#endif
