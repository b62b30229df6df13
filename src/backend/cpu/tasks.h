/* What cpu.c, which cuts operations into tasks, shares with the kernels, which run them.
 *
 * Every product has a matrix of bits on its left and one of int16 on its right. The right one is
 * stored in tiles of 64 columns, and one row of a tile is a line. A task multiplies a chunk of
 * rows of bits by one tile, and uses the sums while they are in the cache. */
#ifndef HM_BACKEND_CPU_TASKS_H
#define HM_BACKEND_CPU_TASKS_H

#include "backend/cpu/cpu.h"
#include "backend/matrices.h"

enum {
    HM_TILE = HM_PADDING,
    HM_CHUNK = 128,             /* the most rows in a task */
    HM_SPAN = 1 << 16,          /* the most weights whose sum fits 32 bits */
    HM_LIST_CAPACITY = 1 << 19, /* set bits in a chunk */
    HM_MAX_BLOCKS = 256,
    HM_SUM_PITCH = HM_TILE + 16, /* pitches are not powers of two, to use all sets of the cache */
    HM_BIT_PITCH = HM_CHUNK + 8,
};

/* The order of the columns within a line is the instruction set's own: see `pack`. */
typedef struct {
    _Alignas(64) int16_t columns[HM_TILE];
} hm_line;

/* [tiles][height + 1] lines. A tile's last line is 0, for lists to be filled up with. */
typedef struct {
    hm_line *lines;
    size_t height; /* a multiple of 64 */
} hm_matrix;

static inline hm_line *hm_tile(hm_matrix matrix, size_t tile)
{
    return matrix.lines + tile * (matrix.height + 1);
}

static inline size_t hm_matrix_lines(size_t height, size_t width)
{
    return width / HM_TILE * (height + 1);
}

/* The grid holds the weights twice, with either side's units as the columns. */
static inline hm_matrix hm_grid(const hm_rbm *rbm, int target)
{
    const size_t first = hm_matrix_lines(rbm->stride[HM_HIDDEN], rbm->stride[HM_VISIBLE]);
    return (hm_matrix){(hm_line *)rbm->grid.handle + (target == HM_HIDDEN ? first : 0),
                       rbm->stride[!target]};
}

/* After them comes a byte for each square of 64 by 64 weights: 0 if they all fit 14 bits with their
 * signs, 1 if they fit 15, and otherwise 2. */
static inline uint8_t *hm_top_bits(const hm_rbm *rbm, size_t visible_tile, size_t hidden_tile)
{
    const size_t tiles = rbm->stride[HM_HIDDEN] / HM_TILE;
    return (uint8_t *)hm_tile(hm_grid(rbm, HM_HIDDEN), tiles) + visible_tile * tiles + hidden_tile;
}

/* A chunk of rows of bits. Bit i of word w selects line 64 (first_word + w) + i. */
typedef struct {
    const uint64_t *bits; /* [words][pitch], of which `rows` count */
    size_t pitch;
    uint32_t rows, first_word, words;
} hm_bits;

/* The same, ready to multiply by. */
typedef struct {
    hm_bits of;
    bool listed;
    uint32_t last_tables;         /* that the last word needs */
    uint32_t blocks, block_words; /* lists are cut into blocks of lines that stay in the cache */
    uint32_t starts[HM_MAX_BLOCKS * HM_CHUNK + 1]; /* of the lists, [block][row] */
    uint32_t offsets[HM_LIST_CAPACITY];            /* of the selected lines in a tile, in bytes */
} hm_selection;

typedef int32_t hm_sums[HM_SUM_PITCH]; /* of one row and one tile */

/* A thread's own memory. Most jobs touch only a little of it. */
typedef struct {
    _Alignas(64) hm_sums sums[2][HM_CHUNK];
    int64_t totals[HM_CHUNK][HM_TILE]; /* where 32 bits are too few */
    int64_t negative_totals[HM_CHUNK][HM_TILE];
    hm_line table[256];
    uint64_t bits[HM_SPAN / 64][HM_BIT_PITCH];
    uint64_t prepared; /* the stamp of the chunk that the rest belongs to */
    uint32_t depth;    /* of the chunk's levels */
    uint32_t events;
    hm_selection selections[2];
} hm_workspace;

