/* Looks for the ways in which the training of an RBM fails without diverging. The work is bounded
 * by a small share of the training's. docs/command.md states each rule. */
#include "evaluate/evaluate.h"
#include "infer/incomplete.h"
#include "sampling/independent.h"
#include "train/mixing.h"
#include "train/probe.h"
#include "train/stack.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 256, SEARCHERS = 32, LEAST_STEPS = 4, MOST_STEPS = 100, REMEDY_SIZE = 160 };

enum { BLOCK_CELLS = 1 << 18 }; /* of samples at a time */
enum { LEAST_UPDATES = 20 };    /* a shorter run is a trial, and need not have left its start */

static const double MOST_TERMS = 0x1p28; /* of an exact log Z */
static const double TIE = .005;          /* nats */
static const double LONG_MEMORY = .4;    /* see hm_chain_memory */
static const double DEEP = .75;          /* deviations of the rows' free energy */
/* Squared distances between two sets' means, as shares of the rows' variance. Annealing misjudges
 * the clusters of a sound model too, so a method that can be trusted with them gets more room. */
static const double ASKEW = .05, FAR = .1, FAR_IF_TEMPERED = .3;

typedef struct {
    const hm_learner *learner;
    hm_listener listener;
    hm_probe probe;
    hm_data *rows; /* the probe's first, with grey and missing cells sampled */
    char remedy[REMEDY_SIZE];
} diagnosis;

typedef struct {
    double mean, variance;
} moments;

static uint32_t within(double count, uint32_t least, uint32_t most)
{
    return (uint32_t)fmin(fmax(count, least), most);
}

/* The first rows that `work` multiplications by the weights pay for. It owns nothing. */
static hm_data first_rows(const hm_data *rows, const hm_layer *layer, double work, uint32_t least)
{
    hm_data first = *rows;
    first.rows = within(work / layer->visible / fmax(layer->hidden, 16), least, rows->rows);
    return first;
}

static bool is_trial(const diagnosis *d)
{
    return d->learner->done < LEAST_UPDATES;
}

static bool plain_chains(const hm_options *options)
{
    return options->method == HM_METHOD_CD || options->method == HM_METHOD_PCD;
}

static hm_status free_energy(const diagnosis *d, const hm_data *rows, moments *found)
{
    double *energies = hm_allocate(rows->rows, sizeof *energies, "the free energies");
    if (!energies)
        return HM_ERROR_MEMORY;
    const size_t block = d->probe.block;
    hm_status status = HM_OK;
    for (size_t i = 0; status == HM_OK && i < rows->rows; i += block)
        status = hm_engine_score(d->probe.engine, rows, i,
                                 rows->rows - i < block ? rows->rows - i : block, energies + i);
    *found = (moments){0};
    for (size_t i = 0; i < rows->rows; i++)
        found->mean += energies[i] / rows->rows;
    for (size_t i = 0; i < rows->rows; i++)
        found->variance += (energies[i] - found->mean) * (energies[i] - found->mean) / rows->rows;
    free(energies);
    return status;
}

/* ---- Hidden units that ignore the data ---- */

/* Stuck units do little harm while most work, nor do idle ones in a layer wider than needed. */
static bool many_stuck(hm_census census)
{
    return census.dead + census.saturated >= .5 * census.units;
}

static bool ignore_data(hm_census census)
{
    return many_stuck(census) || census.flat >= .9 * census.units;
}

