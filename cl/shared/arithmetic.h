/* Every per-element calculation that shapes a model, compiled both as C and as OpenCL C.
 *
 * Floats meet only operations that IEEE 754 fixes to the bit (add, multiply, explicit fma,
 * comparison, conversion), so each function gives the same bits everywhere. Changing any of them
 * changes every model. docs/arithmetic.md explains the choices. */
#ifndef HM_ARITHMETIC_H
#define HM_ARITHMETIC_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#define uint8_t uchar
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong
#define fmaf fma
#define fabsf fabs
#define hm_float_bits as_uint
#define hm_bits_float as_float
#define hm_clamp(x, low, high) fmin(fmax(x, low), high)
#define hm_within(x, limit) hm_clamp(x, -(limit), limit)
#define hm_whole(sum) (sum)
#define HM_GLOBAL global
#define HM_INLINE static inline __attribute__((always_inline))
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#define HM_GLOBAL
#define HM_INLINE static inline

HM_INLINE uint32_t hm_float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

HM_INLINE float hm_bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

HM_INLINE float hm_clamp(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

/* hm_clamp between -limit and limit. GCC makes quicker vectors of integers' minima. */
HM_INLINE float hm_within(float x, float limit)
{
    const uint32_t size = hm_float_bits(x) & 0x7fffffffU;
    const uint32_t most = hm_float_bits(limit);
    return hm_bits_float((size < most ? size : most) | (hm_float_bits(x) ^ size));
}

/* A sum, which is below 2^51, on its way to a float. A double holds it exactly, and few instruction
 * sets convert 64-bit integers in vectors. */
HM_INLINE double hm_whole(int64_t sum)
{
    const int64_t bits = sum + 0x4338000000000000;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x - 0x1.8p52;
}
#endif

enum {
    HM_LANE = 8,          /* chains that share a byte of states and a generator */
    HM_LEVEL_ONE = 65535, /* a data cell is level / 65535 */
    HM_BYTE_ONE = 255,    /* a probability in the statistics is byte / 255 */
    HM_OFFSET_ONE = 4096, /* a centering offset is n / 4096 */
    HM_OFFSET_BITS = 12,
    HM_GRID_LIMIT = 32639, /* a weight is n * step; |n| <= 127 * 256 + 127, two signed bytes */
};

enum { HM_VISIBLE, HM_HIDDEN };    /* sides */
enum { HM_POSITIVE, HM_NEGATIVE }; /* phases: the data's and the chains' */
enum { HM_BIAS, HM_VELOCITY, HM_MEAN, HM_SQUARE, HM_UNIT_ROWS }; /* a side's parameters */
enum { HM_OUTGROWN = 1, HM_TIMED_OUT = 2, HM_RUNAWAY = 4 }; /* events: see hm_backend_ops.finish */

/* The finest and the coarsest step of the weights' grid. */
#define HM_FIRST_STEP 0x1p-11F
#define HM_LAST_STEP 0x1p4F

/* Adding 1.5 * 2^23 rounds a float to an integer, which lands in the low bits. */
#define HM_ROUNDER 12582912.F
#define HM_LOG2_E 1.44269502F

/* ---- Random numbers ---- */

typedef struct {
    uint32_t x, y, z, w;
} hm_generator;

/* Marsaglia's Xorshift128. */
HM_INLINE uint32_t hm_draw(hm_generator *g)
{
    const uint32_t t = g->x ^ (g->x << 11);
    g->x = g->y;
    g->y = g->z;
    g->z = g->w;
    g->w = g->w ^ (g->w >> 19) ^ t ^ (t >> 8);
    return g->w;
}

/* Generators are stored as [lane][4][stride] words; `words` points at a generator's first. */
HM_INLINE hm_generator hm_load_generator(HM_GLOBAL const uint32_t *words, size_t stride)
{
    const hm_generator g = {words[0], words[stride], words[2 * stride], words[3 * stride]};
    return g;
}

HM_INLINE void hm_store_generator(HM_GLOBAL uint32_t *words, size_t stride, hm_generator g)
{
    words[0] = g.x;
    words[stride] = g.y;
    words[2 * stride] = g.z;
    words[3 * stride] = g.w;
}

/* The middle of one of 2^23 equal parts of (0, 1). */
HM_INLINE float hm_uniform(uint32_t draw)
{
    return hm_bits_float(draw >> 9 | 0x3f800000U) - 0x1.fffffep-1F;
}

/* Derives a key from a key and a number, by SplitMix64's finaliser. */
HM_INLINE uint64_t hm_hash(uint64_t key, uint64_t number)
{
    uint64_t x = key + (number + 1) * 0x9e3779b97f4a7c15UL;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9UL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebUL;
    return x ^ x >> 31;
}

/* The key under which hm_hash32 gives for n what it gave for n + `skipped`. */
HM_INLINE uint32_t hm_skip32(uint32_t key, uint32_t skipped)
{
    return key + skipped * 0x9e3779b9U;
}

/* As hm_hash in 32 bits, by MurmurHash3's finaliser. */
HM_INLINE uint32_t hm_hash32(uint32_t key, uint32_t number)
{
    uint32_t x = hm_skip32(key, number);
    x = (x ^ x >> 16) * 0x85ebca6bU;
    x = (x ^ x >> 13) * 0xc2b2ae35U;
    return x ^ x >> 16;
}

/* ---- Batches ---- */

/* A row holds cells of 1 bit (lowest first), of 8 bits, or of 16 bits (low byte first). */
HM_INLINE uint32_t hm_level_at(HM_GLOBAL const uint8_t *row, uint32_t depth, size_t column)
{
    if (depth == 1)
        return (row[column / 8] >> column % 8 & 1U) * HM_LEVEL_ONE;
    if (depth == 8)
        return row[column] * (uint32_t)(HM_LEVEL_ONE / HM_BYTE_ONE);
    return row[2 * column] | (uint32_t)row[2 * column + 1] << 8;
}

/* The inverse of hm_level_at, for a level that the depth holds. A bit must be 0 beforehand. */
HM_INLINE void hm_set_level(HM_GLOBAL uint8_t *row, uint32_t depth, size_t column, uint32_t level)
{
    if (depth == 1) {
        row[column / 8] |= (uint8_t)((level & 1) << column % 8);
    } else if (depth == 8) {
        row[column] = (uint8_t)(level >> 8);
    } else {
        row[2 * column] = (uint8_t)level;
        row[2 * column + 1] = (uint8_t)(level >> 8);
    }
}

/* Sparse rows lie in one array of words. Those of a row are from lists[row] up to lists[row + 1],
 * one for each cell that is not 0, in the order of the columns. */
HM_INLINE uint64_t hm_listed(uint32_t column, uint32_t level)
{
    return (uint64_t)column << 32 | level;
}

HM_INLINE uint32_t hm_listed_column(uint64_t cell)
{
    return (uint32_t)(cell >> 32);
}

HM_INLINE uint32_t hm_listed_level(uint64_t cell)
{
    return (uint32_t)cell;
}

/* Writes such a row into cells that are 0. */
HM_INLINE void hm_unlist(HM_GLOBAL const uint64_t *lists, size_t row, uint32_t depth,
                         HM_GLOBAL uint8_t *cells)
{
    for (uint64_t i = lists[row]; i < lists[row + 1]; i++)
        hm_set_level(cells, depth, hm_listed_column(lists[i]), hm_listed_level(lists[i]));
}

/* Which rows each update takes. It is a function of the update's number, and has no state. */
typedef struct {
    uint64_t shuffle_key, sample_key;
    uint32_t rows, batch;
    uint32_t before, after; /* the slots of other ranks: `batch` counts this one's alone */
} hm_order;

HM_INLINE uint32_t hm_whole_batch(hm_order order)
{
    return order.before + order.batch + order.after;
}

HM_INLINE uint32_t hm_batches_per_epoch(hm_order order)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a batch has at least one row */
    return (order.rows + hm_whole_batch(order) - 1) / hm_whole_batch(order);
}

