#include "figures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Bounds that keep measuring cheap beside training. */
enum { ENERGY_ROWS = 5000, LIKELIHOOD_ROWS = 1000, LOSS_ROWS = 2000 };

/* log Z cancels in the gap, which is how many nats likelier a training row is than a held-out one.
 */
static hm_status add_energies(const curves *watch, findings *found)
{
    double train = 0;
    double valid = 0;
    TRY(hm_trainer_free_energy(watch->trainer, watch->data, ENERGY_ROWS, &train));
    TRY(add_figure(found, "train_free_energy", train));
    if (!watch->valid)
        return HM_OK;
    TRY(hm_trainer_free_energy(watch->trainer, watch->valid, ENERGY_ROWS, &valid));
    snprintf(found->line, sizeof found->line, "free energy: train %.3f, valid %.3f, gap %.3f",
             train, valid, valid - train);
    TRY(add_figure(found, "valid_free_energy", valid));
    return add_figure(found, "gap", valid - train);
}

static hm_status add_likelihoods(const curves *watch, findings *found)
{
    double train = 0;
    TRY(hm_trainer_pseudo_likelihood(watch->trainer, watch->data, LIKELIHOOD_ROWS, &train));
    TRY(add_figure(found, "train_pseudo_likelihood", train));
    if (!watch->valid)
        return HM_OK;
    TRY(hm_trainer_pseudo_likelihood(watch->trainer, watch->valid, LIKELIHOOD_ROWS, &found->score));
    const size_t used = strlen(found->line);
    snprintf(found->line + used, sizeof found->line - used, "; valid pseudo-likelihood %.3f",
             found->score);
    return add_figure(found, "valid_pseudo_likelihood", found->score);
}

/* The pseudo-likelihood costs far more than the free energy. */
hm_status measure_rbm(const curves *watch, findings *found)
{
    TRY(add_energies(watch, found));
    const bool wanted = watch->call->flags[FLAG_LOG] || keeps_best(watch->call);
    return wanted ? add_likelihoods(watch, found) : HM_OK;
}

typedef struct {
    double loss, accuracy;
} result;

static hm_status add_result(findings *found, const char *rows, result r)
{
    char key[VALUE_SIZE];
    snprintf(key, sizeof key, "%s_%s", rows, isnan(r.accuracy) ? "squared_error" : "cross_entropy");
    TRY(add_figure(found, key, r.loss));
    snprintf(key, sizeof key, "%s_accuracy", rows);
    return isnan(r.accuracy) ? HM_OK : add_figure(found, key, r.accuracy);
}

hm_status measure_network(const curves *watch, findings *found)
{
    result train;
    result valid;
    TRY(hm_finetuning_measure(watch->trainer, NULL, NULL, LOSS_ROWS, &train.loss, &train.accuracy));
    TRY(add_result(found, "train", train));
    if (!watch->valid)
        return HM_OK;
    TRY(hm_finetuning_measure(watch->trainer, watch->valid, watch->valid_labels, SIZE_MAX,
                              &valid.loss, &valid.accuracy));
    if (isnan(valid.accuracy)) {
        found->score = -valid.loss;
        snprintf(found->line, sizeof found->line, "squared error: train %.4f, valid %.4f",
                 train.loss, valid.loss);
    } else {
        /* The loss only decides between equal accuracies. */
        found->score = valid.accuracy + 1e-10 / (1 + valid.loss);
        snprintf(found->line, sizeof found->line,
                 "accuracy: train %.4f, valid %.4f; cross-entropy: train %.4f, valid %.4f",
                 train.accuracy, valid.accuracy, train.loss, valid.loss);
    }
    return add_result(found, "valid", valid);
}
