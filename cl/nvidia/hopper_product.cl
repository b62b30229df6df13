/* An activation by wgmma, for large layers on sm_90.
 *
 * A work-group takes 64 units. Its first thread streams their squares through a ring in local
 * memory, where they are the B of every warp: 64 columns of high bytes, then 64 of low ones. Each
 * warp has two lanes as its A, in registers: row g is chain 2 (g % 4) of lane g / 4,
 * and row g + 8 the next chain. States are masked but not shifted, so sums carry a factor 2^chain.
 */
#include "cl/nvidia/hopper.cl"
#include "cl/nvidia/tensor.cl"

#define STAGES 8
#define STAGE_INPUTS (2 * SQUARE)

typedef struct {
    union {
        uchar ring[STAGES][2 * SQUARE_BYTES];
        int2 cells[WARPS][2][SQUARE]
                  [4]; /* a warp's sums, on their way to the threads that sample */
    };
    ulong full[STAGES], empty[STAGES];
} group_memory;

/* A slot is refilled this many stages after the first warp is done with it, so that it seldom has
 * to wait for the others. */
#define LAG 3

HM_INLINE void fetch(local group_memory *memory, global const uchar *planes, uint inputs,
                     uint stage)
{
    const uint slot = stage % STAGES;
    if (get_local_id(0) == 0 && stage * STAGE_INPUTS < inputs) {
        if (stage >= STAGES)
            wait_for_phase(&memory->empty[slot], stage / STAGES - 1);
        const uint squares = min(inputs - stage * STAGE_INPUTS, (uint)STAGE_INPUTS) / SQUARE;
        copy_bulk(memory->ring[slot], planes + (size_t)stage * 2 * SQUARE_BYTES,
                  squares * SQUARE_BYTES, &memory->full[slot]);
    }
    sync_warp();
}

/* A stage's states. Those beyond the last input repeat earlier ones. */
HM_INLINE void load_states(uint words[8], global const uchar *states, uint stage, uint inputs)
{
    UNROLLED (square, 2) {
        global const uint *from =
            (global const uint *)(states +
                                  min(stage * STAGE_INPUTS + square * SQUARE, inputs - SQUARE));
        UNROLLED (i, 4)
            words[4 * square + i] = from[4 * i];
    }
}

/* Starts a stage's products, and frees the slot of the stage before once those are done. */
HM_INLINE void start_stage(int sums[64], local group_memory *memory, global const uchar *planes,
                           global const uchar *states, uint inputs, uint stage, uint words[8])
{
    const uint slot = stage % STAGES;
    uint4 a[4];
    UNROLLED (i, 4) {
        const uint mask =
            i < 2 || stage * STAGE_INPUTS + SQUARE < inputs ? 0x01010101U << 2 * (G % 4) : 0;
        a[i] = (uint4)(words[2 * i] & mask, words[2 * i] & 2 * mask, words[2 * i + 1] & mask,
                       words[2 * i + 1] & 2 * mask);
        settle(&a[i]);
    }
    load_states(words, states, stage + 1, inputs);
    wait_for_phase(&memory->full[slot], stage / STAGES);
    start_products(sums, 0);
    UNROLLED (i, 4)
        multiply_slice(sums, 128, a[i],
                       slice_after(describe_slice(memory->ring),
                                   (2 * slot + i / 2) * SQUARE_BYTES + in_square(0, i % 2 * 32)),
                       stage + i > 0);
    commit_products();
    wait_for_earlier_products();
    if (THREAD == 0 && stage > 0)
        arrive(&memory->empty[(stage - 1) % STAGES]);
    if (WARP == 0)
        fetch(memory, planes, inputs, stage + STAGES - LAG);
}

HM_INLINE void sum_inputs(int sums[64], local group_memory *memory, global const uchar *planes,
                          global const uchar *states, uint inputs)
{
    uint words[8];
    load_states(words, states, 0, inputs);
#pragma unroll 1
    for (uint stage = 0; stage < STAGES - LAG; stage++)
        fetch(memory, planes, inputs, stage);
        /* Two stages a round, as the A of one are still in use while the next are made. */
#pragma unroll 1
    for (uint stage = 0; stage * STAGE_INPUTS < inputs; stage += 2) {
        start_stage(sums, memory, planes, states, inputs, stage, words);
        if ((stage + 1) * STAGE_INPUTS >= inputs)
            break;
        start_stage(sums, memory, planes, states, inputs, stage + 1, words);
    }
    wait_for_products(sums, 128);
}

/* Starts a cell's generator on its way from memory. */
HM_INLINE void prefetch_cell(hm_product p, uint lane, uint unit, global const uint *generators)
{
    if (generators && lane < lanes_of(p.rows) && unit % 8 == 0) {
        UNROLLED (word, 4)
            prefetch_l2(generators + ((size_t)4 * lane + word) * p.stride + unit);
    }
}

/* Each cell's generator is on its way while the cell before it is sampled. */
HM_INLINE void sample_cells(hm_product p, uint first_lane, uint first_unit, local const int8 *cells,
                            ACTIVATION_PARAMETERS)
{
    cell_start next = start_cell(p, first_lane, first_unit + THREAD, ACTIVATION_ARGUMENTS);
#pragma unroll 1
    for (uint cell = THREAD; cell < 2 * SQUARE; cell += 32) {
        const cell_start start = next;
        if (cell + 32 < 2 * SQUARE)
            next = start_cell(p, first_lane + (cell + 32) / SQUARE,
                              first_unit + (cell + 32) % SQUARE, ACTIVATION_ARGUMENTS);
        const int8 own = cells[cell];
        long exact[HM_LANE];
        float rounded[HM_LANE];
        UNROLLED (chain, HM_LANE) {
            exact[chain] = own[chain];
            rounded[chain] = (float)own[chain];
        }
        sample_cell(p, first_lane + cell / SQUARE, first_unit + cell % SQUARE, start, exact,
                    rounded, ACTIVATION_ARGUMENTS);
    }
}

kernel GROUP_OF(32 * WARPS) void hopper_product(hm_product p, global const uchar *restrict planes,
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
    UNROLLED (n, 4)
        prefetch_cell(p, first_lane + n / 2, first_unit + n % 2 * 32 + THREAD, generators);

    const size_t lane = p.first_lane + min(first_lane + G / 4, lanes - 1);
    int planes_sums[64];
    sum_inputs(planes_sums, &memory,
               planes + square_at(p.target, p.stride, p.input_stride, first_unit, 0),
               inputs + lane * p.input_stride + 4 * Q, p.input_stride);
    barrier(CLK_LOCAL_MEM_FENCE);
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
    sample_cells(p, first_lane, first_unit, (local const int8 *)memory.cells[WARP],
                 ACTIVATION_ARGUMENTS);
}
