/* What a stack's checkpoint holds, and going on from one. The layers below the one in training are
 * those of the checkpoint's model. */
#include "base/error.h"
#include "base/lists.h"
#include "model/file.h"
#include "model/stack.h"
#include "train/stack.h"

#include <stdlib.h>

/* A model of one layer has only the first. */
enum { STEP, LAYER, GIVEN, BELOW, FACTS };
static const char *const FACT_NAMES[FACTS] = {"step_exponent", "layers_below", "layers_given",
                                              "checksum_below"};

static hm_state_part describe(const hm_learner *learner, hm_named_buffer named)
{
    const hm_rbm *rbm = &learner->rbm;
    hm_state_part part = {.buffer = named.buffer,
                          .dtype = HM_F32,
                          .columns = rbm->units[named.side],
                          .stride = rbm->stride[named.side]};
    const size_t rows_of_lane[] = {[HM_STATES] = 1,
                                   [HM_VALUES] = HM_LANE,
                                   [HM_GENERATORS] = sizeof(hm_generator) / sizeof(uint32_t)};
    if (named.kind <= HM_GENERATORS) {
        part.dtype = named.kind == HM_STATES ? HM_U8 : named.kind == HM_VALUES ? HM_F32 : HM_U32;
        part.share = learner->shares[named.phase];
        part.rungs = hm_learner_rungs(learner, named.phase);
        part.rows =
            (size_t)hm_lanes(hm_all_rows(part.share)) * part.rungs * rows_of_lane[named.kind];
    } else if (named.kind == HM_FACTORS) {
        part.rows = (size_t)2 * learner->damping.count;
        part.columns++;
        part.stride = learner->damping.pitch;
    } else {
        part.rows = named.kind == HM_WEIGHTS ? rbm->units[HM_VISIBLE]
                                             : named.buffer.size / sizeof(float) / part.stride;
    }
    snprintf(part.name, sizeof part.name, "%s", named.name);
    for (char *space = strchr(part.name, ' '); space; space = strchr(space, ' '))
        *space = '_';
    return part;
}

