/* Figures of the model so far, for learning curves. */
#include "base/error.h"
#include "data/data.h"
#include "evaluate/evaluate.h"
#include "train/trainer.h"

/* The pseudo-likelihood runs on the host, and is asked for many times. */
static const double MOST_FACTORS = 0x1p26;

static hm_status spaced_rows(const hm_trainer *trainer, const hm_data *data, size_t limit,
                             hm_rows *rows)
{
    if (!limit)
        return HM_FAIL(HM_ERROR_USAGE, "a mean needs at least one row");
    const size_t spacing = limit < data->rows ? hm_ceil_div(data->rows, limit) : 1;
    *rows = (hm_rows){data, 0, hm_ceil_div(data->rows, spacing), spacing};
    return hm_check_rows(&trainer->rbm, *rows);
}

hm_status hm_trainer_free_energy(hm_trainer *trainer, const hm_data *data, size_t limit,
                                 double *mean)
{
    hm_rows rows;
    HM_TRY(spaced_rows(trainer, data, limit, &rows));
    return hm_mean_free_energy(trainer->backend, &trainer->rbm, rows, mean);
}

hm_status hm_trainer_pseudo_likelihood(hm_trainer *trainer, const hm_data *data, size_t limit,
                                       double *mean)
{
    hm_rows rows;
    HM_TRY(spaced_rows(trainer, data, limit, &rows));
    *mean = -INFINITY;
    if (HM_GRID_LIMIT * trainer->rbm.step > HM_LARGEST_EVALUATED_WEIGHT)
        return HM_OK;
    hm_data *binary = NULL;
    hm_model *model = NULL;
    hm_status status = hm_binarise(rows, trainer->options.seed, &binary);
    if (status == HM_OK)
        status = hm_trainer_model(trainer, &model);
    if (status == HM_OK)
        status = hm_pseudo_likelihood(model->layers, binary, MOST_FACTORS, &trainer->options, mean);
    hm_model_free(model);
    hm_data_free(binary);
    return status;
}
