/* From given states and probabilities to new parameters. Only the last test samples. */
#include "devices.h"
#include "fixtures.h"
#include "statistics.h"
#include "suite.h"
#include "train/divergence.h"
#include "train/schedule.h"

#include <stdlib.h>

enum { MAX_ROWS = 80, MAX_UNITS = 70 };

/* One phase: visible states, and 255 times the hidden probabilities. */
typedef struct {
    uint32_t rows;
    double values[2][MAX_ROWS][MAX_UNITS]; /* [side][row][unit] */
} batch;

/* All that an update reads and writes, without padding. */
typedef struct {
    double weights[MAX_UNITS][MAX_UNITS], velocities[MAX_UNITS][MAX_UNITS]; /* [visible][hidden] */
    double sides[2][HM_UNIT_ROWS][MAX_UNITS];
} parameters;

static parameters read_parameters(hm_backend *backend, const hm_rbm *rbm)
{
    parameters result = {0};
    float *weights = download(backend, rbm->weights);
    float *velocities = download(backend, rbm->velocities);
    for (size_t v = 0; v < rbm->units[HM_VISIBLE]; v++)
        for (size_t h = 0; h < rbm->units[HM_HIDDEN]; h++) {
            result.weights[v][h] = weights[v * rbm->stride[HM_HIDDEN] + h];
            result.velocities[v][h] = velocities[v * rbm->stride[HM_HIDDEN] + h];
        }
    free(weights);
    free(velocities);
    for (int side = 0; side < 2; side++) {
        float *values = download(backend, rbm->parameters[side]);
        for (size_t which = 0; which < HM_UNIT_ROWS; which++)
            for (size_t unit = 0; unit < rbm->units[side]; unit++)
                result.sides[side][which][unit] = values[which * rbm->stride[side] + unit];
        free(values);
    }
    return result;
}

static double largest_gap(const parameters *a, const parameters *b)
{
    double gap = 0;
    for (size_t i = 0; i < MAX_UNITS; i++) {
        for (size_t j = 0; j < MAX_UNITS; j++) {
            gap = worse(gap, fabs(a->weights[i][j] - b->weights[i][j]));
            gap = worse(gap, fabs(a->velocities[i][j] - b->velocities[i][j]));
        }
        for (size_t j = 0; j < (size_t)2 * HM_UNIT_ROWS; j++)
            gap = worse(gap, fabs(a->sides[j % 2][j / 2][i] - b->sides[j % 2][j / 2][i]));
    }
    return gap;
}

/* Uploads a layer, with centering means between `least_mean` and `most_mean`. */
static hm_rbm create_rbm(hm_backend *backend, const hm_layer *layer, double least_mean,
                         double most_mean)
{
    hm_rbm rbm;
    assert_ok(hm_rbm_create(backend, layer, true, &rbm));
    for (int side = 0; side < 2; side++) {
        float *values = download(backend, rbm.parameters[side]);
        for (size_t unit = 0; unit < rbm.units[side]; unit++)
            values[(size_t)HM_MEAN * rbm.stride[side] + unit] =
                (float)(least_mean + (most_mean - least_mean) * noise(side, unit));
        backend->ops->write(backend, rbm.parameters[side], values, rbm.parameters[side].size);
        free(values);
    }
    return rbm;
}

static batch random_batch(uint32_t rows, uint64_t key)
{
    batch result = {.rows = rows};
    for (size_t row = 0; row < rows; row++)
        for (size_t unit = 0; unit < MAX_UNITS; unit++) {
            const size_t at = 2 * (row * MAX_UNITS + unit);
            result.values[HM_VISIBLE][row][unit] = noise(key, at) < .5;
            result.values[HM_HIDDEN][row][unit] = (uint8_t)(noise(key, at + 1) * 256);
        }
    return result;
}

