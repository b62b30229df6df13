/* harmonium transform */
#include "rows.h"

static hm_status probabilities(const row_job *job, size_t first, size_t count, float *values)
{
    return hm_engine_transform(job->engine, job->data, first, count, values);
}

static hm_status transform(row_job *job)
{
    TRY(begin_rows(job));
    TRY(read_rows(job));
    job->columns = hm_model_hidden(job->model, hm_model_layers(job->model) - 1);
    TRY(open_engine(job, 1, "Transforming"));
    return write_rows(job, probabilities, "probabilities");
}

static hm_status run(const invocation *call)
{
    return run_row_job(call, transform);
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
