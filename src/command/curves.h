/* Learning curves: what a training measures along the way for --valid, --log and --keep-best. */
#ifndef HM_COMMAND_CURVES_H
#define HM_COMMAND_CURVES_H

#include "command.h"

#include <jansson.h>

typedef struct curves curves;

/* One report. */
typedef struct {
    json_t *row;    /* of the log */
    char line[160]; /* the same for people, if there are held-out rows */
    double score;   /* on those; the higher, the better */
} findings;

typedef hm_status curve_measure(const curves *watch, findings *found);
hm_status add_figure(findings *found, const char *key, double value);

struct curves {
    const invocation *call;
    hm_trainer *trainer;
    const hm_data *data;
    hm_data *valid;                /* NULL without --valid */
    const hm_labels *valid_labels; /* for a classifier */
    hm_labels *own_labels;         /* the same, if they came from a file of their own */
    curve_measure *measure;
    json_t *reports;       /* NULL if nothing is measured */
    hm_model *best;        /* NULL without --keep-best */
    uint64_t best_updates; /* of the layer in training */
    double best_score;
};

bool keeps_best(const invocation *call);

/* Before any work: refuses those options if they cannot be followed. */
hm_status check_curves(const invocation *call);

/* Reads the held-out rows. Release `watch` even after a failure. */
hm_status start_curves(const invocation *call, hm_trainer *trainer, const hm_data *data,
                       curve_measure *measure, curves *watch);
void release_curves(curves *watch);
/* Of the held-out rows and their labels; -1 without any. */
int64_t valid_checksum(const curves *watch);

/* Whether the finished model will have several layers. */
bool trains_stack(const hm_trainer *trainer);

/* How many updates may pass before one is due. The end of each layer has one. */
uint64_t updates_to_report(const curves *watch);
/* Whether --patience ends the training. */
bool out_of_patience(const curves *watch);
/* Measures the model so far, prints a line, rewrites the log, and keeps the model if it is best. */
hm_status report(curves *watch);
/* Only rewrites the log, from at least one report. */
hm_status save_log(const curves *watch);

#endif
