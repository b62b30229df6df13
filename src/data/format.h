/* A file format: how to tell it, and how to feed its cells to a builder. read.c lists them. */
#ifndef HM_DATA_FORMAT_H
#define HM_DATA_FORMAT_H

#include "data/builder.h"
#include "data/stream.h"

enum { HM_FORMAT_PREVIEW = 4096 };

typedef struct {
    const char *name;
    /* Judges the file's first HM_FORMAT_PREVIEW bytes or more, or all of a shorter one. */
    bool (*recognises)(const uint8_t *start, size_t size);
    /* Reads the stream from its start to its end. */
    hm_status (*read)(hm_stream *stream, hm_builder *builder);
} hm_format;

extern const hm_format hm_format_idx, hm_format_npy, hm_format_text;

#endif
