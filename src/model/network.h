/* What a fine-tuned network has that a stack lacks: its type, and a classifier's classes. */
#ifndef HM_MODEL_NETWORK_H
#define HM_MODEL_NETWORK_H

#include "model/model.h"
#include "model/safetensors.h"

/* A stack and its mirror image. */
enum { HM_MAX_NETWORK_LAYERS = 2 * HM_MAX_LAYERS };

/* Makes the model a classifier, and copies a name for each unit of its last layer. */
hm_status hm_model_set_classes(hm_model *model, const char *const *names);

/* ---- In the model's file ---- */

hm_status hm_network_write_metadata(const hm_model *model, json_t *metadata);
hm_status hm_network_read_type(const hm_safetensors *file, hm_model_type *type);
/* Once the model has its type and its layers: checks their shape, and reads the classes. */
hm_status hm_network_read_rest(const hm_safetensors *file, hm_model *model);

#endif
