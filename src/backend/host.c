#include "backend/host.h"

#include "base/error.h"

#include <stdlib.h>

hm_buffer hm_host_allocate(hm_backend *backend, size_t size, const char *what)
{
    if (backend->status != HM_OK)
        return (hm_buffer){0};
    const hm_buffer buffer = {.handle = hm_allocate(size, 1, what), .size = size};
    if (!buffer.handle)
        backend->status = HM_ERROR_MEMORY;
    return buffer;
}

hm_buffer hm_host_share(hm_backend *backend, const void *memory, size_t size, const char *what)
{
    (void)backend;
    (void)what;
    return (hm_buffer){.handle = (void *)memory, .size = size, .borrowed = true};
}

void hm_host_release(hm_backend *backend, hm_buffer buffer)
{
    (void)backend;
    free(buffer.handle);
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

uint32_t hm_host_finish(hm_backend *backend)
{
    hm_host_backend *host = (hm_host_backend *)backend;
    const uint32_t events = host->events;
    host->events = 0;
    return events;
}
