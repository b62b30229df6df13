/* Plans and launches the resident kernel, which makes a whole run in one launch. See resident.cl.
 */
#include "backend/opencl/opencl.h"

enum {
    WARPS = 16,
    MAX_TILES = 4,         /* of 8 units, for one owner: its sums must fit its registers */
    MAX_ROWS = 8192,       /* in a phase: centering sums must fit 44 bits */
    MAX_INPUTS = 2048,     /* likewise */
    WEIGHT_BYTES = 14,     /* in local memory: master, velocity, positive sum and two planes */
    INPUT_BYTES = 8,       /* mean and positive count */
    TILE_BYTES = 16384,    /* the crews' sums */
    OTHER_LOCAL = 2048,    /* bytes for an owner's own units */
    COUNTER_BYTES = 384,   /* at the start of the shared area */
    MEMBER_MAILBOX = 1024, /* bytes, for a side */
    CACHE_LINE = 128,
    /* Clock cycles, measured on an H200: */
    SWEEP_CYCLES = 2900,       /* besides: */
    PATCH_CYCLES = 45,         /* for each tile and slice of both owners */
    BLOCK_CYCLES = 550,        /* of a sweep, for each 32 chains */
    TEAMS_CYCLES = 14000,      /* what an update with teams costs more */
    TAPE_SWEEP_CYCLES = 11000, /* of a model that is small enough for this kernel */
    LAUNCHES_CYCLES = 90000,   /* what an update outside this kernel costs more */
};

typedef struct {
    unsigned tiles[2], owners[2]; /* by side */
    hm_cl_teams teams;            /* of no members if the owners make the sweeps */
} plan;

/* See resident_groups.cl. */
static unsigned group_tiles(const hm_rbm *rbm)
{
    return (unsigned)hm_ceil_div(rbm->sides[HM_VISIBLE].widest, 8);
}

/* The same model, as the kernel counts its units. */
static hm_rbm with_spare_units(const hm_rbm *rbm)
{
    hm_rbm wider = *rbm;
    if (group_tiles(rbm))
        wider.units[HM_VISIBLE] = 8 * group_tiles(rbm) * rbm->sides[HM_VISIBLE].blocks->items;
    wider.stride[HM_VISIBLE] = (uint32_t)hm_round_up(wider.units[HM_VISIBLE], HM_PADDING);
    return wider;
}

static size_t inputs_of(const hm_rbm *rbm, int side)
{
    return hm_round_up(rbm->units[!side], 32);
}

/* See owner_memory: each array is as large as either side needs it. */
static bool fits(const hm_cl *cl, const hm_rbm *rbm, plan p, const uint32_t lanes[2])
{
    const size_t inputs[2] = {inputs_of(rbm, HM_VISIBLE), inputs_of(rbm, HM_HIDDEN)};
    const size_t blocks[2] = {hm_ceil_div(lanes[0], 4), hm_ceil_div(lanes[1], 4)};
    const size_t weights = 8 * hm_larger(p.tiles[0] * inputs[0], p.tiles[1] * inputs[1]);
    const size_t cells = 32 * hm_larger(p.tiles[HM_VISIBLE] * blocks[HM_NEGATIVE],
                                        p.tiles[HM_HIDDEN] * (blocks[0] + blocks[1]));
    const size_t most_inputs = hm_larger(inputs[0], inputs[1]);
    const size_t bytes =
        (weights * WEIGHT_BYTES + (rbm->squares.size ? weights : 256) * sizeof(float)) +
        cells * sizeof(hm_generator) + most_inputs * INPUT_BYTES +
        hm_larger(p.tiles[0], p.tiles[1]) * TILE_BYTES + OTHER_LOCAL + p.teams.local_bytes;
    return most_inputs <= MAX_INPUTS && bytes <= cl->device.static_local_memory;
}

/* The sides take turns, so a sweep costs the sum of their owners' work. */
static size_t sweep_work(const hm_rbm *rbm, plan p)
{
    return p.tiles[0] * inputs_of(rbm, 0) + p.tiles[1] * inputs_of(rbm, 1);
}

