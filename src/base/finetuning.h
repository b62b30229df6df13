/* The options of a fine-tuning. It shares some with the training of RBMs, under other defaults. */
#ifndef HM_BASE_FINETUNING_H
#define HM_BASE_FINETUNING_H

#include "base/options.h"

bool hm_shapes_finetuning(const char *name);

/* These refuse options that would have no effect: on RBMs, and on a fine-tuning. */
hm_status hm_refuse_finetuning_options(const hm_options *given);
hm_status hm_check_finetuning_options(const hm_options *given);
/* With the defaults of a fine-tuning in place of the others. */
hm_options hm_finetuning_options(const hm_options *given);

#endif
