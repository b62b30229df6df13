/* The context, its memory and its queue. */
#include "backend/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>

/* The portable kernels take at most this many items, and this much local memory for each. */
enum { LARGEST_GROUP = HM_CREW, LOCAL_BYTES_PER_ITEM = 128 };

enum { PATIENCE = 1 << 18 }; /* a poll takes about a third of a microsecond */

hm_buffer hm_cl_allocate(hm_backend *backend, size_t size, const char *what)
{
    hm_cl *cl = (hm_cl *)backend;

    if (!hm_cl_works(cl))
        return (hm_buffer){0};
    cl_int code = CL_INVALID_BUFFER_SIZE;
    hm_buffer buffer = {.size = size};
    if (size <= cl->device.largest_buffer)
        buffer.handle = clCreateBuffer(cl->context, CL_MEM_READ_WRITE, size, NULL, &code);
    /* Drivers put off the allocation until the first use, so it may fail only there. */
    if (hm_cl_check(cl, code, "clCreateBuffer"))
        hm_cl_zero(cl, buffer, size);
    if (cl->base.status != HM_OK)
        cl->base.status = HM_FAIL(HM_ERROR_MEMORY,
                                  "no room for %s: %.1f MB, on a device with %.1f MB and at most "
                                  "%.1f MB in one buffer. %s",
                                  what, (double)size / 1e6, (double)cl->device.memory / 1e6,
                                  (double)cl->device.largest_buffer / 1e6, hm_last_error());
    return buffer;
}

void hm_cl_release(hm_backend *backend, hm_buffer buffer)
{
    hm_cl_play((hm_cl *)backend);
    if (!hm_cl_is_lost())
        clReleaseMemObject(buffer.handle);
}

hm_buffer hm_cl_scratch(hm_cl *cl, hm_cl_scratch_name name, size_t size)
{
    if (cl->scratch[name].size < size) {
        hm_buffer_release(&cl->base, &cl->scratch[name]);
        cl->scratch[name] = hm_cl_allocate(&cl->base, size, "the kernels' working space");
    }
    return cl->scratch[name];
}

void hm_cl_zero(hm_cl *cl, hm_buffer buffer, size_t size)
{
    static const uint32_t zero = 0;
    const size_t pattern = size % sizeof zero ? 1 : sizeof zero;
    hm_cl_play(cl);
    if (hm_cl_works(cl))
        hm_cl_check(
            cl,
            clEnqueueFillBuffer(cl->queue, buffer.handle, &zero, pattern, 0, size, 0, NULL, NULL),
            "clEnqueueFillBuffer");
}

void hm_cl_write(hm_backend *backend, hm_buffer to, const void *from, size_t size)
{
    hm_cl *cl = (hm_cl *)backend;
    hm_cl_play(cl);
    if (hm_cl_works(cl))
        hm_cl_check(
            cl, clEnqueueWriteBuffer(cl->queue, to.handle, CL_TRUE, 0, size, from, 0, NULL, NULL),
            "clEnqueueWriteBuffer");
}

void hm_cl_read(hm_backend *backend, void *to, hm_buffer from, size_t size)
{
    hm_cl *cl = (hm_cl *)backend;
    hm_cl_play(cl);
    if (hm_cl_works(cl))
        hm_cl_check(
            cl, clEnqueueReadBuffer(cl->queue, from.handle, CL_TRUE, 0, size, to, 0, NULL, NULL),
            "clEnqueueReadBuffer");
}

void hm_cl_copy(hm_backend *backend, hm_buffer to, hm_buffer from)
{
    hm_cl *cl = (hm_cl *)backend;
    hm_cl_play(cl);
    if (hm_cl_works(cl))
        hm_cl_check(
            cl,
            clEnqueueCopyBuffer(cl->queue, from.handle, to.handle, 0, 0, from.size, 0, NULL, NULL),
            "clEnqueueCopyBuffer");
}

void hm_cl_enqueue(hm_cl *cl, cl_kernel kernel, size_t groups, size_t items,
                   const hm_cl_argument *arguments, size_t count, cl_event *done)
{
    if (!hm_cl_works(cl))
        return;
    for (cl_uint i = 0; i < count; i++)
        if (!hm_cl_check(cl, clSetKernelArg(kernel, i, arguments[i].size, arguments[i].value),
                         "clSetKernelArg"))
            return;
    const size_t total = groups * items;
    const cl_int code =
        clEnqueueNDRangeKernel(cl->queue, kernel, 1, NULL, &total, &items, 0, NULL, done);
    if (code != CL_SUCCESS) {
        char name[64] = "";
        char call[160];
        clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
        snprintf(call, sizeof call, "clEnqueueNDRangeKernel of %s, %zu groups of %zu,", name,
                 groups, items);
        hm_cl_check(cl, code, call);
    }
}