static hm_status check_units(const diagnosis *d)
{
    const hm_options *options = &d->learner->options;
    hm_census census = {0};
    bool found = false;
    HM_TRY(hm_take_census(&d->probe, 0, is_trial(d) ? many_stuck : ignore_data, &census, &found));
    if (found && many_stuck(census))
        hm_warn(d->listener,
                "%u of %u hidden units ignore the data: %u are dead (off for every row) and "
                "%u saturated (on for every row). Large steps or heavy decay push units there; "
                "lower --rate (now %g) or --decay (now %g), or use fewer units",
                census.dead + census.saturated, census.units, census.dead, census.saturated,
                options->rate, options->decay);
    else if (found)
        hm_warn(d->listener,
                "%u of %u hidden units ignore the data: they hardly vary between rows. The run was "
                "too short, the decay too heavy, or the columns have little in common; raise "
                "--updates or --rate (now %g), or lower --decay (now %g)",
                census.flat, census.units, options->rate, options->decay);
    return HM_OK;
}

/* ---- Worse than independent columns ---- */

/* Gives a view of some rows cells of its own. */
static hm_status undo_gains(hm_data *view)
{
    const hm_schema *schema = &view->schema;
    view->source = hm_allocate(view->rows, view->row_bytes, "the rows");
    if (!view->source)
        return HM_ERROR_MEMORY;
    const hm_data plain = hm_without_gains(view);
    for (size_t row = 0, cell = 0; row < view->rows; row++)
        for (size_t unit = 0; unit < view->columns; unit++, cell++) {
            const double value = hm_schema_user_value(schema, unit, hm_unit_value(view, row, unit));
            hm_set_level(plain.cells, 16, cell, hm_schema_level(&plain.schema, unit, value));
        }
    *view = plain;
    return HM_OK;
}

/* Their pseudo-likelihood is their likelihood. A hidden unit without weights changes neither. */
static hm_status independent_likelihood(const diagnosis *d, const hm_data *rows, double *mean)
{
    hm_model *model = NULL;
    HM_TRY(hm_model_create(rows->columns, 1, &model));
    hm_biases_of_means(&rows->schema, d->learner->visible_mean, rows->columns,
                       model->layers->visible_bias);
    hm_data plain = *rows; /* at the columns' own spreads */
    hm_status status = HM_OK;
    if (rows->schema.spreads)
        status = undo_gains(&plain);
    if (status == HM_OK)
        status = hm_pseudo_likelihood(model->layers, &plain, DBL_MAX, &d->learner->options, mean);
    if (plain.cells != rows->cells)
        free(plain.cells);
    hm_model_free(model);
    return status;
}

static hm_status compare_with_independent(const diagnosis *d, const hm_data *rows, double figure,
                                          const char *name, bool *worse)
{
    double independent = 0;
    HM_TRY(independent_likelihood(d, rows, &independent));
    *worse = figure < independent - (is_trial(d) ? 1 + fabs(independent) / 50 : TIE);
    if (*worse)
        hm_warn(d->listener,
                "the model is worse than independent columns: on its training rows, its %s %.2f, "
                "and theirs %.2f. %s",
                name, figure, independent, d->remedy);
    return HM_OK;
}

/* A term costs about as much as 16 of the training's multiplications. */
static bool can_enumerate(const diagnosis *d, const hm_layer *layer)
{
    const hm_job job = hm_learner_job(d->learner->data, &d->learner->options);
    const double affordable = job.products * job.visible * job.hidden / 16;
    return hm_plan_enumeration(layer, &d->rows->schema).terms <= fmin(MOST_TERMS, affordable);
}

/* The pseudo-likelihood cannot see mass that lies far from the rows. Any bound of log Z can. */
static hm_status check_likelihood(const diagnosis *d, moments energy, bool *worse)
{
    const hm_engine *engine = d->probe.engine;
    const hm_layer *layer = engine->model->layers;
    const bool exact = can_enumerate(d, layer);
    double figure = 0;
    HM_TRY(exact ? hm_enumerate_log_z(engine, layer, &figure)
                 : hm_search_modes(engine, layer, SEARCHERS, engine->options.steps, &figure, NULL));
    figure = -energy.mean - figure - hm_log_measure(&d->rows->schema, layer);
    HM_TRY(compare_with_independent(
        d, d->rows, figure, exact ? "log-likelihood is" : "log-likelihood is at most", worse));
    if (exact || *worse)
        return HM_OK;
    const hm_data few = first_rows(d->rows, layer, hm_is_real(&engine->rbm) ? 0x1p18 : 0x1p23, 32);
    HM_TRY(hm_pseudo_likelihood(layer, &few, 0x1p30, &d->learner->options, &figure));
    return compare_with_independent(d, &few, figure, "pseudo-likelihood is", worse);
}

