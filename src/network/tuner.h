/* A fine-tuning in progress: the work of an hm_trainer. */
#ifndef HM_NETWORK_TUNER_H
#define HM_NETWORK_TUNER_H

#include "network/examples.h"
#include "train/trainer.h"

typedef struct {
    hm_backend *backend;
    hm_options options; /* derived values filled in */
    hm_model *start;    /* the network as it began */
    hm_examples examples;
    hm_order order;
    hm_network network;
    uint32_t run_length; /* follows the device's speed */
} hm_tuner;

/* Chooses the network, the examples and the options. hm_tuner_release must follow. With `resuming`,
 * `model` is the network already. */
hm_status hm_tuner_plan(hm_tuner *tuner, const hm_model *model, const hm_data *data,
                        const hm_labels *labels, const hm_options *options, bool resuming);
/* Puts them on a back end, which stays the caller's. `unrolled` if the model was a stack. */
hm_status hm_tuner_begin(hm_tuner *tuner, hm_backend *backend, bool unrolled);
void hm_tuner_release(hm_tuner *tuner);

/* Makes the update of that number. */
void hm_tuner_update(hm_tuner *tuner, uint64_t update);

/* The index of the first of the largest values. */
size_t hm_largest(const float *values, size_t count);

/* As hm_training_kind has it. */
hm_status hm_tuner_diagnose(hm_trainer *trainer, const hm_model *model, hm_listener listener);

/* NULL if the trainer is of another kind. */
hm_tuner *hm_tuner_of(const hm_trainer *trainer);

#endif
