/* Inside the OpenCL back end: one context with one in-order queue, and its kernels. */
#ifndef HM_BACKEND_OPENCL_OPENCL_H
#define HM_BACKEND_OPENCL_OPENCL_H

#include "backend/opencl/devices.h"
#include "base/error.h"
#include "cl/nvidia/tape.h"

typedef struct hm_cl_program hm_cl_program;
typedef struct hm_cl_tape hm_cl_tape;

/* Operations take turns with these, since those that share no buffer can run at once. */
enum { HM_CL_INPUT_BUFFERS = 4, HM_CL_PACKED_BUFFERS = 8 };

/* An activation's tiling, and what it was chosen for. */
enum { HM_CL_TILINGS = 32 };
typedef struct {
    uint32_t key[7];
    bool suits;
    hm_activation_shape shape;
} hm_cl_tiling;

/* Buffers that the back end keeps for itself, and enlarges as needed. */
typedef enum {
    HM_CL_STREAMED_ROWS,
    HM_CL_PARTIAL_SUMS,
    HM_CL_DOTS,
    HM_CL_CORRECTIONS,
    HM_CL_STEPS,
    HM_CL_SPREAD_BATCHES,
    HM_CL_SHARED_AREA,
    HM_CL_POOLS,
    HM_CL_INPUTS,
    HM_CL_PACKED = HM_CL_INPUTS + HM_CL_INPUT_BUFFERS,
    HM_CL_SCRATCH_COUNT = HM_CL_PACKED + HM_CL_PACKED_BUFFERS,
} hm_cl_scratch_name;

typedef struct {
    hm_backend base;
    hm_cl_device device;
    hm_kernel family;
    cl_context context;
    cl_command_queue queue;
    unsigned group;    /* items in a portable kernel's work-group, a power of two */
    uint32_t patience; /* polls before a wait between work-groups gives up */
    bool impatient;    /* one has, so kernels that wait are no longer used */
    hm_buffer events;
    hm_buffer scratch[HM_CL_SCRATCH_COUNT];
    unsigned energies, packings; /* so far */
    hm_cl_program *programs;
    hm_cl_tape *tape; /* these three are the tensor family's */
    bool backwards;   /* the last update took its tiles that way */
    hm_cl_tiling tilings[HM_CL_TILINGS];
} hm_cl;

/* ---- errors.c ---- */

const char *hm_cl_error_name(cl_int code);
/* Whether `code` is success. If not, fails the back end with the call and the error's name. */
bool hm_cl_check(hm_cl *cl, cl_int code, const char *call);
/* Whether the driver may be called: not after a failure, or after a fork, which is one. */
bool hm_cl_works(hm_cl *cl);

/* ---- programs.c ---- */

typedef struct {
    const char *name, *text;
    uint64_t needs; /* bit i: it is file i, or includes that, directly or not */
} hm_cl_source;
extern const hm_cl_source hm_cl_sources[]; /* the files of cl/, up to one without a name */

/* Kernel `name` of the program made of `files`, separated by spaces, and of all they include, with
 * the build options that `format` gives. It is built or loaded once. NULL after a failure. */
cl_kernel hm_cl_kernel(hm_cl *cl, const char *files, const char *name, const char *format, ...)
    HM_PRINTF(4);
void hm_cl_release_programs(hm_cl *cl);

/* ---- context.c ---- */

typedef struct {
    size_t size;
    const void *value;
} hm_cl_argument;

#define HM_VALUE(value)                                                                            \
    {                                                                                              \
        sizeof(value), &(value)                                                                    \
    }
#define HM_BUFFER(buffer)                                                                          \
    {                                                                                              \
        sizeof(cl_mem), &(buffer).handle                                                           \
    }

void hm_cl_enqueue(hm_cl *cl, cl_kernel kernel, size_t groups, size_t items,
                   const hm_cl_argument *arguments, size_t count, cl_event *done);
/* The same, after what is on the tape. */
void hm_cl_launch(hm_cl *cl, cl_kernel kernel, size_t groups, size_t items,
                  const hm_cl_argument *arguments, size_t count);
