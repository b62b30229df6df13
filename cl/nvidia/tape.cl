/* Plays a tape: many operations in one launch. A launch costs five times what it takes all
 * work-groups to wait for each other.
 *
 * The host sorts the operations into *phases*, within which none depends on another. A
 * multiprocessor has one work-group, of two *crews*. It gets an equal run of each operation's
 * tasks, so that neighbours share its cache, and its crews take turns with them. One crew's sums
 * then overlap the other's draws.
 *
 * OpenCL does not promise that work-groups run together. So there is a roll call first, and those
 * that come too late for it leave the work to the others. */
#include "cl/nvidia/tape_activate.cl"
#include "cl/nvidia/tape_multiply.cl"
#include "cl/nvidia/tape_pairs.cl"
#include "cl/nvidia/tape_tiles.cl"
#include "cl/portable/blocks.cl"
#include "cl/portable/gather.cl"
#include "cl/portable/refine.cl"
#include "cl/portable/update.cl"

#define ITEMS (HM_CREWS * GROUP)
#define WORDS (sizeof(hm_instruction) / sizeof(ulong))
#define HEADER_WORDS 2
#define SHAPE_WORDS (HEADER_WORDS + sizeof(hm_any_shape) / sizeof(ulong))
#define WINDOW (uint)(ITEMS / WORDS) /* instructions in local memory */
#define SLOT_BITS 4                  /* of a place among those */
_Static_assert(WINDOW <= 1 << SLOT_BITS, "a cursor holds its slot");

/* With more long tasks than this, the second crew starts half a task late. */
enum { STAGGERED_TASKS = 4, ACTIVATION_CYCLES = 4000, ROW_CYCLES = 16 };

/* Tiles that follow other work in their phase are out of step already. */
HM_INLINE uint half_a_task(local const hm_instruction *in, turn now)
{
    if ((ulong)OPERATIONS >> HM_DO_move_tile && in->operation >= HM_DO_move_tile && now.awaited)
        return ROW_CYCLES * ((local const moving *)&in->shape)->shape.learning.step.rows[0];
    return WGMMA && in->operation >= HM_DO_activate && in->operation < HM_DO_multiply
               ? ACTIVATION_CYCLES
               : 0;
}

#define PLAYER(name)                                                                               \
    HM_INLINE void play_##name(local const hm_instruction *in, uint task, local void *memory,      \
                               turn now)

#define FROM(i) (global void *)in->buffers[i]
#define BUFFERS_3 FROM(0), FROM(1), FROM(2)
#define BUFFERS_4 BUFFERS_3, FROM(3)
#define BUFFERS_6 BUFFERS_4, FROM(4), FROM(5)
#define BUFFERS_7 BUFFERS_6, FROM(6)
#define BUFFERS_8 BUFFERS_7, FROM(7)
#define BUFFERS_10 BUFFERS_8, FROM(8), FROM(9)
#define BUFFERS_12 BUFFERS_10, FROM(10), FROM(11)

