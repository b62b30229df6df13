/* D a* is the visible biases' damped and corrected gradient, and b* gains m'L U'G*. So two products
 * damp the whole of update.h's matrix:
 *     P = U' | G*  a* |        | G*   a* |  -=  |   L  | P
 *                              | b*'     |      | -m'L |        */
#include "train/damping.h"

#include "backend/matrices.h"
#include "backend/select.h"
#include "base/error.h"
#include "evaluate/principal.h"

#include <stdlib.h>

static const double LEAST_FLOOR = .25;     /* the most that one binary unit can vary */
static const float FACTOR_SCALE = 0x1p15F; /* no element of a factor is above 1 in size */

static const double MOST_RATIO = 2048; /* that the factors' rounding can take away */

enum { GRADIENT_AMAX, PROJECTION_AMAX };

static float as_multiplied(double x)
{
    return (float)hm_round_into(hm_range_at(FACTOR_SCALE), (float)x) / FACTOR_SCALE;
}

static hm_status write_factors(hm_backend *backend, const hm_rbm *rbm, const double *directions,
                               const double *variances, double floor, const hm_damping *damping)
{
    const uint32_t visible = rbm->units[HM_VISIBLE];
    const hm_buffer parameters = rbm->parameters[HM_VISIBLE];
    float *factors = hm_allocate(damping->factors.size + parameters.size, 1, "the damping");
    if (!factors)
        return HM_ERROR_MEMORY;
    float *units = factors + damping->factors.size / sizeof *factors;
    hm_read(backend, units, parameters, parameters.size);
    const float *means = units + (size_t)HM_MEAN * rbm->stride[HM_VISIBLE];
    for (size_t i = 0; backend->status == HM_OK && i < damping->count; i++) {
        float *direction = factors + i * damping->pitch;
        float *removed = factors + (damping->count + i) * damping->pitch;
        double shift = 0;
        for (size_t v = 0; v < visible; v++) {
            direction[v] = as_multiplied(directions[i * visible + v]);
            removed[v] = as_multiplied(directions[i * visible + v] *
                                       (1 - floor / fmax(variances[i], floor)));
            shift -= (double)removed[v] * hm_offset_value(means[v]);
        }
        removed[visible] = as_multiplied(shift / hm_bias_divisor(visible));
    }
    backend->ops->write(backend, damping->factors, factors, damping->factors.size);
    free(factors);
    return backend->status;
}

static hm_status take_directions(hm_backend *backend, const hm_rbm *rbm, const double *directions,
                                 const double *variances, uint32_t most, hm_damping *damping)
{
    /* As gains grow, any direction may come to need it. */
    const bool growing = rbm->sides[HM_VISIBLE].shapes.size;
    const double floor =
        fmax(variances[most], fmax(LEAST_FLOOR, growing ? *variances / MOST_RATIO : 0));
    if (damping->count)
        return write_factors(backend, rbm, directions, variances, floor, damping);
    while (damping->count < most &&
           (growing ? damping->count < rbm->units[HM_VISIBLE] : variances[damping->count] > floor))
        damping->count++;
    if (!damping->count)
        return HM_OK;
    const char *what = "the damping";
    const size_t column = damping->count * sizeof(float);
    damping->pitch = hm_gradient_pitch(rbm->units[HM_VISIBLE]);
    damping->factors = hm_buffer_allocate(backend, 2 * column * damping->pitch, what);
    damping->projections =
        hm_buffer_allocate(backend, column * hm_gradient_pitch(rbm->units[HM_HIDDEN]), what);
    HM_TRY(backend->status);
    return write_factors(backend, rbm, directions, variances, floor, damping);
}

hm_status hm_damping_create(hm_backend *backend, const hm_rbm *rbm, const hm_data *data,
                            const hm_options *options, hm_damping *damping)
{
    if (!options->damping)
        return HM_OK;
    const uint32_t count = options->damping + 1;
    double *variances =
        hm_allocate(count, (data->columns + 1) * sizeof(double), "the principal directions");
    if (!variances)
        return HM_ERROR_MEMORY;
    double *directions = variances + count;
    hm_status status =
        hm_principal_directions(data, count, hm_thread_count(options), directions, variances);
    if (status == HM_OK)
        status = take_directions(backend, rbm, directions, variances, options->damping, damping);
    free(variances);
    return status;
}

void hm_damping_release(hm_backend *backend, hm_damping *damping)
{
    hm_buffer_release(backend, &damping->factors);
    hm_buffer_release(backend, &damping->projections);
}

void hm_damp(hm_backend *backend, const hm_rbm *rbm, const hm_damping *damping,
             const hm_gradient *gradient)
{
    if (!damping->count)
        return;
    const uint32_t pitch = hm_gradient_pitch(rbm->units[HM_HIDDEN]);
    const hm_multiplication projection = {
        .shape = {.rows = damping->count,
                  .columns = rbm->units[HM_HIDDEN] + 1,
                  .terms = rbm->units[HM_VISIBLE],
                  .left = {damping->pitch, .scale = FACTOR_SCALE},
                  .right = {pitch, .amax = GRADIENT_AMAX},
                  .finish = HM_FORWARD,
                  .gain = 1,
                  .pitch = pitch,
                  .amax = PROJECTION_AMAX},
        .left = damping->factors,
        .right = gradient->matrix,
        .amaxes = gradient->amaxes,
        .outputs = damping->projections,
    };
    const hm_multiplication removal = {
        .shape = {.rows = rbm->units[HM_VISIBLE] + 1,
                  .columns = rbm->units[HM_HIDDEN] + 1,
                  .terms = damping->count,
                  .left = {damping->pitch, true, FACTOR_SCALE,
                           .first = damping->count * damping->pitch},
                  .right = {pitch, .amax = PROJECTION_AMAX},
                  .finish = HM_FORWARD,
                  .residual = true,
                  .gain = 1,
                  .pitch = pitch,
                  .amax = HM_NO_AMAX},
        .left = damping->factors,
        .right = damping->projections,
        .amaxes = gradient->amaxes,
        .outputs = gradient->matrix,
        .values = gradient->matrix,
    };
    backend->ops->multiply(backend, &projection);
    backend->ops->multiply(backend, &removal);
}
