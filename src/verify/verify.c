/* Chooses the trials and the back ends of hm_verify. */
#include "backend/select.h"
#include "base/error.h"
#include "base/lists.h"
#include "data/data.h"
#include "data/lists.h"
#include "train/variance.h"
#include "verify/transcript.h"

#include <stdio.h>

enum { MAX_BACKENDS = HM_MAX_ISAS + 3, JOB_SIZE = 256 };

/* Enough to pass every kernel's loops twice, and still take only seconds on the reference. */
enum { USER_UPDATES = 4, USER_SWEEPS = 2, USER_CHAINS = 2 * HM_LANE };

typedef struct {
    hm_backend *backends[MAX_BACKENDS];
    size_t count;
    uint32_t compute_units;
    hm_verify_callback *callback;
    void *context;
    size_t differing;
} verification;

static hm_status open_cpu(verification *v, const hm_options *options)
{
    hm_isa_list list;
    HM_TRY(hm_cpu_find_isas(&list));
    for (size_t i = 0; i < list.count; i++)
        HM_TRY(hm_cpu_open(list.isas[i], hm_thread_count(options), &v->backends[v->count++]));
    return HM_OK;
}

static hm_status open_opencl(verification *v, const hm_options *options, const hm_cl_device *device)
{
    v->compute_units = device->compute_units;
    if (options->kernel == HM_KERNEL_TENSOR)
        HM_TRY(hm_need_tensor_cores(device));
    const hm_kernel last = hm_cl_has_tensor_cores(device) ? HM_KERNEL_TENSOR : HM_KERNEL_TILED;
    for (hm_kernel kernel = HM_KERNEL_REDUCE; kernel <= last; kernel++)
        if (options->kernel == HM_KERNEL_AUTO || options->kernel == kernel)
            HM_TRY(hm_cl_open(device, kernel, &v->backends[v->count++]));
    return HM_OK;
}

/* "auto" stands for all that it might train on: the CPU, and the GPU if there is one. */
static hm_status open_backends(verification *v, const hm_options *options)
{
    if (options->device.kind == HM_DEVICE_REFERENCE)
        return HM_FAIL(HM_ERROR_USAGE, "the reference is what other devices are held against; "
                                       "choose another --device");
    HM_TRY(hm_check_kernel_choice(options));
    if (options->device.kind == HM_DEVICE_CPU)
        return open_cpu(v, options);
    hm_cl_device device;
    if (options->device.kind != HM_DEVICE_AUTO || options->kernel != HM_KERNEL_AUTO) {
        HM_TRY(hm_find_opencl_device(options->device, &device));
        return open_opencl(v, options, &device);
    }
    HM_TRY(open_cpu(v, options));
    if (hm_find_opencl_device((hm_device_choice){HM_DEVICE_GPU, -1}, &device) == HM_OK)
        return open_opencl(v, options, &device);
    hm_note("checking only the CPU, as no GPU was found");
    return HM_OK;
}

static void describe(const hm_trial *trial, char job[JOB_SIZE])
{
    const hm_options *options = &trial->options;
    static const char *const METHODS[] = {"CD", "PCD", "PT", "trajectory"};
    const char *const kinds[] = {trial->data->depth == 1 ? "binary" : "grey", "Gaussian",
                                 "categorical", "mixed"};
    char method[32] = "fine-tuning";
    if (!trial->stages)
        snprintf(method, sizeof method, "%s-%u", METHODS[options->method], options->k);
    const hm_kind *hidden = &hm_kinds[hm_hidden_kind_of(options)];
    char features[32];
    snprintf(features, sizeof features, "%s hidden", hidden->name);
    const struct {
        bool holds;
        const char *name;
    } traits[] = {
        {options->centering, "centred"},
        {hidden->support == HM_REALS, features},
        {options->l1 > 0 || options->l1b > 0, "L1"},
        {options->learn_variance == HM_SWITCH_ON, "variances"},
        {options->damping > 0, "damped"},
        {options->optimizer == HM_OPTIMIZER_ADAM, "Adam"},
        {!isnan(options->sparsity), "sparse"},
        {options->dropout > 0, "dropout"},
        {options->hold_out > 0, "hold-out"},
        {trial->data->weights != NULL, "weighted"},
        {trial->data->missing != NULL, "incomplete"},
        {trial->data->lists != NULL, "sparse rows"},
    };
    int length = snprintf(job, JOB_SIZE, "%ux%u, batch %u, %s, %s", trial->data->columns,
                          options->hidden, options->batch, method, kinds[trial->data->schema.kind]);
    for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
        if (traits[i].holds)
            length += snprintf(job + length, JOB_SIZE - length, ", %s", traits[i].name);
}