static void upload(hm_backend *backend, const hm_rbm *rbm, const batch *phase, hm_units units[2])
{
    for (int side = 0; side < 2; side++)
        hm_units_create(backend, rbm, side, phase->rows, (hm_share){0}, 0, &units[side]);
    uint8_t bits[MAX_ROWS * MAX_UNITS];
    uint8_t *bytes = calloc(units[HM_HIDDEN].probabilities.size, 1);
    for (size_t row = 0; row < phase->rows; row++) {
        const size_t visible = rbm->units[HM_VISIBLE];
        for (size_t v = 0; v < visible; v++)
            bits[row * visible + v] = (uint8_t)phase->values[HM_VISIBLE][row][v];
        for (size_t h = 0; h < rbm->units[HM_HIDDEN]; h++)
            bytes[lane_index(rbm, HM_HIDDEN, row, h)] = (uint8_t)phase->values[HM_HIDDEN][row][h];
    }
    write_states(backend, rbm, HM_VISIBLE, phase->rows, bits, &units[HM_VISIBLE]);
    const hm_buffer probabilities = units[HM_HIDDEN].probabilities;
    backend->ops->write(backend, probabilities, bytes, probabilities.size);
    free(bytes);
}

typedef enum { IN_ONE_PASS, BY_STATISTICS } route;

/* Makes one update and returns its result. The rows in `step` are filled in here. */
static parameters learn(hm_backend *backend, const hm_rbm *rbm, const batch phases[2], hm_step step,
                        route by)
{
    hm_units units[2][2];
    hm_phase sources[2];
    for (int phase = 0; phase < 2; phase++) {
        upload(backend, rbm, &phases[phase], units[phase]);
        sources[phase] = (hm_phase){&units[phase][HM_VISIBLE], &units[phase][HM_HIDDEN]};
        step.rows[phase] = phases[phase].rows;
        step.per_row[phase] = 1.F / (float)phases[phase].rows;
    }
    hm_statistics statistics;
    hm_statistics_create(backend, rbm, true, &statistics);
    if (by == IN_ONE_PASS && backend->ops->learn) {
        backend->ops->learn(backend, rbm, sources, step, &statistics);
    } else {
        backend->ops->statistics(backend, rbm, sources, step, &statistics);
        backend->ops->update(backend, rbm, step, &statistics);
    }
    const parameters result = read_parameters(backend, rbm);
    hm_statistics_release(backend, &statistics);
    for (int i = 0; i < 4; i++)
        hm_units_release(backend, &units[i / 2][i % 2]);
    return result;
}

/* One unit a side. Over the data <vh> = 0.55, <v> = 0.75 and <h> = 0.65; over the chains 0.05, 0.5
 * and 0.2. So the gradients are 0.5, 0.25 and 0.45. */
static const batch FOUR_ROWS[2] = {{4, {{{1}, {1}, {1}, {0}}, {{255}, {255}, {51}, {102}}}},
                                   {4, {{{1}, {1}, {0}, {0}}, {{51}, {0}, {102}, {51}}}}};

START_TEST(two_updates_with_momentum_match_a_calculation_by_hand)
{
    const hm_step step = {.rate = .1F, .momentum = .9F, .decay = .1F};
    const hm_layer layer = {1, 1, (float[]){1}, (float[]){2}, (float[]){-1}, .rungs = 0};
    hm_backend *backend = open_device(_i);
    hm_rbm rbm = create_rbm(backend, &layer, 0, 0);

    parameters now = learn(backend, &rbm, FOUR_ROWS, step, IN_ONE_PASS);
    ck_assert_double_eq_tol(now.weights[0][0], 1.04, 1e-6); /* 1 + 0.1 (0.5 - 0.1 * 1) */
    ck_assert_double_eq_tol(now.sides[HM_VISIBLE][HM_BIAS][0], 2.025, 1e-6);
    ck_assert_double_eq_tol(now.sides[HM_HIDDEN][HM_BIAS][0], -.955, 1e-6);

    now = learn(backend, &rbm, FOUR_ROWS, step, IN_ONE_PASS);
    ck_assert_double_eq_tol(now.velocities[0][0], .0756, 1e-7); /* 0.9 * 0.04 + 0.1 (0.5 - 0.104) */
    ck_assert_double_eq_tol(now.weights[0][0], 1.1156, 1e-6);
    ck_assert_double_eq_tol(now.sides[HM_VISIBLE][HM_BIAS][0], 2.0725, 1e-6);
    ck_assert_double_eq_tol(now.sides[HM_HIDDEN][HM_BIAS][0], -.8695, 1e-6);
    hm_rbm_release(backend, &rbm);
    hm_backend_close(backend);
}

