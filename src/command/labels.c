#include "labels.h"

#include "console.h"

hm_status find_labels(const invocation *call, flag which, const hm_data *data, hm_labels **own,
                      const hm_labels **labels)
{
    const char *path = call->flags[which];
    if (!path)
        return hm_data_labels(data, labels);
    char column[VALUE_SIZE] = "";
    if (hm_options_get(call->options, "label-column", column, sizeof column) != HM_OK || *column)
        return FAIL(HM_ERROR_USAGE,
                    "--%s and --label-column both give labels; keep one, or leave the column out "
                    "by --drop-columns",
                    flag_table[which].name);
    TRY(hm_labels_read(path, hm_data_rows(data), own));
    *labels = *own;
    return HM_OK;
}
