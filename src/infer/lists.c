#include "infer/lists.h"

enum { RUN = 64 }; /* hidden units at a time */

static inline void multiply_run(const hm_multiplication *job, const uint64_t *cells, size_t count,
                                uint32_t row, uint32_t first)
{
    const hm_dense_shape *shape = &job->shape;
    const uint32_t width = shape->columns - first < RUN ? shape->columns - first : RUN;
    const hm_range range = hm_range_at(shape->right.scale);
    int64_t sums[RUN] = {0};
    for (size_t i = 0; i < count; i++) {
        const float *weights = (const float *)job->right.handle +
                               hm_place(shape->right, hm_listed_column(cells[i]), first);
        const int32_t level = (int32_t)hm_listed_level(cells[i]);
        for (size_t h = 0; h < width; h++)
            sums[h] += (int64_t)level * hm_round_into(range, weights[h]);
    }
    if (hm_keeps_sums(shape)) {
        for (size_t h = 0; h < width; h++)
            ((int64_t *)job->outputs.handle)[hm_sum_place(shape, row, first + h)] = sums[h];
        return;
    }
    float *outputs = (float *)job->outputs.handle + (size_t)row * shape->pitch + first;
    for (size_t h = 0; h < width; h++)
        outputs[h] = (float)sums[h];
    hm_finish_forward(shape, hm_host_arrays(job), hm_sum_unit(hm_range_at(HM_LEVEL_ONE), range),
                      hm_strip_at(shape, row, first, width), outputs);
}

static inline void multiply(const hm_multiplication *job, hm_rows rows)
{
    const uint64_t *lists = rows.data->lists;
    for (uint32_t i = 0; i < job->shape.rows; i++) {
        const uint64_t *bounds = lists + hm_row_at(rows, i);
        for (uint32_t first = 0; first < job->shape.columns; first += RUN)
            multiply_run(job, lists + bounds[0], bounds[1] - bounds[0], i, first);
    }
}

#ifdef __x86_64__ /* where fmaf is otherwise a call */
__attribute__((target("avx2,fma"), flatten)) static void
multiply_by_avx2(const hm_multiplication *job, hm_rows rows)
{
    multiply(job, rows);
}
#endif

void hm_multiply_lists(const hm_multiplication *job, hm_rows rows)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        multiply_by_avx2(job, rows);
        return;
    }
#endif
    multiply(job, rows);
}

double hm_listed_energy(const hm_data *data, size_t row, const float *biases)
{
    const uint64_t *lists = data->lists;
    double energy = 0;
    for (uint64_t i = lists[row]; i < lists[row + 1]; i++)
        energy -= (double)biases[hm_listed_column(lists[i])] * hm_listed_level(lists[i]);
    return energy / HM_LEVEL_ONE;
}
