/* The operations that are written once, both as kernels and as parts of NVIDIA's tape. Each takes a
 * shape and some buffers, and comes in tasks, for a work-group each. This file is also compiled as
 * C.
 */
#ifndef HM_OPERATIONS_H
#define HM_OPERATIONS_H

#include "cl/shared/launch.h"
#include "cl/shared/penalty.h"
#include "cl/units/kinds.h"

/* Batches from number `first` on. If `shuffled`, the cells hold just their rows, in order. */
typedef struct {
    hm_order order;
    uint64_t first_update;
    hm_conversion conversion;
    uint32_t row_bytes, count, first, shuffled;
    uint32_t rows; /* that have weights */
} hm_gather_shape;

/* For a row of values. Each must find the row first, so they are few unless time is short. */
HM_INLINE uint32_t hm_gathering_items(hm_gather_shape s)
{
    return s.count > 1 ? (s.conversion.columns + 31) / 32 : (s.conversion.columns + 3) / 4;
}

enum { HM_LISTING_ITEMS = 32 };  /* to a sparse row */
enum { HM_PENALIZED_UNITS = 8 }; /* by one task */
enum { HM_MOVED_UNITS = 16 };    /* by one item of an exchange or an offer */

typedef struct {
    hm_block_shape block;
    hm_energy_shape terms;
} hm_summing_shape;

typedef struct {
    uint32_t lanes, stride;
    uint32_t key, first_lane; /* of an offer */
} hm_lanes_shape;

typedef struct {
    hm_round offers;
    uint32_t stride;
} hm_exchange_shape;

typedef struct {
    uint32_t rows, pitch, groups, amax;
} hm_softmax_shape;

/* With each one's file, shape and number of buffers. Those of update.cl are built for bits or for
 * reals. */
#define HM_EACH_PORTABLE_OPERATION(OPERATION)                                                      \
    OPERATION(expand_lists, gather, hm_gather_shape, 3)                                            \
    OPERATION(gather_values, gather, hm_gather_shape, 3)                                           \
    OPERATION(gather_states, gather, hm_gather_shape, 3)                                           \
    OPERATION(energy, blocks, hm_summing_shape, 12)                                                \
    OPERATION(clamp_known, blocks, hm_lanes_shape, 8)                                              \
    OPERATION(exchange_states, blocks, hm_exchange_shape, 3)                                       \
    OPERATION(offer, blocks, hm_lanes_shape, 8)                                                    \
    OPERATION(flip, blocks, hm_flips, 3)                                                           \
    OPERATION(penalize_columns, refine, hm_penalty_shape, 6)                                       \
    OPERATION(penalize_rows, refine, hm_penalty_shape, 7)                                          \
    OPERATION(reshape, refine, hm_reshaping_shape, 4)                                              \
    OPERATION(softmax_errors, refine, hm_softmax_shape, 4)                                         \
    OPERATION(row_dots, update, hm_learning, 8)                                                    \
    OPERATION(learn_units, update, hm_learning, 10)                                                \
    OPERATION(update_weights, update, hm_learning, 6)                                              \
    OPERATION(store_gradient, update, hm_learning, 8)                                              \
    OPERATION(ascend, update, hm_learning, 10)

#endif
