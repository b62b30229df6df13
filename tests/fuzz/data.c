/* Any bytes as data. The first byte is not part of the file: it picks the options and the model. */
#include "data/data.h"
#include "input.h"
#include "model/model.h"

static hm_model *three_column_model(bool named)
{
    static const char *const names[] = {"c", "a", "b"};
    hm_model *model = NULL;
    require(hm_model_create(3, 1, &model) == HM_OK);
    require(hm_schema_allocate(&model->schema, named ? 3 : 0, 1) == HM_OK);
    model->schema.left_out[0].number = 2;
    model->schema.indices = named ? HM_INDICES_FIMI : HM_INDICES_LIBSVM_FROM_0;
    for (size_t i = 0; named && i < 3; i++)
        require(hm_schema_set_name(&model->schema, i, names[i]) == HM_OK);
    return model;
}

static hm_options choose_options(uint8_t choice)
{
    static const char *const formats[] = {NULL,   NULL,     NULL,   "text",
                                          "fimi", "libsvm", "arff", "mtx"};
    hm_options options = hm_default_options();
    require(hm_options_set(&options, "threshold", choice & 1 ? "0.5" : NULL) == HM_OK);
    require(hm_options_set(&options, "scale", choice & 2 ? "16" : NULL) == HM_OK);
    require(hm_options_set(&options, "drop-columns", choice & 4 ? "2,none" : NULL) == HM_OK);
    require(hm_options_set(&options, "format", formats[choice >> 5]) == HM_OK);
    return options;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    const hm_options options = choose_options(bytes[0]);
    hm_model *model = bytes[0] & 8 ? three_column_model(bytes[0] & 16) : NULL;
    const char *path = as_file(bytes + 1, size - 1);
    hm_data *data = NULL;
    const hm_status status = hm_data_read(path, &options, model, &data);
    if (status == HM_OK) {
        require(data->rows > 0 && data->columns > 0 && (!model || data->columns == 3));
        require(data->schema.name_count == 0 || hm_data_column_name(data, data->columns - 1));
        require(data->rows * data->row_bytes > 1 << 16 || hm_data_density(data) <= 1);
    } else {
        require(!data && (status == HM_ERROR_MEMORY || strstr(hm_last_error(), path)));
    }
    hm_data_free(data);
    hm_model_free(model);
    return 0;
}
