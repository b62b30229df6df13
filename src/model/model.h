/* A model on the host, as its file holds it. */
#ifndef HM_MODEL_MODEL_H
#define HM_MODEL_MODEL_H

#include "base/options.h"
#include "base/schema.h"

typedef struct {
    uint32_t visible, hidden;
    float *weight; /* [hidden][visible] */
    float *visible_bias, *hidden_bias;
} hm_layer;

struct hm_model {
    size_t layer_count;
    hm_layer *layers;
    hm_options options; /* that it was trained with, derived values filled in */
    hm_schema schema;   /* of its training data */
};

/* One layer with all parameters 0, and default options. */
hm_status hm_model_create(uint32_t visible, uint32_t hidden, hm_model **model);

/* Puts a further layer on top, with all parameters 0. After a failure, only free the model. */
hm_status hm_model_add_layer(hm_model *model, uint32_t hidden);

#endif
