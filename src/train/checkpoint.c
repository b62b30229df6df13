/* A checkpoint is a model's file with the training's state added. docs/model-file.md describes it.
 */
#include "base/error.h"
#include "data/data.h"
#include "model/file.h"
#include "train/trainer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#define KEY(name) HM_TRAINING_PREFIX name

enum { TEXT_SIZE = HM_FINGERPRINT_SIZE };

/* The state on the host, without its padding. */
typedef struct {
    size_t count;
    hm_named_buffer buffers[HM_STATE_BUFFERS];
    hm_tensor tensors[HM_STATE_BUFFERS];
} state;

static size_t row_bytes(const hm_tensor *tensor, size_t units)
{
    return units * hm_dtype_size(tensor->dtype);
}

static hm_tensor describe(const hm_rbm *rbm, hm_named_buffer part)
{
    hm_tensor tensor = {.rank = 2, .dtype = HM_F32};
    if (part.kind == HM_STATES || part.kind == HM_GENERATORS)
        tensor.dtype = part.kind == HM_STATES ? HM_U8 : HM_U32;
    const size_t rows = part.buffer.size / row_bytes(&tensor, rbm->stride[part.side]);
    tensor.shape[0] = part.kind == HM_WEIGHTS ? rbm->units[HM_VISIBLE] : rows;
    tensor.shape[1] = rbm->units[part.side];
    snprintf(tensor.name, sizeof tensor.name, KEY("%s"), part.name);
    for (char *space = strchr(tensor.name, ' '); space; space = strchr(space, ' '))
        *space = '_';
    return tensor;
}

/* Each tensor gets room for its padding. release_state must follow. */
static hm_status allocate_state(const hm_trainer *trainer, state *s)
{
    hm_named_buffer parts[HM_STATE_BUFFERS];
    hm_trainer_state(trainer, parts);
    for (int i = 0; i < HM_STATE_BUFFERS; i++) {
        if (!parts[i].buffer.size)
            continue;
        hm_tensor *tensor = &s->tensors[s->count];
        *tensor = describe(&trainer->rbm, parts[i]);
        tensor->values = hm_allocate(parts[i].buffer.size, 1, "a checkpoint");
        s->buffers[s->count++] = parts[i];
        if (!tensor->values)
            return HM_ERROR_MEMORY;
    }
    return HM_OK;
}

static void release_state(state *s)
{
    for (size_t i = 0; i < s->count; i++)
        free(s->tensors[i].values);
}

static void remove_padding(const hm_tensor *tensor, size_t stride)
{
    uint8_t *bytes = tensor->values;
    const size_t used = row_bytes(tensor, tensor->shape[1]);
    for (size_t row = 0; row < tensor->shape[0]; row++)
        memmove(bytes + row * used, bytes + row * row_bytes(tensor, stride), used);
}

static void restore_padding(const hm_tensor *tensor, size_t stride)
{
    uint8_t *bytes = tensor->values;
    const size_t used = row_bytes(tensor, tensor->shape[1]);
    const size_t padded = row_bytes(tensor, stride);
    for (size_t row = tensor->shape[0]; row-- > 0;) {
        memmove(bytes + row * padded, bytes + row * used, used);
        memset(bytes + row * padded + used, 0, padded - used);
    }
}

/* Covers all that a resumed run would otherwise take on trust. */
static void state_checksum(const state *s, const char *updates, const char *step,
                           char text[TEXT_SIZE])
{
    uLong crc = crc32_z(0, (const Bytef *)updates, strlen(updates) + 1);
    crc = crc32_z(crc, (const Bytef *)step, strlen(step) + 1);
    for (size_t i = 0; i < s->count; i++)
        crc = crc32_z(crc, s->tensors[i].values, hm_tensor_bytes(&s->tensors[i]));
    snprintf(text, TEXT_SIZE, "%08lx", crc);
}