/* Each owner needs a multiprocessor to itself. */
static bool choose_plan(const hm_cl *cl, const hm_rbm *rbm, const uint32_t lanes[2], plan *best)
{
    size_t least = SIZE_MAX;
    for (unsigned choice = 0; choice < MAX_TILES * MAX_TILES; choice++) {
        plan p = {.tiles = {choice % MAX_TILES + 1, choice / MAX_TILES + 1}};
        for (int side = 0; side < 2; side++)
            p.owners[side] = (unsigned)hm_ceil_div(rbm->units[side], (size_t)8 * p.tiles[side]);
        const size_t work = sweep_work(rbm, p);
        const bool whole_groups = !group_tiles(rbm) || p.tiles[HM_VISIBLE] % group_tiles(rbm) == 0;
        if (work < least && whole_groups && p.owners[0] + p.owners[1] <= cl->device.compute_units &&
            fits(cl, rbm, p, lanes)) {
            least = work;
            *best = p;
        }
    }
    return least != SIZE_MAX;
}

/* Lays out the shared area, and returns its size. */
static size_t lay_out(const hm_rbm *rbm, plan p, size_t lanes, hm_residency *residency)
{
    const size_t blocks = hm_ceil_div(lanes, 4);
    size_t size = COUNTER_BYTES;
    for (int side = 0; side < 2; side++) {
        residency->mailbox[side] = (uint32_t)size;
        size += blocks * hm_round_up((size_t)p.owners[side] * p.tiles[side], 4) * 64;
        residency->values[side] = (uint32_t)size;
        size += 4 * hm_round_up(lanes, 4) * rbm->stride[side] * (side == HM_HIDDEN ? HM_LANE : 1);
        if (!p.teams.members)
            continue;
        size = hm_round_up(size, CACHE_LINE);
        residency->planes[side] = (uint32_t)size;
        size += (size_t)16 * p.owners[side] * p.tiles[side] * inputs_of(rbm, side);
        residency->team_mailbox[side] = (uint32_t)size;
        size += (size_t)p.teams.count * p.teams.members * MEMBER_MAILBOX;
    }
    return size;
}

/* Every owner reads every chain's states, so long chains are better shared out among teams: within
 * this kernel if they are few, and otherwise by separate operations. False for those. */
static bool plan_sweeps(const hm_cl *cl, const hm_rbm *rbm, uint32_t k, const uint32_t lanes[2],
                        plan *p)
{
    const uint32_t chain_lanes = lanes[HM_NEGATIVE];
    const double latency = SWEEP_CYCLES + PATCH_CYCLES * (double)sweep_work(rbm, *p) / 32;
    const double own = fmax(latency, BLOCK_CYCLES * (chain_lanes / 4.));
    if (group_tiles(rbm))
        return own * ceil(chain_lanes / 16.) < TAPE_SWEEP_CYCLES;
    double cycles = k * own;
    plan with_teams = *p;
    with_teams.teams = hm_cl_plan_teams(cl, rbm, chain_lanes);
    const double in_teams = TEAMS_CYCLES + k * with_teams.teams.cycles;
    if (in_teams < cycles && fits(cl, rbm, with_teams, lanes)) {
        cycles = in_teams;
        *p = with_teams;
    }
    const double apart = hm_cl_sweep_cycles(cl, rbm, chain_lanes * HM_LANE);
    return k == 1 || cycles <= LAUNCHES_CYCLES + own + (k - 1) * apart;
}