#define HM_LAUNCH(cl, kernel, groups, items, ...)                                                  \
    hm_cl_launch(cl, kernel, groups, items, (const hm_cl_argument[]){__VA_ARGS__},                 \
                 sizeof((const hm_cl_argument[]){__VA_ARGS__}) / sizeof(hm_cl_argument))

/* A buffer's handle, and the parts of it that an operation reads and writes. Only amaxes are taken
 * apart, by their index. */
enum { HM_CL_PARTS = 8, HM_CL_WHOLE = (1 << HM_CL_PARTS) - 1 };
typedef struct {
    const void *handle;
    uint16_t reads, writes;
} hm_cl_operand;

#define HM_IN(handle) ((hm_cl_operand){handle, HM_CL_WHOLE, 0})
#define HM_OUT(handle) ((hm_cl_operand){handle, 0, HM_CL_WHOLE})
#define HM_EVENTS(cl) ((hm_cl_operand){(cl)->events.handle, 0, 0})

/* What a program must be built with for an operation; 0 where it does not matter. */
typedef struct {
    uint32_t reals;  /* 1 + REALS */
    uint32_t widest; /* WIDEST */
} hm_cl_edition;

#define HM_CL_ANY ((hm_cl_edition){0})

static inline hm_cl_edition hm_cl_edition_of(const hm_rbm *rbm)
{
    return (hm_cl_edition){.reals = 1 + hm_is_real(rbm)};
}

typedef struct {
    hm_operation operation;
    hm_cl_edition edition;
    size_t tasks;
    hm_cl_argument shape;
    const hm_cl_operand *operands;
    size_t operand_count;
} hm_cl_work;

#define HM_WORK(name, edition, tasks, shape, ...)                                                  \
    &(hm_cl_work)                                                                                  \
    {                                                                                              \
        HM_DO_##name, edition, tasks, HM_VALUE(shape), (const hm_cl_operand[]){__VA_ARGS__},       \
            sizeof((const hm_cl_operand[]){__VA_ARGS__}) / sizeof(hm_cl_operand)                   \
    }

/* Launches an operation of operations.h, or records it if there is a tape. */
void hm_cl_perform(hm_cl *cl, const hm_cl_work *work);
#define HM_PERFORM(cl, ...) hm_cl_perform(cl, HM_WORK(__VA_ARGS__))
cl_kernel hm_cl_operation_kernel(hm_cl *cl, hm_operation operation, hm_cl_edition edition);

hm_buffer hm_cl_scratch(hm_cl *cl, hm_cl_scratch_name name, size_t size);
void hm_cl_zero(hm_cl *cl, hm_buffer buffer, size_t size);

hm_buffer hm_cl_allocate(hm_backend *backend, size_t size, const char *what);

void hm_cl_release(hm_backend *backend, hm_buffer buffer);
void hm_cl_write(hm_backend *backend, hm_buffer to, const void *from, size_t size);
void hm_cl_read(hm_backend *backend, void *to, hm_buffer from, size_t size);
void hm_cl_copy(hm_backend *backend, hm_buffer to, hm_buffer from);
uint32_t hm_cl_finish(hm_backend *backend);
void hm_cl_close(hm_backend *backend);

/* ---- players.c ---- */

/* The operations that a tape needs, or that a program has. */
typedef struct {
    uint64_t operations;
    hm_cl_edition edition;
} hm_cl_repertoire;

enum { HM_CL_PLAYERS = 64 };

typedef struct {
    struct {
        hm_cl_repertoire has;
        cl_kernel kernel;
    } built[HM_CL_PLAYERS];             /* the latest first */
    hm_cl_repertoire seen, seen_before; /* in this spell of operations, and in the last */
    uint32_t operations, breaks;        /* of this one */
    double start;                       /* of this one, or the end of a later build */
} hm_cl_players;