static void data_fingerprint(const hm_data *data, char text[TEXT_SIZE])
{
    snprintf(text, TEXT_SIZE, "%u rows, %u columns of %u bits, CRC-32 %08x", data->rows,
             data->columns, data->depth, hm_data_checksum(data));
}

/* ---- Saving ---- */

static hm_status write_checkpoint(hm_trainer *trainer, const hm_model *model, const char *memo,
                                  const char *path, state *s)
{
    HM_TRY(allocate_state(trainer, s));
    for (size_t i = 0; i < s->count; i++) {
        const hm_named_buffer *part = &s->buffers[i];
        HM_TRY(hm_read(trainer->backend, s->tensors[i].values, part->buffer, part->buffer.size));
        remove_padding(&s->tensors[i], trainer->rbm.stride[part->side]);
    }
    char updates[TEXT_SIZE];
    char step[TEXT_SIZE];
    char checksum[TEXT_SIZE];
    snprintf(updates, sizeof updates, "%" PRIu64, trainer->done);
    snprintf(step, sizeof step, "%d", ilogbf(trainer->rbm.step));
    state_checksum(s, updates, step, checksum);
    if (!*trainer->fingerprint)
        data_fingerprint(trainer->data, trainer->fingerprint);

    json_t *metadata =
        json_pack("{ss ss ss ss ss*}", KEY("updates"), updates, KEY("step_exponent"), step,
                  KEY("checksum"), checksum, KEY("data"), trainer->fingerprint, KEY("memo"), memo);
    if (!metadata)
        return HM_FAIL(HM_ERROR_MEMORY, "%s: out of memory, or the memo is not UTF-8", path);
    hm_model shown = *model;
    shown.options = trainer->options;
    const hm_status status =
        hm_model_write(&shown, path, (hm_additions){metadata, s->tensors, s->count});
    json_decref(metadata);
    return status;
}

hm_status hm_trainer_save(hm_trainer *trainer, const hm_model *model, const char *memo,
                          const char *path)
{
    hm_model *so_far = NULL;
    if (!model)
        HM_TRY(hm_trainer_model(trainer, &so_far));
    state s = {0};
    const hm_status status = write_checkpoint(trainer, model ? model : so_far, memo, path, &s);
    release_state(&s);
    hm_model_free(so_far);
    return status;
}

/* ---- Resuming ---- */

/* Empty if there is none. */
static const char *text_of(const hm_safetensors *file, const char *key)
{
    const char *text = json_string_value(json_object_get(file->metadata, key));
    return text ? text : "";
}

static hm_status check_data(const hm_safetensors *file, const hm_data *data, char found[TEXT_SIZE])
{
    const char *expected = text_of(file, KEY("data"));
    if (!*expected)
        return HM_FAIL(HM_ERROR_INPUT,
                       "%s is a model without the state of its training; resume from a file that "
                       "--checkpoint wrote",
                       file->path);
    data_fingerprint(data, found);
    if (strcmp(found, expected) != 0)
        return HM_FAIL(
            HM_ERROR_INPUT,
            "%s was trained on other data (%s) than this (%s); resume with the same data, "
            "or start a new run",
            file->path, expected, found);
    return HM_OK;
}

/* The stored options, on the device that `given` names. Others that it sets must agree. */
static hm_status merge_options(const hm_safetensors *file, const hm_data *data,
                               const hm_options *given, hm_options *stored)
{
    HM_TRY(hm_model_read_options(file, stored));
    for (size_t i = 0; hm_option_at(i); i++) {
        const hm_option_info *option = hm_option_at(i);
        if (!(given->given >> i & 1) ||
            !(option->group & (HM_OPTIONS_TRAINING | HM_OPTIONS_DEVICE)))
            continue;
        char wanted[HM_OPTION_TEXT_SIZE];
        char kept[HM_OPTION_TEXT_SIZE];
        HM_TRY(hm_options_get(given, option->name, wanted, sizeof wanted));
        HM_TRY(hm_options_get(stored, option->name, kept, sizeof kept));
        if (strcmp(option->name, "epochs") == 0) { /* a model holds the updates that they came to */
            const uint64_t epoch = hm_ceil_div(data->rows, stored->batch);
            if (stored->updates % epoch == 0)
                snprintf(kept, sizeof kept, "%" PRIu64, stored->updates / epoch);
        }
        if (option->group == HM_OPTIONS_DEVICE)
            HM_TRY(hm_options_set(stored, option->name, wanted));
        else if (strcmp(wanted, kept) != 0)
            return HM_FAIL(
                HM_ERROR_USAGE,
                "--%s %s clashes with %s, which has %s; leave the option out, or start a new run",
                option->name, wanted, file->path, *kept ? kept : "none");
    }
    return HM_OK;
}

