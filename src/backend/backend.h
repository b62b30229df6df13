/* The one interface between the algorithms and the devices.
 *
 * Buffers but the grid have one layout on all back ends, so they compare byte by byte. A
 * side's `stride` is its units rounded up to HM_PADDING. Padding units hold 0 in every buffer and
 * keep it. Chains come in lanes of 8: an operation on `rows` chains reads and writes only their
 * lanes, and writes 0 for the chains that fill up the last.
 *
 * Operations return nothing and may run later, in order. The first failure is kept in `status`,
 * turns later operations into no-ops, and is returned by hm_finish and hm_read. */
#ifndef HM_BACKEND_BACKEND_H
#define HM_BACKEND_BACKEND_H

#include "base/options.h"
#include "base/sizes.h"
#include "cl/shared/penalty.h"
#include "cl/units/kinds.h"

enum { HM_PADDING = 64 };

static inline uint32_t hm_lanes(uint32_t rows)
{
    return (uint32_t)hm_ceil_div(rows, HM_LANE);
}

/* Which of some rows are one rank's own: whole lanes, of which the last may be short. With
 * tempering it has the same ones on every rung. */
typedef struct {
    uint32_t before, own, after;
} hm_share;

/* Those that work together: see ranks/ranks.h. Zeroed, it is one that works alone. */
typedef struct {
    uint32_t rank, count;
    uint32_t place;    /* among the ranks on its machine */
    uint32_t on_cores; /* the ranks on its cores, itself included */
    hm_sum_callback *sum;
    void *context;
} hm_ranks;

/* Those of the back ends that this thread opens. hm_set_ranks writes it. */
extern _Thread_local hm_ranks hm_thread_ranks;

/* Device memory. An optional buffer that is left out has a NULL handle. */
typedef struct {
    void *handle;
    size_t size;
    bool borrowed; /* the handle is the caller's own memory: see `upload` */
} hm_buffer;

/* What one side of an RBM is made of. Its states are bits, unless a block's are real. */
typedef struct {
    uint32_t block_count;
    hm_block blocks[HM_KIND_COUNT];
    hm_buffer groups; /* uint32: each one's first unit, the end, and a mixed block's kinds */
    hm_buffer shapes; /* float [rows][stride], for a kind that has them; or the data's gains */
    uint32_t widest;  /* the units of the largest group */
    bool real;
    float density; /* the share of its bits that is expected to be 1, or 0; it affects only speed */
    float value_scale; /* 1 / the step of its chains' states, a power of two; 1 for bits */
} hm_side;

/* An RBM on a device. */
typedef struct {
    uint32_t units[2], stride[2]; /* by side */
    hm_side sides[2];
    hm_real_steps reals;     /* of its statistics */
    float step;              /* of the grid, a power of two */
    hm_buffer weights;       /* float [visible stride][hidden stride], the masters */
    hm_buffer velocities;    /* the same shape; for training only */
    hm_buffer squares;       /* the same shape, of the gradients; for Adam only */
    hm_buffer parameters[2]; /* float [HM_UNIT_ROWS][stride] */
    hm_buffer grid; /* weights / step, rounded, in the back end's own layout, if it keeps them */
} hm_rbm;

/* Whether either side is real, so that the statistics are too. */
static inline bool hm_is_real(const hm_rbm *rbm)
{
    return rbm->reals.coarseness;
}

/* Bytes of hm_gradient.matrix. */
static inline size_t hm_gradient_size(const hm_rbm *rbm)
{
    return sizeof(float) * (rbm->units[HM_VISIBLE] + 1) * hm_gradient_pitch(rbm->units[HM_HIDDEN]);
}

/* Whether the fused operations can draw a side. */
static inline bool hm_fusable(const hm_rbm *rbm, int side)
{
    const hm_side *own = &rbm->sides[side];
    return !hm_is_real(rbm) && own->block_count == 1 && own->blocks->kind == HM_BINARY;
}