void hm_cl_launch(hm_cl *cl, cl_kernel kernel, size_t groups, size_t items,
                  const hm_cl_argument *arguments, size_t count)
{
    hm_cl_play(cl);
    hm_cl_enqueue(cl, kernel, groups, items, arguments, count, NULL);
}

cl_kernel hm_cl_operation_kernel(hm_cl *cl, hm_operation operation, hm_cl_edition edition)
{
#define NAMES(name, file, shape, buffers) {"portable/" #file ".cl", #name},
    static const char *const KERNELS[][2] = {HM_EACH_PORTABLE_OPERATION(NAMES)};
    const char *const *names = KERNELS[operation];
    return hm_cl_kernel(cl, names[0], names[1], "-DGROUP=%u -DREALS=%d", cl->group,
                        edition.reals > 1);
}

void hm_cl_perform(hm_cl *cl, const hm_cl_work *work)
{
    if (cl->tape) {
        hm_cl_record(cl, work);
        return;
    }
    hm_cl_argument arguments[1 + HM_MOST_OPERANDS] = {work->shape};
    for (size_t i = 0; i < work->operand_count; i++)
        arguments[1 + i] = (hm_cl_argument)HM_BUFFER(work->operands[i]);
    hm_cl_launch(cl, hm_cl_operation_kernel(cl, work->operation, work->edition), work->tasks,
                 cl->group, arguments, 1 + work->operand_count);
}

uint32_t hm_cl_finish(hm_backend *backend)
{
    hm_cl *cl = (hm_cl *)backend;
    uint32_t events = 0;
    hm_cl_read(backend, &events, cl->events, sizeof events);
    if (events)
        hm_cl_zero(cl, cl->events, sizeof events);
    if (events & HM_TIMED_OUT) {
        hm_note("%s is busy or shared, so the work goes on by slower kernels", backend->device);
        cl->impatient = true;
    }
    return events;
}

void hm_cl_close(hm_backend *backend)
{
    hm_cl *cl = (hm_cl *)backend;
    if (hm_cl_is_lost()) {
        cl->queue = NULL;
        cl->context = NULL;
    }
    if (cl->queue)
        clFinish(cl->queue);
    hm_cl_close_tape(cl);
    for (int i = 0; i < HM_CL_SCRATCH_COUNT; i++)
        hm_buffer_release(backend, &cl->scratch[i]);
    hm_buffer_release(backend, &cl->events);
    hm_cl_release_programs(cl);
    if (cl->queue)
        clReleaseCommandQueue(cl->queue);
    if (cl->context)
        clReleaseContext(cl->context);
    free(cl);
}

hm_status hm_cl_open(const hm_cl_device *device, hm_kernel kernel, hm_backend **backend)
{
    static const char *const NAMES[] = {
        [HM_KERNEL_REDUCE] = "reduce", [HM_KERNEL_TILED] = "tiled", [HM_KERNEL_TENSOR] = "tensor"};
    *backend = NULL;
    if (device->outdated) /* a call that its driver lacks may crash */
        return HM_FAIL(HM_ERROR_DEVICE, "%s has no OpenCL 1.2: %s", device->name,
                       hm_cl_missing_gpu_advice());
    hm_cl *cl = hm_allocate(1, sizeof *cl, "the back end");
    if (!cl)
        return HM_ERROR_MEMORY;
    cl->base.ops = kernel == HM_KERNEL_TENSOR ? &hm_cl_tensor_ops : &hm_cl_portable_ops;
    cl->base.kernel = NAMES[kernel];
    cl->base.queued = true;
    snprintf(cl->base.device, sizeof cl->base.device, "%s", device->name);
    cl->device = *device;
    cl->family = kernel;
    const char *patience = getenv("HARMONIUM_PATIENCE");
    cl->patience = patience ? (uint32_t)strtoul(patience, NULL, 10) : PATIENCE;
    cl->group = LARGEST_GROUP;
    while (cl->group > 1 && (cl->group > device->largest_group ||
                             cl->group > device->local_memory / LOCAL_BYTES_PER_ITEM))
        cl->group /= 2;

    cl_int code = CL_SUCCESS;
    cl->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &code);
    if (hm_cl_check(cl, code, "clCreateContext")) {
        cl->queue = clCreateCommandQueue(cl->context, device->id, 0, &code);
        hm_cl_check(cl, code, "clCreateCommandQueue");
    }
    cl->events = hm_cl_allocate(&cl->base, sizeof(uint32_t), "the event flags");
    if (kernel == HM_KERNEL_TENSOR)
        hm_cl_open_tape(cl);
    const hm_status status = cl->base.status;
    if (status == HM_OK)
        *backend = &cl->base;
    else
        hm_cl_close(&cl->base);
    return status;
}
