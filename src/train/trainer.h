/* A training in progress. */
#ifndef HM_TRAIN_TRAINER_H
#define HM_TRAIN_TRAINER_H

#include "backend/rbm.h"

enum { HM_STATE_BUFFERS = 9, HM_FINGERPRINT_SIZE = 96 };

struct hm_trainer {
    hm_backend *backend;
    const hm_data *data;
    hm_options options; /* derived values filled in */
    hm_rbm rbm;
    hm_gathering gathering;
    hm_run run;
    hm_statistics statistics;
    uint64_t done;

    hm_step *steps;      /* of the current run */
    uint32_t capacity;   /* the most updates in a run */
    uint32_t run_length; /* follows the device's speed */
    hm_buffer snapshot[HM_STATE_BUFFERS];

    char fingerprint[HM_FINGERPRINT_SIZE]; /* of the data, once a checkpoint has needed it */
    char *memo;                            /* of the checkpoint that it resumed from */
};

typedef struct {
    const char *name; /* checkpoints use it too, so it never changes */
    hm_buffer buffer;
    enum { HM_STATES, HM_GENERATORS, HM_PARAMETERS, HM_WEIGHTS } kind;
    int side; /* whose units its rows hold */
} hm_named_buffer;

/* As hm_trainer_create, on a back end that stays the caller's: hm_trainer_release must follow,
 * whatever this returns. */
hm_status hm_trainer_init(hm_trainer *trainer, hm_backend *backend, const hm_data *data,
                          const hm_options *options);
void hm_trainer_release(hm_trainer *trainer);

/* All that one update hands to the next, besides the grid's step. A buffer that this training
 * does without has size 0. */
void hm_trainer_state(const hm_trainer *trainer, hm_named_buffer state[HM_STATE_BUFFERS]);

/* Gathers the next `count` batches, at most `capacity`, and schedules their updates in `run`. */
void hm_trainer_prepare(hm_trainer *trainer, uint32_t count);

#endif