START_TEST(a_sparsity_target_pulls_on_the_hidden_bias_alone)
{
    const hm_step step = {.rate = .1F, .sparsity = .05F, .pull = .2F};
    const hm_layer layer = {1, 1, (float[]){1}, (float[]){2}, (float[]){-1}, .rungs = 0};
    hm_backend *backend = open_device(_i);
    hm_rbm rbm = create_rbm(backend, &layer, 0, 0);
    const parameters now = learn(backend, &rbm, FOUR_ROWS, step, IN_ONE_PASS);
    ck_assert_double_eq_tol(now.weights[0][0], 1.05, 1e-6);
    ck_assert_double_eq_tol(now.sides[HM_VISIBLE][HM_BIAS][0], 2.025, 1e-6);
    /* -1 + 0.1 * 0.45 + 0.2 (0.05 - 0.65) */
    ck_assert_double_eq_tol(now.sides[HM_HIDDEN][HM_BIAS][0], -1.075, 1e-6);
    hm_rbm_release(backend, &rbm);
    hm_backend_close(backend);
}

/* Kingma and Ba's algorithm, for one parameter, at a rate of 0.1. */
typedef struct {
    double value, mean, square;
} adam_parameter;

static double textbook_adam(adam_parameter *p, double gradient, int time)
{
    p->mean = .9 * p->mean + .1 * gradient;
    p->square = .999 * p->square + .001 * gradient * gradient;
    return p->value +=
           .1 * p->mean / (1 - pow(.9, time)) / (sqrt(p->square / (1 - pow(.999, time))) + 1e-8);
}

START_TEST(adam_matches_the_textbook)
{
    hm_options options = hm_default_options();
    options.optimizer = HM_OPTIMIZER_ADAM;
    options.method = HM_METHOD_CD;
    options.schedule = HM_SCHEDULE_CONSTANT;
    options.rate = options.decay = .1;
    options.centering = false;
    options.updates = 12;
    const hm_layer layer = {1, 1, (float[]){1}, (float[]){2}, (float[]){-1}, .rungs = 0};
    hm_backend *backend = open_device(_i);
    hm_rbm rbm = create_rbm(backend, &layer, 0, 0);
    rbm.squares = hm_buffer_allocate(backend, rbm.weights.size, "the squares");
    adam_parameter weight = {.value = 1};
    adam_parameter biases[2] = {{.value = 2}, {.value = -1}};
    for (int time = 1; time <= (int)options.updates; time++) {
        const bool swapped = time % 3 == 0; /* which turns the gradients round */
        const double sign = swapped ? -1 : 1;
        const batch phases[2] = {FOUR_ROWS[swapped], FOUR_ROWS[!swapped]};
        const hm_step step =
            hm_scheduled_step(&options, (hm_order){.rows = 4, .batch = 4}, time - 1);
        const parameters now = learn(backend, &rbm, phases, step, BY_STATISTICS);
        const double expected = textbook_adam(&weight, sign * .5 - .1 * weight.value, time);
        ck_assert_double_eq_tol(now.weights[0][0], expected, 1e-5);
        for (int side = 0; side < 2; side++) {
            const double bias = textbook_adam(&biases[side], sign * (side ? .45 : .25), time);
            ck_assert_double_eq_tol(now.sides[side][HM_BIAS][0], bias, 1e-5);
        }
    }
    hm_rbm_release(backend, &rbm);
    hm_backend_close(backend);
}

