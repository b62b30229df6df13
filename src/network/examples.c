#include "network/examples.h"

#include "base/error.h"
#include "data/labels.h"
#include "infer/rows.h"
#include "sampling/batches.h"

#include <stdlib.h>

/* Counts the labelled rows, once `matches` has each class's number in the model. */
static hm_status count_labelled(const hm_labels *labels, const int32_t *matches, uint32_t *count)
{
    for (uint32_t row = 0; row < labels->rows; row++) {
        const int32_t label = labels->classes[row];
        if (label != HM_NO_CLASS && matches[label] == HM_NO_CLASS)
            return HM_FAIL(HM_ERROR_INPUT,
                           "row %u has the label '%s', which no training row had; correct it, or "
                           "leave it empty",
                           row + 1, labels->names[label]);
        *count += label != HM_NO_CLASS;
    }
    return *count ? HM_OK : HM_FAIL(HM_ERROR_INPUT, "no row has a label");
}

static hm_status keep_rows(const uint32_t *rows, uint32_t count, hm_examples *to)
{
    const double *weights = to->data->weights;
    HM_TRY(hm_copy_rows(to->data, rows, count, &to->labelled));
    to->data = to->labelled;
    if (!weights)
        return HM_OK;
    to->labelled->weights = hm_allocate(count, sizeof *weights, "the rows' weights");
    if (!to->labelled->weights)
        return HM_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        to->labelled->weights[i] = weights[rows[i]];
    return hm_heaviest_row(to->labelled) > 0
               ? HM_OK
               : HM_FAIL(HM_ERROR_INPUT, "every row with a label has a weight of 0; raise some");
}

static hm_status take_labelled(const hm_labels *labels, const int32_t *matches, hm_examples *to)
{
    uint32_t count = 0;
    HM_TRY(count_labelled(labels, matches, &count));
    HM_TRY(hm_data_create(count, 1, 16, &to->classes));
    uint32_t *rows = hm_allocate(count, sizeof *rows, "the rows' numbers");
    if (!rows)
        return HM_ERROR_MEMORY;
    for (uint32_t row = 0, kept = 0; row < labels->rows; row++) {
        if (labels->classes[row] == HM_NO_CLASS)
            continue;
        rows[kept] = row;
        hm_set_level(to->classes->cells, 16, kept++, (uint32_t)matches[labels->classes[row]]);
    }
    const hm_status status = count < labels->rows ? keep_rows(rows, count, to) : HM_OK;
    free(rows);
    return status;
}

hm_status hm_examples_choose(const hm_model *model, const hm_data *data, const hm_labels *labels,
                             hm_examples *examples)
{
    *examples = (hm_examples){.data = data};
    if (data->columns != model->layers[0].visible ||
        !hm_schemas_agree(&data->schema, &model->schema) || data->schema.step != model->schema.step)
        return HM_FAIL(HM_ERROR_INPUT,
                       "the data's %u units are not of the kind and number of the model's %u; read "
                       "the data with the model",
                       data->columns, model->layers[0].visible);
    if (model->type == HM_MODEL_AUTOENCODER && model->schema.kind == HM_VISIBLE_MIXED)
        return HM_FAIL(HM_ERROR_USAGE, "an autoencoder needs columns of one kind; train with "
                                       "another --visible than mixed, or give labels");
    /* A group with no unit on is an input of its own, but no target. */
    if (model->type != HM_MODEL_CLASSIFIER || data->schema.kind != HM_VISIBLE_CATEGORICAL)
        HM_TRY(hm_need_complete(data, "this fine-tuning"));
    if (model->type != HM_MODEL_CLASSIFIER)
        return labels ? HM_FAIL(HM_ERROR_USAGE, "an autoencoder has no use for labels") : HM_OK;
    if (!labels)
        return HM_FAIL(HM_ERROR_USAGE,
                       "a classifier needs labels; give --labels or --label-column");
    if (labels->rows != data->rows)
        return HM_FAIL(HM_ERROR_INPUT, "there are %u labels for %u rows; give one for each row",
                       labels->rows, data->rows);
    int32_t *matches = hm_allocate(labels->class_count, sizeof *matches, "the classes");
    hm_status status = matches ? hm_model_match_classes(model, labels, matches) : HM_ERROR_MEMORY;
    if (status == HM_OK)
        status = take_labelled(labels, matches, examples);
    free(matches);
    return status;
}

hm_status hm_examples_upload(hm_backend *backend, hm_examples *examples)
{
    HM_TRY(hm_row_ends(examples->data, &examples->ends));
    const hm_data *sets[2] = {examples->data, examples->classes};
    for (int i = 0; i < 2 && sets[i]; i++) {
        examples->cells[i] = hm_upload_cells(backend, sets[i], i ? "the labels" : "the data");
        examples->drawn[i] =
            hm_upload_ends(backend, examples->cells[i], examples->ends, sets[i]->rows);
    }
    return backend->status;
}

void hm_examples_release(hm_backend *backend, hm_examples *examples)
{
    for (int i = 0; i < 2; i++) {
        hm_buffer_release(backend, &examples->cells[i]);
        hm_buffer_release(backend, &examples->drawn[i]);
    }
    free(examples->ends);
    hm_data_free(examples->labelled);
    hm_data_free(examples->classes);
}

static hm_gathering gathering(const hm_data *data, hm_buffer cells, const hm_values *to)
{
    hm_conversion conversion = hm_conversion_of(data, to->pitch);
    conversion.columns = to->units;
    return (hm_gathering){cells,      (uint32_t)data->row_bytes, .conversion = conversion,
                          .count = 1, .values = to->buffer,      .listed = data->lists != NULL};
}

void hm_examples_load(const hm_examples *examples, hm_order order, bool once, uint64_t update,
                      hm_dropout dropout, const hm_network *network)
{
    const hm_data *classes = examples->classes;
    hm_gathering jobs[2] = {
        gathering(examples->data, examples->cells[0], &network->layers[0].inputs),
        classes ? gathering(classes, examples->cells[1], &network->targets)
                : gathering(examples->data, examples->cells[0], &network->targets),
    };
    jobs[0].conversion.dropout = dropout;
    jobs[1].conversion.one_hot = classes != NULL;
    for (int i = 0; i < 2; i++) {
        jobs[i].order = order;
        jobs[i].ends = once ? (hm_buffer){0} : examples->drawn[i && classes];
        jobs[i].first_update = update;
        network->backend->ops->gather(network->backend, &jobs[i]);
    }
}
