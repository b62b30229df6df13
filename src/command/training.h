/* What `train` and `finetune` share: the loop over the updates, with its reports and checkpoints.
 */
#ifndef HM_COMMAND_TRAINING_H
#define HM_COMMAND_TRAINING_H

#include "checkpoints.h"

typedef struct {
    const invocation *call;
    hm_model *base;    /* the model to build on */
    hm_model *resumed; /* the checkpoint as a model */
    hm_data *data;
    hm_labels *labels; /* if they came from a file of their own */
    hm_trainer *trainer;
    curves watch;
    checkpoints plan;
} training;

typedef struct {
    hm_status (*prepare)(training *job); /* given `resumed`, reads the rest and makes the trainer */
    hm_status (*announce)(const training *job);
    curve_measure *measure;
    hm_status (*next_layer)(training *job);     /* for a stack */
    hm_status (*conclude)(const training *job); /* optional, once the model is saved */
} training_steps;

hm_status run_training(const invocation *call, const training_steps *steps);

/* Says which model is kept, if it is the best rather than the last. */
void note_best(const curves *watch);

#endif
