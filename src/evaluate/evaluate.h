/* The parts of hm_evaluate. Data is binary and as wide as the model. */
#ifndef HM_EVALUATE_EVALUATE_H
#define HM_EVALUATE_EVALUATE_H

#include "infer/engine.h"
#include "infer/rows.h"

/* The side whose states are enumerated. */
static inline int hm_smaller_side(const hm_layer *layer)
{
    return layer->hidden < layer->visible ? HM_HIDDEN : HM_VISIBLE;
}

/* `layer` is the engine's own, as hm_rbm_read gives it. */
hm_status hm_enumerate_log_z(const hm_engine *engine, const hm_layer *layer, double *log_z);

typedef struct {
    double log_z, error; /* one standard error */
} hm_estimate;

/* Annealed importance sampling: from the data's base rates to the model, and back from its rows. */
hm_status hm_anneal_log_z(const hm_engine *engine, const hm_data *data, hm_estimate *forward,
                          hm_estimate *reverse);

/* A copy of the rows, with each grey cell sampled once. */
hm_status hm_binarise(hm_rows rows, uint64_t seed, hm_data **binary);

/* Weights up to this size keep the products of hm_pseudo_likelihood within a double's range. */
#define HM_LARGEST_EVALUATED_WEIGHT 600

/* The mean over the rows of the sum over the cells of log P(cell | the row's other cells). A cell
 * costs a factor for each hidden unit; beyond `most_factors`, each row gives an evenly spaced share
 * of its cells. It runs on the host, with the options' number of threads. */
hm_status hm_pseudo_likelihood(const hm_layer *layer, const hm_data *data, double most_factors,
                               const hm_options *options, double *mean);

#endif
