/* The loops around visible.h and gaussian.h, cut into tasks, for the back ends on the host. */
#ifndef HM_BACKEND_VISIBLE_TASKS_H
#define HM_BACKEND_VISIBLE_TASKS_H

#include "backend/backend.h"

/* Copies of the jobs, whose fields no store can change, let the compiler keep them in registers. */

/* Returns the events. */
static inline uint32_t hm_draw_lane(hm_side side, uint32_t lane)
{
    uint32_t events = 0;
    for (uint32_t item = 0; item < side.shape.items; item++)
        events |= hm_draw_item(&side, lane, item);
    return events;
}

static inline void hm_weigh_lane(hm_side side, uint32_t lane)
{
    int64_t *stored = side.totals + (size_t)lane * HM_LANE;
    int64_t totals[HM_LANE] = {0};
    if (side.shape.add)
        memcpy(totals, stored, sizeof totals);
    for (uint32_t item = 0; item < side.shape.items; item++)
        hm_weigh_item(&side, lane, item, totals);
    memcpy(stored, totals, sizeof totals);
}

/* A visible unit and its weights. */
static inline void hm_learn_real_row(hm_real_update update, size_t unit)
{
    const size_t stride = update.shape.stride[HM_HIDDEN];
    hm_update_real_unit(&update, unit);
    for (size_t hidden = 0; hidden < stride; hidden++)
        hm_update_real_weight(&update, unit * stride + hidden);
}

/* After all rows. */
static inline void hm_learn_hidden_of_reals(const hm_real_update *update)
{
    for (size_t unit = 0; unit < update->shape.units[HM_HIDDEN]; unit++)
        hm_update_hidden_of_reals(update, unit);
}

#endif
