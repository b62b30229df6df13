/* How a file's columns became visible units. Data carries it, and a model remembers it. */
#ifndef HM_BASE_SCHEMA_H
#define HM_BASE_SCHEMA_H

#include "harmonium.h"

/* How a sparse file that does not state its width numbered its columns. */
typedef enum {
    HM_INDICES_NONE,
    HM_INDICES_LIBSVM_FROM_0,
    HM_INDICES_LIBSVM_FROM_1,
    HM_INDICES_FIMI,
    HM_INDICES_COUNT,
} hm_indices;

/* All zero is a file without names whose columns were all kept. It owns the names, in UTF-8. */
typedef struct {
    char **names; /* one for each unit, or none */
    size_t name_count;
    hm_left_out_column *left_out; /* in the file's order; a model knows only their numbers */
    size_t left_out_count;
    hm_indices indices;
} hm_schema;

/* Copies what a model remembers. Release `copy` even after a failure. */
hm_status hm_schema_copy(const hm_schema *schema, hm_schema *copy);
void hm_schema_release(hm_schema *schema);

/* Makes room in an empty schema. */
hm_status hm_schema_allocate(hm_schema *schema, size_t name_count, size_t left_out_count);
hm_status hm_schema_set_name(hm_schema *schema, size_t unit, const char *name);

static inline const char *hm_schema_name(const hm_schema *schema, size_t unit)
{
    return unit < schema->name_count ? schema->names[unit] : NULL;
}

#endif
