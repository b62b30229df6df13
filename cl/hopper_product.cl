/* An activation by wgmma, for large layers on sm_90.
 *
 * A work-group takes 64 units. One thread streams their squares through a ring in local memory,
 * where they are the B of every warp: 64 columns of high bytes, then 64 of low ones. Each of the
 * WARPS other warps has two lanes as its A, in registers: row g is chain 2 (g % 4) of lane g / 4,
 * and row g + 8 the next chain. States are masked but not shifted, so sums carry a factor 2^chain.
 */

#define STAGE_INPUTS (2 * SQUARE)

typedef struct {
    uchar ring[STAGES][2 * SQUARE_BYTES];
    int2 cells[WARPS][2][SQUARE][4]; /* a warp's sums, on their way to the threads that sample */
    ulong full[STAGES], empty[STAGES];
} group_memory;

HM_INLINE void stream_planes(local group_memory *memory, global const uchar *planes, uint inputs)
{
    for (uint stage = 0; stage * STAGE_INPUTS < inputs; stage++) {
        const uint slot = stage % STAGES;
        if (stage >= STAGES)
            wait_for_phase(&memory->empty[slot], stage / STAGES - 1);
        const uint squares = min(inputs - stage * STAGE_INPUTS, (uint)STAGE_INPUTS) / SQUARE;
        copy_bulk(memory->ring[slot], planes + (size_t)stage * 2 * SQUARE_BYTES,
                  squares * SQUARE_BYTES, &memory->full[slot]);
    }
}

/* A stage's states, of which those beyond the last input are 0. */
HM_INLINE void load_states(uint words[8], global const uint *states, uint stage, uint inputs)
{
    UNROLLED (i, 8)
        words[i] = stage * STAGE_INPUTS + i / 4 * SQUARE < inputs
                       ? states[stage * STAGE_INPUTS / 4 + 4 * i]
                       : 0;
}

HM_INLINE void sum_inputs(int sums[64], local group_memory *memory, global const uint *states,
                          uint inputs)
{
    const uint mask = 0x01010101U << 2 * (G % 4);
    uint words[8];
    load_states(words, states, 0, inputs);
#pragma unroll 1
    for (uint stage = 0; stage * STAGE_INPUTS < inputs; stage++) {
        const uint slot = stage % STAGES;
        uint4 a[4];
        ulong b[4];
        UNROLLED (i, 4) {
            a[i] = (uint4)(words[2 * i] & mask, words[2 * i] & 2 * mask, words[2 * i + 1] & mask,
                           words[2 * i + 1] & 2 * mask);
            b[i] = describe_slice(memory->ring[slot]) +
                   (i / 2 * SQUARE_BYTES + in_square(0, i % 2 * 32)) / 16;
        }
        load_states(words, states, stage + 1, inputs);
        wait_for_phase(&memory->full[slot], stage / STAGES);
        multiply_slices(sums, a, b);
        if (THREAD == 0)
            arrive(&memory->empty[slot]);
    }
}

kernel GROUP_OF(32 * (WARPS + 1)) void hopper_product(hm_product p,
                                                      global const uchar *restrict planes,
                                                      global const uchar *restrict inputs,
                                                      ACTIVATION_PARAMETERS)
{
    local group_memory memory __attribute__((aligned(128)));
    const uint lanes = lanes_of(p.rows);
    const uint groups_down = (lanes + 2 * WARPS - 1) / (2 * WARPS);
    const uint first_unit = (uint)get_group_id(0) / groups_down * SQUARE;
    const uint first_lane = ((uint)get_group_id(0) % groups_down * WARPS + WARP) * 2;
    if (get_local_id(0) < STAGES) {
        start_barrier(&memory.full[get_local_id(0)], 1);
        start_barrier(&memory.empty[get_local_id(0)], WARPS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (WARP == WARPS) {
        if (THREAD == 0)
            stream_planes(&memory,
                          planes + square_at(p.target, p.stride, p.input_stride, first_unit, 0),
                          p.input_stride);
        return;
    }

    /* The warp's generators are 16 lines. */
    const size_t word = 4 * min(first_lane + THREAD / 8 % 2, lanes - 1) + THREAD / 2 % 4;
    prefetch_l2(generators + word * p.stride + first_unit + THREAD % 2 * 32);

    const size_t lane = p.first_lane + min(first_lane + G / 4, lanes - 1);
    int planes_sums[64] = {0};
    sum_inputs(planes_sums, &memory, (global const uint *)(inputs + lane * p.input_stride) + Q,
               p.input_stride);
    UNROLLED (n, 16) {
        int pair[2];
        UNROLLED (r, 2) {
            const int i = n / 2 * 4 + 2 * r + n % 2;
            const int chain = 2 * (G % 4) + r;
            pair[r] = (uint)planes_sums[i] * (256 >> chain) + (planes_sums[32 + i] >> chain);
        }
        memory.cells[WARP][G / 4][n / 2 * 8 + 2 * Q + n % 2][G % 4] = (int2)(pair[0], pair[1]);
    }
    sync_warp();
    UNROLLED (n, 4) {
        const uint unit = n % 2 * 32 + THREAD;
        local const int4 *cell = (local const int4 *)memory.cells[WARP][n / 2][unit];
        const int8 both = (int8)(cell[0], cell[1]);
        long exact[HM_LANE];
        float rounded[HM_LANE];
        UNROLLED (chain, HM_LANE) {
            exact[chain] = both[chain];
            rounded[chain] = (float)both[chain];
        }
        activate_cell(p, first_lane + n / 2, first_unit + unit, exact, rounded,
                      ACTIVATION_ARGUMENTS);
    }
}