/* Where in its epoch's shuffle an update's first slot is. */
HM_INLINE uint32_t hm_first_position(hm_order order, uint64_t update)
{
    return (uint32_t)(update % hm_batches_per_epoch(order)) * hm_whole_batch(order) + order.before;
}

/* The last batch of an epoch may be short, and then a rank may have none of it. */
HM_INLINE uint32_t hm_batch_rows(hm_order order, uint64_t update)
{
    /* Signed, since Oclgrind cannot run the saturating subtraction that LLVM would make of it. */
    const int64_t left = (int64_t)order.rows - hm_first_position(order, update);
    if (left < 0)
        return 0;
    return left < order.batch ? (uint32_t)left : order.batch;
}

/* A permutation of 0 .. rows-1: a Feistel network on the next power of 4, applied again until the
 * value is in range. Narrow halves mix slowly, so they get more rounds; and rounds add, because
 * exclusive or would reach only the even permutations. */
HM_INLINE uint32_t hm_shuffle(uint64_t key, uint32_t rows, uint32_t position)
{
    uint32_t half_bits = 2;
    while (half_bits < 16 && (rows - 1) >> 2 * half_bits)
        half_bits++;
    const uint32_t mask = (1U << half_bits) - 1;
    do {
        uint32_t left = position >> half_bits;
        uint32_t right = position & mask;
        for (uint32_t round = 0; round < 6 || round * half_bits < 32; round++) {
            const uint32_t round_key = (uint32_t)(key >> 32 * (round % 2));
            const uint32_t mixed = (left + hm_hash32(round_key, right << 4 | round)) & mask;
            left = right;
            right = mixed;
        }
        position = left << half_bits | right;
    } while (position >= rows);
    return position;
}

