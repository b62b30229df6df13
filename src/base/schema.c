#include "base/schema.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

hm_status hm_schema_allocate(hm_schema *schema, size_t name_count, size_t left_out_count)
{
    schema->names = hm_allocate(name_count, sizeof *schema->names, "the columns' names");
    schema->left_out = hm_allocate(left_out_count, sizeof *schema->left_out, "the columns");
    if (!schema->names || !schema->left_out)
        return HM_ERROR_MEMORY;
    schema->name_count = name_count;
    schema->left_out_count = left_out_count;
    return HM_OK;
}

hm_status hm_schema_set_name(hm_schema *schema, size_t unit, const char *name)
{
    const size_t size = strlen(name) + 1;
    schema->names[unit] = hm_allocate(size, 1, "a column's name");
    if (!schema->names[unit])
        return HM_ERROR_MEMORY;
    memcpy(schema->names[unit], name, size);
    return HM_OK;
}

hm_status hm_schema_copy(const hm_schema *schema, hm_schema *copy)
{
    *copy = (hm_schema){.indices = schema->indices};
    HM_TRY(hm_schema_allocate(copy, schema->name_count, schema->left_out_count));
    for (size_t i = 0; i < schema->name_count; i++)
        HM_TRY(hm_schema_set_name(copy, i, schema->names[i]));
    for (size_t i = 0; i < schema->left_out_count; i++)
        copy->left_out[i].number = schema->left_out[i].number;
    return HM_OK;
}

void hm_schema_release(hm_schema *schema)
{
    for (size_t i = 0; i < schema->name_count; i++)
        free(schema->names[i]);
    for (size_t i = 0; i < schema->left_out_count; i++)
        free((char *)schema->left_out[i].name);
    free(schema->names);
    free(schema->left_out);
}
