/* Writes a .npz file. It is put together in memory, since a zip archive's writer seeks back. */
#ifndef HM_MODEL_ARRAYS_H
#define HM_MODEL_ARRAYS_H

#include "harmonium.h"

typedef struct {
    void *zip;
    char *bytes;
    size_t size;
    bool failed;
} hm_arrays;

/* hm_arrays_close must follow, and reports any failure. */
void hm_arrays_open(hm_arrays *file);
/* `type` is NumPy's, such as "<f4". A vector has 0 columns, and a single number 0 rows too. */
void hm_arrays_add(hm_arrays *file, const char *name, const char *type, size_t rows, size_t columns,
                   const void *values);
hm_status hm_arrays_close(hm_arrays *file, const char *path);

#endif
