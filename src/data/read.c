/* Reading a data set: a stream yields bytes, a format finds cells, a builder stores levels. */
#include "base/error.h"
#include "data/format.h"

static const hm_format *const formats[] = {&hm_format_npy, &hm_format_idx, &hm_format_text};

static hm_status recognise(hm_stream *stream, const hm_format **format)
{
    HM_TRY(hm_stream_fill(stream, HM_FORMAT_PREVIEW));
    for (size_t i = 0; i < sizeof formats / sizeof formats[0]; i++) {
        *format = formats[i];
        if (formats[i]->recognises(stream->next, hm_stream_held(stream)))
            return HM_OK;
    }
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s: not IDX, .npy or UTF-8 text, plain or gzipped; unpack an archive, export a "
                   "spreadsheet as CSV, or save UTF-16 text as UTF-8",
                   stream->name);
}

/* Without `missing`, a missing cell is refused. */
static hm_status read_stream(hm_stream *stream, const hm_options *options, const hm_model *model,
                             hm_data **data, hm_data **missing)
{
    const hm_format *format = NULL;
    HM_TRY(recognise(stream, &format));
    hm_builder builder = hm_builder_start(stream->name, format->name, options, model);
    builder.keeps_missing = missing != NULL;
    hm_status status = format->read(stream, &builder);
    if (status == HM_OK)
        status = hm_builder_finish(&builder, data, missing);
    hm_builder_release(&builder);
    return status;
}

static hm_status read_path(const char *path, const hm_options *options, const hm_model *model,
                           hm_data **data, hm_data **missing)
{
    *data = NULL;
    hm_stream stream;
    hm_status status = hm_stream_open(&stream, path);
    if (status == HM_OK)
        status = read_stream(&stream, options, model, data, missing);
    hm_stream_close(&stream);
    return status;
}

hm_status hm_data_read(const char *path, const hm_options *options, const hm_model *model,
                       hm_data **data)
{
    return read_path(path, options, model, data, NULL);
}

hm_status hm_data_read_incomplete(const char *path, const hm_options *options,
                                  const hm_model *model, hm_data **data, hm_data **missing)
{
    *missing = NULL;
    return read_path(path, options, model, data, missing);
}
