/* An activation by wgmma, for large layers on sm_90.
 *
 * A *tile* has 64 units in 256 chains, and a work-group takes one after another. Their squares
 * stream through a ring in local memory, where they are the B of every warp: 64 columns of high
 * bytes, then 64 of low ones. Each warp has two lanes as its A, in registers: row g is chain
 * 2 (g % 4) of lane g / 4, and row g + 8 the next chain. States are masked but not shifted, so sums
 * carry a factor 2^chain.
 *
 * Half of the warps start late, so that one half draws while the other multiplies. */
#include "cl/nvidia/hopper.cl"
#include "cl/nvidia/tensor.cl"

#define STAGES 8
#define STAGE_INPUTS (2 * SQUARE)
#define LATE 2000 /* cycles */

typedef struct {
    uchar ring[STAGES][2 * SQUARE_BYTES];
    int2 cells[WARPS][2][SQUARE][4]; /* a warp's sums, on their way to the threads that sample */
    ulong full[STAGES];
    uint readers[STAGES]; /* counts the warps that leave a slot */
} group_memory;

HM_INLINE uint tiles_down(hm_product p)
{
    return (lanes_of(p.rows) + 2 * WARPS - 1) / (2 * WARPS);
}

HM_INLINE uint stages_of(hm_product p)
{
    return (p.input_stride + STAGE_INPUTS - 1) / STAGE_INPUTS;
}

/* Stages are numbered through all of the work-group's tiles. */
HM_INLINE void fetch(local group_memory *memory, hm_product p, global const uchar *planes,
                     uint number)
{
    const uint tile = (uint)get_group_id(0) + number / stages_of(p) * (uint)get_num_groups(0);
    const uint unit = tile / tiles_down(p) * SQUARE;
    const uint input = number % stages_of(p) * STAGE_INPUTS;
    if (unit < p.stride)
        copy_bulk(memory->ring[number % STAGES],
                  planes + square_at(p.target, p.stride, p.input_stride, unit, input),
                  min(p.input_stride - input, (uint)STAGE_INPUTS) / SQUARE * SQUARE_BYTES,
                  &memory->full[number % STAGES]);
}

/* The last warp to be done with a slot refills it. */
HM_INLINE void leave_stage(local group_memory *memory, hm_product p, global const uchar *planes,
                           uint number)
{
    if (THREAD == 0 && atomic_inc(&memory->readers[number % STAGES]) % WARPS == WARPS - 1)
        fetch(memory, p, planes, number + STAGES);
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
HM_INLINE void start_stage(int sums[64], local group_memory *memory, hm_product p,
                           global const uchar *planes, global const uchar *states, uint first,
                           uint stage, uint words[8])
{
    const uint inputs = p.input_stride;
    const uint slot = (first + stage) % STAGES;
    uint4 a[4];
    UNROLLED (i, 4) {
        const uint mask =
            i < 2 || stage * STAGE_INPUTS + SQUARE < inputs ? 0x01010101U << 2 * (G % 4) : 0;
        a[i] = (uint4)(words[2 * i] & mask, words[2 * i] & 2 * mask, words[2 * i + 1] & mask,
                       words[2 * i + 1] & 2 * mask);
        settle(&a[i]);
    }
    load_states(words, states, stage + 2, inputs);
    wait_for_phase(&memory->full[slot], (first + stage) / STAGES);
    start_products(sums, 0);
    UNROLLED (i, 4)
        multiply_slice(sums, 128, a[i],
                       slice_after(describe_slice(memory->ring),
                                   (2 * slot + i / 2) * SQUARE_BYTES + in_square(0, i % 2 * 32)),
                       stage + i > 0);
    commit_products();
    wait_for_earlier_products();
    if (stage > 0)
        leave_stage(memory, p, planes, first + stage - 1);
}

HM_INLINE void sum_inputs(int sums[64], local group_memory *memory, hm_product p,
                          global const uchar *planes, global const uchar *states, uint first)
{
    uint words[2][8];
    UNROLLED (stage, 2)
        load_states(words[stage], states, stage, p.input_stride);
        /* Two stages a round, as the A of one are still in use while the next are made. */
#pragma unroll 1
    for (uint stage = 0; stage < stages_of(p); stage += 2) {
        start_stage(sums, memory, p, planes, states, first, stage, words[0]);
        if (stage + 1 == stages_of(p))
            break;
        start_stage(sums, memory, p, planes, states, first, stage + 1, words[1]);
    }
    wait_for_products(sums, 128);
    leave_stage(memory, p, planes, first + stages_of(p) - 1);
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
    if (get_local_id(0) < STAGES) {
        memory.readers[get_local_id(0)] = 0;
        start_barrier(&memory.full[get_local_id(0)], 1);
        fetch(&memory, p, planes, get_local_id(0));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (WARP >= WARPS / 2)
        pause(LATE);
#pragma unroll 1
    for (uint tile = get_group_id(0), first = 0; tile < p.stride / SQUARE * tiles_down(p);
         tile += get_num_groups(0), first += stages_of(p)) {
        const uint first_unit = tile / tiles_down(p) * SQUARE;
        const uint first_lane = (tile % tiles_down(p) * WARPS + WARP) * 2;
        UNROLLED (n, 4)
            prefetch_cell(p, first_lane + n / 2, first_unit + n % 2 * 32 + THREAD, generators);
        const size_t lane = p.first_lane + min(first_lane + G / 4, lanes_of(p.rows) - 1);
        int planes_sums[64] = {0};
        sum_inputs(planes_sums, &memory, p, planes, inputs + lane * p.input_stride + 4 * Q, first);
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
        sync_warp();
    }
}
