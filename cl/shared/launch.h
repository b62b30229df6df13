/* Arguments that the host and the kernels both know, compiled both as C and as OpenCL C. */
#ifndef HM_LAUNCH_H
#define HM_LAUNCH_H

#include "cl/shared/tempering.h"
#include "cl/shared/update.h"

/* A product of rows of one side with the weights. */
typedef struct {
    uint32_t target;
    uint32_t units, stride; /* of the target side */
    uint32_t input_stride;
    uint32_t rows;
    uint32_t first_lane; /* of the input states */
    float step, scale;   /* of the grid; scale = 1 / step */
    hm_ladder ladder;
} hm_product;

/* The statistics and the update of one RBM. */
typedef struct {
    hm_step step;
    hm_real_steps reals;
    uint32_t units[2], stride[2];
    uint32_t first_lane[2]; /* of each phase's visible states */
    float scale;
    uint32_t work;
    uint32_t unit_bits; /* a task of learn_units has 2^this units */
} hm_learning;

enum { HM_STATISTICS = 1, HM_UPDATE = 2 }; /* that work: either or both */

enum { HM_SLICE = 512 }; /* inputs to a work-group of the two-level reduction */

/* Many updates in one launch. Offsets are bytes into the shared area, which starts as zeros. */
typedef struct {
    uint32_t updates, k, persistent;
    uint32_t mailbox[2], values[2];      /* offsets, by side */
    uint32_t planes[2], team_mailbox[2]; /* likewise, if there are teams */
    uint32_t patience;                   /* polls before a wait gives up */
    float step, scale;
} hm_residency;

#endif
