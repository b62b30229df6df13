/* Records operations, and has them played in one launch. See tape.cl. */
#include "backend/opencl/opencl.h"

#include <stdlib.h>

enum {
    FIRST_LENGTH = 64, /* instructions: the device starts on them while more are recorded */
    CAPACITY = 1024,   /* each further tape is twice as long, up to this */
    REELS = 3,         /* tapes on the device, which are sent while others play */
    MOST_TASKS = 4096, /* for each multiprocessor: a display's driver may end a long launch */
    ROLL_CALL_PATIENCE = 256, /* polls */
};

_Static_assert(sizeof(hm_activation_shape) <= sizeof(hm_any_shape) &&
                   sizeof(hm_multiply_shape) <= sizeof(hm_any_shape) &&
                   sizeof(hm_weights_shape) <= sizeof(hm_any_shape),
               "an instruction holds its shape");
_Static_assert(HM_OPERATIONS <= 64, "a repertoire has a bit for each operation");
_Static_assert(HM_ACTIVATIONS <= 24 && HM_PRODUCTS <= 16 && HM_MOVES <= 8 && HM_TILE_MOVES <= 8,
               "tape.cl plays each variant");

/* For each part of a buffer, the first phase in which it may be read, and written. */
typedef struct {
    void *handle;
    uint16_t readable[HM_CL_PARTS], writable[HM_CL_PARTS];
} tracked;

struct hm_cl_tape {
    hm_cl_players players;
    hm_cl_repertoire needed;
    cl_kernel player; /* that has it */
    uint32_t length;  /* at which it is played */
    uint32_t count, buffer_count;
    size_t tasks;
    tracked buffers[HM_TAPE_BUFFERS];
    struct {
        uint32_t instructions, tasks;
    } phases[CAPACITY];
    hm_instruction recorded[CAPACITY], sorted[1 + CAPACITY];
    cl_command_queue sender;
    struct {
        hm_buffer buffer;
        cl_event played;
    } reels[REELS];
    uint32_t next_reel;
};

/* Puts the instructions in the order of their phases, after a blank one. */
static void sort_by_phase(hm_cl_tape *tape)
{
    hm_instruction *sorted = tape->sorted;
    for (uint32_t phase = 0, place = 1; phase < tape->count; phase++) {
        const uint32_t count = tape->phases[phase].instructions;
        tape->phases[phase].instructions = place;
        place += count;
    }
    for (uint32_t i = 0; i < tape->count; i++)
        sorted[tape->phases[tape->recorded[i].phase].instructions++] = tape->recorded[i];
    for (uint32_t i = 1; i < tape->count; i++) {
        sorted[i].phase = sorted[i + 1].first ? 0 : sorted[i + 1].phase;
        sorted[i].left = tape->count - i;
    }
}

static void play(hm_cl *cl)
{
    hm_cl_tape *tape = cl->tape;
    if (!tape->count || !hm_cl_works(cl))
        return;
    sort_by_phase(tape);
    const uint32_t count = tape->count;
    memset(tape->phases, 0, count * sizeof *tape->phases);
    tape->count = 0;
    const hm_buffer reel = tape->reels[tape->next_reel].buffer;
    cl_event *played = &tape->reels[tape->next_reel].played;
    tape->next_reel = (tape->next_reel + 1) % REELS;
    if (*played) {
        hm_cl_check(cl, clWaitForEvents(1, played), "clWaitForEvents");
        clReleaseEvent(*played);
        *played = NULL;
    }
    hm_cl_check(cl,
                clEnqueueWriteBuffer(tape->sender, reel.handle, CL_TRUE, 0,
                                     (1 + count) * sizeof *tape->sorted, tape->sorted, 0, NULL,
                                     NULL),
                "clEnqueueWriteBuffer");
    const uint32_t patience = hm_smaller(cl->patience, ROLL_CALL_PATIENCE);
    hm_cl_argument arguments[3 + HM_TAPE_BUFFERS] = {HM_BUFFER(reel), HM_VALUE(count),
                                                     HM_VALUE(patience)};
    for (uint32_t i = 0; i < HM_TAPE_BUFFERS; i++)
        arguments[3 + i] =
            (hm_cl_argument){sizeof(cl_mem), &tape->buffers[i < tape->buffer_count ? i : 0].handle};
    hm_cl_enqueue(cl, tape->player, cl->device.compute_units, (size_t)HM_CREWS * HM_CREW, arguments,
                  sizeof arguments / sizeof *arguments, played);
}

void hm_cl_play(hm_cl *cl)
{
    if (!cl->tape)
        return;
    play(cl);
    cl->tape->length = FIRST_LENGTH;
}

static uint32_t buffer_number(hm_cl_tape *tape, const void *handle)
{
    uint32_t number = 0;
    while (number < tape->buffer_count && tape->buffers[number].handle != handle)
        number++;
    if (number == tape->buffer_count && number < HM_TAPE_BUFFERS)
        tape->buffers[tape->buffer_count++] = (tracked){.handle = (void *)handle};
    return number;
}

/* False if the tape has no room for them. */
static bool name_buffers(hm_cl_tape *tape, const hm_cl_work *work, hm_instruction *instruction)
{
    if (!tape->count) {
        tape->buffer_count = 1;
        tape->tasks = 0;
    }
    for (size_t i = 0; i < work->operand_count; i++)
        if ((instruction->buffers[i] = buffer_number(tape, work->operands[i].handle)) ==
            HM_TAPE_BUFFERS)
            return false;
    return true;
}

