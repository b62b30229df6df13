/* Putting models together from the layers of others. */
#ifndef HM_MODEL_STACK_H
#define HM_MODEL_STACK_H

#include "model/model.h"

/* Copies the first `count` layers, with the type, the options and the schema, but no classes. */
hm_status hm_model_copy(const hm_model *model, size_t count, hm_model **copy);
/* Puts a copy of `layer` on top. After a failure, only free the model. */
hm_status hm_model_append(hm_model *model, const hm_layer *layer);

/* The options that a stack's layer was trained with, and its size. */
hm_options hm_options_of_layer(const hm_model *model, size_t layer);
/* Makes a stack's options speak of the layers that it has. A checkpoint's list more. */
hm_status hm_model_fit_options(hm_model *model);

/* A CRC-32 of the parameters; 0 for NULL. */
uint32_t hm_stack_checksum(const hm_model *stack);

/* Fails for a fine-tuned network. `task` completes "cannot ...". */
hm_status hm_need_stack(const hm_model *model, const char *task);

#endif
