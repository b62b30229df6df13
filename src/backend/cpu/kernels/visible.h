/* Categorical and Gaussian units. The compiler makes vectors of a lane's chains. */
#ifndef HM_BACKEND_CPU_KERNELS_VISIBLE_H
#define HM_BACKEND_CPU_KERNELS_VISIBLE_H

#include "backend/cpu/tasks.h"
#include "backend/visible_tasks.h"

#define WHOLE __attribute__((flatten)) /* with all that it calls inlined */

WHOLE static void draw_lane(const void *job, uint32_t lane, hm_workspace *workspace)
{
    workspace->events |= hm_draw_lane(*(const hm_side *)job, lane);
}

WHOLE static void weigh_lane(const void *job, uint32_t lane, hm_workspace *workspace)
{
    (void)workspace;
    hm_weigh_lane(*(const hm_side *)job, lane);
}

WHOLE static void learn_real_row(const void *job, uint32_t unit, hm_workspace *workspace)
{
    (void)workspace;
    hm_learn_real_row(*(const hm_real_update *)job, unit);
}

#endif