/* One side's units in a set of chains. It has only the buffers that its RBM needs. */
typedef struct {
    hm_buffer states;        /* uint8 [lane][stride]; bit c is chain 8 * lane + c */
    hm_buffer probabilities; /* uint8 [lane][stride][8] */
    hm_buffer values, means; /* float [rows][stride]: those two, as reals */
    float value_scale;       /* as in hm_rounding */
    hm_buffer generators;    /* uint32 [lane][4][stride] */
    hm_buffer inputs;        /* int64 [lane][stride][8]: exact sums of weight times state */
    hm_buffer scratch;       /* float, in the same layout, for groups */
    uint32_t first_lane;     /* where the states start, if several batches share the buffer */
} hm_units;

/* How the pairs of a real RBM round its visible values. */
static inline float hm_statistics_scale(const hm_rbm *rbm, const hm_units *visible)
{
    return rbm->sides[HM_VISIBLE].real ? visible->value_scale : 1 / rbm->reals.steps[HM_VISIBLE];
}

/* See tempering.h. Zeroed, it leaves the model as it is. */
typedef struct {
    hm_ladder ladder;
    hm_buffer base; /* float [visible stride] */
} hm_tempering;

/* Asks for a negative energy of each chain, in whole lanes and at the model's own temperature: the
 * sum of hm_fixed over the target's terms, which are state times input or else its cumulants. */
typedef struct {
    hm_buffer totals; /* int64 [rows] */
    bool summed_out;  /* cumulants; the target is not drawn */
    bool given;       /* also the other side's terms, state times (bias - base) */
    bool add;         /* to what the totals hold */
} hm_energy;

/* Half a sweep: side `target` given the other. Each generator that draws does so 8 times, or 16. */
typedef struct {
    int target;
    uint32_t rows;
    const hm_units *from, *to;
    bool probabilities; /* write them too, or the means */
    hm_tempering tempering;
    hm_energy energy;  /* optional */
    hm_buffer missing; /* optional, of a `clamp` to come: real cells that it replaces are skipped */
} hm_activation;

/* The arguments of `draw` and `energy` for one of the target's blocks. */
hm_block_job hm_block_job_of(const hm_rbm *rbm, const hm_activation *job, uint32_t block);
hm_energy_job hm_energy_job_of(const hm_rbm *rbm, const hm_activation *job, uint32_t block);

/* Swaps one side's states between the chains that accept a round's offers, of which there must be
 * at least one. */
typedef struct {
    hm_round offers;
    uint32_t stride;
    hm_buffer totals, states;
    hm_buffer values; /* optional */
} hm_exchange;

/* Offers whole lanes of chains the states of others, which stay as they are. The buffers are those
 * of hm_offer_energies; the last starts where `offered` does, before its first lane. */
typedef struct {
    uint32_t lanes, stride, key;
    const hm_units *units, *offered;
    hm_buffer energies[4];
} hm_offering;

/* See hm_flipped_bit. The energies are optional. */
typedef struct {
    hm_flips flips;
    hm_buffer energies[2], states;
} hm_flipping;

/* Puts what is known back into freshly drawn units. */
typedef struct {
    uint32_t lanes, stride;
    const hm_units *units, *known;
    hm_buffer missing; /* as states: the chains that keep their draws */
    hm_buffer totals;  /* optional: int64 [lane][stride]; those chains add their probability bytes,
                          or hm_fixed of their means */
} hm_clamping;

/* Whole Gibbs sweeps, each an activation of the visible side and then of the hidden side. */
typedef struct {
    uint32_t rows, sweeps;
    const hm_units *start; /* hidden states; may be the chain's own */
    const hm_units *chain; /* by side */
} hm_sweeping;

/* The probabilities of binary hidden units, given rows of levels. */
typedef struct {
    uint32_t rows;
    hm_buffer levels;        /* uint16 [rows][visible stride] */
    hm_buffer probabilities; /* float [rows][hidden units] */
} hm_transforming;

/* Shuffles the batches of `count` updates. Each has the lanes of a full batch, at the conversion's
 * pitch, in either output or both. */
