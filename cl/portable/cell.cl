/* What every kernel family does with a cell: one unit in the 8 chains of one lane. */
#include "cl/shared/launch.h"

/* Arrays stay in registers only if every index is a constant. The second form is for a count that
 * becomes constant only after inlining. */
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define UNROLLED_BELOW(i, count, most)                                                             \
    UNROLLED (i, most)                                                                             \
        if (i < (count))

#define GROUP_OF(size) __attribute__((reqd_work_group_size(size, 1, 1)))

/* How an operation of operations.h knows its task, its item and its local memory. On a tape, a
 * crew of GROUP items stands for the work-group. */
#ifdef TAPE
#define OPERATION HM_INLINE void
#define SHAPE(type, name) uint TASK, local void *crew_memory, type name
#define ITEM ((uint)get_local_id(0) % GROUP)
#define LOCAL(type, name, count) local type *name = crew_memory
HM_INLINE void MEET(void);
#else
#define OPERATION kernel GROUP_OF(GROUP) void
#define SHAPE(type, name) type name
#define TASK get_group_id(0)
#define ITEM ((uint)get_local_id(0))
#define LOCAL(type, name, count) local type name[count]
#define MEET() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#define GLOBAL_ITEM ((size_t)TASK * GROUP + ITEM)

HM_INLINE uint lanes_of(uint rows)
{
    return (rows + HM_LANE - 1) / HM_LANE;
}

/* A bit for each of a lane's chains that is among the first `rows`. */
HM_INLINE uint live_chains(uint rows, uint lane)
{
    return (1U << clamp((int)(rows - lane * HM_LANE), 0, HM_LANE)) - 1;
}

HM_INLINE void draw_uniforms(hm_generator *generator, float *uniforms)
{
    UNROLLED (chain, HM_LANE)
        uniforms[chain] = hm_uniform(hm_draw(generator));
}

HM_INLINE uint sample_states(const float *odds, const float *uniforms, uint live)
{
    uint states = 0;
    UNROLLED (chain, HM_LANE)
        if (hm_fires(odds[chain], uniforms[chain]))
            states |= 1U << chain;
    return states & live;
}

/* Bits 0 to 3 as the bytes of a word, each 0 or 1. */
#define NIBBLE_SPREAD 0x00204081U

HM_INLINE uint spread_nibble(uint bits)
{
    return (bits & 15) * NIBBLE_SPREAD & 0x01010101U;
}

HM_INLINE uint2 sample_bytes(const float *odds, const float *uniforms, uint live)
{
    uint words[2] = {0, 0};
    UNROLLED (chain, HM_LANE)
        words[chain / 4] += hm_probability_byte(odds[chain], uniforms[chain]) << chain % 4 * 8;
    return (uint2)(words[0] & spread_nibble(live) * 255, words[1] & spread_nibble(live >> 4) * 255);
}

/* The buffers of an activation, of which the last three may be null. Without generators, it only
 * writes the sums. */
#define ACTIVATION_PARAMETERS                                                                      \
    global const float *biases, global uint *generators, global uchar *states,                     \
        global uint2 *probabilities, global long *sums, global const float *base
#define ACTIVATION_ARGUMENTS biases, generators, states, probabilities, sums, base

/* What sampling a cell needs from memory. */
typedef struct {
    hm_generator generator;
    float bias;
} cell_start;

HM_INLINE bool cell_exists(hm_product p, uint lane, uint unit)
{
    return unit < p.units && lane < lanes_of(p.rows);
}

HM_INLINE cell_start start_cell(hm_product p, uint lane, uint unit, ACTIVATION_PARAMETERS)
{
    cell_start start = {{0, 0, 0, 0}, 0.F};
    if (generators && cell_exists(p, lane, unit)) {
        start.generator =
            hm_load_generator(generators + (size_t)4 * lane * p.stride + unit, p.stride);
        start.bias = biases[unit];
    }
    return start;
}

HM_INLINE void store_sums(global long *to, const long exact[HM_LANE], uint live)
{
    UNROLLED (i, HM_LANE / 2)
        ((global long2 *)to)[i] =
            (long2)(live >> 2 * i & 1 ? exact[2 * i] : 0, live >> 2 * i & 2 ? exact[2 * i + 1] : 0);
}

/* `bytes` is optional. */
HM_INLINE void fire_cell(hm_input_rule rule, const float *sums, const float *uniforms, uint live,
                         global uchar *states, global uint2 *bytes)
{
    float odds[HM_LANE];
    UNROLLED (chain, HM_LANE)
        odds[chain] = hm_odds_against(sums[chain], hm_slope(rule.step), hm_intercept(rule.bias));
    *states = sample_states(odds, uniforms, live);
    if (bytes)
        *bytes = sample_bytes(odds, uniforms, live);
}

