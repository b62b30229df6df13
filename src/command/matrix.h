/* Writes a float32 matrix as .npy or .csv, some rows at a time. */
#ifndef HM_COMMAND_MATRIX_H
#define HM_COMMAND_MATRIX_H

#include "harmonium.h"

typedef enum { MATRIX_NPY, MATRIX_CSV, MATRIX_FASTA } matrix_format;

/* By the extension. A stream without one gets CSV. */
hm_status choose_matrix_format(const char *path, matrix_format *format);

hm_status write_matrix_header(hm_output *output, matrix_format format, size_t rows, size_t columns);
/* `values` is [rows][columns]. */
hm_status write_matrix_rows(hm_output *output, matrix_format format, const float *values,
                            size_t rows, size_t columns);

#endif