static hm_status run_trial(verification *v, const hm_trial *trial)
{
    char job[JOB_SIZE];
    describe(trial, job);
    hm_transcript *transcript = NULL;
    hm_status status = hm_transcript_record(trial, &transcript);
    for (size_t i = 0; status == HM_OK && i < v->count; i++) {
        hm_backend *backend = v->backends[i];
        status = hm_transcript_compare(transcript, trial, backend);
        if (status != HM_OK && status != HM_ERROR_MISMATCH)
            break;
        const hm_verify_result result = {backend->device, backend->kernel, job,
                                         status == HM_OK ? NULL : hm_last_error()};
        v->differing += status != HM_OK;
        v->callback(&result, v->context);
        status = HM_OK;
    }
    hm_transcript_free(transcript);
    return status;
}

enum {
    PLAIN = 0,
    CENTRED = 1,
    SPARSE = 2,
    ADAM = 4,
    TEMPERED = 8,
    GAUSSIAN = 16,
    CATEGORICAL = 32,
    NETWORK = 64,
    DROPOUT = 128,
    DAMPED = 256,
    TRAJECTORY = 512,
    HELD_OUT = 1024,
    WEIGHTED = 2048,
    INCOMPLETE = 4096,
    PENALIZED = 8192,
    LINEAR = 16384, /* Gaussian hidden units */
    DRELU = 32768,
    MIXED = 65536, /* which learns its variances */
    LISTED = 131072,
    GAINS = 262144, /* learned variances */
    RARE = 524288,  /* a bit in 4,096 is 1 */
};

typedef struct {
    uint32_t visible, hidden, rows, batch;
    uint32_t chains; /* 0 for CD */
    uint32_t k, depth;
    unsigned traits;
    uint32_t updates;
} shape;

/* Makes random cells into values between -4 and 4. */
static hm_status make_gaussian(hm_data *data)
{
    for (size_t cell = 0; cell < (size_t)data->rows * data->columns; cell++)
        hm_set_level(data->cells, 16, cell, HM_GAUSSIAN_ZERO - 8192 + hm_hash(0, cell) % 16384);
    return hm_schema_make_gaussian(&data->schema, data->columns, 0x1p-11);
}

/* Groups of 1, 2, 3 and so on, and a last one with the rest. */
static hm_status make_categorical(hm_data *data)
{
    hm_schema *schema = &data->schema;
    const uint32_t groups = (uint32_t)sqrt(data->columns);
    HM_TRY(hm_schema_make_categorical(schema, data->columns, groups));
    for (uint32_t group = 0; group < groups; group++)
        schema->group_starts[group] = group * (group + 1) / 2;
    for (uint32_t unit = 0; unit < data->columns; unit++) {
        schema->categories[unit] = hm_copy_text("");
        if (!schema->categories[unit])
            return HM_ERROR_MEMORY;
    }
    memset(data->cells, 0, data->rows * data->row_bytes);
    for (size_t i = 0; i < (size_t)data->rows * groups; i++) {
        const uint32_t *start = schema->group_starts + i % groups;
        hm_set_level(data->cells + i / groups * data->row_bytes, 1,
                     start[0] + hm_hash(0, i) % (start[1] - start[0]), 1);
    }
    return HM_OK;
}