typedef struct {
    hm_buffer cells; /* of an hm_data, from `upload` */
    uint32_t row_bytes;
    hm_conversion conversion;
    hm_order order;
    uint64_t first_update;
    uint32_t count;
    hm_buffer states; /* sampled */
    hm_buffer values; /* converted; nothing beyond the rows and columns is written */
    hm_buffer ends;   /* optional: as hm_drawn_row takes them; on the host if the cells are */
    bool listed;      /* the cells are the lists of sparse rows */
} hm_gathering;

static inline uint32_t hm_weighted_rows(const hm_gathering *job)
{
    return (uint32_t)(job->ends.size / sizeof(uint64_t));
}

/* These two are for cells on the host. */
static inline size_t hm_gathered_place(const hm_gathering *job, uint64_t update, uint32_t slot)
{
    return hm_drawn_row(job->order, job->ends.handle, hm_weighted_rows(job), update, slot);
}

/* A sparse row is written out in `spare`. */
static inline const uint8_t *hm_gathered_row(const hm_gathering *job, uint64_t update,
                                             uint32_t slot, uint8_t *spare)
{
    const size_t row = hm_gathered_place(job, update, slot);
    if (!job->listed)
        return (const uint8_t *)job->cells.handle + row * job->row_bytes;
    memset(spare, 0, job->row_bytes);
    hm_unlist(job->cells.handle, row, job->conversion.depth, spare);
    return spare;
}

/* Where an update's statistics come from: visible states, and hidden probabilities or means. */
typedef struct {
    const hm_units *visible, *hidden;
} hm_phase;

/* `pairs` is [phase][visible stride][hidden stride]: int32 sums of bit times byte, or int64 sums of
 * reals, which `multiply` makes. */
typedef struct {
    hm_buffer pairs;
    hm_buffer sides[2]; /* hm_unit_statistics [stride] */
} hm_statistics;

/* An update half made. */
typedef struct {
    hm_buffer matrix; /* float, as update.h lays it out */
    hm_buffer amaxes; /* uint32 [2]: of all rows but the last, and one for the caller */
} hm_gradient;

/* Adds penalties to a gradient, and raises its first amax. See penalty.h. */
typedef struct {
    float l1, l1b;
    hm_buffer strengths, pulls; /* [hidden stride] */
} hm_penalty;

hm_penalty_job hm_penalty_job_of(const hm_rbm *rbm, const hm_penalty *penalty,
                                 const hm_gradient *gradient);

/* Several whole updates, exactly as hm_contrastive_divergence makes one. */
typedef struct {
    const hm_rbm *rbm;
    hm_units batches; /* as gathered */
    uint32_t batch_lanes;
    hm_units data_hidden, chain[2];
    uint32_t k;
    bool persistent;
    const hm_step *steps;
    uint64_t first_update;
    uint32_t count;
} hm_run;

/* See matrices.h. */
typedef struct hm_multiplication hm_multiplication;
typedef struct hm_softmax_job hm_softmax_job;

typedef struct hm_backend hm_backend;

