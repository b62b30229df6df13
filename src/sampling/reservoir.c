#include "sampling/reservoir.h"

#include "base/elementary.h"
#include "base/error.h"
#include "sampling/sweeps.h"

#include <stdlib.h>

enum { OWN, OWN_ON_RUNG, OFFERED, OFFERED_ON_RUNG };

enum {
    WARM_ROUNDS = 20,      /* of an offer and a flip, before the first run of fresh samples */
    GAP_ROUNDS = 3,        /* before each further run */
    EXPLORING_SWEEPS = 16, /* from noise */
};

static size_t chain_count(const hm_reservoir *r)
{
    return hm_all_rows(r->share);
}

/* Visible states come in two forms, of which the second may have size 0. */
static hm_buffer form(const hm_units *units, int which)
{
    return which ? units->values : units->states;
}

static size_t lane_size(const hm_reservoir *r, int which)
{
    return form(&r->samples, which).size / (r->depth + 1) / hm_lanes(chain_count(r));
}

hm_status hm_reservoir_create(hm_reservoir *r, const hm_layer *first, const hm_schema *schema)
{
    hm_backend *backend = r->backend;
    HM_TRY(hm_rbm_create(backend, first, false, &r->rung));
    hm_rbm_set_schema(backend, &r->rung, schema);
    const size_t rows = (r->depth + 1) * chain_count(r);
    const size_t cells = rows * r->rung.stride[HM_VISIBLE];
    hm_units like = r->chain[HM_VISIBLE];
    like.states.size = cells / HM_LANE;
    like.values.size = like.values.size ? cells * sizeof(float) : 0;
    hm_states_create(backend, &like, &r->samples);
    r->sample_energies = hm_buffer_allocate(backend, rows * sizeof(int64_t), "the energies");
    for (int i = 0; i < 4; i++) {
        r->energies[i] = hm_buffer_allocate(backend, hm_held_rows(r->share, 1) * sizeof(int64_t),
                                            "the energies");
        r->sums[i] = hm_allocate(rows, sizeof(int64_t), "the energies");
        if (i < 2)
            r->fresh[i] = hm_allocate(form(&r->samples, i).size, 1, "the reservoir");
        if (!r->sums[i] || (i < 2 && !r->fresh[i]))
            return HM_ERROR_MEMORY;
    }
    return backend->status;
}

void hm_reservoir_release(hm_reservoir *r)
{
    hm_rbm_release(r->backend, &r->rung);
    hm_units_release(r->backend, &r->samples);
    hm_buffer_release(r->backend, &r->sample_energies);
    for (int i = 0; i < 4; i++) {
        hm_buffer_release(r->backend, &r->energies[i]);
        free(r->sums[i]);
    }
    free(r->fresh[0]);
    free(r->fresh[1]);
}

/* ---- On the device ---- */

static void draw(const hm_reservoir *r, const hm_rbm *rbm, int side)
{
    if (r->share.own)
        hm_activate(r->backend, rbm,
                    &(hm_activation){side, r->share.own, &r->chain[!side], .to = &r->chain[side]});
}

/* This rank's part of the samples from lane `first` on. */
static hm_units samples_from(const hm_reservoir *r, size_t first)
{
    hm_units samples = r->samples;
    samples.first_lane = (uint32_t)first + r->share.before / HM_LANE;
    return samples;
}

static void sum_energies(const hm_reservoir *r, int which, const hm_units *visible)
{
    const hm_rbm *rbm = which == OWN_ON_RUNG || which == OFFERED_ON_RUNG ? &r->rung : r->model;
    if (r->share.own)
        hm_sum_out_hidden(r->backend, rbm, r->share.own, visible, &r->chain[HM_HIDDEN],
                          r->energies[which]);
}

/* With one key, the runs start at lanes such that together they cover each sample once. */
static size_t random_lane(const hm_reservoir *r, uint64_t key, size_t run)
{
    const size_t lanes = chain_count(r) / HM_LANE;
    return (hm_hash(key, 0) % (r->depth * lanes) + run * lanes) % (r->depth * lanes);
}

