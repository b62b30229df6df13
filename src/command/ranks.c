#include "ranks.h"

#include "console.h"
#include "files.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static rank_group ranks;

hm_status join_ranks(rank_group group)
{
    ranks = group;
    if (!leads() && !freopen("/dev/null", "w", stdout))
        return FAIL(HM_ERROR_IO, "cannot open /dev/null");
    return hm_set_ranks(group.rank, group.count, group.sum, NULL);
}

size_t rank_count(void)
{
    return ranks.count;
}

bool leads(void)
{
    return ranks.rank == 0;
}

void leave_ranks(void)
{
    if (ranks.leave)
        ranks.leave();
}

hm_status add_up(int64_t *values, size_t count)
{
    return ranks.count > 1 ? ranks.sum(values, count, sizeof *values, NULL) : HM_OK;
}

hm_status match_leader(int64_t value, const char *what)
{
    int64_t leaders = leads() ? value : 0;
    TRY(add_up(&leaders, 1));
    if (leaders != value)
        return FAIL(HM_ERROR_INPUT, "%s differs from rank 0's; give all ranks the same", what);
    return HM_OK;
}

static hm_status match_text(const char *text, const char *what)
{
    return match_leader(text ? (int64_t)crc32_z(0, (const Bytef *)text, strlen(text)) : -1, what);
}

/* Each machine may keep its copy of an input in another place; the contents are compared later. */
static hm_status match_flag(const invocation *call, flag which)
{
    const char *text = call->flags[which];
    for (size_t i = 0; text && input_at(call, i); i++)
        text = input_at(call, i) == text || which == FLAG_RESUME ? "" : text;
    const char *name = flag_table[which].name;
    char spelling[VALUE_SIZE];
    snprintf(spelling, sizeof spelling, "%s%s", dashes(name), name);
    return match_text(text, spelling);
}

hm_status check_ranks(const verb *action, const invocation *call)
{
    if (ranks.count && !action->shared)
        return FAIL(HM_ERROR_USAGE, "ranks do not share the work of '%s'; run: harmonium %s",
                    action->name, action->name);
    if (ranks.count <= 1)
        return HM_OK;
    for (size_t i = 0; input_at(call, i); i++)
        if (strcmp(input_at(call, i), "-") == 0 || is_stream(input_at(call, i)))
            return FAIL(HM_ERROR_USAGE,
                        "each rank reads all of the input, which a stream (%s) does not allow; "
                        "save it as a file",
                        input_at(call, i));
    TRY(match_text(action->name, "the command"));
    for (flag which = 0; which < FLAG_JSON; which++)
        TRY(match_flag(call, which));
    return HM_OK;
}

typedef union {
    char text[192];
    int64_t words[192 / sizeof(int64_t)];
} device_name;

hm_status note_devices(const char *device, const char *kernel)
{
    if (ranks.count <= 1)
        return HM_OK;
    device_name *names = calloc(ranks.count, sizeof *names);
    if (!names)
        return OUT_OF_MEMORY();
    snprintf(names[ranks.rank].text, sizeof *names, "device: %s, kernel: %s", device, kernel);
    const hm_status status =
        add_up((int64_t *)names, ranks.count * sizeof *names / sizeof(int64_t));
    for (size_t first = 0, last = 0; status == HM_OK && last < ranks.count; last++) {
        if (last + 1 < ranks.count && strcmp(names[last + 1].text, names[first].text) == 0)
            continue;
        if (first == last)
            note("Rank %zu (%s)", first, names[first].text);
        else
            note("Ranks %zu to %zu (%s)", first, last, names[first].text);
        first = last + 1;
    }
    free(names);
    return status;
}
