/* The training of one RBM: a model of one layer, or one layer of a stack. */
#ifndef HM_TRAIN_LEARNER_H
#define HM_TRAIN_LEARNER_H

#include "infer/rows.h"
#include "sampling/batches.h"
#include "sampling/chains.h"
#include "sampling/imputer.h"
#include "sampling/replicas.h"
#include "train/damping.h"
#include "train/trajectory.h"
#include "train/variance.h"

enum { HM_STATE_BUFFERS = 16 };

struct hm_learner {
    hm_backend *backend;
    const hm_data *data;
    hm_data plain;      /* what that points to: the caller's, without gains */
    hm_options options; /* derived values filled in */
    size_t layer;       /* its place in a stack, which gives it random numbers of its own */
    hm_rbm rbm;
    float *visible_mean; /* as in hm_layer */
    hm_share shares[2];  /* by phase: this rank's rows of a full batch, and its chains */
    hm_gathering gathering;
    uint64_t *ends; /* the gathering's, on the host */
    hm_imputer imputer;
    hm_run run;
    hm_replicas replicas;
    hm_trajectory *trajectory; /* NULL with other methods */
    hm_variance *variance;     /* NULL unless it is learned */
    hm_statistics statistics;
    hm_damping damping;
    hm_penalty penalty;   /* without buffers if there is none */
    hm_gradient gradient; /* only for those two */
    hm_buffer half_sums;  /* as in hm_reshaping_job, if the hidden units have shapes */
    uint64_t done;

    hm_step *steps;       /* of the gathered batches */
    uint32_t capacity;    /* the most batches that are gathered at once */
    uint32_t longest_run; /* in updates */
    uint32_t run_length;  /* follows the device's speed */
    hm_buffer snapshot[HM_STATE_BUFFERS];
};

typedef struct {
    const char *name; /* checkpoints use it too, so it never changes */
    hm_buffer buffer;
    enum { HM_STATES, HM_VALUES, HM_GENERATORS, HM_PARAMETERS, HM_WEIGHTS, HM_FACTORS } kind;
    int side;  /* whose units its rows hold */
    int phase; /* whose lanes they are, of states and generators */
} hm_named_buffer;

/* What the training will ask of a back end. It looks at the data's shape alone. */
hm_job hm_learner_job(const hm_data *data, const hm_options *given);

/* Refuses planned options that cannot be followed for such data. */
hm_status hm_learner_check(const hm_data *data, const hm_options *options);

/* The back end stays the caller's, and `data` must outlive the learner. hm_learner_release must
 * follow, whatever this returns. */
hm_status hm_learner_init(hm_learner *learner, hm_backend *backend, const hm_data *data,
                          const hm_options *options, size_t layer);
void hm_learner_release(hm_learner *learner);

/* All that one update hands to the next, besides the grid's step. A buffer that this training
 * does without has size 0. */
void hm_learner_state(const hm_learner *learner, hm_named_buffer state[HM_STATE_BUFFERS]);

/* Has the batches come from these rows, of the data's shape. They must outlive the learner. */
hm_status hm_learner_take_rows(hm_learner *learner, const hm_data *rows);

/* The temperatures that a phase's lanes are repeated for; 1 without tempering. */
uint32_t hm_learner_rungs(const hm_learner *learner, int phase);

/* Whether each update gathers its own batch. */
static inline bool hm_gathers_singly(const hm_learner *learner)
{
    return learner->data->missing || learner->variance || hm_both_real(&learner->rbm);
}

/* Gathers the batches of `count` updates, at most `capacity`, and schedules those in `run`. */
void hm_learner_prepare(hm_learner *learner, uint64_t first, uint32_t count);
/* Makes one run of at most `limit` updates, and of at least one if any is left. */
hm_status hm_learner_advance(hm_learner *learner, uint64_t limit);

/* The layer so far, as a model of its own. */
hm_status hm_learner_model(const hm_learner *learner, hm_model **model);

/* As the hm_trainer functions of these names, for rows of the layer's own visible units. */
hm_status hm_learner_free_energy(const hm_learner *learner, hm_rows rows, double *mean);
hm_status hm_learner_pseudo_likelihood(const hm_learner *learner, hm_rows rows, double *mean);

#endif
