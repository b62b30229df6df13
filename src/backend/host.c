#include "backend/host.h"

#include "base/error.h"

#include <stdlib.h>

enum { CACHE_LINE = 64 };

/* Pages from hm_allocate cost nothing until they are used, unlike those that an aligned allocation
 * would have to clear. The block's own address is kept just before the buffer. */
hm_buffer hm_host_allocate(hm_backend *backend, size_t size, const char *what)
{
    if (backend->status != HM_OK)
        return (hm_buffer){0};
    char *block = hm_allocate(size + CACHE_LINE, 1, what);
    if (!block) {
        backend->status = HM_ERROR_MEMORY;
        return (hm_buffer){0};
    }
    void **start = (void **)(block + CACHE_LINE - (uintptr_t)block % CACHE_LINE);
    start[-1] = block;
    return (hm_buffer){.handle = start, .size = size};
}

hm_buffer hm_host_upload(hm_backend *backend, const void *memory, size_t size, const char *what)
{
    (void)backend;
    (void)what;
    return (hm_buffer){.handle = (void *)memory, .size = size, .borrowed = true};
}

void hm_host_release(hm_backend *backend, hm_buffer buffer)
{
    (void)backend;
    free(((void **)buffer.handle)[-1]);
}

void hm_host_write(hm_backend *backend, hm_buffer to, const void *from, size_t size)
{
    if (backend->status == HM_OK)
        memcpy(to.handle, from, size);
}

void hm_host_read(hm_backend *backend, void *to, hm_buffer from, size_t size)
{
    if (backend->status == HM_OK)
        memcpy(to, from.handle, size);
}

void hm_host_copy(hm_backend *backend, hm_buffer to, hm_buffer from)
{
    hm_host_write(backend, to, from.handle, from.size);
}

void hm_host_exchange(hm_backend *backend, const hm_exchange *job)
{
    if (backend->status != HM_OK)
        return;
    const hm_round offers = job->offers;
    const size_t stride = job->stride;
    for (uint32_t index = 0; index < offers.pairs * offers.ladder.lanes; index++) {
        const uint32_t lane = hm_offering_lane(offers, index);
        const uint8_t accepted = (uint8_t)hm_accepted(offers, job->totals.handle, lane);
        uint8_t *colder = (uint8_t *)job->states.handle + lane * stride;
        uint8_t *hotter = colder + offers.ladder.lanes * stride;
        for (size_t unit = 0; unit < stride; unit++) {
            const uint8_t flips = (colder[unit] ^ hotter[unit]) & accepted;
            colder[unit] ^= flips;
            hotter[unit] ^= flips;
        }
        float *values = job->values.handle;
        for (size_t chain = 0; values && chain < HM_LANE; chain++)
            for (size_t unit = 0; accepted >> chain & 1 && unit < stride; unit++) {
                float *cold = &values[hm_in_row(stride, lane, chain, unit)];
                float *hot = &values[hm_in_row(stride, lane + offers.ladder.lanes, chain, unit)];
                const float kept = *cold;
                *cold = *hot;
                *hot = kept;
            }
    }
}

void hm_host_offer(hm_backend *backend, const hm_offering *job)
{
    if (backend->status != HM_OK)
        return;
    const size_t stride = job->stride;
    const size_t first = job->offered->first_lane;
    const hm_buffer *sums = job->energies;
    const hm_offer_energies energies = {sums[0].handle, sums[1].handle, sums[2].handle,
                                        (const int64_t *)sums[3].handle + first * HM_LANE};
    float *values = job->units->values.handle;
    const float *offered_values = job->offered->values.handle;
    for (uint32_t lane = 0; lane < job->lanes; lane++) {
        const uint8_t takers = (uint8_t)hm_takers(energies, job->key, lane);
        uint8_t *states = (uint8_t *)job->units->states.handle + lane * stride;
        const uint8_t *offered = (uint8_t *)job->offered->states.handle + (first + lane) * stride;
        for (size_t unit = 0; unit < stride; unit++)
            states[unit] ^= (states[unit] ^ offered[unit]) & takers;
        for (size_t chain = 0; values && chain < HM_LANE; chain++)
            if (takers >> chain & 1)
                memcpy(values + hm_in_row(stride, lane, chain, 0),
                       offered_values + hm_in_row(stride, first + lane, chain, 0),
                       stride * sizeof *values);
    }
}