typedef struct {
    /* Memory. `allocate` zeroes it. `upload` offers `gather` a data set that will not change, which
     * the back end copies or borrows. `what` names the buffer in errors. */
    hm_buffer (*allocate)(hm_backend *, size_t size, const char *what);
    hm_buffer (*upload)(hm_backend *, const void *memory, size_t size, const char *what);
    void (*release)(hm_backend *, hm_buffer);
    void (*write)(hm_backend *, hm_buffer to, const void *from, size_t size);
    void (*read)(hm_backend *, void *to, hm_buffer from, size_t size);
    void (*copy)(hm_backend *, hm_buffer to, hm_buffer from);

    /* Waits for all operations. Returns and clears their events: HM_OUTGROWN if a weight left the
     * grid, which is then undefined until the next `quantize`; HM_TIMED_OUT if `sweep` or `train`
     * gave up and left all that it writes undefined; from then on they decline. HM_RUNAWAY if
     * `draw` made a real value beyond its grid. */
    uint32_t (*finish)(hm_backend *);
    void (*close)(hm_backend *);

    /* The operations that every back end has. */
    void (*quantize)(hm_backend *, const hm_rbm *); /* weights to grid */
    void (*gather)(hm_backend *, const hm_gathering *);
    void (*inputs)(hm_backend *, const hm_rbm *, const hm_activation *); /* from bits */
    void (*multiply)(hm_backend *, const hm_multiplication *);           /* reals */
    void (*draw)(hm_backend *, const hm_rbm *, const hm_activation *);
    void (*energy)(hm_backend *, const hm_rbm *, const hm_activation *);
    void (*clamp)(hm_backend *, const hm_clamping *);
    void (*exchange)(hm_backend *, const hm_exchange *);
    void (*offer)(hm_backend *, const hm_offering *);
    void (*flip)(hm_backend *, const hm_flipping *);
    void (*statistics)(hm_backend *, const hm_rbm *, const hm_phase[2], hm_step,
                       const hm_statistics *);
    void (*update)(hm_backend *, const hm_rbm *, hm_step, const hm_statistics *);
    /* `update` in two halves, between which the gradient may be changed. `gradient` raises the
     * first amax, and `ascend` sets both to 0. */
    void (*gradient)(hm_backend *, const hm_rbm *, hm_step, const hm_statistics *,
                     const hm_gradient *);
    void (*ascend)(hm_backend *, const hm_rbm *, hm_step, const hm_statistics *,
                   const hm_gradient *);
    void (*penalize)(hm_backend *, const hm_rbm *, const hm_penalty *, const hm_gradient *);
    void (*reshape)(hm_backend *, const hm_reshaping_job *); /* its pointers are handles */
    void (*softmax_errors)(hm_backend *, const hm_softmax_job *);

    /* Optional: the size of hm_rbm.grid. */
    size_t (*grid_size)(hm_backend *, const hm_rbm *);

    /* Optional, and fused: each gives the bits of the operations that it stands for. Those with a
     * result may decline, by returning false. */

    /* `inputs` or `multiply`, `draw` and `energy`. It takes any fusable side, whose inputs it
     * stores if `to` has room. It need not store another side's. */
    bool (*activate)(hm_backend *, const hm_rbm *, const hm_activation *);
    /* What `multiply` gives for the levels as floats. */
    void (*transform)(hm_backend *, const hm_rbm *, const hm_transforming *);
    /* `statistics` and `update`, without storing the pairs. It takes all bits without Adam. */
    bool (*learn)(hm_backend *, const hm_rbm *, const hm_phase[2], hm_step, const hm_statistics *);
    /* Many sweeps of two fusable sides. It need not leave the visible states. */
    bool (*sweep)(hm_backend *, const hm_rbm *, const hm_sweeping *);
    /* A whole run. Of the units it need only leave the generators and the chains' hidden
     * states. */
    bool (*train)(hm_backend *, const hm_run *);
} hm_backend_ops;

struct hm_backend {
    const hm_backend_ops *ops;
    hm_status status;
    char device[128];
    const char *kernel;
    bool queued;          /* `finish` is costly, so call it after many updates rather than each */
    bool for_want_of_gpu; /* the job asked for one, and none would open */
    hm_ranks ranks;
    hm_buffer message; /* on the host, for what the ranks add up */
};

/* What a back end will be asked to do, to choose one that suits. */
typedef struct {
    uint32_t visible, hidden;
    uint32_t rows;   /* in one operation */
    double products; /* rows multiplied by the weights, over the whole job */
} hm_job;

/* Opens what the options "device" and "kernel" ask for, as one of this thread's ranks. */
hm_status hm_backend_open(const hm_options *options, hm_job job, hm_backend **backend);
hm_status hm_reference_open(hm_backend **backend);
void hm_backend_close(hm_backend *backend);

hm_buffer hm_buffer_allocate(hm_backend *backend, size_t size, const char *what);
/* Accepts a buffer that was never allocated, and leaves one. */
void hm_buffer_release(hm_backend *backend, hm_buffer *buffer);
hm_status hm_read(hm_backend *backend, void *to, hm_buffer from, size_t size);
hm_status hm_finish(hm_backend *backend, uint32_t *events);

#endif
