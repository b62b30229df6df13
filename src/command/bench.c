/* harmonium bench */
#include "console.h"
#include "workloads.h"

#include <stdlib.h>

enum { TIMINGS = 5, WARMING = 3 };
static const double TIMING_SECONDS = .15;

static hm_status time_updates(hm_trainer *trainer, uint64_t count, double *seconds)
{
    const uint64_t end = hm_trainer_updates_done(trainer) + count;
    const double start = seconds_now();
    while (hm_trainer_updates_done(trainer) < end)
        TRY(hm_trainer_advance(trainer, end - hm_trainer_updates_done(trainer)));
    *seconds = seconds_now() - start;
    return HM_OK;
}

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first;
    const double b = *(const double *)second;
    return (a > b) - (a < b);
}

static hm_status median_update_seconds(hm_trainer *trainer, double *median)
{
    /* The first update may build kernels, and so may a job that turns out to go on. The others warm
     * the device up and size a timing. */
    double seconds = 0;
    TRY(time_updates(trainer, 1, &seconds));
    uint64_t count = 1;
    for (int long_ones = 0; long_ones < WARMING; count *= long_ones ? 1 : 2) {
        TRY(time_updates(trainer, count, &seconds));
        long_ones = seconds >= TIMING_SECONDS / 2 ? long_ones + 1 : 0;
    }
    count = 1 + (uint64_t)((double)count * TIMING_SECONDS / seconds);

    double timings[TIMINGS];
    for (size_t i = 0; i < TIMINGS; i++)
        TRY(time_updates(trainer, count, &timings[i]));
    qsort(timings, TIMINGS, sizeof *timings, compare_doubles);
    *median = timings[TIMINGS / 2] / (double)count;
    return HM_OK;
}

static hm_status measure(const invocation *call, const workload *job, hm_trainer *trainer,
                         json_t **results)
{
    const char *device = hm_trainer_device(trainer);
    const char *kernel = hm_trainer_kernel(trainer);
    char shape[VALUE_SIZE];
    describe_workload(job, shape, sizeof shape);
    note("Timing %s: %s", job->name, shape);
    double seconds = 0;
    TRY(median_update_seconds(trainer, &seconds));
    if (call->flags[FLAG_JSON])
        append_json(results, json_pack("{ss ss ss sf}", "workload", job->name, "device", device,
                                       "kernel", kernel, "us_per_update", 1e6 * seconds));
    else
        print_result("%-8s%12.1f us per update (device: %s, kernel: %s)", job->name, 1e6 * seconds,
                     device, kernel);
    return HM_OK;
}

static hm_status bench(const invocation *call, const workload *job, json_t **results)
{
    workload_run run;
    hm_status status = start_workload(call, job, &run);
    if (status == HM_OK)
        status = measure(call, job, run.trainer, results);
    end_workload(&run);
    return status;
}

static hm_status bench_all(const invocation *call, json_t **results)
{
    const workload *job = NULL;
    for (size_t i = 0; i < call->operand_count; i++) /* a mistyped name fails at once */
        TRY(find_workload(call->operands[i], &job));
    for (size_t i = 0; i < call->operand_count; i++) {
        TRY(find_workload(call->operands[i], &job));
        TRY(bench(call, job, results));
    }
    for (size_t i = 0; !call->operand_count && (job = workload_at(i)); i++)
        if (job->by_default)
            TRY(bench(call, job, results));
    return HM_OK;
}

static hm_status run(verb_job *job)
{
    json_t *results = json_array();
    hm_status status = bench_all(job->call, &results);
    if (status == HM_OK && job->call->flags[FLAG_JSON])
        status = print_json(json_pack("{sO}", "results", results));
    json_decref(results);
    return status;
}

static void print_workloads(void)
{
    puts("\nWorkloads (* runs when none is named):");
    for (size_t i = 0; workload_at(i); i++) {
        char shape[VALUE_SIZE];
        describe_workload(workload_at(i), shape, sizeof shape);
        printf("  %c %-10s%s\n", workload_at(i)->by_default ? '*' : ' ', workload_at(i)->name,
               shape);
    }
}

const verb bench_verb = {
    .name = "bench",
    .usage = "[WORKLOAD...] [OPTIONS]",
    .summary = "time one training update on standard workloads",
    .description =
        "Trains on generated data just as train does, and prints the median microseconds\n"
        "per update. The default workloads are sized for a GPU; on a CPU, start with\n"
        "tiny or classic.\n",
    .print_details = print_workloads,
    .examples = "  harmonium bench --device gpu\n"
                "  harmonium bench tiny classic --kernel tiled --json\n",
    .operands = {0, SIZE_MAX},
    .flags = {[FLAG_CENTERING] = true, [FLAG_GREY] = true},
    .groups = HM_OPTIONS_DEVICE,
    .run = run,
};
