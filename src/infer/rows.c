#include "infer/rows.h"

#include "base/error.h"
#include "data/data.h"

#include <stdlib.h>

/* Rows pass through the device in blocks of about this many inputs or outputs. */
enum { BLOCK_CELLS = 1 << 20 };

typedef struct {
    size_t capacity;  /* rows */
    uint16_t *levels; /* [capacity][visible stride] */
    hm_projection projection;
} row_block;

hm_status hm_check_rows(const hm_rbm *rbm, hm_rows rows)
{
    const hm_data *data = rows.data;
    if (data->columns != rbm->units[HM_VISIBLE])
        return HM_FAIL(HM_ERROR_INPUT,
                       "the data has %u columns, but the model has %u visible units", data->columns,
                       rbm->units[HM_VISIBLE]);
    if (data->schema.kind != rbm->kind || data->schema.group_count != rbm->group_count)
        return HM_FAIL(
            HM_ERROR_INPUT,
            "the data was read for other visible units than the model's; read it with the model");
    if (rows.first > data->rows || rows.count > hm_ceil_div(data->rows - rows.first, rows.spacing))
        return HM_FAIL(HM_ERROR_USAGE, "%zu rows from row %zu on were asked for, but there are %u",
                       rows.count, rows.first, data->rows);
    return HM_OK;
}

static hm_status open_block(hm_backend *backend, const hm_rbm *rbm, hm_rows rows, bool sums,
                            row_block *block)
{
    HM_TRY(hm_check_rows(rbm, rows));
    const size_t stride = rbm->stride[HM_VISIBLE];
    const size_t hidden = rbm->units[HM_HIDDEN];
    const size_t fitting = hm_ceil_div(BLOCK_CELLS, stride > hidden ? stride : hidden);
    block->capacity = rows.count && rows.count < fitting ? rows.count : fitting;
    hm_projection *projection = &block->projection;
    projection->target = HM_HIDDEN;
    projection->levels =
        hm_buffer_allocate(backend, block->capacity * stride * sizeof(uint16_t), "the inputs");
    *(sums ? &projection->sums : &projection->probabilities) = hm_buffer_allocate(
        backend, block->capacity * hidden * (sums ? sizeof(int64_t) : sizeof(float)),
        "the outputs");
    HM_TRY(backend->status);
    block->levels = hm_allocate(block->capacity * stride, sizeof(uint16_t), "the inputs");
    return block->levels ? HM_OK : HM_ERROR_MEMORY;
}

static void close_block(hm_backend *backend, row_block *block)
{
    free(block->levels);
    hm_buffer_release(backend, &block->projection.levels);
    hm_buffer_release(backend, &block->projection.sums);
    hm_buffer_release(backend, &block->projection.probabilities);
}

/* Projects as many as fit of the rows after the first `done`, and returns how many. */
static size_t project_block(hm_backend *backend, const hm_rbm *rbm, hm_rows rows, size_t done,
                            row_block *block)
{
    const size_t count = rows.count - done < block->capacity ? rows.count - done : block->capacity;
    const size_t stride = rbm->stride[HM_VISIBLE];
    const uint32_t depth = rows.data->depth;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *cells = hm_data_row(rows.data, rows.first + (done + i) * rows.spacing);
        for (size_t column = 0; column < rbm->units[HM_VISIBLE]; column++)
            block->levels[i * stride + column] = (uint16_t)hm_level_at(cells, depth, column);
    }
    block->projection.rows = (uint32_t)count;
    backend->ops->write(backend, block->projection.levels, block->levels,
                        count * stride * sizeof(uint16_t));
    backend->ops->project(backend, rbm, &block->projection);
    return count;
}

hm_status hm_hidden_probabilities(hm_backend *backend, const hm_rbm *rbm, hm_rows rows,
                                  float *probabilities)
{
    const size_t hidden = rbm->units[HM_HIDDEN];
    row_block block = {0};
    hm_status status = open_block(backend, rbm, rows, false, &block);
    for (size_t done = 0; status == HM_OK && done < rows.count;) {
        const size_t count = project_block(backend, rbm, rows, done, &block);
        status = hm_read(backend, probabilities + done * hidden, block.projection.probabilities,
                         count * hidden * sizeof(float));
        done += count;
    }
    close_block(backend, &block);
    return status;
}

/* `biases` holds the visible ones, then the hidden ones. */
static double free_energy(const hm_rbm *rbm, const float *biases, const uint16_t *levels,
                          const int64_t *sums)
{
    const uint32_t visible = rbm->units[HM_VISIBLE];
    double energy = 0;
    for (uint32_t v = 0; v < visible; v++)
        energy -= (double)biases[v] * levels[v];
    energy /= HM_LEVEL_ONE;
    for (uint32_t h = 0; h < rbm->units[HM_HIDDEN]; h++)
        energy -= hm_softplus(hm_level_input(sums[h], rbm->step, biases[visible + h]));
    return energy;
}

static hm_status energies_by_block(hm_backend *backend, const hm_rbm *rbm, hm_rows rows,
                                   row_block *block, double *energies)
{
    const size_t visible = rbm->units[HM_VISIBLE];
    const size_t hidden = rbm->units[HM_HIDDEN];
    float *biases = hm_allocate(visible + hidden, sizeof *biases, "the biases");
    int64_t *sums = hm_allocate(block->capacity * hidden, sizeof *sums, "the outputs");
    hm_status status = HM_ERROR_MEMORY;
    if (biases && sums) {
        hm_read(backend, biases, rbm->sides[HM_VISIBLE], visible * sizeof *biases);
        status = hm_read(backend, biases + visible, rbm->sides[HM_HIDDEN], hidden * sizeof *biases);
    }
    for (size_t done = 0; status == HM_OK && done < rows.count;) {
        const size_t count = project_block(backend, rbm, rows, done, block);
        status = hm_read(backend, sums, block->projection.sums, count * hidden * sizeof *sums);
        for (size_t i = 0; i < count; i++)
            energies[done++] = free_energy(rbm, biases, block->levels + i * rbm->stride[HM_VISIBLE],
                                           sums + i * hidden);
    }
    free(biases);
    free(sums);
    return status;
}

hm_status hm_free_energies(hm_backend *backend, const hm_rbm *rbm, hm_rows rows, double *energies)
{
    if (rbm->kind == HM_VISIBLE_GAUSSIAN)
        return hm_gaussian_free_energies(backend, rbm, rows, energies);
    row_block block = {0};
    hm_status status = open_block(backend, rbm, rows, true, &block);
    if (status == HM_OK)
        status = energies_by_block(backend, rbm, rows, &block, energies);
    close_block(backend, &block);
    return status;
}

hm_status hm_mean_free_energy(hm_backend *backend, const hm_rbm *rbm, hm_rows rows, double *mean)
{
    double *energies = hm_allocate(rows.count, sizeof *energies, "the free energies");
    if (!energies)
        return HM_ERROR_MEMORY;
    const hm_status status = hm_free_energies(backend, rbm, rows, energies);
    double sum = 0;
    for (size_t i = 0; i < rows.count; i++)
        sum += energies[i];
    *mean = sum / (double)rows.count;
    free(energies);
    return status;
}