START_TEST(the_same_rows_twice_give_the_same_update)
{
    enum { ROWS = 13 };
    hm_backend *backend = open_device(_i);
    hm_model *model = random_model(21, 9, 1);
    for (uint32_t centering = 0; centering < 2; centering++) {
        const hm_step step = {.rate = .1F, .centering = centering};
        batch phases[2] = {random_batch(ROWS, 1), random_batch(ROWS, 2)};
        hm_rbm rbm = create_rbm(backend, model->layers, 0, 1);
        const parameters once = learn(backend, &rbm, phases, step, IN_ONE_PASS);
        hm_rbm_release(backend, &rbm);

        for (int i = 0; i < 4; i++) {
            double(*rows)[MAX_UNITS] = phases[i / 2].values[i % 2];
            memcpy(rows + ROWS, rows, ROWS * sizeof *rows);
            phases[i / 2].rows = 2 * ROWS;
        }
        rbm = create_rbm(backend, model->layers, 0, 1);
        const parameters twice = learn(backend, &rbm, phases, step, IN_ONE_PASS);
        hm_rbm_release(backend, &rbm);
        ck_assert_double_ne(once.velocities[0][0], 0);
        ck_assert_double_eq(largest_gap(&once, &twice), 0);
    }
    hm_model_free(model);
    hm_backend_close(backend);
}

/* A phase's mean of (v - visible_offset) (h - hidden_offset). A unit of -1 stands for the factor 1.
 */
static double moment(const batch *phase, int v, int h, double offsets[2][MAX_UNITS])
{
    double sum = 0;
    for (size_t row = 0; row < phase->rows; row++)
        sum += (v < 0 ? 1 : phase->values[HM_VISIBLE][row][v] - offsets[HM_VISIBLE][v]) *
               (h < 0 ? 1 : phase->values[HM_HIDDEN][row][h] / 255. - offsets[HM_HIDDEN][h]);
    return sum / phase->rows;
}

static double contrast(const batch phases[2], int v, int h, double offsets[2][MAX_UNITS])
{
    return moment(&phases[HM_POSITIVE], v, h, offsets) -
           moment(&phases[HM_NEGATIVE], v, h, offsets);
}

static void descend(hm_step step, double gradient, double *velocity, double *value)
{
    *velocity = step.momentum * *velocity + step.rate * gradient;
    *value += *velocity;
}

typedef struct {
    double at[MAX_UNITS][MAX_UNITS];
} matrix;

/* The gradient of a hidden unit's weights, or with -1 of the visible biases, after `damping`. */
static void column_gradient(const parameters *p, int visible, const batch phases[2], hm_step step,
                            int h, double offsets[2][MAX_UNITS], const matrix *damping,
                            double gradient[MAX_UNITS])
{
    memset(gradient, 0, MAX_UNITS * sizeof *gradient);
    for (int w = 0; w < visible; w++) {
        const double penalty = h < 0 ? 0 : step.decay * p->weights[w][h];
        const double whole = contrast(phases, w, h, offsets) - penalty;
        for (int v = 0; v < visible; v++)
            gradient[v] += (damping ? damping->at[v][w] : v == w) * whole;
    }
}

/* The gradient of the model with centred units, carried over to the plain model's biases. It forms
 * the centred products, where the back ends correct the plain ones. */
