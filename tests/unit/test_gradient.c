/* What row weights, missing cells, penalties and real hidden units make of the gradient. */
#include "data/weights.h"
#include "devices.h"
#include "fixtures.h"
#include "sampling/independent.h"
#include "statistics.h"
#include "suite.h"
#include "train/divergence.h"

#include <stdlib.h>

enum { VISIBLE = 6, HIDDEN = 3, STATES = 1 << VISIBLE };

/* Row r has the bits of r + 1. */
static hm_data *numbered_rows(uint32_t rows, const double *weights)
{
    hm_data *data = random_data(rows, VISIBLE, 1);
    for (size_t row = 0; row < rows; row++)
        data->cells[row] = (uint8_t)(row + 1);
    assert_ok(hm_data_set_weights(data, weights));
    return data;
}

/* The data's phase of the next update, as [rows][VISIBLE] and [rows][HIDDEN]. Returns the rows. */
static size_t positive_phase(hm_learner *learner, float *visible, float *hidden)
{
    hm_units batch;
    hm_phase phases[2];
    hm_learner_prepare(learner, learner->done, 1);
    hm_sample_phases(learner, 0, &batch, phases);
    const size_t rows = learner->steps->rows[HM_POSITIVE];
    assert_ok(
        hm_units_read(learner->backend, &learner->rbm, HM_VISIBLE, &batch, rows, false, visible));
    assert_ok(hm_units_read(learner->backend, &learner->rbm, HM_HIDDEN, phases->hidden, rows, true,
                            hidden));
    learner->done++;
    return rows;
}

START_TEST(a_row_is_drawn_as_often_as_if_it_were_repeated)
{
    enum { ROWS = 7, BATCH = 4, EPOCHS = 300 };
    const double weights[ROWS] = {0, 2, 3, 1, 0, 1e-300, 3};
    hm_data *data = numbered_rows(ROWS, weights);
    const hm_options options = plain_options(HIDDEN, BATCH, UINT32_MAX, 0);
    hm_backend *backend = open_device(_i);
    hm_learner learner;
    assert_ok(hm_learner_init(&learner, backend, data, &options, 0));
    double counts[ROWS + 1] = {0};
    for (int update = 0; update < 2 * EPOCHS; update++) {
        float bits[BATCH][VISIBLE];
        float hidden[BATCH][HIDDEN];
        const size_t rows = positive_phase(&learner, *bits, *hidden);
        ck_assert_int_eq(rows, update % 2 ? ROWS - BATCH : BATCH);
        for (size_t row = 0; row < rows; row++)
            counts[(int)(bits[row][0] + 2 * bits[row][1] + 4 * bits[row][2])]++;
    }
    for (size_t row = 0; row < ROWS; row++)
        if (weights[row] < 1)
            ck_assert_double_eq(counts[row + 1], 0);
        else /* strata vary less than free draws do */
            ck_assert_double_eq_tol(
                binomial_deviations(counts[row + 1], ROWS * EPOCHS, weights[row] / 9), 0, 2.5);
    hm_learner_release(&learner);
    hm_backend_close(backend);
    hm_data_free(data);
}
END_TEST

/* The rows are 100, 010 and 11? with the weights 2, 3 and 5. */
START_TEST(the_starting_means_are_weighted_and_of_known_cells)
{
    hm_data *data = numbered_rows(3, (double[]){2, 3, 5});
    assert_ok(hm_data_create(3, VISIBLE, 1, &data->missing));
    set_bit(data, 0, 2, true);
    set_bit(data->missing, 2, 2, true);
    for (size_t row = 0; row < 3; row++)
        set_bit(data->missing, row, 4, true);
    double *totals = NULL;
    assert_ok(hm_unit_totals(data, &totals));
    const double means[VISIBLE] = {.7, .8, .4, 0, .5, 0};
    for (size_t v = 0; v < VISIBLE; v++)
        ck_assert_double_eq_tol(totals[v] / 3, means[v], 1e-12);
    free(totals);
    hm_data_free(data);
}
END_TEST