/* False, with no change, if their editions differ. */
bool hm_cl_add_repertoire(hm_cl_repertoire *to, hm_cl_repertoire more);
/* NULL if none has been built. */
cl_kernel hm_cl_find_player(const hm_cl_players *players, hm_cl_repertoire needed);
cl_kernel hm_cl_build_player(hm_cl *cl, hm_cl_players *players, hm_cl_repertoire needed);
/* Tells of each operation, and whether it breaks a tape off for want of a player. */
void hm_cl_count_operation(hm_cl *cl, hm_cl_players *players, hm_cl_repertoire own, bool breaks);

/* ---- tape.c ---- */

void hm_cl_open_tape(hm_cl *cl);
void hm_cl_close_tape(hm_cl *cl);
void hm_cl_record(hm_cl *cl, const hm_cl_work *work);
#define HM_RECORD(cl, ...) hm_cl_record(cl, HM_WORK(__VA_ARGS__))
/* Launches what has been recorded, if anything. All else that is queued must do that first. */
void hm_cl_play(hm_cl *cl);

/* ---- tilings.c ---- */

/* These complete a shape, or return false if the tape cannot take it. `widest` counts the units of
 * the largest item, and `density` is as in hm_side. */
bool hm_cl_tile_activation(const hm_cl *cl, uint32_t widest, float density,
                           hm_activation_shape *shape);
bool hm_cl_tile_product(const hm_cl *cl, hm_multiply_shape *shape);

static inline size_t hm_cl_activation_tasks(const hm_activation_shape *s)
{
    return hm_ceil_div(s->block.block.items, s->items) * s->tasks_down;
}

static inline size_t hm_cl_product_tasks(const hm_multiply_shape *s)
{
    return s->sections * hm_ceil_div(s->dense.rows, HM_SUM_ROWS << s->warps.down) *
           hm_ceil_div(s->dense.columns, HM_SUM_COLUMNS << s->warps.across);
}

/* ---- blocks.c ---- */

void hm_cl_inputs(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job);
void hm_cl_draw(hm_backend *backend, const hm_rbm *rbm, const hm_activation *half);
void hm_cl_energy(hm_backend *backend, const hm_rbm *rbm, const hm_activation *half);
/* Of one block, or only of the given side. */
void hm_cl_sum_energy(hm_cl *cl, const hm_rbm *rbm, const hm_activation *half, uint32_t block,
                      bool given_only);
/* The target as a fused product takes it: with room for inputs that an energy needs, and without
 * generators if it is not drawn. */
hm_units hm_cl_product_units(hm_cl *cl, const hm_rbm *rbm, const hm_activation *job);
bool hm_cl_activate(hm_backend *backend, const hm_rbm *rbm, const hm_activation *job);
void hm_cl_clamp(hm_backend *backend, const hm_clamping *job);
void hm_cl_flip(hm_backend *backend, const hm_flipping *job);
void hm_cl_offer(hm_backend *backend, const hm_offering *job);
void hm_cl_penalize(hm_backend *backend, const hm_rbm *rbm, const hm_penalty *penalty,
                    const hm_gradient *gradient);
void hm_cl_reshape(hm_backend *backend, const hm_reshaping_job *job);
void hm_cl_exchange(hm_backend *backend, const hm_exchange *job);

/* ---- batches.c ---- */

hm_buffer hm_cl_upload(hm_backend *backend, const void *memory, size_t size, const char *what);
void hm_cl_gather(hm_backend *backend, const hm_gathering *job);

/* ---- matrices.c ---- */

cl_kernel hm_cl_dense_kernel(hm_cl *cl);
void hm_cl_multiply(hm_backend *backend, const hm_multiplication *job);
void hm_cl_softmax_errors(hm_backend *backend, const hm_softmax_job *job);

/* ---- portable.c ---- */

extern const hm_backend_ops hm_cl_portable_ops;

void hm_cl_update(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                  const hm_statistics *statistics);
void hm_cl_gradient(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                    const hm_statistics *statistics, const hm_gradient *gradient);
void hm_cl_ascend(hm_backend *backend, const hm_rbm *rbm, hm_step step,
                  const hm_statistics *statistics, const hm_gradient *gradient);

