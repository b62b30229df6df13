/* harmonium info */
#include "command.h"
#include "console.h"
#include "files.h"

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

static hm_status describe_model(const hm_model *model, bool as_json)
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
        return print_json(
            json_pack("{ss so so}", "kind", "model", "layers", layers, "options", options));
    }
    print_result("%-11s%s", "kind", "model");
    for (size_t i = 0; i < hm_model_layers(model); i++)
        print_result("layer %-5zu%zu visible x %zu hidden", i, hm_model_visible(model, i),
                     hm_model_hidden(model, i));
    for (void *key = json_object_iter(options); key; key = json_object_iter_next(options, key))
        print_result("%-11s%s", json_object_iter_key(key),
                     json_string_value(json_object_iter_value(key)));
    json_decref(options);
    return HM_OK;
}

static hm_status describe_data(const hm_data *data, bool as_json)
{
    if (as_json)
        return print_json(json_pack("{ss ss sI sI sb sf}", "kind", "data", "format",
                                    hm_data_format(data), "rows", (json_int_t)hm_data_rows(data),
                                    "columns", (json_int_t)hm_data_columns(data), "binary",
                                    hm_data_is_binary(data), "density", hm_data_density(data)));
    print_result("%-11s%s", "kind", "data");
    print_result("%-11s%s", "format", hm_data_format(data));
    print_result("%-11s%zu", "rows", hm_data_rows(data));
    print_result("%-11s%zu", "columns", hm_data_columns(data));
    print_result("%-11s%s", "values", hm_data_is_binary(data) ? "binary" : "probabilities");
    print_result("%-11s%.4g", "density", hm_data_density(data));
    return HM_OK;
}

static hm_status run(const invocation *call)
{
    const char *path = call->operands[0];
    const bool as_json = call->flags[FLAG_JSON];
    hm_model *model = NULL;
    hm_data *data = NULL;
    TRY(is_model(path) ? hm_model_load(path, &model)
                       : hm_data_read(path, call->options, NULL, &data));
    const hm_status status = model ? describe_model(model, as_json) : describe_data(data, as_json);
    hm_model_free(model);
    hm_data_free(data);
    return status;
}

const verb info_verb = {
    .name = "info",
    .usage = "MODEL-OR-DATA [OPTIONS]",
    .summary = "describe a model or a data file",
    .description = "For a model, shows its layers and the options that it was trained with.\n"
                   "For data, shows what train would read: format, rows, columns and mean value.\n",
    .examples = "  harmonium info model.safetensors\n"
                "  harmonium info counts.csv --threshold 0\n",
    .least_operands = 1,
    .most_operands = 1,
    .groups = HM_OPTIONS_DATA,
    .run = run,
};