/* Adds E[v h'] given a row's known cells. A last visible unit is always 1. */
static void add_enumerated(const hm_layer *layer, uint32_t known, uint32_t gaps, double share,
                           double pairs[VISIBLE + 1][HIDDEN])
{
    double z = 0;
    for (uint32_t state = 0; state < STATES; state++)
        z += (state & ~gaps) == known ? exp(-exact_free_energy(layer, state)) : 0;
    for (uint32_t state = 0; state < STATES; state++)
        for (size_t i = 0; (state & ~gaps) == known && i < (size_t)(VISIBLE + 1) * HIDDEN; i++)
            pairs[i / HIDDEN][i % HIDDEN] += share * exp(-exact_free_energy(layer, state)) / z *
                                             ((state | STATES) >> i / HIDDEN & 1) *
                                             exact_hidden_probability(layer, state, i % HIDDEN);
}

START_TEST(the_mean_gradient_over_incomplete_rows_is_that_of_enumeration)
{
    enum { KINDS = 5, ROWS = 4000, UPDATES = 10 };
    const uint8_t known[KINDS] = {0x05, 0x22, 0x00, 0x3a, 0x10};
    const uint8_t gaps[KINDS] = {0x0a, 0x01, 0x3f, 0x00, 0x27};
    hm_model *model = random_model(VISIBLE, HIDDEN, 2);
    hm_data *data = random_data(ROWS, VISIBLE, 1);
    assert_ok(hm_data_create(ROWS, VISIBLE, 1, &data->missing));
    for (size_t row = 0; row < ROWS; row++) {
        data->cells[row] = known[row % KINDS];
        data->missing->cells[row] = gaps[row % KINDS];
    }
    double pairs[VISIBLE + 1][HIDDEN] = {0};
    for (size_t i = 0; i < KINDS; i++)
        add_enumerated(model->layers, known[i], gaps[i], 1. / KINDS, pairs);

    const hm_options options = plain_options(HIDDEN, ROWS, UPDATES, 0);
    hm_backend *backend = open_device(_i);
    hm_learner learner;
    start_from(&learner, backend, data, &options, model->layers);
    static float visible[ROWS][VISIBLE];
    static float hidden[ROWS][HIDDEN];
    for (int update = 0; update < UPDATES; update++) {
        positive_phase(&learner, *visible, *hidden);
        for (size_t row = 0; row < ROWS; row++)
            for (size_t i = 0; i < (size_t)(VISIBLE + 1) * HIDDEN; i++)
                pairs[i / HIDDEN][i % HIDDEN] -=
                    (i / HIDDEN < VISIBLE ? visible[row][i / HIDDEN] : 1.) *
                    hidden[row][i % HIDDEN] / ROWS / UPDATES;
    }
    for (size_t i = 0; i < (size_t)(VISIBLE + 1) * HIDDEN; i++)
        ck_assert_double_eq_tol(pairs[i / HIDDEN][i % HIDDEN], 0, .007); /* 4 standard errors */
    hm_learner_release(&learner);
    hm_backend_close(backend);
    hm_data_free(data);
    hm_model_free(model);
}
END_TEST

enum { ROWS = 11, CHAINS = 13 };

typedef struct {
    double weights[HIDDEN][VISIBLE], visible[VISIBLE], hidden[HIDDEN];
} gradient;

/* Of rows with Gaussian hidden units, whose means are their inputs, about the offsets. */
static void add_rows(const hm_layer *layer, const float *rows, size_t count, double sign,
                     float *const offsets[2], gradient *g)
{
    const double share = sign / (double)count;
    for (const float *row = rows; row < rows + count * VISIBLE; row += VISIBLE)
        for (size_t h = 0; h < HIDDEN; h++) {
            double mean = layer->hidden_bias[h];
            for (size_t v = 0; v < VISIBLE; v++)
                mean += row[v] * layer->weight[h * VISIBLE + v];
            g->hidden[h] += share * mean;
            for (size_t v = 0; v < VISIBLE; v++) {
                g->visible[v] += share * row[v] / HIDDEN;
                g->weights[h][v] += share * (row[v] - offsets[0][v]) * (mean - offsets[1][h]);
            }
        }
}