/* Task i is tile i % tiles of chunk i / tiles, so a thread prepares each of its chunks once. */
typedef struct {
    uint32_t rows, chunk_rows, chunks, tiles;
    uint64_t first_stamp; /* no two chunks in a back end's life have the same */
} hm_split;

/* ---- The jobs ---- */

typedef struct {
    const hm_rbm *rbm;
    hm_split split;
    const hm_activation *activation;     /* one of */
    const hm_transforming *transforming; /* these two */
} hm_product_job;

enum { HM_BLOCK_TERMS = 128, HM_RUNS = 4, HM_STRIP_ROWS = 16 };

/* Some terms of one row of a real matrix, rounded. Each word holds two neighbours as 16 bits each:
 * their low bytes, their high bytes, or all of them. */
typedef struct {
    uint32_t low[HM_BLOCK_TERMS / 2], high[HM_BLOCK_TERMS / 2], whole[HM_BLOCK_TERMS / 2];
    float lengths[HM_RUNS]; /* of equal runs of the terms, as vectors; not set for levels */
    uint64_t marks;         /* a bit for each word: its terms are not both 0 */
} hm_byte_block;

typedef struct {
    const hm_multiplication *product;
    hm_split split;
    size_t padded_rows;    /* to whole strips */
    hm_byte_block *blocks; /* [block][padded_rows], the left factor */
} hm_dense_job;

/* The pairs are a product too: a visible unit's states in all rows select lines of probability
 * bytes. Both phases' lanes follow each other in these two matrices. */
typedef struct {
    const hm_rbm *rbm;
    const hm_phase *phases; /* NULL to take the statistics as they are */
    bool update;
    hm_step step;
    const hm_statistics *statistics;
    const hm_gradient *gradient; /* optional, without phases: an update reads it, others write it */
    hm_split split;

    bool merged;            /* the chains' bytes are negated, and one product has both phases */
    uint32_t first_lane[2]; /* by phase */
    uint64_t *states;       /* [words][pitch] */
    size_t pitch;
    hm_matrix bytes;
    const hm_dense_job *reals; /* by phase: in their place, for an update of a real RBM */

    /* For centering, by the side that uses them. */
    int64_t *dots[2]; /* [lane][8] */
    int64_t *norms;
    hm_line *other_offsets[2];        /* [tiles], as they were before the update */
    float *offsets[2], *gradients[2]; /* the hm_correction of each unit */
} hm_learning_job;

typedef struct {
    hm_penalty_job job;
    hm_buffer amaxes;
} hm_penalizing;

typedef void hm_kernel_task(const void *job, uint32_t task, hm_workspace *workspace);

struct hm_isa {
    const char *name;
    double speed; /* weights times rows a second, for forecasts: one core, typical data */

    hm_kernel_task *gather;   /* hm_gathering; a task is a lane */
    hm_kernel_task *activate; /* hm_product_job */
    hm_kernel_task *activate_groups;
    hm_kernel_task *add_given_terms, *add_state_terms, *add_cumulants;
    hm_kernel_task *draw_lane, *lane_energy;
    hm_kernel_task *transform;
    hm_kernel_task *quantize;
    hm_kernel_task *sum_rows;      /* hm_learning_job; a task is a lane, or lastly the offsets */
    hm_kernel_task *learn_units;   /* a task is a tile of units: the visible, then the hidden */
    hm_kernel_task *learn_weights; /* rows are visible units */
    hm_kernel_task *penalize_columns, *penalize_rows; /* hm_penalizing; a task is a tile */
    hm_kernel_task *reshape;                          /* hm_reshaping_job; a task is a unit */
    hm_kernel_task *split_factor;                     /* hm_dense_job */
    hm_kernel_task *multiply;
};

extern const hm_isa hm_isa_portable, hm_isa_avx2, hm_isa_avx512, hm_isa_neon;

#endif