/* ---- Samples far from the data ---- */

static hm_status draw_samples(const diagnosis *d, hm_data **samples)
{
    const hm_data *like = d->rows;
    HM_TRY(hm_data_create(SAMPLES, like->columns, like->depth, samples));
    HM_TRY(hm_schema_copy_units(&like->schema, &(*samples)->schema));
    size_t block = SAMPLES;
    while (block > HM_LANE && block * like->columns > BLOCK_CELLS)
        block /= 2;
    float *values = hm_allocate(like->columns, block * sizeof *values, "the samples");
    hm_status status = values ? HM_OK : HM_ERROR_MEMORY;
    for (size_t row = 0; status == HM_OK && row < SAMPLES; row++) {
        if (row % block == 0)
            status = hm_engine_sample(d->probe.engine, block, false, values);
        const float *sample = values + row % block * like->columns;
        for (size_t unit = 0; unit < like->columns; unit++)
            hm_set_level((*samples)->cells + row * like->row_bytes, like->depth, unit,
                         hm_schema_level(&like->schema, unit, sample[unit]));
    }
    free(values);
    return status;
}

/* As ASKEW. A little is added to the variance, which may be 0. */
static hm_status distance_of_means(const diagnosis *d, const hm_data *samples, double *share)
{
    double *totals = NULL;
    HM_TRY(hm_unit_totals(samples, &totals));
    const float *means = d->learner->visible_mean;
    double distance = 0;
    double variance = .25;
    for (size_t unit = 0; unit < samples->columns; unit++) {
        const double gap =
            totals[unit] / SAMPLES / hm_schema_gain(&samples->schema, unit) - means[unit];
        distance += gap * gap;
        variance += hm_is_real_unit(&samples->schema, unit) ? 1 : means[unit] * (1 - means[unit]);
    }
    free(totals);
    /* Chance parts the two by so much, and smoothing by no more. */
    *share = distance / variance - 1. / SAMPLES - 1. / d->learner->data->rows;
    return HM_OK;
}

/* Chains that stay in their clusters do harm only if they misjudge the clusters' shares. */
static hm_status check_mixing(const diagnosis *d, bool *stuck)
{
    double memory = 0;
    if (d->learner->options.method == HM_METHOD_PCD) /* no other relies on them to travel */
        HM_TRY(hm_chain_memory(d->probe.engine, d->rows, &memory));
    *stuck = memory >= LONG_MEMORY;
    if (*stuck)
        hm_warn(d->listener,
                "the chains have stopped mixing: after %d Gibbs steps they are still %.0f%% nearer "
                "to the rows they started from than to others, so the model favours some clusters "
                "wrongly; try --method trajectory, --method pt or a lower --rate (now %g)",
                HM_MIXING_STEPS, 100 * memory, d->learner->options.rate);
    return HM_OK;
}

/* Short chains end above the rows' free energy even if the model is sound, but not below it. */
static hm_status judge_samples(const diagnosis *d, moments energy, const hm_data *samples)
{
    const hm_options *options = &d->learner->options;
    moments own = {0};
    double share = 0;
    bool stuck = false;
    HM_TRY(free_energy(d, samples, &own));
    HM_TRY(distance_of_means(d, samples, &share));
    if (share > ASKEW)
        HM_TRY(check_mixing(d, &stuck));
    const double depth = energy.mean - own.mean;
    if (stuck)
        return HM_OK;
    if (share > (plain_chains(options) ? FAR : FAR_IF_TEMPERED))
        hm_warn(d->listener,
                "fresh samples are far from the data: their means are off by %.2f of the columns' "
                "deviation. %s",
                sqrt(share), d->remedy);
    else if (depth > 1 + DEEP * sqrt(energy.variance))
        hm_warn(d->listener,
                "fresh samples are far from the data: the model finds them %.1f nats likelier than "
                "its training rows. %s",
                depth, d->remedy);
    return HM_OK;
}

