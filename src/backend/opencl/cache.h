/* Compiled programs on disk, under $XDG_CACHE_HOME/harmonium. The cache only saves time: whatever
 * goes wrong with it counts as a miss. */
#ifndef HM_BACKEND_OPENCL_CACHE_H
#define HM_BACKEND_OPENCL_CACHE_H

#include <stddef.h>
#include <stdint.h>

/* Adds a text to a key, which starts as 0. */
uint64_t hm_cache_key(uint64_t key, const char *text);
/* The bytes stored under `key`, for free(), or NULL. */
unsigned char *hm_cache_load(uint64_t key, size_t *size);
void hm_cache_store(uint64_t key, const unsigned char *bytes, size_t size);

#endif
