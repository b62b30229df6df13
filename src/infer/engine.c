/* A model loaded onto a device. */
#include "backend/rbm.h"
#include "base/error.h"
#include "infer/rows.h"

#include <stdlib.h>

struct hm_engine {
    hm_backend *backend;
    hm_rbm rbm;
};

hm_status hm_engine_create(const hm_model *model, const hm_options *options, size_t rows,
                           hm_engine **engine)
{
    *engine = NULL;
    if (model->layer_count != 1)
        return HM_FAIL(HM_ERROR_INPUT, "the model has %zu layers, and this version runs only one",
                       model->layer_count);
    *engine = hm_allocate(1, sizeof **engine, "an engine");
    if (!*engine)
        return HM_ERROR_MEMORY;
    const hm_layer *layer = model->layers;
    const hm_job job = {.visible = layer->visible,
                        .hidden = layer->hidden,
                        .rows = rows < HM_MAX_CHAINS ? (uint32_t)rows : HM_MAX_CHAINS,
                        .products = (double)rows};
    hm_status status = hm_backend_open(options, job, &(*engine)->backend);
    if (status == HM_OK)
        status = hm_rbm_create((*engine)->backend, layer, false, &(*engine)->rbm);
    if (status != HM_OK) {
        hm_engine_free(*engine);
        *engine = NULL;
    }
    return status;
}

hm_status hm_engine_transform(hm_engine *engine, const hm_data *data, size_t first, size_t count,
                              float *probabilities)
{
    const hm_rows rows = {data, first, count, 1};
    return hm_hidden_probabilities(engine->backend, &engine->rbm, rows, probabilities);
}

const char *hm_engine_device(const hm_engine *engine)
{
    return engine->backend->device;
}

const char *hm_engine_kernel(const hm_engine *engine)
{
    return engine->backend->kernel;
}

void hm_engine_free(hm_engine *engine)
{
    if (!engine)
        return;
    hm_rbm_release(engine->backend, &engine->rbm);
    hm_backend_close(engine->backend);
    free(engine);
}
