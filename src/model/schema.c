#include "model/schema.h"

#include "base/error.h"
#include "base/groups.h"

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

char *hm_copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    char *copy = hm_allocate(size, 1, "a name");
    return copy ? memcpy(copy, text, size) : NULL;
}

hm_status hm_schema_set_name(hm_schema *schema, size_t column, const char *name)
{
    schema->names[column] = hm_copy_text(name);
    return schema->names[column] ? HM_OK : HM_ERROR_MEMORY;
}

hm_status hm_schema_make_gaussian(hm_schema *schema, size_t units, double step)
{
    schema->means = hm_allocate(units, sizeof *schema->means, "the columns' means");
    schema->deviations = hm_allocate(units, sizeof *schema->deviations, "the columns' deviations");
    if (!schema->means || !schema->deviations)
        return HM_ERROR_MEMORY;
    for (size_t unit = 0; unit < units; unit++)
        schema->deviations[unit] = 1;
    schema->kind = schema->group_count ? HM_VISIBLE_MIXED : HM_VISIBLE_GAUSSIAN;
    schema->unit_count = units;
    schema->step = step;
    return HM_OK;
}

hm_status hm_schema_make_categorical(hm_schema *schema, size_t units, size_t groups)
{
    schema->group_starts = hm_allocate(groups + 1, sizeof *schema->group_starts, "the columns");
    schema->categories = hm_allocate(units, sizeof *schema->categories, "the categories");
    if (!schema->group_starts || !schema->categories)
        return HM_ERROR_MEMORY;
    schema->kind = HM_VISIBLE_CATEGORICAL;
    schema->unit_count = units;
    schema->group_count = groups;
    schema->group_starts[groups] = (uint32_t)units;
    return HM_OK;
}

hm_status hm_schema_add_spreads(hm_schema *schema, double step)
{
    schema->spreads = hm_allocate(schema->unit_count, sizeof(double), "the columns' deviations");
    if (!schema->spreads)
        return HM_ERROR_MEMORY;
    memcpy(schema->spreads, schema->deviations, schema->unit_count * sizeof(double));
    schema->spread_step = step;
    return HM_OK;
}

hm_status hm_schema_copy_units(const hm_schema *schema, hm_schema *copy)
{
    const size_t units = schema->unit_count;
    if (schema->group_count) {
        HM_TRY(hm_schema_make_categorical(copy, units, schema->group_count));
        memcpy(copy->group_starts, schema->group_starts,
               schema->group_count * sizeof *copy->group_starts);
        for (size_t unit = 0; unit < units; unit++) {
            const char *category = schema->categories[unit];
            if (category && !(copy->categories[unit] = hm_copy_text(category)))
                return HM_ERROR_MEMORY;
        }
    }
    if (schema->means) {
        HM_TRY(hm_schema_make_gaussian(copy, units, schema->step));
        memcpy(copy->means, schema->means, units * sizeof *copy->means);
        memcpy(copy->deviations, schema->deviations, units * sizeof *copy->deviations);
    }
    if (schema->spreads) {
        HM_TRY(hm_schema_add_spreads(copy, schema->spread_step));
        memcpy(copy->spreads, schema->spreads, units * sizeof *copy->spreads);
    }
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
    return hm_schema_copy_units(schema, copy);
}

void hm_schema_release(hm_schema *schema)
{
    for (size_t i = 0; i < schema->name_count; i++)
        free(schema->names[i]);
    for (size_t i = 0; i < schema->left_out_count; i++)
        free((char *)schema->left_out[i].name);
    for (size_t i = 0; schema->categories && i < schema->unit_count; i++)
        free(schema->categories[i]);
    free(schema->categories);
    free(schema->group_starts);
    free(schema->means);
    free(schema->deviations);
    free(schema->spreads);
    free(schema->names);
    free(schema->left_out);
}

bool hm_schemas_agree(const hm_schema *a, const hm_schema *b)
{
    bool agree =
        a->kind == b->kind && a->group_count == b->group_count && !a->spreads == !b->spreads;
    for (size_t unit = 0; agree && a->kind == HM_VISIBLE_MIXED && unit < a->unit_count; unit++)
        agree = hm_kind_at(a, unit) == hm_kind_at(b, unit);
    for (size_t unit = 0; agree && a->spreads && unit < a->unit_count; unit++)
        agree = a->deviations[unit] == b->deviations[unit];
    return agree;
}

const char *hm_kind_name(hm_visible_kind kind)
{
    return hm_kinds[kind].name;
}

hm_visible_kind hm_schema_kind(const hm_schema *schema)
{
    return schema->kind;
}

size_t hm_schema_group(const hm_schema *schema, size_t unit)
{
    return schema->group_count ? hm_group_of(schema->group_starts, schema->group_count, unit)
                               : unit;
}

const char *hm_schema_category(const hm_schema *schema, size_t unit)
{
    return schema->categories && unit < schema->unit_count ? schema->categories[unit] : NULL;
}

double hm_schema_mean(const hm_schema *schema, size_t unit)
{
    return schema->means && unit < schema->unit_count ? schema->means[unit] : 0;
}

double hm_schema_deviation(const hm_schema *schema, size_t unit)
{
    return schema->deviations && unit < schema->unit_count ? schema->deviations[unit] : 1;
}

uint32_t hm_schema_level(const hm_schema *schema, size_t unit, double value)
{
    if (!hm_has_reals(schema))
        return value != 0;
    const double steps = (value - schema->means[unit]) / schema->deviations[unit] / schema->step;
    return (uint32_t)(HM_GAUSSIAN_ZERO +
                      rint(fmin(fmax(steps, -HM_GAUSSIAN_REACH), HM_GAUSSIAN_REACH)));
}