static void offer_run(const hm_reservoir *r, uint64_t key, size_t run)
{
    const hm_units *visible = &r->chain[HM_VISIBLE];
    const hm_units offered = samples_from(r, random_lane(r, key, run));
    sum_energies(r, OWN, visible);
    sum_energies(r, OWN_ON_RUNG, visible);
    sum_energies(r, OFFERED, &offered);
    hm_offering job = {hm_lanes(r->share.own), r->rung.stride[HM_VISIBLE],
                       hm_skip32((uint32_t)hm_hash(key, 1 + run), r->share.before), visible,
                       .offered = &offered};
    memcpy(job.energies, r->energies, sizeof job.energies);
    job.energies[OFFERED_ON_RUNG] = r->sample_energies;
    if (job.lanes)
        r->backend->ops->offer(r->backend, &job);
    draw(r, r->model, HM_HIDDEN);
}

void hm_reservoir_offer(hm_reservoir *r, uint64_t key)
{
    offer_run(r, key, 0);
}

/* Metropolis's rule with the visible units summed out. Gibbs sampling cannot flip a unit with large
 * weights, since the visible states that it drew hold it fast. It draws the visible units anew. */
static void try_flips(const hm_reservoir *r, uint64_t key)
{
    const hm_rbm *model = r->model;
    const hm_units *hidden = &r->chain[HM_HIDDEN];
    hm_flipping job = {{r->share.own,
                        r->share.before,
                        model->units[HM_HIDDEN],
                        model->stride[HM_HIDDEN],
                        {(uint32_t)key, key >> 32}},
                       {r->energies[OWN]},
                       hidden->states};
    /* Real units slide instead. */
    for (size_t pass = 0; r->share.own && !model->sides[HM_HIDDEN].real && pass < 2; pass++) {
        const hm_energy energy = {job.energies[pass], .summed_out = true, .given = true};
        hm_activate(r->backend, model,
                    &(hm_activation){HM_VISIBLE, r->share.own, hidden, r->chain, .energy = energy});
        r->backend->ops->flip(r->backend, &job);
        job.energies[1] = r->energies[OWN_ON_RUNG];
    }
    draw(r, model, HM_VISIBLE);
}

hm_status hm_reservoir_explore(const hm_reservoir *r, uint64_t key)
{
    draw(r, r->model, HM_HIDDEN);
    try_flips(r, key);
    if (r->backend->ranks.rank)
        return HM_OK;
    const hm_units *chain = r->chain;
    const hm_tempering hottest = {.ladder = {.lanes = 1}};
    hm_activate(r->backend, r->model,
                &(hm_activation){HM_HIDDEN, HM_LANE, chain, chain + 1, .tempering = hottest});
    for (int half = 0; half < 2 * EXPLORING_SWEEPS - 1; half++)
        hm_activate(
            r->backend, r->model,
            &(hm_activation){half % 2, HM_LANE, &chain[!(half % 2)], .to = &chain[half % 2]});
    return r->backend->status;
}

/* ---- On the host ---- */

/* Writes run number `run` of one of the sums. */
static hm_status fetch_energies(const hm_reservoir *r, int which, size_t run)
{
    const hm_chains source = {.totals = r->energies[which]};
    return hm_read_totals(r->backend, &source, r->share, r->sums[which] + run * chain_count(r));
}

static hm_status compare_run(const hm_reservoir *r, size_t run, size_t first_lane)
{
    const hm_units old = samples_from(r, first_lane);
    for (int which = OWN; which <= OFFERED_ON_RUNG; which++)
        sum_energies(r, which, which < OFFERED ? &r->chain[HM_VISIBLE] : &old);
    for (int which = OWN; which <= OFFERED_ON_RUNG; which++)
        HM_TRY(fetch_energies(r, which, run));
    return HM_OK;
}