static hm_status damaged(const hm_safetensors *file, const char *what)
{
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s is damaged: %s does not fit the rest; resume from another copy", file->path,
                   what);
}

static hm_status read_state(const hm_safetensors *file, hm_trainer *trainer, state *s)
{
    HM_TRY(allocate_state(trainer, s));
    for (size_t i = 0; i < s->count; i++) {
        hm_tensor found = s->tensors[i];
        HM_TRY(hm_safetensors_shape(file, &found));
        if (memcmp(found.shape, s->tensors[i].shape, sizeof found.shape) != 0)
            return damaged(file, found.name);
        HM_TRY(hm_safetensors_read(file, &found));
    }
    const char *updates = text_of(file, KEY("updates"));
    const char *step = text_of(file, KEY("step_exponent"));
    char checksum[TEXT_SIZE];
    state_checksum(s, updates, step, checksum);
    if (strcmp(checksum, text_of(file, KEY("checksum"))) != 0)
        return damaged(file, "its checksum");
    trainer->done = strtoull(updates, NULL, 10);
    trainer->rbm.step = scalblnf(1, strtol(step, NULL, 10));
    if (trainer->done > trainer->options.updates || trainer->rbm.step < HM_FIRST_STEP ||
        trainer->rbm.step > HM_LAST_STEP)
        return damaged(file, "its count of updates or its step");

    for (size_t i = 0; i < s->count; i++) {
        const hm_named_buffer *part = &s->buffers[i];
        restore_padding(&s->tensors[i], trainer->rbm.stride[part->side]);
        trainer->backend->ops->write(trainer->backend, part->buffer, s->tensors[i].values,
                                     part->buffer.size);
    }
    return hm_rbm_fit_grid(trainer->backend, &trainer->rbm);
}

static hm_status resume(const hm_safetensors *file, const hm_data *data, const hm_options *given,
                        hm_trainer **trainer, state *s)
{
    char fingerprint[TEXT_SIZE];
    hm_options options;
    HM_TRY(check_data(file, data, fingerprint));
    HM_TRY(merge_options(file, data, given, &options));
    HM_TRY(hm_trainer_create(data, &options, trainer));
    memcpy((*trainer)->fingerprint, fingerprint, sizeof fingerprint);
    const char *memo = text_of(file, KEY("memo"));
    (*trainer)->memo = hm_allocate(strlen(memo) + 1, 1, "the checkpoint's memo");
    if (!(*trainer)->memo)
        return HM_ERROR_MEMORY;
    memcpy((*trainer)->memo, memo, strlen(memo));
    return read_state(file, *trainer, s);
}

hm_status hm_trainer_resume(const char *path, const hm_data *data, const hm_options *options,
                            hm_trainer **trainer)
{
    *trainer = NULL;
    hm_safetensors file;
    state s = {0};
    hm_status status = hm_safetensors_open(path, &file);
    if (status == HM_OK)
        status = resume(&file, data, options, trainer, &s);
    release_state(&s);
    hm_safetensors_close(&file);
    if (status != HM_OK) {
        hm_trainer_free(*trainer);
        *trainer = NULL;
    }
    return status;
}

const char *hm_trainer_memo(const hm_trainer *trainer)
{
    return trainer->memo ? trainer->memo : "";
}