#define PORTABLE_PLAYER(name, file, type, count)                                                   \
    PLAYER(name)                                                                                   \
    {                                                                                              \
        await(now);                                                                                \
        name(task, memory, *(local const type *)&in->shape, BUFFERS_##count);                      \
    }
HM_EACH_PORTABLE_OPERATION(PORTABLE_PLAYER)

PLAYER(copy_words)
{
    await(now);
    global const uint *from = FROM(0);
    global uint *to = FROM(1);
    const uint first = task * HM_COPIED_WORDS * GROUP + ITEM;
    const uint count = *(local const uint *)&in->shape;
    uint words[HM_COPIED_WORDS];
    UNROLLED (i, HM_COPIED_WORDS)
        words[i] = from[min(first + i * GROUP, count - 1)];
    UNROLLED (i, HM_COPIED_WORDS)
        if (first + i * GROUP < count)
            to[first + i * GROUP] = words[i];
}

#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)

#define VARIANT(name, number)                                                                      \
    (HAS((HM_DO_##name + (number)) % 64) && in->operation == HM_DO_##name + (number))
#define PORTABLE(name, file, type, count)                                                          \
    if (VARIANT(name, 0))                                                                          \
        play_##name(in, task, memory, now);                                                        \
    else
#define ACTIVATION(n)                                                                              \
    if (n < HM_ACTIVATIONS && VARIANT(activate, n))                                                \
        activate((local const activation *)&in->shape, task, n / HM_WAYS, n % HM_WAYS, memory,     \
                 now);                                                                             \
    else
#define PRODUCT(n)                                                                                 \
    if (n < HM_PRODUCTS && VARIANT(multiply, n))                                                   \
        multiply((local const multiplication *)&in->shape, task, HM_INPUTS + n / HM_LAYOUTS,       \
                 n % HM_LAYOUTS, memory, now);                                                     \
    else
#define MOVE(n)                                                                                    \
    if (n < HM_MOVES && VARIANT(move_weights, n))                                                  \
        move_weights((local const moving *)&in->shape, task, n, memory, now);                      \
    else
#define TILE(n)                                                                                    \
    if (n < HM_TILE_MOVES && VARIANT(move_tile, n))                                                \
        move_tile((local const moving *)&in->shape, task, HM_PLAIN_STEP + n / 2, 2 << n % 2,       \
                  memory, now);                                                                    \
    else

HM_INLINE void play(local const hm_instruction *in, uint task, local void *memory, turn now)
{
    // clang-format off
    EIGHT(ACTIVATION, 00) EIGHT(ACTIVATION, 01) EIGHT(ACTIVATION, 02) EIGHT(PRODUCT, 00) EIGHT(PRODUCT, 01)
    EIGHT(MOVE, 00) EIGHT(TILE, 00)
    HM_EACH_PORTABLE_OPERATION(PORTABLE)
    if (VARIANT(pack_factor, 0))
        pack_factor((local const packing *)&in->shape, task, now);
    else
        play_copy_words(in, task, memory, now);
    // clang-format on
}

/* Gives this work-group's number, and how many take part. The roll has the number of those that
 * have come, and from bit 16 on, once the call is closed, those that had come by then. */
HM_INLINE uint2 call_roll(global uint *roll, uint patience)
{
    const uint before = atomic_inc(roll);
    uint seen = before + 1;
    for (uint polls = 0; seen < get_num_groups(0); polls++) {
        if (polls >= patience)
            atomic_cmpxchg(roll, seen, seen << 16 | seen);
        seen = load_acquire(roll);
    }
    return (uint2)(before & 0xffff, seen >> 16 ? seen >> 16 : seen);
}

/* An item to each word. It makes the buffers addresses, and the tasks this work-group's own: their
 * number comes times HM_CREWS, plus the crew whose turn it is. */
HM_INLINE void load_window(local hm_instruction *window, global const ulong *tape, uint count,
                           uint2 place, local const ulong *addresses)
{
    const uint item = get_local_id(0);
    if (item >= min(count, WINDOW) * WORDS)
        return;
    ulong word = tape[item];
    if (count > WINDOW)
        prefetch_l2(tape + WINDOW * WORDS + item);
    if (item % WORDS == 1) {
        const uint2 tasks = as_uint2(word);
        const uint own = (place.x + place.y - tasks.x % place.y) % place.y;
        const uint each = tasks.y / place.y;
        const uint extra = tasks.y % place.y;
        const uint earlier = (tasks.x + place.y - 1 - place.x) / place.y;
        word = as_ulong((uint2)(own * each + min(own, extra),
                                (each + (own < extra)) * HM_CREWS + earlier % HM_CREWS));
    } else if (item % WORDS >= SHAPE_WORDS) {
        word = addresses[word];
    }
    ((local ulong *)window)[item] = word;
}

#define ALL_BUFFERS(f)                                                                             \
    EIGHT(f, 00)                                                                                   \
    EIGHT(f, 01) EIGHT(f, 02) EIGHT(f, 03) EIGHT(f, 04) EIGHT(f, 05) EIGHT(f, 06) EIGHT(f, 07)
#define PARAMETER(octal) , global void *buffer_##octal
#define KEEP(octal) addresses[octal] = (ulong)buffer_##octal;

/* In the place of the first instruction are the roll and the counter, both 0. */
kernel GROUP_OF(ITEMS) void play_tape(global hm_instruction *tape, uint count,
                                      uint patience ALL_BUFFERS(PARAMETER))
{
    local long8 memory[HM_CREWS][CREW_BYTES / sizeof(long8)] __attribute__((aligned(128)));
    local hm_instruction window[WINDOW];
    local ulong addresses[HM_TAPE_BUFFERS];
    local uint2 place;
    /* A task needs every register, and those that the compiler spilled would have to come back
     * from the shared cache. So each warp keeps its task and slot here. */
    local volatile uint cursors[ITEMS / 32];
    if (get_local_id(0) == 0)
        place = call_roll(&tape->operation, patience);
    if (get_local_id(0) == GROUP) {
        ALL_BUFFERS(KEEP)
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (place.x >= place.y)
        return;

    uint slot = WINDOW;
    turn now = {(global uint *)tape->buffers};
#pragma unroll 1
    for (uint left = count; left; slot++) {
        if (now.awaited || slot == WINDOW)
            meet_crews();
        if (now.awaited && get_local_id(0) == ITEMS - 1)
            increment_release(now.counter);
        if (slot == WINDOW) {
            load_window(window, (global const ulong *)(tape + 1 + count - left), left, place,
                        addresses);
            meet_crews();
            slot = 0;
        }
        local const hm_instruction *in = &window[slot];
        uint task = (CREW + in->tasks) % HM_CREWS;
        const uint late = task && in->tasks > STAGGERED_TASKS * HM_CREWS ? half_a_task(in, now) : 0;
        if (late || task >= in->tasks / HM_CREWS) {
            await(now);
            now.awaited = 0;
        }
        if (late)
            pause(late);
#pragma unroll 1
        while (task < in->tasks / HM_CREWS) {
            cursors[get_local_id(0) / 32] = task << SLOT_BITS | slot;
            play(in, in->first + task, memory[CREW], now);
            now.awaited = 0;
            const uint cursor = cursors[get_local_id(0) / 32];
            MEET();
            task = (cursor >> SLOT_BITS) + HM_CREWS;
            slot = cursor % (1U << SLOT_BITS);
            in = &window[slot];
        }
        now.awaited = in->phase * place.y;
        left = in->left;
    }
}
