/* A model loaded onto a device. */
#ifndef HM_INFER_ENGINE_H
#define HM_INFER_ENGINE_H

#include "backend/rbm.h"

struct hm_engine {
    hm_backend *backend;
    hm_rbm rbm;
    hm_options options;
    hm_schema schema; /* the kind of the visible units, and what goes with it */
    float *base;      /* [visible]: the base biases of sampling and filling */
    uint64_t sampled; /* rows so far */
};

/* As hm_engine_create, for operations on `rows` rows, and `products` rows in all. */
hm_status hm_engine_open(const hm_model *model, const hm_options *options, uint32_t rows,
                         double products, hm_engine **engine);

#endif