static double sigmoid(double x)
{
    return 1 / (1 + hm_exp64(-x));
}

/* Bennett's ratio is the step at which a sample of the rung is on average as likely to pass for one
 * of the model as the other way round. Newton's method finds it. */
static hm_overlap find_overlap(const hm_reservoir *r, size_t count)
{
    const hm_offer_energies e = {r->sums[0], r->sums[1], r->sums[2], r->sums[3]};
    hm_overlap overlap = {.gains = {INFINITY, -INFINITY}, .least_energy = INFINITY};
    for (size_t i = 0; i < count; i++) {
        const double own = (double)(e.own[i] - e.own_on_rung[i]) / HM_FIXED_ONE;
        const double offered = (double)(e.offered[i] - e.offered_on_rung[i]) / HM_FIXED_ONE;
        overlap.gains[0] = fmin(overlap.gains[0], fmin(own, offered));
        overlap.gains[1] = fmax(overlap.gains[1], fmax(own, offered));
        overlap.least_energy = fmin(overlap.least_energy, (double)e.own[i] / HM_FIXED_ONE);
        overlap.log_ratio += (own + offered) / 2 / (double)count;
        overlap.acceptance += hm_exp64(fmin(0, offered - own)) / (double)count;
    }
    for (int pass = 0; pass < 20; pass++) {
        double excess = 0;
        double slope = 1e-9;
        for (size_t i = 0; i < count; i++) {
            const double up = sigmoid((double)(e.offered[i] - e.offered_on_rung[i]) / HM_FIXED_ONE -
                                      overlap.log_ratio);
            const double down =
                sigmoid(overlap.log_ratio - (double)(e.own[i] - e.own_on_rung[i]) / HM_FIXED_ONE);
            excess += up - down;
            slope += up * (1 - up) + down * (1 - down);
        }
        overlap.log_ratio += fmax(-1, fmin(excess / slope, 1));
        if (fabs(excess) < 1e-2 * slope)
            break;
    }
    return overlap;
}

hm_status hm_reservoir_overlap(hm_reservoir *r, uint64_t key, hm_overlap *overlap)
{
    HM_TRY(compare_run(r, 0, random_lane(r, key, 0)));
    *overlap = find_overlap(r, chain_count(r));
    return HM_OK;
}

/* Makes the chains' visible states run number `run` of the fresh samples. */
static hm_status fetch_states(const hm_reservoir *r, size_t run)
{
    const hm_share lanes = {r->share.before / HM_LANE, r->share.own / HM_LANE,
                            r->share.after / HM_LANE};
    for (int which = 0; which < 2 && form(&r->samples, which).size; which++) {
        const size_t size = lane_size(r, which);
        uint8_t *table = r->fresh[which] + run * hm_all_rows(lanes) * size;
        if (lanes.own)
            hm_read(r->backend, table + lanes.before * size, form(&r->chain[HM_VISIBLE], which),
                    lanes.own * size);
        HM_TRY(hm_complete_rows(r->backend, lanes, table, size));
    }
    return HM_OK;
}

/* Each round offers every old sample once. Were they picked at random, the clusters' shares would
 * drift from one reservoir to the next. */
hm_status hm_reservoir_refill(hm_reservoir *r, uint64_t key, uint32_t sweeps, hm_overlap *overlap)
{
    for (uint32_t run = 0; run < r->depth; run++) {
        for (uint32_t round = run ? GAP_ROUNDS : WARM_ROUNDS; round; round--) {
            offer_run(r, hm_hash(key, round), run);
            try_flips(r, hm_hash(hm_hash(key, ~round), run));
        }
        for (uint32_t half = 0; half < 2 * sweeps; half++)
            draw(r, r->model, half % 2 ? HM_VISIBLE : HM_HIDDEN);
        HM_TRY(compare_run(r, run, run * chain_count(r) / HM_LANE));
        HM_TRY(fetch_states(r, run));
    }
    *overlap = find_overlap(r, r->depth * chain_count(r));
    return HM_OK;
}

