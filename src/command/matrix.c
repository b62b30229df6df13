#include "matrix.h"

#include "console.h"
#include "files.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

hm_status choose_matrix_format(const char *path, matrix_format *format)
{
    *format = has_extension(path, ".npy") ? MATRIX_NPY : MATRIX_CSV;
    if (*format == MATRIX_NPY || has_extension(path, ".csv") || is_stream(path))
        return HM_OK;
    return FAIL(HM_ERROR_USAGE, "cannot tell which format %s should have; end it in .npy or .csv",
                path);
}

hm_status write_matrix_header(hm_output *output, matrix_format format, size_t rows, size_t columns)
{
    if (format != MATRIX_NPY)
        return HM_OK;
    /* Version 1.0: the magic string, the length of the rest, and a dictionary that spaces and a
     * newline pad to a multiple of 64 bytes. */
    enum { PREFIX = 10, SIZE = 128 };
    char header[SIZE] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, SIZE - PREFIX, 0};
    const int length =
        snprintf(header + PREFIX, SIZE - PREFIX,
                 "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }", rows, columns);
    memset(header + PREFIX + length, ' ', SIZE - PREFIX - length);
    header[SIZE - 1] = '\n';
    return hm_output_write(output, header, SIZE);
}

static hm_status write_csv_rows(hm_output *output, const float *values, size_t rows, size_t columns)
{
    enum { CELL_SIZE = 32 };
    char text[1 << 16];
    size_t used = 0;
    for (size_t i = 0; i < rows * columns; i++) {
        /* Nine digits tell every float32 from its neighbours. */
        used += (size_t)snprintf(text + used, CELL_SIZE, "%.*g%c", FLT_DECIMAL_DIG, values[i],
                                 (i + 1) % columns ? ',' : '\n');
        if (used + CELL_SIZE > sizeof text) {
            TRY(hm_output_write(output, text, used));
            used = 0;
        }
    }
    return hm_output_write(output, text, used);
}

hm_status write_matrix_rows(hm_output *output, matrix_format format, const float *values,
                            size_t rows, size_t columns)
{
    if (format == MATRIX_CSV)
        return write_csv_rows(output, values, rows, columns);
    return hm_output_write(output, values, rows * columns * sizeof *values);
}