/* What all kernel families share of their operations. */
#define HM_CL_COMMON_OPS                                                                           \
    .allocate = hm_cl_allocate, .upload = hm_cl_upload, .release = hm_cl_release,                  \
    .write = hm_cl_write, .read = hm_cl_read, .finish = hm_cl_finish, .close = hm_cl_close,        \
    .gather = hm_cl_gather, .gradient = hm_cl_gradient, .draw = hm_cl_draw,                        \
    .energy = hm_cl_energy, .clamp = hm_cl_clamp, .exchange = hm_cl_exchange,                      \
    .offer = hm_cl_offer, .flip = hm_cl_flip, .penalize = hm_cl_penalize,                          \
    .reshape = hm_cl_reshape, .softmax_errors = hm_cl_softmax_errors

/* The arguments of a product's kernel. Outputs are in the kernel's order. */
typedef struct {
    hm_product shape;
    hm_buffer inputs;
    hm_buffer outputs[6];
} hm_cl_product;

hm_cl_product hm_cl_activation(const hm_rbm *rbm, const hm_activation *job);
void hm_cl_portable_product(hm_cl *cl, const hm_rbm *rbm, const hm_cl_product *product);
void hm_cl_launch_product(hm_cl *cl, cl_kernel kernel, size_t groups, size_t items,
                          hm_buffer weights, const hm_cl_product *product);

/* The arguments of the kernels that learn. */
typedef struct {
    hm_learning shape;
    hm_buffer states[2], bytes[2]; /* by phase */
    hm_buffer corrections;
} hm_cl_learning;

#define HM_CL_PHASES(learning)                                                                     \
    HM_BUFFER((learning).states[0]), HM_BUFFER((learning).bytes[0]),                               \
        HM_BUFFER((learning).states[1]), HM_BUFFER((learning).bytes[1])

hm_learning hm_cl_learning_shape(const hm_rbm *rbm, hm_step step);
/* Does the single units' part of `work`. Without HM_STATISTICS, `phases` is NULL. */
hm_cl_learning hm_cl_learn_units(hm_cl *cl, const hm_rbm *rbm, const hm_phase phases[2],
                                 hm_step step, const hm_statistics *statistics, uint32_t work);

/* ---- tensor_reals.c, tensor_weights.c ---- */

bool hm_cl_is_worth_packing(const hm_cl *cl, size_t rows, size_t columns, size_t terms,
                            size_t least_steps);
/* Returns a factor's fragments, which last for HM_CL_PACKED_BUFFERS calls. */
hm_buffer hm_cl_pack(hm_cl *cl, hm_packing_shape shape, hm_buffer floats, hm_buffer amaxes);
void hm_cl_tape_multiply(hm_backend *backend, const hm_multiplication *job);

void hm_cl_write_planes(hm_backend *backend, const hm_rbm *rbm);
void hm_cl_tape_statistics(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                           hm_step step, const hm_statistics *statistics);
bool hm_cl_tape_learn(hm_backend *backend, const hm_rbm *rbm, const hm_phase phases[2],
                      hm_step step, const hm_statistics *statistics);

/* ---- tensor.c, resident.c, teams.c, sweeps.c ---- */

extern const hm_backend_ops hm_cl_tensor_ops;

/* How teams would make the sweeps within the resident kernel. */
typedef struct {
    unsigned count, members, split[2];
    size_t local_bytes;
    double cycles; /* of a sweep; infinite if the model does not fit their registers */
} hm_cl_teams;

hm_cl_teams hm_cl_plan_teams(const hm_cl *cl, const hm_rbm *rbm, uint32_t lanes);

bool hm_cl_train_resident(hm_backend *backend, const hm_run *run);
bool hm_cl_sweep(hm_backend *backend, const hm_rbm *rbm, const hm_sweeping *job);
/* About how many clock cycles one of its sweeps takes; infinite where it declines. */
double hm_cl_sweep_cycles(const hm_cl *cl, const hm_rbm *rbm, uint32_t rows);

#endif