static void textbook_update(parameters *p, const hm_rbm *rbm, const batch phases[2], hm_step step,
                            const matrix *damping)
{
    const int visible = (int)rbm->units[HM_VISIBLE];
    const int hidden = (int)rbm->units[HM_HIDDEN];
    double offsets[2][MAX_UNITS] = {0};
    double shifts[2][MAX_UNITS] = {0};
    double gradient[MAX_UNITS];
    for (int i = 0; i < 2 * MAX_UNITS && step.centering; i++)
        offsets[i % 2][i / 2] = rint(p->sides[i % 2][HM_MEAN][i / 2] * 4096) / 4096;
    for (int h = 0; h < hidden; h++) {
        column_gradient(p, visible, phases, step, h, offsets, damping, gradient);
        for (int v = 0; v < visible; v++) {
            /* The biases see the penalty on the rounded weight. */
            const double seen = gradient[v] + step.decay * remainder(p->weights[v][h], rbm->step);
            shifts[HM_VISIBLE][v] += seen * offsets[HM_HIDDEN][h];
            shifts[HM_HIDDEN][h] += seen * offsets[HM_VISIBLE][v];
            descend(step, gradient[v], &p->velocities[v][h], &p->weights[v][h]);
        }
    }
    column_gradient(p, visible, phases, step, -1, offsets, damping, gradient);
    for (int v = 0; v < visible; v++)
        descend(step, gradient[v] - shifts[HM_VISIBLE][v], &p->sides[HM_VISIBLE][HM_VELOCITY][v],
                &p->sides[HM_VISIBLE][HM_BIAS][v]);
    for (int h = 0; h < hidden; h++) {
        descend(step, contrast(phases, -1, h, offsets) - shifts[HM_HIDDEN][h],
                &p->sides[HM_HIDDEN][HM_VELOCITY][h], &p->sides[HM_HIDDEN][HM_BIAS][h]);
        const double seen = moment(&phases[HM_POSITIVE], -1, h, offsets) + offsets[HM_HIDDEN][h];
        if (step.centering)
            p->sides[HM_HIDDEN][HM_MEAN][h] += .01 * (seen - p->sides[HM_HIDDEN][HM_MEAN][h]);
    }
}

START_TEST(updates_match_the_textbook_plain_and_centred)
{
    const uint32_t sizes[][2] = {{16, 16}, {13, 13}, {1, 1}, {5, 77}, {80, 3}}; /* rows, chains */
    hm_backend *backend = open_device(_i);
    hm_model *model = random_model(70, 67, 1);
    hm_rbm rbm = create_rbm(backend, model->layers, 0, 1);
    for (int i = 0; i < 4 * COUNT(sizes); i++) {
        const uint32_t *size = sizes[i / 4];
        const batch phases[2] = {random_batch(size[0], 10 + i), random_batch(size[1], 50 + i)};
        const hm_step step = {.rate = .05F, .momentum = .5F, .decay = .1F, .centering = i % 2};
        parameters expected = read_parameters(backend, &rbm);
        textbook_update(&expected, &rbm, phases, step, NULL);
        const parameters found = learn(backend, &rbm, phases, step, i / 2 % 2);
        const double gap = largest_gap(&found, &expected);
        ck_assert_msg(gap < 1e-6, "off by %g with %u rows, %u chains, centering %u, route %d", gap,
                      size[0], size[1], step.centering, i / 2 % 2);
    }
    hm_rbm_release(backend, &rbm);
    hm_model_free(model);
    hm_backend_close(backend);
}

/* All at the grid's edge and all offsets 1, so that narrow sums would overflow. */
START_TEST(the_penalty_reaches_the_biases_at_the_largest_weights)
{
    static const batch rest[2] = {{.rows = 1}, {.rows = 1}};
    const hm_step step = {.rate = .5F, .decay = .125F, .centering = true};
    hm_backend *backend = open_device(_i);
    hm_model *model = random_model(MAX_UNITS, MAX_UNITS, 0);
    for (int sign = -1; sign <= 1; sign += 2) {
        const float weight = (float)sign * HM_GRID_LIMIT * HM_FIRST_STEP;
        for (int i = 0; i < MAX_UNITS * MAX_UNITS; i++)
            model->layers->weight[i] = weight;
        hm_rbm rbm = create_rbm(backend, model->layers, 1, 1);
        const parameters now = learn(backend, &rbm, rest, step, IN_ONE_PASS);
        for (int i = 0; i < 2 * MAX_UNITS; i++)
            ck_assert_double_eq(now.sides[i % 2][HM_BIAS][i / 2], MAX_UNITS * weight / 16.);
        hm_rbm_release(backend, &rbm);
    }
    hm_model_free(model);
    hm_backend_close(backend);
}