/* Each of the last group's units becomes a Gaussian column, and so does the first group. */
static hm_status make_mixed(hm_data *data)
{
    hm_schema *schema = &data->schema;
    const uint32_t groups = (uint32_t)sqrt(data->columns);
    const uint32_t rest = data->columns - groups * (groups - 1) / 2;
    HM_TRY(hm_schema_make_categorical(schema, data->columns, groups - 1 + rest));
    for (uint32_t group = 1; group < schema->group_count; group++)
        schema->group_starts[group] =
            schema->group_starts[group - 1] + (group < groups ? group : 1);
    HM_TRY(make_gaussian(data));
    for (uint32_t unit = 1; unit < data->columns - rest; unit++) {
        const size_t group = hm_schema_group(schema, unit);
        if (!(schema->categories[unit] = hm_copy_text("")))
            return HM_ERROR_MEMORY;
        for (size_t row = 0; row < data->rows; row++) {
            const bool on = unit == schema->group_starts[group] + hm_hash(row, group) % (group + 1);
            hm_set_level(data->cells + row * data->row_bytes, 16, unit,
                         hm_schema_level(schema, unit, on));
        }
    }
    return HM_OK;
}

/* Some are 0. */
static hm_status weigh_rows(hm_data *data)
{
    data->weights = hm_allocate(data->rows, sizeof *data->weights, "the rows' weights");
    for (size_t row = 0; data->weights && row < data->rows; row++)
        data->weights[row] = (double)((row + 1) * (row + 1) % 7) / 3;
    return data->weights ? HM_OK : HM_ERROR_MEMORY;
}

/* About one in ten. */
static hm_status hide_cells(hm_data *data)
{
    const hm_schema *schema = &data->schema;
    HM_TRY(hm_data_create(data->rows, data->columns, 1, &data->missing));
    for (size_t row = 0; row < data->rows; row++)
        for (size_t unit = 0; unit < data->columns; unit++) {
            uint8_t *cells = data->cells + row * data->row_bytes;
            if (hm_hash(row, hm_schema_group(schema, unit)) % 10)
                continue;
            hm_set_level(data->missing->cells + row * data->missing->row_bytes, 1, unit, 1);
            if (data->depth == 1)
                cells[unit / 8] &= ~(1U << unit % 8);
            else
                hm_set_level(cells, data->depth, unit, hm_has_reals(schema) ? HM_GAUSSIAN_ZERO : 0);
        }
    return HM_OK;
}

static hm_status give_traits(hm_data *data, unsigned traits)
{
    if (traits & (GAUSSIAN | CATEGORICAL))
        HM_TRY(traits & GAUSSIAN ? make_gaussian(data) : make_categorical(data));
    if (traits & MIXED)
        HM_TRY(make_mixed(data));
    if (traits & WEIGHTED)
        HM_TRY(weigh_rows(data));
    if (traits & LISTED)
        HM_TRY(hm_lists_from_cells(data));
    return traits & INCOMPLETE ? hide_cells(data) : HM_OK;
}

static void fill_cells(hm_data *data, shape s)
{
    const size_t spare_bits = data->row_bytes * 8 - (size_t)s.visible * s.depth;
    for (size_t i = 0; i < s.rows * data->row_bytes; i++) {
        const uint64_t bits = hm_hash(s.visible, i);
        data->cells[i] =
            (uint8_t)(s.traits & RARE ? (bits % 512 ? 0 : 1U << (bits >> 61)) : bits & bits >> 8);
        if ((i + 1) % data->row_bytes == 0)
            data->cells[i] >>= spare_bits;
    }
}

static hm_status run_shape(verification *v, shape s)
{
    hm_data *data = NULL;
    HM_TRY(hm_data_create(s.rows, s.visible, s.depth, &data));
    fill_cells(data, s);
    hm_trial trial = {data, hm_default_options(),
                      s.traits & NETWORK ? hm_run_network_stages : NULL};
    hm_options *options = &trial.options;
    options->hidden = s.hidden;
    options->batch = s.batch;
    options->method = s.chains ? HM_METHOD_PCD : HM_METHOD_CD;
    if (s.traits & TEMPERED)
        options->method = HM_METHOD_PT;
    if (s.traits & TRAJECTORY)
        options->method = HM_METHOD_TRAJECTORY;
    options->hold_out = s.traits & HELD_OUT ? .2 : NAN;
    options->chains = s.chains;
    options->k = s.k;
    options->centering = s.traits & CENTRED;
    options->damping = s.traits & DAMPED ? s.visible / 8 : 0;
    options->sparsity = s.traits & SPARSE ? .1 : NAN;
    options->optimizer = s.traits & ADAM ? HM_OPTIMIZER_ADAM : HM_OPTIMIZER_SGD;
    options->updates = s.updates;
    options->rate = s.traits & TRAJECTORY ? 1.5 : .02;
    options->dropout = s.traits & DROPOUT ? .3 : 0;
    options->input_dropout = s.traits & DROPOUT ? .1 : 0;
    options->l1 = s.traits & PENALIZED ? .01 : NAN;
    options->l1b = s.traits & PENALIZED ? .2 : NAN;
    hm_status status = HM_OK;
    if (s.traits & (LINEAR | DRELU))
        status = hm_options_set(options, "hidden-units", s.traits & DRELU ? "drelu" : "gaussian");
    if (s.traits & (MIXED | GAINS)) {
        options->learn_variance = HM_SWITCH_ON;
        options->given = UINT64_MAX; /* no default may change the trial */
    }
    if (status == HM_OK)
        status = give_traits(data, s.traits);
    if (status == HM_OK)
        status = run_trial(v, &trial);
    hm_data_free(data);
    return status;
}

