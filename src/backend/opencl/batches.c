/* Gathers batches, from data on the device or, if it does not fit there, from the host. */
#include "backend/opencl/opencl.h"

#include <stdlib.h>

enum { STREAMED_BYTES = 16 << 20 }; /* at a time, or one batch if that is more */

/* The model and the chains need memory too. */
hm_buffer hm_cl_upload(hm_backend *backend, const void *memory, size_t size, const char *what)
{
    const hm_cl_device *device = &((hm_cl *)backend)->device;
    if (size > device->largest_buffer || size > device->memory / 2) {
        hm_note("%s, %.0f MB, is too large for %s and is streamed to it", what, (double)size / 1e6,
                device->name);
        return (hm_buffer){.handle = (void *)memory, .size = size, .borrowed = true};
    }
    const hm_buffer buffer = hm_cl_allocate(backend, size, what);
    hm_cl_write(backend, buffer, memory, size);
    return buffer;
}

static hm_gather_shape gather_shape(const hm_gathering *job, uint32_t first, uint32_t count)
{
    return (hm_gather_shape){
        job->order, job->first_update + first,          job->conversion,      job->row_bytes, count,
        first,      job->cells.borrowed || job->listed, hm_weighted_rows(job)};
}

static void launch(hm_cl *cl, const hm_gathering *job, hm_buffer cells, uint32_t first,
                   uint32_t count)
{
    const hm_gather_shape shape = gather_shape(job, first, count);
    const void *ends = shape.shuffled ? NULL : job->ends.handle;
    const size_t octets = (size_t)hm_lanes(job->order.batch) * (job->conversion.pitch / 8);
    const size_t items = (size_t)job->order.batch * hm_gathering_items(shape);
    if (job->states.handle)
        HM_PERFORM(cl, gather_states, HM_CL_ANY, hm_ceil_div(count * octets, cl->group), shape,
                   HM_IN(cells.handle), HM_IN(ends), HM_OUT(job->states.handle));
    if (job->values.handle)
        HM_PERFORM(cl, gather_values, HM_CL_ANY, hm_ceil_div(count * items, cl->group), shape,
                   HM_IN(cells.handle), HM_IN(ends), HM_OUT(job->values.handle));
}

static void copy_batch(const hm_gathering *job, uint64_t update, uint8_t *rows)
{
    for (size_t slot = 0; slot < hm_batch_rows(job->order, update); slot++) {
        uint8_t *row = rows + slot * job->row_bytes;
        memmove(row, hm_gathered_row(job, update, slot, row), job->row_bytes);
    }
}

/* Lays out the rows of some updates, in order, from lists on the device or from what `upload` left
 * on the host. */
static hm_buffer stage_batches(hm_cl *cl, const hm_gathering *source, uint32_t first,
                               uint32_t count)
{
    const size_t batch_bytes = (size_t)source->order.batch * source->row_bytes;
    const hm_buffer staged = hm_cl_scratch(cl, HM_CL_STREAMED_ROWS, count * batch_bytes);
    const hm_gather_shape shape = gather_shape(source, first, count);
    if (!source->cells.borrowed)
        HM_PERFORM(cl, expand_lists, HM_CL_ANY,
                   hm_ceil_div((size_t)count * source->order.batch,
                               hm_ceil_div(cl->group, HM_LISTING_ITEMS)),
                   shape, HM_IN(source->cells.handle), HM_IN(source->ends.handle),
                   HM_OUT(staged.handle));
    if (cl->base.status != HM_OK || !source->cells.borrowed)
        return staged;
    uint8_t *rows = hm_allocate(count, batch_bytes, "the rows on their way to the device");
    if (!rows) {
        cl->base.status = HM_ERROR_MEMORY;
        return staged;
    }
    for (uint32_t i = 0; i < count; i++)
        copy_batch(source, shape.first_update + i, rows + i * batch_bytes);
    hm_cl_write(&cl->base, staged, rows, count * batch_bytes);
    free(rows);
    return staged;
}

static void stream(hm_cl *cl, const hm_gathering *job)
{
    const size_t batch_bytes = (size_t)job->order.batch * job->row_bytes;
    const size_t room =
        cl->device.largest_buffer < STREAMED_BYTES ? cl->device.largest_buffer : STREAMED_BYTES;
    const size_t most = room > batch_bytes ? room / batch_bytes : 1;
    for (uint32_t first = 0; first < job->count; first += most) {
        const uint32_t count = job->count - first < most ? job->count - first : most;
        launch(cl, job, stage_batches(cl, job, first, count), first, count);
    }
}

void hm_cl_gather(hm_backend *backend, const hm_gathering *job)
{
    hm_cl *cl = (hm_cl *)backend;
    if (job->cells.borrowed || job->listed)
        stream(cl, job);
    else
        launch(cl, job, job->cells, 0, job->count);
}
