/* A classifier's predictions: how they are written, and how they compare with labels. */
#ifndef HM_COMMAND_CLASSES_H
#define HM_COMMAND_CLASSES_H

#include "rows.h"

#include <jansson.h>

/* Both take rows of probabilities. */
extern const row_writer class_writer, probability_writer;

typedef struct {
    const hm_model *model;
    const hm_labels *labels;
    size_t classes;
    int32_t *matches; /* the model's number of each of the labels' classes, or -1 */
    size_t *counts;   /* [label][prediction]; NULL if there are too many classes */
    size_t labelled, right, unknown;
} confusion;

/* release_confusion must follow. */
hm_status start_confusion(const hm_model *model, const hm_labels *labels, confusion *table);
void release_confusion(confusion *table);
void count_predictions(confusion *table, const float *probabilities, size_t first, size_t count);
/* Prints the accuracy and the matrix, or else adds them to `result`. */
hm_status report_confusion(const confusion *table, json_t *result);

#endif
