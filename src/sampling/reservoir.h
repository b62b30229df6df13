/* A frozen model, the rung, with a reservoir of its equilibrium samples. Chains of a nearby model
 * are offered those, and so reach clusters that they could not walk to. With several ranks, each
 * holds the whole reservoir, and all must make the calls that return a status. */
#ifndef HM_SAMPLING_RESERVOIR_H
#define HM_SAMPLING_RESERVOIR_H

#include "sampling/ladder.h"

typedef struct {
    hm_backend *backend;
    const hm_rbm *model;
    const hm_units *chain; /* the model's, by side */
    hm_share share;        /* of those, in whole lanes */
    uint32_t depth;        /* samples for each chain */
    hm_rbm rung;
    /* As many rows as all ranks have chains, depth + 1 times: the last repeat the first, so that
     * any run of lanes can be offered. */
    hm_units samples;
    hm_buffer sample_energies; /* on the rung */
    hm_buffer energies[4];     /* of the chains and of as many samples, on the model and the rung */

    /* On the host: the samples that hm_reservoir_refill drew, and negative free energies. */
    uint8_t *fresh[2]; /* states and values */
    int64_t *sums[4];  /* of the fresh samples and of the old, as in hm_offer_energies */
} hm_reservoir;

/* The first rung has no weights. Give `r` its first five fields, and release it in any case. */
hm_status hm_reservoir_create(hm_reservoir *r, const hm_layer *first, const hm_schema *schema);
void hm_reservoir_release(hm_reservoir *r);
/* Draws the first rung's samples, which are exact, and starts the chains among them. */
hm_status hm_reservoir_start(hm_reservoir *r);

/* Offers each chain a sample, and then draws its hidden units. `key` gives the random numbers. */
void hm_reservoir_offer(hm_reservoir *r, uint64_t key);

/* Sends the chains towards modes that no sample is in, which would otherwise grow unseen: each
 * tries to flip a hidden unit, and one lane restarts from noise. Offers soon replace those that
 * find such a mode, but meanwhile they wear it down. */
hm_status hm_reservoir_explore(const hm_reservoir *r, uint64_t key);

/* How the model lies to the rung. */
typedef struct {
    double log_ratio;  /* of their Z, by Bennett's method */
    double acceptance; /* of offers */
    double gains[2]; /* the least and the most that a sample of either is likelier under the model,
                        but for Z */
    double least_energy; /* negative and free, of the model's samples */
} hm_overlap;

/* From the chains as they are, which it leaves alone. */
hm_status hm_reservoir_overlap(hm_reservoir *r, uint64_t key, hm_overlap *overlap);
/* From fresh samples of the model, for which the chains first come to equilibrium. Each sample
 * is `sweeps` Gibbs steps away from the old one that it may stem from. */
hm_status hm_reservoir_refill(hm_reservoir *r, uint64_t key, uint32_t sweeps, hm_overlap *overlap);
/* Makes the model the rung, and those samples its reservoir. */
hm_status hm_reservoir_freeze(hm_reservoir *r);
/* Replaces the samples by those of a climb to the rung, whose share it chooses. */
hm_status hm_reservoir_renew(hm_reservoir *r, hm_climb climb, double *log_z);
/* Makes the rung the model again, and restarts the chains from its samples. */
hm_status hm_reservoir_step_back(hm_reservoir *r, hm_rbm *model);

#endif
