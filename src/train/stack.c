/* Training by contrastive divergence, as a kind of hm_trainer. */
#include "base/error.h"
#include "data/data.h"
#include "model/file.h"
#include "train/learner.h"
#include "train/trainer.h"

#include <stdlib.h>

typedef struct {
    hm_learner learner;
} stack;

static hm_status advance(hm_trainer *trainer, uint64_t limit)
{
    stack *s = trainer->work;
    const hm_status status = hm_learner_advance(&s->learner, limit);
    trainer->done = s->learner.done;
    return status;
}

static hm_status model_so_far(hm_trainer *trainer, hm_model **model)
{
    const stack *s = trainer->work;
    return hm_learner_model(&s->learner, model);
}

static hm_state_part describe(const hm_rbm *rbm, hm_named_buffer named)
{
    hm_state_part part = {.buffer = named.buffer,
                          .dtype = HM_F32,
                          .columns = rbm->units[named.side],
                          .stride = rbm->stride[named.side]};
    if (named.kind == HM_STATES || named.kind == HM_GENERATORS)
        part.dtype = named.kind == HM_STATES ? HM_U8 : HM_U32;
    part.rows = named.kind == HM_WEIGHTS
                    ? rbm->units[HM_VISIBLE]
                    : named.buffer.size / hm_dtype_size(part.dtype) / part.stride;
    snprintf(part.name, sizeof part.name, "%s", named.name);
    for (char *space = strchr(part.name, ' '); space; space = strchr(space, ' '))
        *space = '_';
    return part;
}

static void list_state(const hm_trainer *trainer, hm_state *state)
{
    const stack *s = trainer->work;
    const hm_rbm *rbm = &s->learner.rbm;
    hm_named_buffer buffers[HM_STATE_BUFFERS];
    hm_learner_state(&s->learner, buffers);
    for (int i = 0; i < HM_STATE_BUFFERS; i++)
        if (buffers[i].buffer.size)
            state->parts[state->part_count++] = describe(rbm, buffers[i]);
    hm_state_fact *step = &state->facts[state->fact_count++];
    *step = (hm_state_fact){.name = "step_exponent"};
    snprintf(step->text, sizeof step->text, "%d", ilogbf(rbm->step));
}

static hm_status restore(hm_trainer *trainer, const hm_state *state)
{
    stack *s = trainer->work;
    hm_rbm *rbm = &s->learner.rbm;
    s->learner.done = trainer->done;
    rbm->step = scalblnf(1, strtol(state->facts[0].text, NULL, 10));
    if (rbm->step < HM_FIRST_STEP || rbm->step > HM_LAST_STEP)
        return HM_FAIL(HM_ERROR_INPUT, "its step");
    return hm_rbm_fit_grid(trainer->backend, rbm);
}

static void release(hm_trainer *trainer)
{
    stack *s = trainer->work;
    hm_learner_release(&s->learner);
}

static const hm_training_kind STACK = {advance, model_so_far, list_state, restore, release};

static hm_status create(const hm_data *data, const hm_options *options, hm_trainer **made)
{
    HM_TRY(hm_trainer_open(&STACK, sizeof(stack), data, options, made));
    hm_trainer *trainer = *made;
    hm_learner *learner = &((stack *)trainer->work)->learner;
    HM_TRY(hm_backend_open(options, hm_learner_job(data, options), &trainer->backend));
    HM_TRY(hm_learner_init(learner, trainer->backend, data, options, 0));
    trainer->options = learner->options;
    trainer->total = learner->options.updates;
    trainer->per_epoch = hm_batches_per_epoch(learner->gathering.order);
    return HM_OK;
}

hm_status hm_trainer_create(const hm_data *data, const hm_options *options, hm_trainer **trainer)
{
    return hm_trainer_settle(create(data, options, trainer), trainer);
}

static hm_status rebuild(const hm_safetensors *file, const hm_data *data, const hm_options *given,
                         void *context, hm_trainer **trainer)
{
    (void)context;
    hm_options options;
    HM_TRY(hm_model_read_options(file, &options));
    HM_TRY(hm_checkpoint_options(file, data, given, &options));
    return create(data, &options, trainer);
}

hm_status hm_trainer_resume(const char *path, const hm_data *data, const hm_options *options,
                            hm_trainer **trainer)
{
    return hm_checkpoint_resume(path, data, options, rebuild, NULL, trainer);
}

/* ---- Watching it ---- */

static hm_status find_learner(const hm_trainer *trainer, const hm_learner **learner)
{
    if (trainer->kind != &STACK)
        return HM_FAIL(HM_ERROR_USAGE, "a network that is being fine-tuned has no RBM to examine");
    *learner = &((const stack *)trainer->work)->learner;
    return HM_OK;
}

typedef hm_status measure(const hm_learner *learner, hm_rows rows, double *mean);

static hm_status measure_rows(const hm_trainer *trainer, measure *figure, const hm_data *data,
                              size_t limit, double *mean)
{
    const hm_learner *learner = NULL;
    HM_TRY(find_learner(trainer, &learner));
    if (!limit)
        return HM_FAIL(HM_ERROR_USAGE, "a mean needs at least one row");
    const size_t spacing = limit < data->rows ? hm_ceil_div(data->rows, limit) : 1;
    return figure(learner, (hm_rows){data, 0, hm_ceil_div(data->rows, spacing), spacing}, mean);
}

hm_status hm_trainer_free_energy(hm_trainer *trainer, const hm_data *data, size_t limit,
                                 double *mean)
{
    return measure_rows(trainer, hm_learner_free_energy, data, limit, mean);
}

hm_status hm_trainer_pseudo_likelihood(hm_trainer *trainer, const hm_data *data, size_t limit,
                                       double *mean)
{
    return measure_rows(trainer, hm_learner_pseudo_likelihood, data, limit, mean);
}

hm_status hm_trainer_diagnose(hm_trainer *trainer, hm_note_callback *warn, void *context)
{
    const hm_learner *learner = NULL;
    HM_TRY(find_learner(trainer, &learner));
    return hm_learner_diagnose(learner, warn, context);
}
