/* Asking for much memory. Linux grants more than it has and kills the process that uses it, so a
 * large size is first compared with what is available. */
#ifndef HM_BASE_MEMORY_H
#define HM_BASE_MEMORY_H

#include "harmonium.h"

/* Fails, naming `what` and both sizes, unless `size` further bytes are available. */
hm_status hm_check_memory(double size, const char *what);

/* Makes room for `count` items in a growing array, given the address of its pointer. New room is
 * not cleared. After a failure the array is as it was. */
hm_status hm_reserve(void *array, size_t *capacity, size_t count, size_t size, const char *what);

#endif