/* What only a review changes, and every rank holds whole. */
static void list_trajectory(hm_trajectory *t, hm_state *state)
{
    const hm_reservoir *r = &t->reservoir;
    const hm_rbm *rung = &r->rung;
    const uint32_t *units = rung->units;
    const uint32_t *stride = rung->stride;
    const size_t lanes = r->samples.states.size / stride[0];
    const size_t words = sizeof t->course / sizeof(uint32_t);
    const size_t size = hm_rung_size(&t->ladder);
    const hm_buffer shapes = rung->sides[HM_HIDDEN].shapes;
    const hm_state_part parts[] = {
        {"course", {0}, HM_U32, 1, words, words, .memory = &t->course},
        {"ladder", {0}, HM_F32, t->ladder.rungs, size, size, .memory = t->ladder.ladder},
        {"rung_weights", rung->weights, HM_F32, units[0], units[1], .stride = stride[1]},
        {"rung_visible_biases", rung->parameters[0], HM_F32, HM_UNIT_ROWS, units[0],
         .stride = stride[0]},
        {"rung_hidden_biases", rung->parameters[1], HM_F32, HM_UNIT_ROWS, units[1],
         .stride = stride[1]},
        {"rung_hidden_shapes", shapes, HM_F32, shapes.size / sizeof(float) / stride[1], units[1],
         .stride = stride[1]},
        {"reservoir_energies", r->sample_energies, HM_U32, lanes * HM_LANE, 2, .stride = 2},
        {"reservoir_states", r->samples.states, HM_U8, lanes, units[0], .stride = stride[0]},
        {"reservoir_values", r->samples.values, HM_F32, lanes * HM_LANE, units[0],
         .stride = stride[0]},
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (parts[i].buffer.size || parts[i].memory)
            state->parts[state->part_count++] = parts[i];
}

void hm_stack_list_state(const hm_trainer *trainer, hm_state *state)
{
    const hm_stack *stack = trainer->work;
    const hm_rbm *rbm = &stack->learner.rbm;
    hm_named_buffer buffers[HM_STATE_BUFFERS];
    hm_learner_state(&stack->learner, buffers);
    for (int i = 0; i < HM_STATE_BUFFERS; i++)
        if (buffers[i].buffer.size)
            state->parts[state->part_count++] = describe(&stack->learner, buffers[i]);
    if (stack->learner.trajectory)
        list_trajectory(stack->learner.trajectory, state);

    const long facts[FACTS] = {ilogbf(rbm->step), (long)trainer->layer, (long)stack->given,
                               (long)hm_stack_checksum(stack->below)};
    state->fact_count = stack->count > 1 ? FACTS : 1;
    for (size_t i = 0; i < state->fact_count; i++) {
        snprintf(state->facts[i].name, sizeof state->facts[i].name, "%s", FACT_NAMES[i]);
        snprintf(state->facts[i].text, sizeof state->facts[i].text, "%ld", facts[i]);
    }
}

hm_status hm_stack_restore(hm_trainer *trainer, const hm_state *state)
{
    hm_stack *stack = trainer->work;
    if (strtol(state->facts[BELOW].text, NULL, 10) != (long)hm_stack_checksum(stack->below))
        return HM_FAIL(HM_ERROR_INPUT, "a finished layer");
    if (trainer->done < trainer->start || trainer->done > trainer->pause)
        return HM_FAIL(HM_ERROR_INPUT, "its count of updates");
    stack->learner.done = trainer->done - trainer->start;
    hm_rbm *rbm = &stack->learner.rbm;
    rbm->step = scalblnf(1, strtol(state->facts[STEP].text, NULL, 10));
    if (rbm->step < hm_finest_step(rbm) || rbm->step > HM_LAST_STEP)
        return HM_FAIL(HM_ERROR_INPUT, "its step");
    if (stack->learner.trajectory)
        HM_TRY(hm_trajectory_restore(&stack->learner));
    return hm_rbm_fit_grid(trainer->backend, rbm);
}

/* The caller's lists are for the layers that the run trains, as they were when it began. */
static hm_status recall_plan(const hm_safetensors *file, const hm_trainer *trainer,
                             const hm_options *given, const hm_model *model)
{
    hm_stack *stack = trainer->work;
    const size_t trained = stack->count - stack->given;
    HM_TRY(hm_check_lists(given, trained, "the checkpoint's run trains"));
    if (hm_is_given(given, "hidden") && hm_listed_layers(given) != trained)
        return HM_FAIL(HM_ERROR_USAGE,
                       "--hidden gives one layer, but the run of %s trains %zu; leave the option "
                       "out, or start a new run",
                       file->path, trained);
    for (size_t i = 0; i < stack->given; i++)
        stack->plan[i] = hm_options_of_layer(model, i);
    for (size_t i = stack->given; i < stack->count; i++) {
        hm_options wanted = hm_layer_options(given, i - stack->given);
        if (wanted.method == HM_METHOD_AUTO) /* the checkpoint has its choice */
            HM_TRY(hm_options_set(&wanted, "method", NULL));
        stack->plan[i] = hm_layer_options(&trainer->options, i);
        HM_TRY(hm_checkpoint_options(file, trainer->data, &wanted, &stack->plan[i]));
    }
    return HM_OK;
}

static hm_status rebuild(const hm_safetensors *file, const hm_model *model, const hm_data *data,
                         const hm_labels *labels, const hm_options *given, hm_trainer **made)
{
    (void)labels;
    HM_TRY(hm_trainer_open(&hm_stack_kind, sizeof(hm_stack), data, given, made));
    hm_trainer *trainer = *made;
    hm_stack *stack = trainer->work;
    if (model->type != HM_MODEL_STACK)
        return HM_FAIL(HM_ERROR_INPUT,
                       "%s is a checkpoint of fine-tuning; resume it with 'harmonium finetune'",
                       file->path);
    HM_TRY(hm_model_read_options(file, &trainer->options));
    stack->count = hm_listed_layers(&trainer->options);
    stack->given = strtoull(hm_checkpoint_fact(file, FACT_NAMES[GIVEN]), NULL, 10);
    const size_t layer = strtoull(hm_checkpoint_fact(file, FACT_NAMES[LAYER]), NULL, 10);
    if (stack->given > layer || layer >= stack->count || layer >= model->layer_count)
        return hm_checkpoint_damaged(file, "its count of layers");
    HM_TRY(recall_plan(file, trainer, given, model));
    return hm_stack_start(trainer, &stack->plan[layer], model, layer);
}

hm_status hm_trainer_resume(const char *path, const hm_data *data, const hm_options *options,
                            hm_trainer **trainer)
{
    return hm_checkpoint_resume(path, data, NULL, options, rebuild, trainer);
}
