/* A feed-forward network that learns by backpropagation. */
#ifndef HM_NETWORK_NETWORK_H
#define HM_NETWORK_NETWORK_H

#include "infer/dense.h"
#include "model/network.h"

typedef struct {
    hm_dense dense;
    hm_buffer velocities, squares; /* shaped like the weights; squares for Adam only */
    hm_values inputs;
    hm_buffer errors; /* float [rows][pitch]: how the loss falls with each output's input */
} hm_network_layer;

typedef struct {
    hm_backend *backend;
    uint32_t depth, rows; /* layers; and the most rows that pass at once */
    hm_share share;       /* with several ranks, this one's rows of a full batch */
    hm_network_layer *layers;
    hm_values outputs, targets;
    hm_values spare; /* with a queue, room for the next batch while the last is in use */
    uint32_t groups; /* of the outputs that are a softmax; or 0 */
    hm_buffer starts;
    hm_buffer amaxes; /* uint32: of each layer's errors, then of each one's weights */
    hm_buffer zeros;  /* for the first half of those */
} hm_network;

/* hm_network_release must follow, whatever this returns. */
hm_status hm_network_create(hm_backend *backend, const hm_model *model, uint32_t rows, bool adam,
                            hm_network *network);
void hm_network_release(hm_network *network);

/* Takes the first layer's inputs through `layers` layers, and returns where the results are. Those
 * of a softmax are its inputs. */
const hm_values *hm_network_forward(const hm_network *network, uint32_t rows, uint32_t layers);

/* The shares of the inputs, and of the sigmoid units between layers, that an update drops. */
typedef struct {
    uint64_t key;
    double inputs, hidden;
} hm_dropping;

/* That of a layer's inputs. The caller applies the first layer's. */
hm_dropout hm_input_dropout(const hm_network *network, hm_dropping dropping, uint32_t layer);

/* One update, towards the targets. The loss is the cross-entropy, or for linear outputs half the
 * squared error. With several ranks, inputs and targets are this rank's share of the step's rows.
 */
void hm_network_learn(const hm_network *network, hm_step step, hm_dropping dropping);

/* Waits for the updates, and fails with HM_ERROR_DIVERGED if a weight has grown beyond all use. */
hm_status hm_network_check(const hm_network *network);
/* Downloads the parameters into a model of the same shape. */
hm_status hm_network_read(const hm_network *network, hm_model *model);

#endif