/* Adds the penalties, and then corrects the biases for centering. */
static void finish(const hm_layer *layer, float *const offsets[2], gradient *g)
{
    for (size_t h = 0; h < HIDDEN; h++) {
        const float *weights = layer->weight + h * VISIBLE;
        double size = 0;
        for (size_t v = 0; v < VISIBLE; v++)
            size += fabsf(weights[v]) / VISIBLE;
        for (size_t v = 0; v < VISIBLE; v++) {
            g->weights[h][v] -=
                ((weights[v] > 0) - (weights[v] < 0)) * (.25 + .5 * size) + .125 * weights[v];
            g->visible[v] -= g->weights[h][v] * offsets[1][h];
            g->hidden[h] -= g->weights[h][v] * offsets[0][v];
        }
    }
}

START_TEST(a_penalized_update_of_gaussian_hidden_units_follows_the_gradient)
{
    hm_data *data = random_data(ROWS, VISIBLE, 1);
    hm_options options = plain_options(HIDDEN, ROWS, 1, .25);
    assert_ok(hm_options_set(&options, "hidden-units", "gaussian"));
    options.method = HM_METHOD_PCD;
    options.chains = CHAINS;
    options.sparsity = options.sparsity_rate = NAN;
    options.centering = true;
    options.l1 = .25;
    options.l1b = .5;
    options.decay = .125;
    hm_backend *backend = open_device(_i);
    hm_learner learner;
    assert_ok(hm_learner_init(&learner, backend, data, &options, 0));
    hm_model *before = random_model(VISIBLE, HIDDEN, 1);
    hm_layer *layer = before->layers;
    for (size_t i = 0; i < (size_t)VISIBLE * HIDDEN; i++) /* some are 0 */
        layer->weight[i] = roundf(layer->weight[i] * 4) / 4;
    float *parameters[2];
    float *offsets[2];
    for (int side = 0; side < 2; side++) {
        const hm_buffer buffer = learner.rbm.parameters[side];
        parameters[side] = download(backend, buffer);
        offsets[side] = parameters[side] + (size_t)HM_MEAN * HM_PADDING;
        for (size_t unit = 0; unit < learner.rbm.units[side]; unit++)
            offsets[side][unit] = (float)(round(noise(side, unit) * 16) / 16 - side * .5);
        backend->ops->write(backend, buffer, parameters[side], buffer.size);
    }
    assert_ok(hm_rbm_write(backend, &learner.rbm, layer));
    hm_model *after = finish_learning(&learner);

    gradient g = {0};
    float rows[CHAINS * VISIBLE];
    for (size_t i = 0; i < (size_t)ROWS * VISIBLE; i++)
        rows[i] = (float)cell(data, i / VISIBLE, i % VISIBLE);
    add_rows(layer, rows, ROWS, 1, offsets, &g);
    assert_ok(
        hm_units_read(backend, &learner.rbm, HM_VISIBLE, learner.run.chain, CHAINS, false, rows));
    add_rows(layer, rows, CHAINS, -1, offsets, &g);
    finish(layer, offsets, &g);
    const hm_layer *moved = after->layers;
    for (size_t i = 0; i < (size_t)VISIBLE * HIDDEN; i++) { /* weights and means are rounded */
        const size_t h = i / VISIBLE;
        const size_t v = i % VISIBLE;
        ck_assert_double_eq_tol(moved->weight[i] - layer->weight[i], g.weights[h][v] / 4, 5e-4);
        ck_assert_double_eq_tol(moved->visible_bias[v] - layer->visible_bias[v], g.visible[v] / 4,
                                5e-4);
        ck_assert_double_eq_tol(moved->hidden_bias[h] - layer->hidden_bias[h], g.hidden[h] / 4,
                                5e-4);
    }
    free(parameters[0]);
    free(parameters[1]);
    hm_model_free(before);
    hm_model_free(after);
    hm_learner_release(&learner);
    hm_backend_close(backend);
    hm_data_free(data);
}
END_TEST

void add_tests(TCase *tests)
{
    add_device_test(tests, a_row_is_drawn_as_often_as_if_it_were_repeated);
    tcase_add_test(tests, the_starting_means_are_weighted_and_of_known_cells);
    add_device_test(tests, the_mean_gradient_over_incomplete_rows_is_that_of_enumeration);
    add_device_test(tests, a_penalized_update_of_gaussian_hidden_units_follows_the_gradient);
}
