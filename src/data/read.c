/* Reading a data set: a stream yields bytes, a format finds cells, a builder stores levels. */
#include "base/error.h"
#include "data/format.h"

#include <limits.h>
#include <unistd.h>

/* By the value of the option "format", and in the order in which they are tried. */
static const hm_format *const formats[] = {
    [HM_FORMAT_IDX] = &hm_format_idx,   [HM_FORMAT_NPY] = &hm_format_npy,
    [HM_FORMAT_NPZ] = &hm_format_npz,   [HM_FORMAT_MTX] = &hm_format_mtx,
    [HM_FORMAT_ARFF] = &hm_format_arff, [HM_FORMAT_LIBSVM] = &hm_format_libsvm,
    [HM_FORMAT_FIMI] = &hm_format_fimi, [HM_FORMAT_TEXT] = &hm_format_text,
    [HM_FORMAT_CSV] = &hm_format_text,
};

/* Before any .gz. */
static bool has_extension(const char *path, const char *extension)
{
    hm_span name = hm_span_of(path);
    if (hm_span_size(name) > 3 && hm_spells((hm_span){name.end - 3, name.end}, ".gz"))
        name.end -= 3;
    const size_t size = strlen(extension);
    return hm_span_size(name) >= size && hm_spells((hm_span){name.end - size, name.end}, extension);
}

static hm_status recognise_lines(hm_lines *lines, const hm_format **format)
{
    const char *name = lines->stream->name;
    hm_preview start;
    HM_TRY(hm_lines_preview(lines, &start));
    for (size_t i = HM_FORMAT_MTX; i <= HM_FORMAT_TEXT; i++) {
        hm_preview preview;
        hm_preview_copy(&start, &preview);
        *format = formats[i];
        if (formats[i]->recognises_lines && formats[i]->recognises_lines(&preview.lines))
            break;
    }
    if (!(*format)->needed_extension || has_extension(name, (*format)->needed_extension)) {
        if ((*format)->needed_extension)
            hm_note("%s: read as %s; pass --format text if it is a table", name, (*format)->name);
        return HM_OK;
    }
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s: the numbers rise along each line, so they may list the items of a basket; "
                   "pass --format %s if they do, or --format text if they are a table",
                   name, (*format)->name);
}

/* `format` is NULL unless the user has named it. */
static hm_status read_lines(hm_stream *stream, const hm_format *format, hm_builder *builder)
{
    const size_t held = hm_stream_held(stream);
    if (memchr(stream->next, 0, held < HM_FORMAT_PREVIEW ? held : HM_FORMAT_PREVIEW))
        return HM_FAIL(HM_ERROR_INPUT,
                       "%s: not IDX, .npy, .npz, or text in UTF-8 or another ASCII-compatible "
                       "encoding, plain or gzipped; save UTF-16 text as UTF-8, export a "
                       "spreadsheet as CSV, or unpack an archive",
                       stream->name);
    hm_lines lines;
    HM_TRY(hm_lines_open(&lines, stream));
    hm_status status = format ? HM_OK : recognise_lines(&lines, &format);
    if (status == HM_OK) {
        builder->store.data.format = format->name;
        status = format->read_lines(&lines, builder);
    }
    hm_lines_close(&lines);
    return status;
}

static hm_status read_stream(hm_stream *stream, const hm_format *named, hm_builder *builder)
{
    HM_TRY(hm_stream_fill(stream, HM_FORMAT_PREVIEW));
    for (size_t i = HM_FORMAT_IDX; formats[i]->read; i++) {
        if ((named && named != formats[i]) ||
            !formats[i]->recognises(stream->next, hm_stream_held(stream)))
            continue;
        builder->store.data.format = formats[i]->name;
        return formats[i]->read(stream, builder);
    }
    if (named && named->read)
        return HM_FAIL(HM_ERROR_INPUT, "%s: the file does not begin as %s does; leave out --format",
                       stream->name, named->name);
    return read_lines(stream, named, builder);
}

/* Splits FILE.npz:ARRAY, unless a file has that whole name. Returns the array's name, or NULL. */
static const char *split_array_name(const char *path, char file[PATH_MAX])
{
    const char *colon = strrchr(path, ':');
    if (!colon || colon - path >= PATH_MAX || access(path, F_OK) == 0)
        return NULL;
    snprintf(file, PATH_MAX, "%.*s", (int)(colon - path), path);
    return has_extension(file, ".npz") ? colon + 1 : NULL;
}

/* Without `missing`, a missing cell is refused. */
static hm_status read_path(const char *path, const hm_options *options, const hm_model *model,
                           hm_data **data, hm_data **missing)
{
    *data = NULL;
    char file[PATH_MAX];
    const char *array = split_array_name(path, file);
    hm_stream stream;
    hm_status status = hm_stream_open(&stream, array ? file : path);
    hm_builder builder = hm_builder_start(stream.name, options, model);
    builder.array = array;
    builder.keeps_missing = missing != NULL;
    if (status == HM_OK)
        status = read_stream(&stream, options ? formats[options->format] : NULL, &builder);
    if (status == HM_OK)
        status = hm_builder_finish(&builder, data, missing);
    hm_builder_release(&builder);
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