/* The data row in place `slot` of an update's batch. */
HM_INLINE uint32_t hm_batch_row(hm_order order, uint64_t update, uint32_t slot)
{
    const uint64_t epoch = update / hm_batches_per_epoch(order);
    return hm_shuffle(hm_hash(order.shuffle_key, epoch), order.rows,
                      hm_first_position(order, update) + slot);
}

/* The same if rows have weights. They lie side by side, as long as their weights, and `ends` has
 * their ends, of which the last is rows * 2^32. An epoch draws one point from each 2^32, so a row
 * comes as often as its weight asks, to within two draws. Without `ends`, each comes once. */
HM_INLINE uint32_t hm_drawn_row(hm_order order, HM_GLOBAL const uint64_t *ends, uint32_t rows,
                                uint64_t update, uint32_t slot)
{
    const uint32_t place = hm_batch_row(order, update, slot);
    if (!ends)
        return place;
    const uint32_t within = (uint32_t)hm_hash(hm_hash(order.shuffle_key, ~update), place);
    const uint64_t point = ((uint64_t)place << 32) + within;
    uint32_t first = 0;
    for (uint32_t count = rows; count > 1; count -= count / 2)
        first += ends[first + count / 2 - 1] <= point ? count / 2 : 0;
    return first;
}

HM_INLINE uint32_t hm_slot_key(hm_order order, uint64_t update, uint32_t slot)
{
    return (uint32_t)hm_hash(hm_hash(order.sample_key, update), order.before + slot);
}

/* Samples a data cell: 1 with probability level / 65535. */
HM_INLINE uint32_t hm_sample_level(uint32_t level, uint32_t slot_key, uint32_t column)
{
    return (uint32_t)((uint64_t)hm_hash32(slot_key, column) * HM_LEVEL_ONE >> 32) < level;
}

/* ---- Activation ---- */

/* x * 2^n, for `rounded` = n + HM_ROUNDER. */
HM_INLINE float hm_scale_by(float x, float rounded)
{
    return hm_bits_float(hm_float_bits(x) + (hm_float_bits(rounded) << 23));
}

/* 1 / x for a power of two. Host and devices have no common division. */
HM_INLINE float hm_inverse_power(float x)
{
    return hm_bits_float(2 * 0x3f800000U - hm_float_bits(x));
}

/* 1 / x within 1e-7 of itself, for normal x up to 2^125: a guess within 13%, then Newton steps. */
HM_INLINE float hm_reciprocal(float x)
{
    float r = hm_bits_float(0x7ef311c7U - hm_float_bits(x));
    r = fmaf(r, fmaf(-x, r, 1.F), r);
    r = fmaf(r, fmaf(-x, r, 1.F), r);
    return fmaf(r, fmaf(-x, r, 1.F), r);
}

#define HM_ROOT_GUESS 0x5f400000U

/* 1 / sqrt(x) within 2e-7 of itself, for x from 2^-124 to 2^124: a guess within 9% that halves the
 * exponent, then Newton steps. */
