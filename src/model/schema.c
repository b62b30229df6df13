/* Metadata holds only strings, so each list is JSON inside a string. */
#include "model/schema.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define NAMES_KEY "column_names"
#define LEFT_OUT_KEY "columns_left_out"
#define INDICES_KEY "sparse_indices"

static const char *const index_names[HM_INDICES_COUNT] = {
    [HM_INDICES_LIBSVM_FROM_0] = "libsvm from 0",
    [HM_INDICES_LIBSVM_FROM_1] = "libsvm from 1",
    [HM_INDICES_FIMI] = "fimi",
};

/* Frees `list`, and returns whether all of its `count` items went in. */
static bool set_list(json_t *metadata, const char *key, json_t *list, size_t count)
{
    char *text = count && json_array_size(list) == count ? json_dumps(list, JSON_COMPACT) : NULL;
    const bool done = !count || (text && !json_object_set_new(metadata, key, json_string(text)));
    free(text);
    json_decref(list);
    return done;
}

hm_status hm_schema_write(const hm_schema *schema, json_t *metadata)
{
    json_t *names = json_array();
    json_t *numbers = json_array();
    for (size_t i = 0; i < schema->name_count; i++)
        json_array_append_new(names, json_string(schema->names[i]));
    for (size_t i = 0; i < schema->left_out_count; i++)
        json_array_append_new(numbers, json_integer((json_int_t)schema->left_out[i].number));
    bool done = set_list(metadata, NAMES_KEY, names, schema->name_count);
    done &= set_list(metadata, LEFT_OUT_KEY, numbers, schema->left_out_count);
    if (schema->indices)
        done &=
            !json_object_set_new(metadata, INDICES_KEY, json_string(index_names[schema->indices]));
    return done ? HM_OK : HM_FAIL(HM_ERROR_MEMORY, "out of memory for the model's metadata");
}

static hm_status invalid(const hm_safetensors *file, const char *key)
{
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s, metadata: %s does not fit the model; copy or train the model again",
                   file->path, key);
}

/* `*list` stays NULL if there is no such key. */
static hm_status get_list(const hm_safetensors *file, const char *key, json_t **list)
{
    const json_t *value = json_object_get(file->metadata, key);
    if (json_is_string(value))
        *list = json_loads(json_string_value(value), 0, NULL);
    return !value || json_is_array(*list) ? HM_OK : invalid(file, key);
}

static hm_status read_lists(const hm_safetensors *file, size_t units, json_t **names,
                            json_t **numbers, hm_schema *schema)
{
    HM_TRY(get_list(file, NAMES_KEY, names));
    HM_TRY(get_list(file, LEFT_OUT_KEY, numbers));
    if (*names && json_array_size(*names) != units)
        return invalid(file, NAMES_KEY);
    HM_TRY(hm_schema_allocate(schema, json_array_size(*names), json_array_size(*numbers)));
    for (size_t i = 0; i < schema->name_count; i++) {
        const char *name = json_string_value(json_array_get(*names, i));
        HM_TRY(name ? hm_schema_set_name(schema, i, name) : invalid(file, NAMES_KEY));
    }
    for (size_t i = 0, last = 0; i < schema->left_out_count; i++) {
        const size_t number = (size_t)json_integer_value(json_array_get(*numbers, i));
        if (number <= last || number > units + schema->left_out_count)
            return invalid(file, LEFT_OUT_KEY);
        last = schema->left_out[i].number = number;
    }
    return HM_OK;
}

hm_status hm_schema_read(const hm_safetensors *file, size_t units, hm_schema *schema)
{
    const char *indices = json_string_value(json_object_get(file->metadata, INDICES_KEY));
    for (hm_indices i = HM_INDICES_NONE + 1; indices && i < HM_INDICES_COUNT; i++)
        if (strcmp(indices, index_names[i]) == 0)
            schema->indices = i;
    if (indices && !schema->indices)
        return invalid(file, INDICES_KEY);
    json_t *names = NULL;
    json_t *numbers = NULL;
    const hm_status status = read_lists(file, units, &names, &numbers, schema);
    json_decref(numbers);
    json_decref(names);
    return status;
}