/* Some devices flush denormals and some keep them, so none may arise. */
START_TEST(decaying_velocities_and_means_skip_the_denormals)
{
    static const batch kick[2] = {{1, {{{1}}, {{255}}}}, {.rows = 1}};
    static const batch rest[2] = {{.rows = 1}, {.rows = 1}};
    const hm_step step = {.rate = 1, .momentum = 0x1p-10F, .centering = true};
    const hm_layer layer = {1, 1, (float[]){0}, (float[]){0}, (float[]){0}, .rungs = 0};
    hm_backend *backend = open_device(_i);
    hm_rbm rbm = create_rbm(backend, &layer, 0x1p-126, 0x1p-126);

    ck_assert_double_eq(learn(backend, &rbm, rest, step, IN_ONE_PASS).sides[HM_HIDDEN][HM_MEAN][0],
                        0);
    ck_assert_double_eq(learn(backend, &rbm, kick, step, IN_ONE_PASS).velocities[0][0], 1);
    for (int update = 1; update <= 15; update++) {
        const parameters now = learn(backend, &rbm, rest, step, IN_ONE_PASS);
        const double expected = update <= 6 ? ldexp(1, -10 * update) : 0;
        ck_assert_double_eq(now.velocities[0][0], expected);
        ck_assert_double_eq(now.sides[HM_VISIBLE][HM_VELOCITY][0], expected);
        ck_assert_double_eq(now.sides[HM_HIDDEN][HM_VELOCITY][0], expected);
    }
    hm_rbm_release(backend, &rbm);
    hm_backend_close(backend);
}

START_TEST(adam_skips_the_denormals)
{
    const hm_step step = {.rate = HM_TINY, .momentum = .9F, .adam = true};
    float velocity = 0;
    float square = 0;
    for (int update = 0; update < 100000;
         update++) { /* one kick, then gradients too small to square */
        const float change = hm_adam(step, update ? 1e-20F : 1, &velocity, &square);
        if (fpclassify(change) == FP_SUBNORMAL || fpclassify(velocity) == FP_SUBNORMAL ||
            fpclassify(square) == FP_SUBNORMAL)
            ck_abort_msg("a denormal at update %d", update);
    }
    ck_assert(velocity == 0 && square == 0);
}

/* Columns within these bounds are copies of one fair bit, and the five bits are independent. So
 * each run is a principal direction, whose variance is its length times a column's. */
enum { RUNS = 5 };
static const uint32_t RUN_STARTS[RUNS + 1] = {0, 30, 50, 60, 66, MAX_UNITS};

static hm_data *copied_columns(bool gaussian)
{
    hm_data *data = NULL;
    assert_ok(hm_data_create(1 << RUNS, MAX_UNITS, gaussian ? 16 : 1, &data));
    if (gaussian)
        assert_ok(hm_schema_make_gaussian(&data->schema, MAX_UNITS, 0x1p-11));
    for (uint32_t row = 0; row < data->rows; row++)
        for (int run = 0; run < RUNS; run++)
            for (uint32_t v = RUN_STARTS[run]; v < RUN_STARTS[run + 1]; v++) {
                const uint32_t bit = row >> run & 1;
                hm_set_level(data->cells + row * data->row_bytes, data->depth, v,
                             gaussian ? HM_GAUSSIAN_ZERO - 2048 + 4096 * bit : bit);
            }
    return data;
}

static matrix damper(uint32_t directions, double column_variance)
{
    double variances[RUNS];
    for (int run = 0; run < RUNS; run++)
        variances[run] = (RUN_STARTS[run + 1] - RUN_STARTS[run]) * column_variance;
    const double floor = directions < RUNS ? variances[directions] : .25;
    matrix result = {0};
    for (int run = 0; run < RUNS; run++)
        for (uint32_t v = RUN_STARTS[run]; v < RUN_STARTS[run + 1]; v++)
            for (uint32_t w = RUN_STARTS[run]; w < RUN_STARTS[run + 1]; w++)
                result.at[v][w] = (v == w) - fmax(0, 1 - floor / variances[run]) /
                                                 (RUN_STARTS[run + 1] - RUN_STARTS[run]);
    return result;
}

