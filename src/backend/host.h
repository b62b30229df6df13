/* What the back ends on the host share, where a handle is a plain pointer: memory, and the
 * operations that need no product. */
#ifndef HM_BACKEND_HOST_H
#define HM_BACKEND_HOST_H

#include "backend/backend.h"

/* Starts on a cache line. */
hm_buffer hm_host_allocate(hm_backend *backend, size_t size, const char *what);
hm_buffer hm_host_upload(hm_backend *backend, const void *memory, size_t size, const char *what);
void hm_host_release(hm_backend *backend, hm_buffer buffer);
void hm_host_write(hm_backend *backend, hm_buffer to, const void *from, size_t size);
void hm_host_read(hm_backend *backend, void *to, hm_buffer from, size_t size);
void hm_host_copy(hm_backend *backend, hm_buffer to, hm_buffer from);
void hm_host_exchange(hm_backend *backend, const hm_exchange *job);
void hm_host_flip(hm_backend *backend, const hm_flipping *job);
void hm_host_offer(hm_backend *backend, const hm_offering *job);
void hm_host_clamp(hm_backend *backend, const hm_clamping *job);
/* For hm_gathered_row. */
hm_buffer hm_host_spare_row(hm_backend *backend, const hm_gathering *job);
void hm_host_gather_values(hm_backend *backend, const hm_gathering *job);

#define HM_HOST_MEMORY_OPS                                                                         \
    .allocate = hm_host_allocate, .upload = hm_host_upload, .release = hm_host_release,            \
    .write = hm_host_write, .read = hm_host_read, .copy = hm_host_copy

#endif