/* `memory` lacks the repeat of its first run. */
static void write_runs(const hm_reservoir *r, hm_buffer buffer, void *memory)
{
    const size_t run = buffer.size / (r->depth + 1);
    memcpy((char *)memory + r->depth * run, memory, run);
    if (buffer.size)
        r->backend->ops->write(r->backend, buffer, memory, buffer.size);
}

static hm_status adopt_samples(const hm_reservoir *r, int64_t *energies)
{
    for (int which = 0; which < 2; which++)
        write_runs(r, form(&r->samples, which), r->fresh[which]);
    write_runs(r, r->sample_energies, energies);
    return r->backend->status;
}

/* Draws the rung's samples from hidden states, a row for each, or else from the chains' own. */
static hm_status draw_samples(hm_reservoir *r, const float *hidden)
{
    for (uint32_t run = 0; run < r->depth; run++) {
        const size_t row = run * chain_count(r) + r->share.before;
        if (hidden)
            HM_TRY(hm_units_write(r->backend, &r->rung, HM_HIDDEN, &r->chain[HM_HIDDEN],
                                  r->share.own, hidden + row * r->rung.units[HM_HIDDEN]));
        draw(r, &r->rung, HM_VISIBLE);
        sum_energies(r, OWN_ON_RUNG, &r->chain[HM_VISIBLE]);
        HM_TRY(fetch_energies(r, OWN_ON_RUNG, run));
        HM_TRY(fetch_states(r, run));
    }
    return adopt_samples(r, r->sums[OWN_ON_RUNG]);
}

hm_status hm_reservoir_start(hm_reservoir *r)
{
    return draw_samples(r, NULL);
}

hm_status hm_reservoir_renew(hm_reservoir *r, hm_climb climb, double *log_z)
{
    hm_backend *backend = r->backend;
    const size_t rows = r->depth * chain_count(r);
    climb.share = hm_share_of(backend, (uint32_t)rows);
    climb.hidden =
        hm_allocate(rows + HM_LANE, r->rung.units[HM_HIDDEN] * sizeof(float), "the reservoir");
    if (!climb.hidden)
        return HM_ERROR_MEMORY;
    hm_chains chains;
    hm_chains_create(backend, &r->rung, climb.share, 1, climb.key, NULL, &chains);
    hm_status status = hm_climb_ladder(backend, &climb, &chains, log_z);
    hm_chains_release(backend, &chains);
    if (status == HM_OK)
        status = draw_samples(r, climb.hidden);
    free(climb.hidden);
    return status;
}

static hm_status copy_model(hm_backend *backend, hm_rbm *to, const hm_rbm *from)
{
    backend->ops->copy(backend, to->weights, from->weights);
    for (int side = 0; side < 2; side++)
        backend->ops->copy(backend, to->parameters[side], from->parameters[side]);
    if (to->sides[HM_HIDDEN].shapes.size)
        backend->ops->copy(backend, to->sides[HM_HIDDEN].shapes, from->sides[HM_HIDDEN].shapes);
    to->step = from->step;
    return hm_rbm_fit_grid(backend, to);
}

hm_status hm_reservoir_freeze(hm_reservoir *r)
{
    HM_TRY(copy_model(r->backend, &r->rung, r->model));
    return adopt_samples(r, r->sums[OWN]);
}

hm_status hm_reservoir_step_back(hm_reservoir *r, hm_rbm *model)
{
    hm_backend *backend = r->backend;
    for (int which = 0; r->share.own && which < 2 && form(&r->samples, which).size; which++) {
        const size_t size = lane_size(r, which) / HM_LANE;
        hm_read(backend, r->fresh[which], form(&r->samples, which), chain_count(r) * size);
        backend->ops->write(backend, form(&r->chain[HM_VISIBLE], which),
                            r->fresh[which] + r->share.before * size, r->share.own * size);
    }
    return copy_model(backend, model, &r->rung);
}
