/* The kernels, compiled once for each instruction set. */
#ifndef HM_BACKEND_CPU_KERNELS_ALL_H
#define HM_BACKEND_CPU_KERNELS_ALL_H

#include "activate.h"
#include "energies.h"
#include "gather.h"
#include "multiply.h"
#include "project.h"
#include "units.h"
#include "visible.h"
#include "weights.h"

#define KERNELS                                                                                    \
    .gather = gather, .activate = activate, .project = project, .quantize = quantize,              \
    .sum_rows = sum_rows, .learn_units = learn_units, .learn_weights = learn_weights,              \
    .temper = temper, .marginalize = marginalize, .split_factor = split_factor,                    \
    .multiply = multiply_tile, .draw_lane = draw_lane, .weigh_lane = weigh_lane,                   \
    .learn_real_row = learn_real_row

#endif
