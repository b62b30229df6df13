/* The rows behind hm_option_at, for options.c. */
#ifndef HM_BASE_OPTION_TABLE_H
#define HM_BASE_OPTION_TABLE_H

#include "base/options.h"

typedef enum {
    HM_TAKES_COUNT,
    HM_TAKES_LONG_COUNT,
    HM_TAKES_REAL,
    HM_TAKES_SWITCH,
    HM_TAKES_WORD,
    HM_TAKES_OPTIONAL_WORD,
    HM_TAKES_TEXT,
    HM_TAKES_DEVICE,
} hm_option_type;

typedef struct {
    hm_option_info info;
    hm_option_type type;
    size_t offset;        /* of its field in hm_options */
    uint64_t least, most; /* of a count; one below `least` is not in effect */
    double low, high;     /* of a real; NAN is not in effect */
} hm_option_row;

extern const hm_option_row hm_option_table[];
extern const size_t hm_option_count;

#endif
