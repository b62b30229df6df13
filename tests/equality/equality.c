/* Every instruction set, at several thread counts, gives the reference's bytes for seeded random
 * shapes and options. It needs no library but libc, so that it can be built for other CPUs.
 *
 * Usage: equality [RANDOM-CASES]. The output is TAP. The cases take turns among the thread counts,
 * unless THOROUGH is set. Where it runs slowly, set BRIEF_EQUALITY: there are then fewer random
 * cases, and the corners take only two updates, in stages. */
#include "backend/cpu/cpu.h"
#include "base/error.h"
#include "data/data.h"
#include "infer/rows.h"
#include "train/learner.h"
#include "verify/transcript.h"

#include <stdio.h>
#include <stdlib.h>

static const uint32_t THREADS[] = {1, 2, 3, 8};
enum { THREAD_COUNTS = sizeof THREADS / sizeof *THREADS };

typedef struct {
    uint32_t visible, hidden, rows, batch;
    uint32_t chains; /* 0 for CD */
    uint32_t k, depth;
    bool centering;
    double density, rate;
    uint32_t widest; /* of categorical columns, or 0 for binary ones */
} shape;

/* What random shapes are too small or too tame to reach. */
static const shape CORNERS[] = {
#ifndef __SANITIZE_ADDRESS__ /* the unit tests take layers as wide through the sanitizers */
    {66000, 2, 9, 9, 0, 1, 1, true, .9, .1, 0},  /* sums beyond 32 bits */
    {2, 66000, 3, 3, 3, 1, 8, true, .9, .1, 0},  /* the same, downwards */
    {66000, 2, 5, 5, 0, 1, 16, false, .5, 1, 0}, /* the same, of levels */
#endif
    {2500, 70, 40, 40, 0, 1, 1, false, .1, .1, 0},   /* lists in blocks */
    {20, 70, 1300, 1300, 0, 1, 1, true, .1, .1, 0},  /* lists of pairs in blocks */
    {20, 70, 30, 30, 1300, 1, 1, false, .1, .1, 0},  /* the same, in one phase only */
    {200, 130, 300, 300, 0, 1, 1, false, .5, 60, 0}, /* tables beyond 16 bits */
    {700, 70, 20, 20, 77, 2, 1, true, 0, 5, 64},     /* groups across tiles, and across threads */
    {300, 9, 20, 20, 140, 1, 1, false, 0, 1, 65},    /* one that is wider than a tile */
    {66, 2, 20, 20, 640, 3, 1, false, 0, 5, 64},     /* a tile in which no group starts */
};
enum { CORNER_COUNT = sizeof CORNERS / sizeof *CORNERS };

static double uniform(uint64_t *random)
{
    *random = hm_hash(*random, 0);
    return (double)(*random >> 11) * 0x1p-53;
}

/* From 1 to `most`, and more often small than large. */
static uint32_t size_up_to(uint64_t *random, uint32_t most)
{
    const double x = uniform(random);
    return 1 + (uint32_t)(x * x * most);
}

static shape random_shape(uint64_t random)
{
    static const uint32_t depths[] = {1, 1, 8, 16};
    shape s = {.visible = size_up_to(&random, 600)};
    s.hidden = size_up_to(&random, 400);
    s.batch = size_up_to(&random, 280);
    s.rows = size_up_to(&random, 3 * s.batch);
    const double method = uniform(&random);
    if (method < .6)
        s.chains = method < .3 ? s.batch : size_up_to(&random, 280);
    s.k = size_up_to(&random, 3);
    s.depth = depths[(int)(4 * uniform(&random))];
    s.centering = uniform(&random) < .5;
    s.density = size_up_to(&random, 100) / 100.;
    s.rate = .01 * pow(2000, uniform(&random));
    s.widest = s.depth == 1 && uniform(&random) < .4 ? size_up_to(&random, 64) : 0;
    return s;
}

/* The second group is the widest. */
static hm_status make_groups(hm_data *data, uint32_t widest, uint64_t random)
{
    hm_schema *schema = &data->schema;
    HM_TRY(hm_schema_make_categorical(schema, data->columns, data->columns));
    uint32_t *starts = schema->group_starts;
    size_t count = 0;
    for (uint32_t unit = 0; unit < data->columns; count++) {
        starts[count] = unit;
        unit += count == 1 ? widest : size_up_to(&random, widest);
    }
    starts[count] = data->columns;
    schema->group_count = count;
    for (size_t unit = 0; unit < data->columns; unit++)
        if (!(schema->categories[unit] = hm_copy_text("")))
            return HM_ERROR_MEMORY;
    memset(data->cells, 0, data->rows * data->row_bytes);
    for (size_t row = 0; row < data->rows; row++)
        for (size_t i = 0; i < count; i++)
            hm_set_level(data->cells + row * data->row_bytes, 1,
                         starts[i] + size_up_to(&random, starts[i + 1] - starts[i]) - 1, 1);
    return HM_OK;
}

static hm_status make_trial(shape s, uint64_t seed, hm_data **data, hm_trial *trial)
{
    HM_TRY(hm_data_create(s.rows, s.visible, s.depth, data));
    uint64_t random = seed;
    for (size_t row = 0; row < s.rows; row++)
        for (size_t column = 0; column < s.visible; column++)
            if (uniform(&random) < s.density)
                hm_set_level((*data)->cells + row * (*data)->row_bytes, s.depth, column,
                             s.depth == 1 ? HM_LEVEL_ONE : (uint16_t)random);
    if (s.widest)
        HM_TRY(make_groups(*data, s.widest, random));
    *trial = (hm_trial){*data, hm_default_options(), NULL};
    hm_options *options = &trial->options;
    options->hidden = s.hidden;
    options->batch = s.batch;
    options->method = s.chains ? HM_METHOD_PCD : HM_METHOD_CD;
    options->chains = s.chains;
    options->k = s.k;
    options->centering = s.centering;
    options->rate = s.rate;
    options->momentum = uniform(&random) < .2 ? 0 : uniform(&random);
    options->decay = uniform(&random) < .2 ? 0 : .001 * uniform(&random);
    options->schedule = (hm_schedule)(3 * uniform(&random));
    options->seed = seed;
    return HM_OK;
}

