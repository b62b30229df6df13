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

hm_buffer hm_host_share(hm_backend *backend, const void *memory, size_t size, const char *what)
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
