/* The kernels, compiled once for each instruction set. */
#ifndef HM_BACKEND_CPU_KERNELS_ALL_H
#define HM_BACKEND_CPU_KERNELS_ALL_H

#include "activate.h"
#include "blocks.h"
#include "energies.h"
#include "gather.h"
#include "groups.h"
#include "multiply.h"
#include "transform.h"
#include "units.h"
#include "weights.h"

#define KERNELS                                                                                    \
    .gather = gather, .activate = activate, .transform = transform, .quantize = quantize,          \
    .sum_rows = sum_rows, .learn_units = learn_units, .learn_weights = learn_weights,              \
    .add_given_terms = add_given_terms, .add_state_terms = add_state_terms,                        \
    .add_cumulants = add_cumulants, .split_factor = split_factor, .multiply = multiply_tile,       \
    .draw_lane = draw_lane, .lane_energy = lane_energy, .penalize_columns = penalize_columns,      \
    .penalize_rows = penalize_rows, .reshape = reshape_unit, .activate_groups = activate_groups

#endif
