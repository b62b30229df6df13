/* Trajectory tempering: the state after each review, and then a climb of the ladder. */
#include "base/error.h"
#include "sampling/ladder.h"
#include "verify/transcript.h"

#include <stdio.h>

enum { DEPTH = 2, POPULATIONS = 2, CLIMBERS = POPULATIONS * 3 * HM_LANE, CLIMBING_SWEEPS = 12 };

/* Filling the reservoir takes most of a short run, and a shallow one takes the same paths. With the
 * full rate from the start, rungs follow soon. */
static hm_status hurry(hm_learner *learner)
{
    hm_trajectory *t = learner->trajectory;
    hm_reservoir *r = &t->reservoir;
    const hm_layer first = hm_rung(&t->ladder, 0);
    t->course.rate = learner->options.rate;
    hm_reservoir_release(r);
    *r = (hm_reservoir){r->backend, r->model, r->chain, r->share, .depth = DEPTH};
    return hm_reservoir_create(r, &first, &learner->data->schema);
}

/* The course holds all that the host made of the energies of the chains and the probes. */
static void witness_review(hm_transcript *transcript, const hm_learner *learner)
{
    hm_backend *backend = learner->backend;
    hm_trajectory *t = learner->trajectory;
    char stage[64];
    snprintf(stage, sizeof stage, "review at update %llu", (unsigned long long)learner->done);
    hm_witness_units(transcript, backend, stage, &learner->rbm, HM_VISIBLE, &t->reservoir.samples);
    const hm_buffer energies = t->reservoir.sample_energies;
    hm_witness(transcript, backend, stage, "the reservoir's energies", energies, energies.size,
               (hm_layout){8, false, {"sample"}, {0}});
    hm_witness_state(transcript, learner, stage);
    hm_witness_memory(transcript, backend, stage, "course", &t->course, sizeof t->course,
                      (hm_layout){4, false, {"word"}, {0}});

    /* Chains with the same random numbers soon meet again, which would hide a wrong offer. */
    hm_reservoir_offer(&t->reservoir, learner->done);
    hm_witness_state(transcript, learner, "offer");
}

static hm_status climb_ladder(hm_transcript *transcript, const hm_learner *learner,
                              const hm_model *model)
{
    hm_backend *backend = learner->backend;
    const hm_climb climb = {model->layers, &model->schema, (hm_share){.own = CLIMBERS}, POPULATIONS,
                            .sweeps = CLIMBING_SWEEPS};
    hm_chains chains;
    double log_z[POPULATIONS];
    hm_chains_create(backend, &learner->rbm, climb.share, 1, 0, NULL, &chains);
    const hm_status status = hm_climb_ladder(backend, &climb, &chains, log_z);
    if (status == HM_OK) {
        hm_witness_units(transcript, backend, "ladder", &learner->rbm, HM_HIDDEN,
                         &chains.units[HM_HIDDEN]);
        hm_witness_memory(transcript, backend, "ladder", "log Z", log_z, sizeof log_z,
                          (hm_layout){8, false, {"population"}, {0}});
    }
    hm_chains_release(backend, &chains);
    return status == HM_OK ? backend->status : status;
}

hm_status hm_run_trajectory_stages(hm_transcript *transcript, hm_learner *learner)
{
    HM_TRY(hurry(learner));
    while (learner->done < learner->options.updates) {
        HM_TRY(hm_learner_advance(learner, UINT64_MAX));
        if (learner->done % HM_REVIEW_UPDATES == 0 || learner->done == learner->options.updates)
            witness_review(transcript, learner);
    }
    hm_model *model = NULL;
    HM_TRY(hm_learner_model(learner, &model));
    const hm_status status = climb_ladder(transcript, learner, model);
    hm_model_free(model);
    return status;
}
