/* Where a verb's labels come from: a file of their own, or a column of the data. */
#ifndef HM_COMMAND_LABELS_H
#define HM_COMMAND_LABELS_H

#include "command.h"

/* From the file of option `which`, or else from --label-column; NULL if there is neither. The
 * caller frees `*own`, which is NULL if the data owns them. */
hm_status find_labels(const invocation *call, flag which, const hm_data *data, hm_labels **own,
                      const hm_labels **labels);

#endif
