/* What a tape holds, compiled both as C and as OpenCL C. See tape.cl. */
#ifndef HM_TAPE_H
#define HM_TAPE_H

#include "cl/portable/operations.h"

enum {
    HM_CREW = 256, /* items that do a task together */
    HM_CREWS = 2,  /* in a work-group */
    HM_MOST_OPERANDS = 20,
    HM_TAPE_BUFFERS = 64, /* that one tape can name; the first is the null buffer */
};

/* The tape's own operations come in variants, so that a program has only the code that it needs. */

/* An activation's: what one warp sums, as units by chains, and the way in which they are drawn.
 * Bits are binary units that need no values or means, and a mixed block is both plain and groups.
 * The last patch has only the first way. */
enum { HM_8_BY_32, HM_16_BY_64, HM_32_BY_8_REALS, HM_64_BY_128, HM_32_BY_8_SPARSE, HM_PATCHES };
enum { HM_DRAW_BITS, HM_DRAW_PLAIN, HM_DRAW_GROUPS, HM_DRAW_BOTH, HM_DRAW_SHAPED, HM_WAYS };
enum { HM_ACTIVATIONS = HM_32_BY_8_SPARSE * HM_WAYS + 1 };
/* A product's: its finish, from HM_INPUTS on, and which factor is transposed. */
enum { HM_NONE_TRANSPOSED, HM_LEFT_TRANSPOSED, HM_RIGHT_TRANSPOSED, HM_LAYOUTS };
enum { HM_PRODUCTS = (HM_STEP_WEIGHTS + 1 - HM_INPUTS) * HM_LAYOUTS };
/* The weights': only to write the planes, only to store the pairs, or to take a step. */
enum { HM_ROUNDING, HM_COUNTING, HM_PLAIN_STEP, HM_CENTRED_STEP, HM_ADAM_STEP, HM_MOVES };
/* A tile's: twice that step's number, plus 1 if it is tall, which Adam leaves no registers for. */
enum { HM_TILE_MOVES = 2 * (HM_MOVES - HM_PLAIN_STEP) - 1 };

#define HM_PORTABLE_NUMBER(name, file, shape, buffers) HM_DO_##name,
typedef enum {
    HM_EACH_PORTABLE_OPERATION(HM_PORTABLE_NUMBER) HM_DO_copy_words,
    HM_DO_pack_factor,
    HM_DO_activate,
    HM_DO_multiply = HM_DO_activate + HM_ACTIVATIONS,
    HM_DO_move_weights = HM_DO_multiply + HM_PRODUCTS,
    HM_DO_move_tile = HM_DO_move_weights + HM_MOVES,
    HM_OPERATIONS = HM_DO_move_tile + HM_TILE_MOVES,
} hm_operation;

enum { HM_WIDEST_GROUP = 63 };     /* that fits an item's registers */
enum { HM_WARP_INPUTS = 1 << 16 }; /* the most that one warp can sum in 32 bits */
enum { HM_WARP_TERMS = 1 << 14 };  /* likewise of two real factors */
enum { HM_COPIED_WORDS = 4 };      /* by one item */

/* A crew's 8 warps share a task out: 2^across of them by columns, 2^down by rows, and the rest by
 * terms. */
typedef struct {
    uint32_t across, down;
} hm_warps;

typedef struct {
    hm_block_shape block;
    uint32_t target, first_lane, input_stride;
    float input_scale; /* of reals */
    uint32_t patch;
    hm_warps warps;
    uint32_t items, tasks_down; /* of a task; and the tasks that have the same items */
    uint32_t places;            /* 2 if a total may not fit 32 bits */
} hm_activation_shape;

enum { HM_SUM_ROWS = 16, HM_SUM_COLUMNS = 32, HM_SUM_TERMS = 32 }; /* see tape_terms.cl */
enum { HM_POOL_WORDS = 672 }; /* longs, in whole lines: a warp's share of the sums, and a count */

typedef struct {
    hm_dense_shape dense;
    hm_warps warps;
    uint32_t packed;
    uint32_t sections; /* tasks that share the terms of one warp's sums, and pool them */
} hm_multiply_shape;

typedef struct {
    hm_rounding rounding;
    uint32_t right; /* which factor it is */
    uint32_t outers, terms;
} hm_packing_shape;

enum { HM_WEIGHTS_DOWN = 32, HM_WEIGHTS_ACROSS = 64 }; /* visible and hidden units of a task */
enum { HM_TILE_DOWN = 64 }; /* visible units of a tile, for each block of a warp */

typedef struct {
    hm_learning learning;
    float scales[2]; /* of each phase's visible values */
    uint32_t packed;
    uint32_t last_task; /* if the tiles are taken backwards */
} hm_weights_shape;

typedef struct {
    uint64_t words[20];
} hm_any_shape;

typedef struct {
    uint32_t operation;
    uint16_t phase;        /* once sorted: the phases so far if it ends one, or else 0 */
    uint16_t left;         /* instructions after it */
    uint32_t first, tasks; /* the phase's tasks before it, and its own */
    hm_any_shape shape;
    uint64_t
        buffers[HM_MOST_OPERANDS]; /* their numbers, until the kernel puts their addresses here */
} hm_instruction;

#endif
