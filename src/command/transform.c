/* harmonium transform */
#include "command.h"
#include "console.h"
#include "files.h"
#include "matrix.h"

#include <stdlib.h>

/* A block of rows is bounded in memory, and in work so that progress and Ctrl-C stay prompt. */
enum { BLOCK_VALUES = 1 << 21, BLOCK_ROWS = 4096 };

typedef struct {
    hm_model *model;
    hm_data *data;
    hm_engine *engine;
    size_t rows, hidden;
    matrix_format format;
} transformation;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* `block` holds [block_rows][hidden] values. */
static hm_status write_blocks(const transformation *job, hm_output *output, float *block,
                              size_t block_rows)
{
    TRY(write_matrix_header(output, job->format, job->rows, job->hidden));
    progress work = start_progress("row", job->rows);
    for (size_t first = 0; first < job->rows; first += block_rows) {
        const size_t count = smaller(block_rows, job->rows - first);
        TRY(hm_engine_transform(job->engine, job->data, first, count, block));
        TRY(write_matrix_rows(output, job->format, block, count, job->hidden));
        if (interrupted())
            return FAIL(HM_ERROR_IO, "interrupted");
        show_progress(&work, first + count);
    }
    return hm_output_commit(output);
}

static hm_status write_probabilities(const transformation *job, const char *path)
{
    const size_t block_rows = smaller(BLOCK_ROWS, BLOCK_VALUES / job->hidden);
    float *block = calloc(block_rows * job->hidden, sizeof *block);
    if (!block)
        return OUT_OF_MEMORY();
    hold_signals(path);
    hm_output *output = NULL;
    hm_status status = hm_output_create(path, &output);
    if (status == HM_OK)
        status = write_blocks(job, output, block, block_rows);
    hm_output_free(output);
    release_signals();
    free(block);
    return status;
}

static hm_status transform(const invocation *call, transformation *job)
{
    const char *path = output_path(call);
    TRY(choose_matrix_format(path, &job->format));
    TRY(check_output(call));
    TRY(hm_model_load(call->operands[0], &job->model));
    TRY(hm_data_read(call->operands[1], call->options, job->model, &job->data));
    job->rows = hm_data_rows(job->data);
    job->hidden = hm_model_hidden(job->model, hm_model_layers(job->model) - 1);
    TRY(hm_engine_create(job->model, call->options, job->rows, &job->engine));

    const char *device = hm_engine_device(job->engine);
    const char *kernel = hm_engine_kernel(job->engine);
    note("Transforming %zu rows (device: %s, kernel: %s)", job->rows, device, kernel);
    const double start = seconds_now();
    TRY(write_probabilities(job, path));
    const double seconds = seconds_now() - start;
    note("Wrote %zu x %zu probabilities to %s in %.2f s", job->rows, job->hidden, path, seconds);
    if (!call->flags[FLAG_JSON])
        return HM_OK;
    return print_json(json_pack("{ss ss sI sI sf}", "device", device, "kernel", kernel, "rows",
                                (json_int_t)job->rows, "columns", (json_int_t)job->hidden,
                                "seconds", seconds));
}

static hm_status run(const invocation *call)
{
    transformation job = {0};
    const hm_status status = transform(call, &job);
    hm_engine_free(job.engine);
    hm_data_free(job.data);
    hm_model_free(job.model);
    return status;
}

const verb transform_verb = {
    .name = "transform",
    .usage = "MODEL DATA -o OUT [OPTIONS]",
    .summary = "compute each row's hidden probabilities",
    .description = "Writes the probability that each hidden unit is on, for each row of DATA.\n"
                   "OUT ends in .npy or .csv; standard output gets CSV.\n"
                   "DATA is read with the model's own scale and threshold.\n",
    .examples = "  harmonium transform model.safetensors test.idx.gz -o features.npy\n"
                "  head -n 3 rows.csv | harmonium transform model.safetensors - -o -\n",
    .least_operands = 2,
    .most_operands = 2,
    .flags = {[FLAG_OUTPUT] = true},
    .groups = HM_OPTIONS_DATA | HM_OPTIONS_DEVICE,
    .run = run,
};
