#include "ranks/ranks.h"

#include "base/error.h"
#include "base/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { MAX_RANKS = 1 << 16 };

static int64_t text_checksum(const char *text)
{
    return (int64_t)crc32_z(0, (const Bytef *)text, strlen(text));
}

/* ---- Shares ---- */

static hm_share between(size_t first, size_t end, uint32_t rows)
{
    const uint32_t before = hm_smaller(first, rows);
    const uint32_t through = hm_smaller(end, rows);
    return (hm_share){before, through - before, rows - through};
}

hm_share hm_share_of(const hm_backend *backend, uint32_t rows)
{
    const hm_ranks ranks = backend->ranks;
    const size_t count = hm_alone(backend) ? 1 : ranks.count;
    const size_t lanes = hm_lanes(rows);
    return between(hm_ceil_div(lanes * ranks.rank, count) * HM_LANE,
                   hm_ceil_div(lanes * (ranks.rank + 1), count) * HM_LANE, rows);
}

hm_share hm_cut_share(hm_share share, uint32_t rows)
{
    return between(share.before, share.before + share.own, rows);
}

hm_order hm_own_order(const hm_backend *backend, hm_order whole)
{
    const hm_share share = hm_share_of(backend, whole.batch);
    whole.before = share.before;
    whole.batch = share.own;
    whole.after = share.after;
    return whole;
}

/* ---- Messages ---- */

hm_status hm_sum_over_ranks(hm_backend *backend, void *integers, size_t count, size_t width)
{
    if (backend->status != HM_OK || hm_alone(backend))
        return backend->status;
    backend->status = backend->ranks.sum(integers, count, width, backend->ranks.context);
    if (backend->status != HM_OK)
        hm_set_error("another rank has failed, or cannot be reached");
    return backend->status;
}

hm_status hm_complete_rows(hm_backend *backend, hm_share share, void *table, size_t size)
{
    char *rows = table;
    memset(rows, 0, share.before * size);
    memset(rows + (share.before + share.own) * size, 0, share.after * size);
    return hm_sum_over_ranks(backend, table, hm_all_rows(share) * size / sizeof(int32_t),
                             sizeof(int32_t));
}

void *hm_message(hm_backend *backend, size_t size)
{
    hm_buffer *message = &backend->message;
    if (backend->status == HM_OK && size > message->size) {
        free(message->handle);
        *message = (hm_buffer){.handle = hm_allocate(size, 1, "the ranks' message")};
        if (message->handle)
            message->size = size;
        else
            backend->status = HM_ERROR_MEMORY;
    }
    return backend->status == HM_OK ? message->handle : NULL;
}

const int64_t *hm_values_of_ranks(hm_backend *backend, int64_t value)
{
    const hm_ranks ranks = backend->ranks;
    int64_t *values = hm_message(backend, ranks.count * sizeof *values);
    if (!values)
        return NULL;
    values[ranks.rank] = value;
    const hm_share own = between(ranks.rank, ranks.rank + 1, ranks.count);
    return hm_complete_rows(backend, own, values, sizeof *values) == HM_OK ? values : NULL;
}

hm_status hm_join_events(hm_backend *backend, uint32_t *events)
{
    const int64_t *all = hm_alone(backend) ? NULL : hm_values_of_ranks(backend, *events);
    for (uint32_t rank = 0; all && rank < backend->ranks.count; rank++)
        *events |= (uint32_t)all[rank];
    return backend->status;
}

/* ---- Checks ---- */

uint32_t hm_odd_rank(hm_backend *backend, int64_t value)
{
    const int64_t *values = hm_alone(backend) ? NULL : hm_values_of_ranks(backend, value);
    for (uint32_t rank = 1; values && rank < backend->ranks.count; rank++)
        if (values[rank] != values[0])
            return rank;
    return 0;
}

hm_status hm_compare_ranks(hm_backend *backend, int64_t value, const char *what)
{
    const uint32_t odd = hm_odd_rank(backend, value);
    if (odd)
        return HM_FAIL(HM_ERROR_INPUT, "rank %u has %s than rank 0; give all ranks the same", odd,
                       what);
    return backend->status;
}

hm_status hm_compare_options(hm_backend *backend, const hm_options *options)
{
    for (size_t i = 0; !hm_alone(backend) && hm_option_at(i); i++) {
        const hm_option_info *option = hm_option_at(i);
        if (option->group & (HM_OPTIONS_DEVICE | HM_OPTIONS_DATA))
            continue;
        char value[HM_OPTION_TEXT_SIZE];
        char what[HM_OPTION_TEXT_SIZE];
        HM_TRY(hm_options_get(options, option->name, value, sizeof value));
        snprintf(what, sizeof what, "another %s%s", option->name[1] ? "--" : "-", option->name);
        HM_TRY(hm_compare_ranks(backend, text_checksum(value), what));
    }
    return HM_OK;
}

/* ---- Joining ---- */

/* How many of the ranks before `end` have this one's value. */
static uint32_t count_equal(const int64_t *values, uint32_t rank, uint32_t end)
{
    uint32_t equal = 0;
    for (uint32_t i = 0; values && i < end; i++)
        equal += values[i] == values[rank];
    return equal;
}

static hm_status meet(hm_backend *meeting)
{
    hm_ranks *ranks = &meeting->ranks;
    HM_TRY(hm_compare_ranks(meeting, text_checksum(hm_version()), "another version of Harmonium"));
    char name[256] = "";
    hm_core_set cores;
    gethostname(name, sizeof name - 1);
    hm_allowed_cores(&cores);
    const int64_t machine = text_checksum(name);
    const int64_t seat = (int64_t)crc32_z((uLong)machine, (const Bytef *)&cores, sizeof cores);
    ranks->place = count_equal(hm_values_of_ranks(meeting, machine), ranks->rank, ranks->rank);
    ranks->on_cores = count_equal(hm_values_of_ranks(meeting, seat), ranks->rank, ranks->count);
    return meeting->status;
}

hm_status hm_set_ranks(size_t rank, size_t count, hm_sum_callback *sum, void *context)
{
    hm_thread_ranks = (hm_ranks){0};
    if (rank >= count || count > MAX_RANKS || (count > 1 && !sum))
        return HM_FAIL(HM_ERROR_USAGE,
                       "rank %zu of %zu is not possible: ranks count from 0, there may be %d, and "
                       "several need a callback",
                       rank, count, MAX_RANKS);
    if (count == 1)
        return HM_OK;
    hm_backend meeting = {.ranks = {rank, count, .sum = sum, .context = context}};
    const hm_status status = meet(&meeting);
    free(meeting.message.handle);
    if (status == HM_OK)
        hm_thread_ranks = meeting.ranks;
    return status;
}