static batch read_phase(hm_backend *backend, const hm_rbm *rbm, hm_phase phase, uint32_t rows)
{
    const bool real = hm_is_real(rbm);
    batch result = {.rows = rows};
    void *visible = download(backend, real ? phase.visible->values : phase.visible->states);
    void *hidden = download(backend, real ? phase.hidden->means : phase.hidden->probabilities);
    const uint32_t *stride = rbm->stride;
    for (size_t row = 0; row < rows; row++) {
        for (size_t v = 0; v < rbm->units[HM_VISIBLE]; v++)
            result.values[HM_VISIBLE][row][v] =
                real ? (double)((float *)visible)[row * stride[HM_VISIBLE] + v]
                     : ((uint8_t *)visible)[row / 8 * stride[HM_VISIBLE] + v] >> row % 8 & 1;
        for (size_t h = 0; h < rbm->units[HM_HIDDEN]; h++)
            result.values[HM_HIDDEN][row][h] =
                real ? 255. * ((float *)hidden)[row * stride[HM_HIDDEN] + h]
                     : ((uint8_t *)hidden)[lane_index(rbm, HM_HIDDEN, row, h)];
    }
    free(visible);
    free(hidden);
    return result;
}

/* The largest gap after a few updates, from the states that the learner draws. */
static double follow_learner(hm_backend *backend, const hm_data *data, const hm_options *options)
{
    hm_learner learner;
    assert_ok(hm_learner_init(&learner, backend, data, options, 0));
    hm_rbm *rbm = &learner.rbm;
    hm_model *start = random_model(MAX_UNITS, options->hidden, .25);
    assert_ok(hm_rbm_write(backend, rbm, start->layers));
    const matrix damping = damper(options->damping, hm_is_real(rbm) ? 1 : .25);
    parameters expected = read_parameters(backend, rbm);
    for (; learner.done < options->updates; learner.done++) {
        hm_units rows;
        hm_phase sources[2];
        hm_learner_prepare(&learner, learner.done, 1);
        hm_sample_phases(&learner, 0, &rows, sources);
        const hm_step step = learner.steps[0];
        const batch phases[2] = {read_phase(backend, rbm, sources[0], step.rows[0]),
                                 read_phase(backend, rbm, sources[1], step.rows[1])};
        textbook_update(&expected, rbm, phases, step, &damping);
        hm_learn(&learner, sources, step);
    }
    const parameters found = read_parameters(backend, rbm);
    hm_model_free(start);
    hm_learner_release(&learner);
    return largest_gap(&found, &expected);
}

START_TEST(a_learner_follows_the_textbook_with_and_without_damping)
{
    const uint32_t directions[] = {0, 3, 128};
    hm_backend *backend = open_device(_i);
    for (int i = 0; i < 4 * COUNT(directions); i++) {
        const bool gaussian = i / 2 % 2;
        hm_data *data = copied_columns(gaussian);
        hm_options options = plain_options(67, 16, 3, .01);
        options.momentum = .5;
        options.centering = i % 2;
        options.decay = .1;
        options.damping = directions[i / 4];
        const double gap = follow_learner(backend, data, &options);
        ck_assert_msg(gap < 2e-5, "off by %g with Gaussian %d, centering %d, damping %u", gap,
                      gaussian, options.centering, options.damping);
        hm_data_free(data);
    }
    hm_backend_close(backend);
}

void add_tests(TCase *tests)
{
    add_device_test(tests, two_updates_with_momentum_match_a_calculation_by_hand);
    add_device_test(tests, a_sparsity_target_pulls_on_the_hidden_bias_alone);
    add_device_test(tests, adam_matches_the_textbook);
    add_device_test(tests, the_same_rows_twice_give_the_same_update);
    add_device_test(tests, updates_match_the_textbook_plain_and_centred);
    add_device_test(tests, a_learner_follows_the_textbook_with_and_without_damping);
    add_device_test(tests, the_penalty_reaches_the_biases_at_the_largest_weights);
    tcase_add_test(tests, adam_skips_the_denormals);
    add_device_test(tests, decaying_velocities_and_means_skip_the_denormals);
}
