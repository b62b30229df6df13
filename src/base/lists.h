/* Training options with a value for each layer of a stack, as in "500,500,2000". */
#ifndef HM_BASE_LISTS_H
#define HM_BASE_LISTS_H

#include "base/options.h"

/* How many layers the option "hidden" lists. */
size_t hm_listed_layers(const hm_options *options);
/* Fails unless each list has `count` values. `task` completes "but ... 3 layers". */
hm_status hm_check_lists(const hm_options *options, size_t count, const char *task);
/* For what runs no stack's training. */
hm_status hm_refuse_lists(const hm_options *options);

/* One layer's options, without lists. A list that is too short leaves its option open. */
hm_options hm_layer_options(const hm_options *options, size_t layer);
/* The reverse, with lists only where the layers differ. What is no training option comes from the
 * first. `joined` is none of the layers. */
void hm_join_options(const hm_options *layers, size_t count, hm_options *joined);

/* ---- Between options.c and lists.c. Options go by their index in hm_option_at. ---- */

/* Gives an option one value, or its default for NULL, whatever it may clash with. */
hm_status hm_assign_option(hm_options *options, size_t index, const char *value);
/* The same for a list. */
hm_status hm_assign_list(hm_options *options, size_t index, const char *list);
/* Of the first layer, and of every layer. */
hm_status hm_check_clashes(const hm_options *options);
hm_status hm_check_layer_clashes(const hm_options *options);

#endif