void hm_host_flip(hm_backend *backend, const hm_flipping *job)
{
    for (uint32_t row = 0; backend->status == HM_OK && row < job->flips.rows; row++) {
        const int64_t bit =
            hm_flipped_bit(job->flips, job->energies[0].handle, job->energies[1].handle, row);
        if (bit >= 0)
            ((uint8_t *)job->states.handle)[bit / HM_LANE] ^= 1U << bit % HM_LANE;
    }
}

void hm_host_clamp(hm_backend *backend, const hm_clamping *job)
{
    if (backend->status != HM_OK)
        return;
    const size_t stride = job->stride;
    const size_t cells = job->lanes * stride;
    const uint8_t *missing = job->missing.handle;
    const uint8_t *known = job->known->states.handle;
    uint8_t *states = job->units->states.handle;
    for (size_t cell = 0; cell < cells; cell++)
        states[cell] = (states[cell] & missing[cell]) | (known[cell] & ~missing[cell]);

    const float *known_values = job->known->values.handle;
    float *values = job->units->values.handle;
    for (size_t row = 0; values && row < (size_t)job->lanes * HM_LANE; row++)
        for (size_t unit = 0; unit < stride; unit++) {
            const float drawn = values[row * stride + unit];
            const float given = known_values[row * stride + unit];
            const bool kept = missing[row / HM_LANE * stride + unit] & 1U << row % HM_LANE;
            values[row * stride + unit] = kept ? drawn : given;
        }

    const uint8_t *bytes = job->units->probabilities.handle;
    const float *means = job->units->means.handle;
    int64_t *totals = job->totals.handle;
    for (size_t lane = 0, cell = 0; totals && lane < job->lanes; lane++)
        for (size_t unit = 0; unit < stride; unit++, cell++) {
            int64_t total = 0;
            for (uint32_t chains = missing[cell]; chains; chains &= chains - 1) {
                const size_t chain = __builtin_ctz(chains);
                total += means ? hm_fixed(means[hm_in_row(stride, lane, chain, unit)])
                               : bytes[cell * HM_LANE + chain];
            }
            totals[cell] += total;
        }
}

hm_buffer hm_host_spare_row(hm_backend *backend, const hm_gathering *job)
{
    return job->listed ? hm_buffer_allocate(backend, job->row_bytes, "a row") : (hm_buffer){0};
}

/* The first loop, for Gaussian columns, has no test left, and becomes vectors. */
static void convert_row(hm_conversion c, const uint8_t *cells, uint32_t slot, uint32_t key,
                        float *restrict values)
{
    const hm_conversion plain = {.depth = 16, .zero = c.zero, .step = c.step};
    if (c.depth == plain.depth && !c.dropout.chance && !c.one_hot && !c.sampled)
        for (size_t column = 0; column < c.columns; column++)
            values[column] = hm_converted(plain, cells, slot, column);
    else
        for (uint32_t column = 0; column < c.columns; column++)
            values[column] = hm_gathered_value(c, cells, slot, key, column);
}

void hm_host_gather_values(hm_backend *backend, const hm_gathering *job)
{
    const hm_conversion conversion = job->conversion;
    const size_t batch_rows = (size_t)hm_lanes(job->order.batch) * HM_LANE;
    hm_buffer spare = hm_host_spare_row(backend, job);
    for (uint32_t i = 0; backend->status == HM_OK && i < job->count; i++)
        for (uint32_t slot = 0; slot < hm_batch_rows(job->order, job->first_update + i); slot++) {
            const uint8_t *cells = hm_gathered_row(job, job->first_update + i, slot, spare.handle);
            const uint32_t key = hm_slot_key(job->order, job->first_update + i, slot);
            float *values =
                (float *)job->values.handle + (i * batch_rows + slot) * conversion.pitch;
            convert_row(conversion, cells, slot, key, values);
        }
    hm_buffer_release(backend, &spare);
}