static uint16_t later(uint16_t a, uint16_t b)
{
    return a > b ? a : b;
}

/* All ones if the mask has that part. */
static uint16_t has_part(uint16_t mask, int part)
{
    static const uint16_t BITS[HM_CL_PARTS] = {1, 2, 4, 8, 16, 32, 64, 128};
    return mask & BITS[part] ? UINT16_MAX : 0;
}

/* Among `earliest` and the later ones but the last, which would hold up what follows. */
static uint16_t quietest_phase(const hm_cl_tape *tape, uint16_t earliest)
{
    uint16_t best = earliest;
    for (uint16_t phase = earliest; phase + 1U < tape->count && tape->phases[phase + 1].tasks;
         phase++)
        if (tape->phases[phase].tasks < tape->phases[best].tasks)
            best = phase;
    return best;
}

/* Finds the first phase in which the operands are ready, and takes them for it. Gathering values
 * and packing are often ready long before they are needed, so they wait for a quiet one. */
static uint16_t schedule(hm_cl_tape *tape, const hm_cl_work *work, const uint64_t *numbers)
{
    uint16_t phase = 0;
    for (size_t i = 0; i < work->operand_count; i++) {
        const hm_cl_operand use = work->operands[i];
        const tracked *buffer = &tape->buffers[numbers[i]];
        for (int part = 0; use.handle && part < HM_CL_PARTS; part++)
            phase = later(phase, later(buffer->readable[part] & has_part(use.reads, part),
                                       buffer->writable[part] & has_part(use.writes, part)));
    }
    if (work->operation == HM_DO_gather_values || work->operation == HM_DO_pack_factor)
        phase = quietest_phase(tape, phase);
    for (size_t i = 0; i < work->operand_count; i++) {
        const hm_cl_operand use = work->operands[i];
        tracked *buffer = &tape->buffers[numbers[i]];
        for (int part = 0; use.handle && part < HM_CL_PARTS; part++) {
            buffer->readable[part] =
                later(buffer->readable[part], (phase + 1) & has_part(use.writes, part));
            buffer->writable[part] =
                later(buffer->writable[part], (phase + 1) & has_part(use.reads | use.writes, part));
        }
    }
    return phase;
}

void hm_cl_record(hm_cl *cl, const hm_cl_work *work)
{
    if (!hm_cl_works(cl) || !work->tasks)
        return;
    hm_cl_tape *tape = cl->tape;
    const hm_cl_repertoire own = {UINT64_C(1) << work->operation, work->edition};
    hm_cl_repertoire needed = tape->count ? tape->needed : own;
    cl_kernel player =
        hm_cl_add_repertoire(&needed, own) ? hm_cl_find_player(&tape->players, needed) : NULL;
    hm_cl_count_operation(cl, &tape->players, own, tape->count && !player);
    if (!player) {
        play(cl);
        needed = own;
        player = hm_cl_build_player(cl, &tape->players, own);
    }
    hm_instruction instruction = {work->operation, .tasks = (uint32_t)work->tasks};
    while (!name_buffers(tape, work, &instruction) && hm_cl_works(cl))
        play(cl);
    if (!hm_cl_works(cl))
        return;
    memcpy(&instruction.shape, work->shape.value, work->shape.size);
    instruction.phase = schedule(tape, work, instruction.buffers);
    instruction.first = tape->phases[instruction.phase].tasks;
    tape->phases[instruction.phase].tasks += instruction.tasks;
    tape->phases[instruction.phase].instructions++;
    tape->recorded[tape->count++] = instruction;
    tape->tasks += work->tasks;
    tape->needed = needed;
    tape->player = player;
    if (tape->count >= tape->length ||
        tape->tasks > (size_t)MOST_TASKS * cl->device.compute_units) {
        play(cl);
        hm_cl_check(cl, clFlush(cl->queue), "clFlush");
        tape->length = hm_smaller(tape->length << 1, CAPACITY);
    }
}

void hm_cl_open_tape(hm_cl *cl)
{
    hm_cl_tape *tape = cl->tape = hm_allocate(1, sizeof *tape, "the tape");
    if (!tape) {
        cl->base.status = HM_ERROR_MEMORY;
        return;
    }
    for (size_t i = 0; i < REELS; i++)
        tape->reels[i].buffer = hm_cl_allocate(&cl->base, sizeof tape->sorted, "the tape");
    tape->length = FIRST_LENGTH;
    if (!hm_cl_works(cl) || !hm_cl_check(cl, clFinish(cl->queue), "clFinish"))
        return;
    cl_int code = CL_SUCCESS;
    tape->sender = clCreateCommandQueue(cl->context, cl->device.id, 0, &code);
    hm_cl_check(cl, code, "clCreateCommandQueue");
}

void hm_cl_close_tape(hm_cl *cl)
{
    hm_cl_tape *tape = cl->tape;
    cl->tape = NULL;
    for (size_t i = 0; tape && i < REELS; i++) {
        hm_buffer_release(&cl->base, &tape->reels[i].buffer);
        if (tape->reels[i].played && !hm_cl_is_lost())
            clReleaseEvent(tape->reels[i].played);
    }
    if (tape && tape->sender && !hm_cl_is_lost())
        clReleaseCommandQueue(tape->sender);
    free(tape);
}