/* Samples a cell from its sums, which come both exact and rounded to float. */
HM_INLINE void sample_cell(hm_product p, uint lane, uint unit, cell_start start,
                           const long exact[HM_LANE], const float rounded[HM_LANE],
                           ACTIVATION_PARAMETERS)
{
    if (!cell_exists(p, lane, unit))
        return;
    const size_t cell = (size_t)lane * p.stride + unit;
    const uint live = live_chains(p.rows, lane);
    if (sums) {
        store_sums(sums + cell * HM_LANE, exact, live);
        if (!generators)
            return;
    }
    global uint *words = generators + (size_t)4 * lane * p.stride + unit;
    hm_generator generator = start.generator;
    float uniforms[HM_LANE];
    draw_uniforms(&generator, uniforms);
    hm_store_generator(words, p.stride, generator);
    fire_cell(hm_tempered_rule((hm_input_rule){p.step, start.bias}, p.ladder, lane, base, unit),
              rounded, uniforms, live, states + cell, probabilities ? probabilities + cell : 0);
}

/* The statistics' inputs: visible states and hidden probabilities, of the data and of the chains.
 */
#define PHASE_PARAMETERS                                                                           \
    global const uchar *data_states, global const uint2 *data_bytes,                               \
        global const uchar *chain_states, global const uint2 *chain_bytes
#define PHASE_ARGUMENTS data_states, data_bytes, chain_states, chain_bytes

HM_INLINE global const uchar *phase_states(hm_learning l, int phase, PHASE_PARAMETERS)
{
    return phase == HM_POSITIVE ? data_states + (size_t)l.first_lane[0] * l.stride[HM_VISIBLE]
                                : chain_states + (size_t)l.first_lane[1] * l.stride[HM_VISIBLE];
}

HM_INLINE uint phase_lanes(hm_step step, int phase)
{
    return lanes_of(phase == HM_POSITIVE ? step.rows[HM_POSITIVE] : step.rows[HM_NEGATIVE]);
}

/* A sum of pairs. REALS is 1 if the phases hold floats, and 0 for bits and bytes. */
#if REALS
#define PAIR_TYPE long
#define CONTRAST(l, positive, negative) hm_real_contrast((l).step, (l).reals, positive, negative)
#else
#define PAIR_TYPE int
#define CONTRAST(l, positive, negative) hm_pair_contrast((l).step, positive, negative)
#endif

HM_INLINE int8 unpack_states(uint states)
{
    return (int8)(states) >> (int8)(0, 1, 2, 3, 4, 5, 6, 7) & 1;
}

/* Rounds weights to the grid, and keeps in `extent` how far out the weights so far were. */
HM_INLINE int4 round_four(float4 weights, float scale, uint *extent)
{
    const int4 grid = (int4)(hm_round_scaled(weights.x, scale), hm_round_scaled(weights.y, scale),
                             hm_round_scaled(weights.z, scale), hm_round_scaled(weights.w, scale));
    const uint4 shifted = as_uint4(grid) + (uint)HM_GRID_LIMIT;
    *extent = max(max(max(max(*extent, shifted.x), shifted.y), shifted.z), shifted.w);
    return grid;
}

HM_INLINE void report_extent(uint extent, global uint *events)
{
    if (!hm_on_grid(extent - HM_GRID_LIMIT))
        atomic_or(events, HM_OUTGROWN);
}

HM_INLINE void unpack4(float x[4], float4 packed)
{
    x[0] = packed.x;
    x[1] = packed.y;
    x[2] = packed.z;
    x[3] = packed.w;
}

HM_INLINE float4 pack4(const float x[4])
{
    return (float4)(x[0], x[1], x[2], x[3]);
}

/* Updates the weights from visible unit v to hidden units h to h + 3, and rounds them.
 * `corrections` has the visible side's first. */
HM_INLINE int4 update_four(hm_learning l, uint v, uint h, int4 positive, int4 negative,
                           global const hm_correction *restrict corrections, float4 *weights,
                           float4 *velocities, uint *extent)
{
    const int sums[2][4] = {{positive.x, positive.y, positive.z, positive.w},
                            {negative.x, negative.y, negative.z, negative.w}};
    float weight[4];
    float velocity[4];
    unpack4(weight, *weights);
    unpack4(velocity, *velocities);
    UNROLLED (j, 4) {
        velocity[j] =
            hm_weight_velocity(l.step, sums[HM_POSITIVE][j], sums[HM_NEGATIVE][j], corrections[v],
                               corrections[l.stride[HM_VISIBLE] + h + j], weight[j], velocity[j]);
        weight[j] += velocity[j];
    }
    *weights = pack4(weight);
    *velocities = pack4(velocity);
    return round_four(*weights, l.scale, extent);
}
