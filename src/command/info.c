/* harmonium info */
#include "command.h"
#include "console.h"
#include "files.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A safetensors file starts with a length far below 2^32, in 8 bytes, and then JSON. No data format
 * does. A pipe counts as data, since looking into it would use it up. */
static bool is_model(const char *path)
{
    if (has_extension(path, ".safetensors"))
        return true;
    FILE *file = strcmp(path, "-") == 0 || is_stream(path) ? NULL : fopen(path, "rbe");
    if (!file)
        return false;
    char start[9];
    const bool matches =
        fread(start, sizeof start, 1, file) == 1 && memcmp(start + 4, "\0\0\0\0{", 5) == 0;
    fclose(file);
    return matches;
}

/* The options that the model's file holds, as strings. NULL if memory runs out. */
static json_t *remembered_options(const hm_model *model)
{
    json_t *options = json_object();
    for (size_t i = 0; hm_option_at(i); i++) {
        const char *name = hm_option_at(i)->name;
        char value[VALUE_SIZE];
        if (!(hm_option_at(i)->group & (HM_OPTIONS_TRAINING | HM_OPTIONS_DATA)))
            continue;
        if (hm_options_get(hm_model_options(model), name, value, sizeof value) != HM_OK ||
            (*value && json_object_set_new(options, name, json_string(value)) != 0)) {
            json_decref(options);
            return NULL;
        }
    }
    return options;
}

/* As a JSON string, so that no character in it can drive the terminal. */
static void print_name(const char *name)
{
    json_t *string = json_string(name);
    json_dumpf(string, stdout, JSON_ENCODE_ANY);
    json_decref(string);
}

static void print_names(const json_t *names)
{
    enum { SHOWN = 5 };
    const size_t count = json_array_size(names);
    for (size_t i = 0; i < count; i++) {
        if (i >= SHOWN && i + 1 < count)
            continue;
        const char *gap = i > SHOWN ? " ... " : ", ";
        fputs(i ? gap : "names      ", stdout);
        print_name(json_string_value(json_array_get(names, i)));
    }
    if (count)
        putchar('\n');
}

static hm_status describe_model(const hm_model *model, json_t *names, bool as_json)
{
    json_t *options = remembered_options(model);
    if (!options)
        return OUT_OF_MEMORY();
    if (as_json) {
        json_t *layers = json_array();
        for (size_t i = 0; i < hm_model_layers(model); i++)
            append_json(&layers,
                        json_pack("{sI sI}", "visible", (json_int_t)hm_model_visible(model, i),
                                  "hidden", (json_int_t)hm_model_hidden(model, i)));
        return print_json(json_pack("{ss so so sO*}", "kind", "model", "layers", layers, "options",
                                    options, "column_names", names));
    }
    print_result("%-11s%s", "kind", "model");
    for (size_t i = 0; i < hm_model_layers(model); i++)
        print_result("layer %-5zu%zu visible x %zu hidden", i + 1, hm_model_visible(model, i),
                     hm_model_hidden(model, i));
    for (void *key = json_object_iter(options); key; key = json_object_iter_next(options, key))
        print_result("%-11s%s", json_object_iter_key(key),
                     json_string_value(json_object_iter_value(key)));
    json_decref(options);
    print_names(names);
    return HM_OK;
}

static json_t *left_out_columns(const hm_data *data)
{
    json_t *columns = json_array();
    const hm_left_out_column *column = NULL;
    for (size_t i = 0; (column = hm_data_left_out(data, i)); i++)
        append_json(&columns, json_pack("{sI ss ss}", "number", (json_int_t)column->number, "name",
                                        column->name, "reason", column->reason));
    return columns;
}

static void print_left_out(const hm_data *data)
{
    const hm_left_out_column *column = NULL;
    for (size_t i = 0; (column = hm_data_left_out(data, i)); i++) {
        printf("left out   column %zu%s", column->number, *column->name ? " " : "");
        if (*column->name)
            print_name(column->name);
        print_result(" (%s)", column->reason);
    }
}

static hm_status describe_data(const hm_data *data, const hm_data *missing, json_t *names,
                               bool as_json)
{
    const json_int_t rows = (json_int_t)hm_data_rows(data);
    const json_int_t columns = (json_int_t)hm_data_columns(data);
    const json_int_t gaps = llround(hm_data_density(missing) * (double)(rows * columns));
    const double known = (double)(rows * columns - gaps) / (double)(rows * columns);
    const double density = known > 0 ? hm_data_density(data) / known : 0;
    if (as_json)
        return print_json(json_pack(
            "{ss ss sI sI sb sf sI so sO*}", "kind", "data", "format", hm_data_format(data), "rows",
            rows, "columns", columns, "binary", hm_data_is_binary(data), "density", density,
            "missing", gaps, "left_out", left_out_columns(data), "column_names", names));
    print_result("%-11s%s", "kind", "data");
    print_result("%-11s%s", "format", hm_data_format(data));
    print_result("%-11s%zu", "rows", hm_data_rows(data));
    print_result("%-11s%zu", "columns", hm_data_columns(data));
    print_result("%-11s%s", "values", hm_data_is_binary(data) ? "binary" : "probabilities");
    print_result("%-11s%.4g", "density", density);
    print_result("%-11s%lld", "missing", (long long)gaps);
    print_names(names);
    print_left_out(data);
    return HM_OK;
}

static const char *column_name(const hm_model *model, const hm_data *data, size_t column)
{
    return model ? hm_model_column_name(model, column) : hm_data_column_name(data, column);
}

static hm_status describe(const hm_model *model, const hm_data *data, const hm_data *missing,
                          bool as_json)
{
    json_t *names = column_name(model, data, 0) ? json_array() : NULL;
    for (size_t i = 0; column_name(model, data, i); i++) {
        append_json(&names, json_string(column_name(model, data, i)));
        if (!names)
            return OUT_OF_MEMORY();
    }
    const hm_status status = model ? describe_model(model, names, as_json)
                                   : describe_data(data, missing, names, as_json);
    json_decref(names);
    return status;
}

static hm_status run(const invocation *call)
{
    const char *path = call->operands[0];
    const bool as_json = call->flags[FLAG_JSON];
    hm_model *model = NULL;
    hm_data *data = NULL;
    hm_data *missing = NULL;
    TRY(is_model(path) ? hm_model_load(path, &model)
                       : hm_data_read_incomplete(path, call->options, NULL, &data, &missing));
    const hm_status status = describe(model, data, missing, as_json);
    hm_model_free(model);
    hm_data_free(missing);
    hm_data_free(data);
    return status;
}

const verb info_verb = {
    .name = "info",
    .usage = "MODEL-OR-DATA [OPTIONS]",
    .summary = "describe a model or a data file",
    .description = "For a model, shows its layers and the options that it was trained with.\n"
                   "For data, shows what train would read: format, rows, columns, mean value,\n"
                   "missing cells, and the columns that are left out.\n",
    .examples = "  harmonium info model.safetensors\n"
                "  harmonium info counts.csv --threshold 0\n",
    .least_operands = 1,
    .most_operands = 1,
    .groups = HM_OPTIONS_DATA,
    .run = run,
};
