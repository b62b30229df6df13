/* What the libFuzzer targets share. tools/fuzz builds and runs them. */
#ifndef HM_TESTS_FUZZ_INPUT_H
#define HM_TESTS_FUZZ_INPUT_H

#include "harmonium.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

/* The path of a file in memory that holds the bytes until the next call. */
static inline const char *as_file(const uint8_t *bytes, size_t size)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/dev/fd/%d", file);
    }
    require(ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == (ssize_t)size);
    return path;
}

#endif
