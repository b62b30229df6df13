/* Records what is done to the weights. See tape_pairs.cl and tape_tiles.cl. */
#include "backend/matrices.h"
#include "backend/opencl/opencl.h"

enum { TALL_ROWS = 512 }; /* from which on a tile fetches as much of the phases as of the weights */
enum { PACKED_STEPS = 40 }; /* of a phase, for each multiprocessor */

static size_t weight_tasks(const hm_rbm *rbm, uint32_t down)
{
    return hm_ceil_div(rbm->units[HM_VISIBLE], down) * (rbm->stride[HM_HIDDEN] / HM_WEIGHTS_ACROSS);
}

static void record(hm_cl *cl, const hm_rbm *rbm, const hm_cl_learning *learning,
                   hm_weights_shape shape, hm_buffer pairs)
{
    const hm_learning *l = &learning->shape;
    const bool planes = l->work != HM_STATISTICS;
    const bool moving = l->work & HM_UPDATE;
    const uint32_t way = !l->work            ? HM_ROUNDING
                         : !moving           ? HM_COUNTING
                         : l->step.adam      ? HM_ADAM_STEP
                         : l->step.centering ? HM_CENTRED_STEP
                                             : HM_PLAIN_STEP;
    uint32_t variant = way;
    size_t tasks = weight_tasks(rbm, HM_WEIGHTS_DOWN);
    const size_t crews = (size_t)HM_CREWS * cl->device.compute_units;
    shape.learning = *l;
    if (moving && !hm_is_real(rbm) && hm_balanced(l->step) && tasks > crews) {
        const bool tall = !l->step.adam && l->step.rows[0] >= TALL_ROWS &&
                          weight_tasks(rbm, 4 * HM_TILE_DOWN) >= 2 * crews;
        variant = HM_MOVES + 2 * (way - HM_PLAIN_STEP) + tall;
        tasks = weight_tasks(rbm, 2 * HM_TILE_DOWN << tall);
        /* The cache still holds the weights that the last update ended with. */
        cl->backwards = !cl->backwards;
        shape.last_task = cl->backwards ? (uint32_t)tasks - 1 : 0;
    }
    HM_RECORD(
        cl, move_weights + variant, l->work ? hm_cl_edition_of(rbm) : HM_CL_ANY, tasks, shape,
        HM_IN(learning->states[0].handle), HM_IN(learning->states[1].handle),
        HM_IN(learning->bytes[0].handle), HM_IN(learning->bytes[1].handle), HM_OUT(pairs.handle),
        HM_IN(moving && l->step.centering ? learning->corrections.handle : NULL),
        {planes ? rbm->weights.handle : NULL, HM_CL_WHOLE, moving ? HM_CL_WHOLE : 0},
        HM_OUT(moving ? rbm->velocities.handle : NULL), HM_OUT(moving ? rbm->squares.handle : NULL),
        HM_OUT(planes ? rbm->grid.handle : NULL), HM_EVENTS(cl));
}

/* Finds the scales of real phases. Large ones are packed, and then take the others' place. */
static hm_weights_shape prepare_reals(hm_cl *cl, const hm_rbm *rbm, const hm_phase phases[2],
                                      hm_cl_learning *learning)
{
    hm_learning *l = &learning->shape;
    const uint32_t *stride = l->stride;
    const uint32_t *rows = l->step.rows;
    hm_weights_shape shape = {.packed = hm_cl_is_worth_packing(
                                  cl, stride[0], stride[1], rows[rows[1] > rows[0]], PACKED_STEPS)};
    for (int phase = 0; phase < 2; phase++) {
        shape.scales[phase] = hm_statistics_scale(rbm, phases[phase].visible);
        if (!shape.packed)
            continue;
        const hm_packing_shape visible = {{stride[0], true, shape.scales[phase],
                                           .first = l->first_lane[phase] * HM_LANE * stride[0]},
                                          false,
                                          stride[0],
                                          rows[phase]};
        const hm_packing_shape hidden = {
            {stride[1], .scale = 1 / l->reals.steps[HM_HIDDEN]}, true, stride[1], rows[phase]};
        learning->states[phase] = hm_cl_pack(cl, visible, learning->states[phase], (hm_buffer){0});
        learning->bytes[phase] = hm_cl_pack(cl, hidden, learning->bytes[phase], (hm_buffer){0});
        l->first_lane[phase] = 0;
    }
    return shape;
}

void hm_cl_write_planes(hm_backend *backend, const hm_rbm *rbm)
{
    const hm_cl_learning rounding = {.shape = hm_cl_learning_shape(rbm, (hm_step){0})};
    record((hm_cl *)backend, rbm, &rounding, (hm_weights_shape){0}, (hm_buffer){0});
}

void hm_cl_tape_statistics(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                           hm_step step, const hm_statistics *statistics)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_cl_learning learning =
        hm_cl_learn_units(cl, rbm, phases, step, statistics, HM_STATISTICS);
    if (!hm_is_real(rbm))
        record(cl, rbm, &learning, (hm_weights_shape){0}, statistics->pairs);
}

bool hm_cl_tape_learn(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                      hm_step step, const hm_statistics *statistics)
{
    hm_cl *cl = (hm_cl *)backend;
    if (hm_is_real(rbm) && (step.rows[0] > HM_WARP_TERMS || step.rows[1] > HM_WARP_TERMS))
        return false;
    hm_cl_learning learning =
        hm_cl_learn_units(cl, rbm, phases, step, statistics, HM_STATISTICS | HM_UPDATE);
    const hm_weights_shape shape =
        hm_is_real(rbm) ? prepare_reals(cl, rbm, phases, &learning) : (hm_weights_shape){0};
    record(cl, rbm, &learning, shape, (hm_buffer){0});
    return true;
}
