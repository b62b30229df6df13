/* Contrastive divergence, above the back ends. */
#ifndef HM_TRAIN_DIVERGENCE_H
#define HM_TRAIN_DIVERGENCE_H

#include "backend/backend.h"

/* Leaves the chain's hidden states and both sides' generators. It may time out: see `finish`. */
void hm_gibbs_sweeps(hm_backend *backend, const hm_rbm *rbm, const hm_sweeping *job);

/* Samples both phases of update `index` of a run. A phase may have no rows. `phases` lasts as long
 * as `batch`. */
void hm_sample_phases(hm_backend *backend, const hm_run *run, uint32_t index, hm_units *batch,
                      hm_phase phases[2]);

/* Makes update `index` of a run from the back end's primitives. */
void hm_contrastive_divergence(hm_backend *backend, const hm_run *run, uint32_t index,
                               const hm_statistics *statistics);

#endif
