/* Writes a float32 matrix as .npy or .csv, some rows at a time. */
#ifndef HM_COMMAND_MATRIX_H
#define HM_COMMAND_MATRIX_H

#include "harmonium.h"

typedef enum { MATRIX_NPY, MATRIX_CSV } matrix_format;

/* By the extension. A stream without one gets CSV. */
hm_status choose_matrix_format(const char *path, matrix_format *format);

hm_status write_matrix_header(hm_output *output, matrix_format format, size_t rows, size_t columns);
/* `values` is [rows][columns]. */
/* After the header, for a matrix of the model's visible units: their names, if they have any. */
hm_status write_column_names(hm_output *output, matrix_format format, const hm_model *model);
hm_status write_matrix_rows(hm_output *output, matrix_format format, const float *values,
                            size_t rows, size_t columns);

#endif