/* Sizes beside every boundary of the kernels, with short batches and unequal phases. */
static hm_status run_shapes(verification *v)
{
    const uint32_t filling = 27 * v->compute_units + 71; /* makes the largest tiles worth using */
    const uint32_t wide = 13 * v->compute_units + 70;    /* likewise tiles of weights, packing */
    const uint32_t many = 73 * v->compute_units + 4; /* too many chains for the resident kernel */
    const shape shapes[] = {
        {1, 1, 1, 1, 0, 1, 1, PLAIN, 5},
        {37, 21, 13, 10, 10, 2, 8, CENTRED | SPARSE, 60},
        {513, 130, 150, 67, 0, 2, 1, CENTRED, 7},
        {1025, 511, 20, 9, 17, 1, 16, PLAIN, 4},
        {150, 75, 700, 555, 555, 2, 1, CENTRED, 3},
        {2100, 40, 100, 70, 70, 1, 8, PLAIN, 5},
        {70, filling, 300, 300, 0, 1, 1, CENTRED, 3},
        {130, 70, 9, 9, many, 3, 1, PLAIN, 2},
        {300, 170, 50, 37, 0, 40, 1, CENTRED, 3},
        {200, 130, 30, 30, 20, 60, 8, PLAIN, 2},
        {70000, 3, 5, 4, 0, 1, 1, CENTRED, 3},
        {300, wide, 137, 137, 0, 1, 1, PLAIN, 2},
        {70, 67, 23, 13, 13, 1, 1, SPARSE | ADAM, 6},
        {70, 21, 23, 13, 11, 2, 1, CENTRED | TEMPERED, 6},
        {300, 67, 50, 21, 30, 2, 1, CATEGORICAL | CENTRED, 5},
        {40, 21, 50, 37, 45, 3, 1, CATEGORICAL | CENTRED, 5},
        {9, 35, 23, 13, 0, 2, 1, CATEGORICAL | ADAM, 5},
        {40, 130, 9, 9, many, 1, 1, CATEGORICAL, 2},
        {160, 21, 23, 13, 11, 1, 1, CATEGORICAL, 2},
        {70, 21, 23, 13, 11, 1, 1, CATEGORICAL | TEMPERED | ADAM, 3},
        {300, 67, 50, 37, 0, 2, 16, GAUSSIAN | CENTRED | SPARSE, 5},
        {300, wide, 70, 70, 67, 1, 16, GAUSSIAN, 2},
        {37, 21, 23, 13, 11, 1, 16, GAUSSIAN | TEMPERED | ADAM, 4},
        {300, 128, 50, 21, 21, 2, 1, DAMPED | CENTRED | SPARSE, 5},
        {64, 21, 23, 13, 11, 1, 1, DAMPED | CATEGORICAL | TEMPERED, 3},
        {37, 67, 50, 37, 0, 1, 16, DAMPED | GAUSSIAN | CENTRED, 3},
        {70, 21, 23, 13, 11, 1, 8, WEIGHTED | INCOMPLETE | CENTRED | PENALIZED, 5},
        {37, 21, 23, 13, 0, 1, 16, WEIGHTED | INCOMPLETE | GAUSSIAN, 3},
        {70, 67, 23, 13, 11, 2, 1, DRELU | CATEGORICAL | PENALIZED | DAMPED | CENTRED | INCOMPLETE,
         5},
        {37, 21, 23, 13, 11, 1, 8, LINEAR | TEMPERED | ADAM | PENALIZED, 3},
        {23, 21, 43, 37, 11, 1, 16, MIXED | CENTRED | INCOMPLETE | TEMPERED, 25},
        {19, 21, 43, 37, 0, 1, 16, GAUSSIAN | LINEAR | GAINS | DAMPED | CENTRED | INCOMPLETE, 25},
        {531, 21, 23, 13, 11, 1, 1, LISTED | WEIGHTED | CENTRED, 5},
        {66000, 37, 13, 11, 0, 1, 1, LISTED | RARE, 2},
        {70, 21, 23, 13, 0, 1, 16, LISTED | DRELU, 3},
        /* Long enough for a GPU to play all its operations with one program. */
        {19, 9, 5, 5, 8, 20, 1, CATEGORICAL | DRELU | DAMPED | CENTRED, 300},
        /* So few rows are learned fast enough to freeze a rung on the way. */
        {67, 21, 7, 7, 24, 1, 1, TRAJECTORY | DAMPED | CENTRED | HELD_OUT, 87},
        {37, 35, 5, 3, 8, 2, 1, TRAJECTORY | CATEGORICAL | CENTRED | WEIGHTED | INCOMPLETE, 45},
        {19, 9, 5, 5, 16, 1, 16, TRAJECTORY | GAUSSIAN | DAMPED | CENTRED, 55},
        {12, 9, 21, 21, 8, 1, 16, TRAJECTORY | MIXED | DAMPED | CENTRED | WEIGHTED, 25},
        {19, 9, 5, 5, 8, 1, 1, TRAJECTORY | DRELU | CENTRED, 25},
        /* Real products go in tiles of 32 x 32, and blocks of 128 terms. A GPU shares the terms out
         * unless it has many tiles, as in the last three. */
        {1, 1, 1, 1, 0, 1, 1, NETWORK, 2},
        {31, 33, 40, 31, 0, 1, 1, NETWORK | DROPOUT, 4},
        {129, 32, 50, 33, 0, 1, 1, NETWORK | CATEGORICAL | ADAM | DROPOUT, 3},
        {64, 127, 140, 129, 0, 1, 16, NETWORK | GAUSSIAN | ADAM, 3},
        {37, 21, 23, 13, 0, 1, 8, NETWORK | LISTED | DROPOUT, 2},
        {9, 1500, 70, 67, 0, 1, 8, NETWORK | DROPOUT, 2},
        {1500, 67, 66, 65, 0, 1, 16, NETWORK | ADAM, 1},
        {300, wide, 67, 67, 0, 1, 8, NETWORK, 1},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        HM_TRY(run_shape(v, shapes[i]));
    return HM_OK;
}

static hm_status run_user_data(verification *v, const hm_data *data, const hm_options *options)
{
    hm_trial trial = {data, hm_plan_layer(data, options), NULL};
    trial.options.updates = options->updates ? options->updates : USER_UPDATES;
    if (!options->updates && trial.options.k > USER_SWEEPS)
        trial.options.k = USER_SWEEPS;
    if (!options->chains && trial.options.method == HM_METHOD_TRAJECTORY)
        trial.options.chains = USER_CHAINS;
    return run_trial(v, &trial);
}

hm_status hm_verify(const hm_data *data, const hm_options *options, hm_verify_callback *callback,
                    void *context)
{
    HM_TRY(hm_refuse_lists(options));
    verification v = {.callback = callback, .context = context};
    hm_status status = open_backends(&v, options);
    if (status == HM_OK)
        status = data ? run_user_data(&v, data, options) : run_shapes(&v);
    for (size_t i = 0; i < v.count; i++)
        hm_backend_close(v.backends[i]);
    if (status == HM_OK && v.differing)
        return HM_FAIL(HM_ERROR_MISMATCH,
                       "%zu runs differ from the reference; do not trust those kernels on this "
                       "device and driver",
                       v.differing);
    return status;
}
