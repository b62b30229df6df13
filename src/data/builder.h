/* Turns the values that a format finds into a data set. The value rules of docs/data.md live here
 * and nowhere else, so the same matrix reads the same from every format. */
#ifndef HM_DATA_BUILDER_H
#define HM_DATA_BUILDER_H

#include "base/error.h"
#include "base/options.h"
#include "data/store.h"

typedef struct {
    const char *name;       /* of the file, for messages */
    uint32_t model_columns; /* the width that a model demands; 0 without one */
    uint64_t line;          /* a text format keeps this at the current line, for messages */

    /* The rest is the builder's own. */
    hm_store store;
    bool scale_remembered;  /* from the model, not given */
    bool scale_undecided;   /* image bytes, all 0 or 1 so far */
    double lowest, highest; /* of the values so far, before scaling */
    bool has_spin_down;     /* a -1 so far, which makes the data -1/+1 */
    bool has_probability;   /* a value in [0, 1) so far, which rules that out */

    /* The level of each byte value that has passed the rules. Rows of these skip them. */
    uint32_t byte_levels[256];
    uint32_t unchanged_bytes; /* how many byte values n have become n / 255 */
} hm_builder;

/* Keeps `name` and `format`. `options` and `model` may be NULL. */
hm_builder hm_builder_start(const char *name, const char *format, const hm_options *options,
                            const hm_model *model);
void hm_builder_release(hm_builder *builder);

/* Declares the values to be bytes that run to 255, unless they are all 0 or 1. */
void hm_builder_expect_image_bytes(hm_builder *builder);

/* Call once, before any cell. `rows` is what a header claims, or 0. Nothing is allocated for it. */
hm_status hm_builder_set_shape(hm_builder *builder, uint64_t rows, uint64_t columns);

/* Sets one cell, counting from 0; NAN is a missing one. Cells may come in any order, each at most
 * once, and those never set are 0. */
hm_status hm_builder_put(hm_builder *builder, size_t row, uint32_t column, double value);

/* Sets a whole row, as hm_builder_put would, but many times faster. */
hm_status hm_builder_put_bytes(hm_builder *builder, size_t row, const uint8_t *values);

/* Fails with the file, the place of a cell and then the message. */
hm_status hm_builder_refuse(const hm_builder *builder, size_t row, uint32_t column,
                            const char *format, ...) HM_PRINTF(4);
hm_status hm_builder_refuse_missing(const hm_builder *builder, size_t row, uint32_t column);

hm_status hm_builder_finish(hm_builder *builder, hm_data **data);

#endif