static cl_kernel resident_kernel(hm_cl *cl, const hm_run *run, const uint32_t lanes[2], plan p,
                                 const char *name)
{
    const hm_cl_teams teams = p.teams;
    const hm_rbm *rbm = run->rbm;
    return hm_cl_kernel(
        cl, teams.members ? "nvidia/resident_teams.cl" : "nvidia/resident.cl", name,
        "-DWARPS=%d -DV_UNITS=%u -DH_UNITS=%u -DV_TILES=%u -DH_TILES=%u -DDATA_LANES=%u "
        "-DCHAIN_LANES=%u -DCENTERING=%u -DADAM=%u -DTEAM=%u -DV_SPLIT=%u -DH_SPLIT=%u "
        "-DGROUP_TILES=%u -DWIDEST=%zu -DV_STRIDE=%u",
        WARPS, with_spare_units(rbm).units[0], rbm->units[1], p.tiles[0], p.tiles[1], lanes[0],
        lanes[1], run->steps->centering, run->steps->adam, teams.members, teams.split[0],
        teams.split[1], group_tiles(rbm), hm_larger(rbm->sides[HM_VISIBLE].widest, 1),
        rbm->stride[HM_VISIBLE]);
}

bool hm_cl_train_resident(hm_backend *backend, const hm_run *run)
{
    hm_cl *cl = (hm_cl *)backend;
    const hm_rbm *rbm = run->rbm;
    const hm_rbm wider = with_spare_units(rbm);
    const uint32_t chain_lanes =
        run->persistent ? hm_lanes(run->steps->rows[HM_NEGATIVE]) : run->batch_lanes;
    const uint32_t lanes[2] = {run->batch_lanes, chain_lanes};
    const size_t most_lanes = hm_larger(lanes[0], lanes[1]);
    plan p = {0};
    const hm_side *visible = &rbm->sides[HM_VISIBLE];
    const bool groups_only = visible->block_count == 1 && visible->blocks->kind == HM_CATEGORICAL;
    if (cl->impatient || !(groups_only || hm_fusable(rbm, HM_VISIBLE)) ||
        !hm_fusable(rbm, HM_HIDDEN) || most_lanes > MAX_ROWS / HM_LANE ||
        !choose_plan(cl, &wider, lanes, &p) || !plan_sweeps(cl, &wider, run->k, lanes, &p))
        return false;

    const hm_buffer starts = visible->groups;
    hm_buffer batches = run->batches.states;
    if (group_tiles(rbm)) {
        const size_t size = (size_t)run->count * run->batch_lanes * wider.stride[HM_VISIBLE];
        batches = hm_cl_scratch(cl, HM_CL_SPREAD_BATCHES, size);
        HM_LAUNCH(cl, resident_kernel(cl, run, lanes, p, "spread_batches"), size / HM_PADDING,
                  HM_PADDING, HM_BUFFER(starts), HM_BUFFER(run->batches.states),
                  HM_BUFFER(batches));
    }
    const size_t groups =
        hm_larger(p.owners[0] + p.owners[1], (size_t)p.teams.count * p.teams.members);
    hm_residency residency = {.updates = run->count,
                              .k = run->k,
                              .persistent = run->persistent,
                              .patience = cl->patience,
                              .step = rbm->step,
                              .scale = 1 / rbm->step};
    const size_t size = lay_out(&wider, p, most_lanes, &residency);
    const hm_buffer area = hm_cl_scratch(cl, HM_CL_SHARED_AREA, size);
    const hm_buffer steps = hm_cl_scratch(cl, HM_CL_STEPS, run->count * sizeof(hm_step));
    hm_cl_write(backend, steps, run->steps, run->count * sizeof(hm_step));
    hm_cl_zero(cl, area, size);
    cl_kernel kernel =
        resident_kernel(cl, run, lanes, p, p.teams.members ? "train_in_teams" : "train_resident");
    HM_LAUNCH(cl, kernel, groups, (size_t)WARPS * 32, HM_VALUE(residency), HM_BUFFER(steps),
              HM_BUFFER(batches), HM_BUFFER(rbm->weights), HM_BUFFER(rbm->velocities),
              HM_BUFFER(rbm->squares), HM_BUFFER(rbm->parameters[0]), HM_BUFFER(rbm->parameters[1]),
              HM_BUFFER(run->data_hidden.generators), HM_BUFFER(run->chain[0].generators),
              HM_BUFFER(run->chain[1].generators), HM_BUFFER(run->chain[HM_HIDDEN].states),
              HM_BUFFER(area), HM_BUFFER(cl->events), HM_BUFFER(starts));
    backend->ops->quantize(backend, rbm);
    return true;
}
