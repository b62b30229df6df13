/* Learning curves: what `train` measures along the way for --valid, --log and --keep-best. */
#ifndef HM_COMMAND_CURVES_H
#define HM_COMMAND_CURVES_H

#include "command.h"

#include <jansson.h>

typedef struct {
    const invocation *call;
    hm_trainer *trainer;
    const hm_data *data;
    hm_data *valid;        /* NULL without --valid */
    json_t *reports;       /* NULL if nothing is measured */
    hm_model *best;        /* NULL without --keep-best */
    uint64_t best_updates; /* of the layer in training */
    double best_score;
} curves;

/* Before any work: refuses those three options if they cannot be followed. */
hm_status check_curves(const invocation *call);

/* Reads the held-out rows. Release `watch` even after a failure. */
hm_status start_curves(const invocation *call, hm_trainer *trainer, const hm_data *data,
                       curves *watch);
void release_curves(curves *watch);

/* Whether the finished model will have several layers. */
bool trains_stack(const hm_trainer *trainer);

/* How many updates may pass before one is due. The end of each layer has one. */
uint64_t updates_to_report(const curves *watch);
/* Measures the model so far, prints a line, rewrites the log, and keeps the model if it is best. */
hm_status report(curves *watch);
/* Only rewrites the log, from at least one report. */
hm_status save_log(const curves *watch);

#endif