HM_INLINE float hm_reciprocal_root(float x)
{
    float r = hm_bits_float(HM_ROOT_GUESS - (hm_float_bits(x) >> 1));
    r = fmaf(.5F * r, fmaf(-x * r, r, 1.F), r);
    r = fmaf(.5F * r, fmaf(-x * r, r, 1.F), r);
    return fmaf(.5F * r, fmaf(-x * r, r, 1.F), r);
}

/* A unit's input is x = sum * step + bias. Sampling needs e^-x = 2^(64 y - 32), where
 * y = sum * slope + intercept is clamped to [0, 1], which GPUs do for free. */
HM_INLINE float hm_slope(float step)
{
    return step * (-HM_LOG2_E / 64);
}

HM_INLINE float hm_intercept(float bias)
{
    return fmaf(bias, -HM_LOG2_E / 64, .5F);
}

#define HM_EXP2_C1 .693124175F
#define HM_EXP2_C2 .240240991F
#define HM_EXP2_C3 .0559064262F
#define HM_EXP2_C4 .00958285294F

/* e^-x, the odds against the unit firing, within 1e-5 of itself between 2^-32 and 2^32. */
HM_INLINE float hm_odds_against(float sum, float slope, float intercept)
{
    const float y = hm_clamp(fmaf(sum, slope, intercept), 0.F, 1.F);
    const float whole = fmaf(y, 64.F, HM_ROUNDER - 32);
    const float f = fmaf(y, 64.F, (HM_ROUNDER - 32) - whole);
    const float upper = fmaf(fmaf(HM_EXP2_C4, f, HM_EXP2_C3), f, HM_EXP2_C2);
    return hm_scale_by(fmaf(fmaf(upper, f, HM_EXP2_C1), f, 1.F), whole);
}

/* uniform < 1 / (1 + odds), without the division. */
HM_INLINE uint32_t hm_fires(float odds, float uniform)
{
    return fmaf(uniform, odds, uniform) < 1.F;
}

/* 255 p, rounded up or down at random so that its mean is right. */
HM_INLINE int32_t hm_dither(float probability, float uniform)
{
    const int32_t byte = (int32_t)fmaf(probability, (float)HM_BYTE_ONE, uniform);
    return byte < HM_BYTE_ONE ? byte : HM_BYTE_ONE;
}

HM_INLINE uint32_t hm_probability_byte(float odds, float uniform)
{
    return hm_dither(hm_reciprocal(1.F + odds), uniform);
}

#define HM_EXP_LIMIT 100.F

/* 2^t within 4e-6 of itself, for t within the limit. */
HM_INLINE float hm_exp2(float t)
{
    const float whole = t + HM_ROUNDER;
    const float f = t - (whole - HM_ROUNDER);
    float p = fmaf(.00132647273F, f, .00967151299F);
    p = fmaf(p, f, .0555073358F);
    p = fmaf(p, f, .240222424F);
    p = fmaf(p, f, .693147004F);
    return hm_scale_by(fmaf(p, f, 1.F), whole);
}

/* e^x, held between 2^-100 and 2^100. */
HM_INLINE float hm_exp(float x)
{
    return hm_exp2(hm_within(x * HM_LOG2_E, HM_EXP_LIMIT));
}

/* ln(1 + x) for x in [0, 1]. */
HM_INLINE float hm_log1p(float x)
{
    float p = fmaf(.0052326764F, x, -.0295051653F);
    p = fmaf(p, x, .0782258287F);
    p = fmaf(p, x, -.136632353F);
    p = fmaf(p, x, .191060022F);
    p = fmaf(p, x, -.248429805F);
    p = fmaf(p, x, .333190978F);
    p = fmaf(p, x, -.499994934F);
    return fmaf(p, x, 1.F) * x;
}

/* ln x for normal x > 0. */
HM_INLINE float hm_log(float x)
{
    const int32_t exponent = (int32_t)(hm_float_bits(x) >> 23) - 127;
    const float mantissa = hm_bits_float((hm_float_bits(x) & 0x7fffffU) | 0x3f800000U);
    return fmaf((float)exponent, .693147182F, hm_log1p(mantissa - 1.F));
}

HM_INLINE float hm_sigmoid(float x)
{
    return hm_reciprocal(1.F + hm_exp(-x));
}

/* ln(1 + e^x), which never overflows. */
HM_INLINE float hm_softplus(float x)
{
    return (x > 0.F ? x : 0.F) + hm_log1p(hm_exp(-fabsf(x)));
}

#endif