/* What a user gets: the model, and the data's hidden probabilities under it. */
typedef struct {
    hm_model *model;
    float *probabilities;
} outcome;

static hm_status train(hm_backend *backend, const hm_trial *trial, outcome *result)
{
    const hm_rows rows = {trial->data, 0, trial->data->rows, 1};
    result->probabilities =
        hm_allocate(rows.count * trial->options.hidden, sizeof(float), "the probabilities");
    if (!result->probabilities)
        return HM_ERROR_MEMORY;
    hm_learner learner;
    hm_status status = hm_learner_init(&learner, backend, trial->data, &trial->options, 0);
    while (status == HM_OK && learner.done < learner.options.updates)
        status = hm_learner_advance(&learner, UINT64_MAX);
    if (status == HM_OK)
        status = hm_learner_model(&learner, &result->model);
    if (status == HM_OK)
        status = hm_hidden_probabilities(backend, &learner.rbm, rows, result->probabilities);
    hm_learner_release(&learner);
    return status;
}

static void release(outcome result)
{
    hm_model_free(result.model);
    free(result.probabilities);
}

static hm_status compare(const char *what, const void *found, const void *expected, size_t floats)
{
    if (memcmp(found, expected, floats * sizeof(float)) != 0)
        return HM_FAIL(HM_ERROR_MISMATCH, "the %s differ", what);
    return HM_OK;
}

static hm_status compare_outcomes(outcome found, outcome expected, size_t rows)
{
    const hm_layer *a = found.model->layers;
    const hm_layer *b = expected.model->layers;
    HM_TRY(compare("weights", a->weight, b->weight, (size_t)b->visible * b->hidden));
    HM_TRY(compare("visible biases", a->visible_bias, b->visible_bias, b->visible));
    HM_TRY(compare("hidden biases", a->hidden_bias, b->hidden_bias, b->hidden));
    return compare("probabilities", found.probabilities, expected.probabilities, rows * b->hidden);
}

static hm_status check_backend(const hm_isa *isa, uint32_t threads, const hm_trial *trial,
                               hm_transcript *transcript, outcome expected)
{
    hm_backend *backend = NULL;
    outcome found = {0};
    hm_status status = hm_cpu_open(isa, threads, &backend);
    if (status == HM_OK)
        status = hm_transcript_compare(transcript, trial, backend);
    if (status == HM_OK && expected.model)
        status = train(backend, trial, &found);
    if (status == HM_OK && expected.model)
        status = compare_outcomes(found, expected, trial->data->rows);
    release(found);
    hm_backend_close(backend);
    if (status != HM_OK)
        return HM_FAIL(status, "%s, %u threads: %s", hm_isa_name(isa), threads, hm_last_error());
    return HM_OK;
}

static hm_status check_shape(const hm_isa_list *list, shape s, uint64_t number)
{
    hm_data *data = NULL;
    hm_trial trial;
    hm_transcript *transcript = NULL;
    hm_backend *reference = NULL;
    outcome expected = {0};
    const bool brief = number < CORNER_COUNT && getenv("BRIEF_EQUALITY");
    hm_status status = make_trial(s, number, &data, &trial);
    trial.options.updates = brief ? 2 : 4;
    if (status == HM_OK)
        status = hm_transcript_record(&trial, &transcript);
    if (status == HM_OK)
        status = hm_reference_open(&reference);
    if (status == HM_OK && !brief)
        status = train(reference, &trial, &expected);
    for (size_t i = 0; status == HM_OK && i < list->count * THREAD_COUNTS; i++)
        if (getenv("THOROUGH") || (number + i) % THREAD_COUNTS == 0)
            status = check_backend(list->isas[i / THREAD_COUNTS], THREADS[i % THREAD_COUNTS],
                                   &trial, transcript, expected);
    release(expected);
    hm_backend_close(reference);
    hm_transcript_free(transcript);
    hm_data_free(data);
    return status;
}

int main(int count, char **arguments)
{
    const long usual = getenv("BRIEF_EQUALITY") ? 8 : 24;
    const long cases = CORNER_COUNT + (count > 1 ? strtol(arguments[1], NULL, 10) : usual);
    hm_isa_list list;
    if (hm_cpu_find_isas(&list) != HM_OK) {
        printf("Bail out! %s\n", hm_last_error());
        return EXIT_FAILURE;
    }
    printf("1..%ld\n", cases);
    for (size_t i = 0; i < list.count; i++)
        printf("# with %s\n", hm_isa_name(list.isas[i]));
    bool all_equal = true;
    for (long i = 0; i < cases; i++) {
        const shape s = i < CORNER_COUNT ? CORNERS[i] : random_shape(i);
        const bool equal = check_shape(&list, s, i) == HM_OK;
        printf("%s %ld - %ux%u, %u rows of %u bits, batch %u, %u chains, k %u, rate %.2g, groups "
               "of %u\n",
               equal ? "ok" : "not ok", i + 1, s.visible, s.hidden, s.rows, s.depth, s.batch,
               s.chains, s.k, s.rate, s.widest);
        if (!equal)
            printf("# %s\n", hm_last_error());
        fflush(stdout);
        all_equal &= equal;
    }
    return all_equal ? EXIT_SUCCESS : EXIT_FAILURE;
}
