#include "backend/backend.h"

#include <stdlib.h>

void hm_backend_close(hm_backend *backend)
{
    if (!backend)
        return;
    free(backend->message.handle);
    backend->ops->close(backend);
}

hm_buffer hm_buffer_allocate(hm_backend *backend, size_t size, const char *what)
{
    return backend->ops->allocate(backend, size, what);
}

void hm_buffer_release(hm_backend *backend, hm_buffer *buffer)
{
    if (buffer->handle && !buffer->borrowed)
        backend->ops->release(backend, *buffer);
    *buffer = (hm_buffer){0};
}

hm_status hm_read(hm_backend *backend, void *to, hm_buffer from, size_t size)
{
    backend->ops->read(backend, to, from, size);
    return backend->status;
}

hm_status hm_finish(hm_backend *backend, uint32_t *events)
{
    *events = backend->ops->finish(backend);
    return backend->status;
}
