#include "model/arrays.h"

#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

enum { PREFIX = 10, HEADER = 128, MOST_AT_ONCE = 1 << 30 };

static void *open_memory(void *context, const void *name, int mode)
{
    (void)name, (void)mode;
    hm_arrays *file = context;
    return open_memstream(&file->bytes, &file->size);
}

void hm_arrays_open(hm_arrays *file)
{
    *file = (hm_arrays){0};
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_memory;
    functions.opaque = file;
    file->zip = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &functions);
    file->failed = !file->zip;
}

/* Version 1.0: the magic string, the length of the rest, and a dictionary padded with spaces. */
static void make_header(const char *type, size_t rows, size_t columns, char header[HEADER + 1])
{
    char shape[48] = "";
    if (rows)
        snprintf(shape, sizeof shape, "%zu,%.0zu", rows, columns);
    char dictionary[HEADER - PREFIX];
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '%.3s', 'fortran_order': False, 'shape': (%s), }", type, shape);
    memcpy(header, (char[PREFIX]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER - PREFIX}, PREFIX);
    snprintf(header + PREFIX, HEADER - PREFIX + 1, "%-*s\n", HEADER - PREFIX - 1, dictionary);
}

void hm_arrays_add(hm_arrays *file, const char *name, const char *type, size_t rows, size_t columns,
                   const void *values)
{
    const size_t size = (rows ? rows : 1) * (columns ? columns : 1) * (size_t)(type[2] - '0');
    char member[64];
    snprintf(member, sizeof member, "%s.npy", name);
    const zip_fileinfo undated = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    file->failed = file->failed || hm_check_memory(2. * (double)size, "the arrays") != HM_OK ||
                   zipOpenNewFileInZip64(file->zip, member, &undated, NULL, 0, NULL, 0, NULL, 0, 0,
                                         size + HEADER >= UINT32_MAX) != ZIP_OK;
    if (file->failed)
        return;
    char header[HEADER + 1];
    make_header(type, rows, columns, header);
    file->failed = zipWriteInFileInZip(file->zip, header, HEADER) != ZIP_OK;
    for (size_t done = 0; done < size && !file->failed; done += MOST_AT_ONCE) {
        const unsigned part = size - done < MOST_AT_ONCE ? size - done : MOST_AT_ONCE;
        file->failed = zipWriteInFileInZip(file->zip, (const char *)values + done, part) != ZIP_OK;
    }
    file->failed |= zipCloseFileInZip(file->zip) != ZIP_OK;
}

static hm_status write_out(const hm_arrays *file, const char *path, hm_output **output)
{
    if (file->failed || !file->bytes)
        return HM_FAIL(HM_ERROR_MEMORY, "%s: out of memory for the arrays; free some", path);
    HM_TRY(hm_output_create(path, output));
    HM_TRY(hm_output_write(*output, file->bytes, file->size));
    return hm_output_commit(*output);
}

hm_status hm_arrays_close(hm_arrays *file, const char *path)
{
    file->failed |= zipClose(file->zip, NULL) != ZIP_OK;
    hm_output *output = NULL;
    const hm_status status = write_out(file, path, &output);
    hm_output_free(output);
    free(file->bytes);
    return status;
}