static hm_status check_samples(const diagnosis *d, moments energy)
{
    hm_data *samples = NULL;
    hm_status status = draw_samples(d, &samples);
    if (status == HM_OK)
        status = judge_samples(d, energy, samples);
    hm_data_free(samples);
    return status;
}

/* ---- All of it ---- */

static hm_status check_distribution(diagnosis *d)
{
    const hm_options *options = &d->learner->options;
    const hm_layer *layer = d->probe.engine->model->layers;
    const bool can_damp = !options->damping && options->optimizer != HM_OPTIMIZER_ADAM;
    snprintf(
        d->remedy, sizeof d->remedy, "%s%s or a lower --rate (now %g)",
        plain_chains(options) && !hm_both_real(&d->learner->rbm)
            ? "Its chains lost track of it, or its steps were too large; try --method trajectory"
            : "Its steps were too few, or too large; try more --updates",
        can_damp ? ", --damping 16" : "", options->rate);
    const hm_data first = first_rows(d->probe.rows, layer, 0x1p25, 128);
    moments energy = {0};
    bool worse = false;
    HM_TRY(hm_check_range(layer));
    const size_t count =
        hm_affordable_rows((hm_rows){&first, 0, first.rows, 1}, layer->hidden).count;
    HM_TRY(hm_settle_rows((hm_rows){&first, 0, count, 1}, options->seed, &d->rows));
    HM_TRY(free_energy(d, d->rows, &energy));
    HM_TRY(hm_draw_missing(layer, d->rows, options->seed));
    HM_TRY(check_likelihood(d, energy, &worse));
    if (d->rows->missing) { /* samples have every cell */
        hm_data completed = *d->rows;
        completed.missing = NULL;
        HM_TRY(free_energy(d, &completed, &energy));
    }
    return worse ? check_mixing(d, &(bool){false}) : check_samples(d, energy);
}

static hm_status examine(diagnosis *d, const hm_model *model)
{
    const hm_learner *learner = d->learner;
    hm_model top = *model;
    top.layers += model->layer_count - 1;
    top.layer_count = 1;
    top.schema = learner->layer ? learner->data->schema : model->schema;
    hm_options options = hm_default_options();
    /* A quick climb of a ladder would misjudge the clusters. */
    options.steps = within((double)learner->done / 4, LEAST_STEPS,
                           top.layers->rungs ? options.steps : MOST_STEPS);
    HM_TRY(hm_probe_open(learner->backend, &top, &options, learner->data, &d->probe));
    HM_TRY(hm_adopt_gains(&top.schema, d->probe.rows));
    if (!learner->layer && hm_in_narrow_band(d->probe.rows))
        hm_warn(d->listener,
                "most columns lie in a narrow band between 0 and 1. Binary units read them as "
                "probabilities, by which all rows are much the same; use --visible gaussian");
    HM_TRY(check_units(d));
    const hm_status status = check_distribution(d);
    if (status != HM_ERROR_INPUT) /* which says that its values are out of range */
        return status;
    hm_warn(d->listener, "%s", hm_last_error());
    return HM_OK;
}

hm_status hm_stack_diagnose(hm_trainer *trainer, const hm_model *model, hm_listener listener)
{
    const hm_stack *stack = trainer->work;
    diagnosis d = {.learner = &stack->learner, .listener = listener};
    const hm_status status = examine(&d, model);
    hm_data_free(d.rows);
    hm_probe_release(&d.probe);
    return status;
}
