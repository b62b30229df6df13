#include "data/stream.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GZIP_MAGIC "\x1f\x8b"

enum { CHUNK = 1 << 18 }; /* of inflated bytes: they are still in the cache when they are parsed */

/* zlib's gzread would pass over whatever follows the last stream, a damaged stream included. */
struct hm_inflater {
    z_stream zlib;
    bool between_streams;
    uint64_t inflated; /* bytes, by all the streams */
    uint8_t input[CHUNK];
};

static hm_status out_of_memory(const hm_stream *stream)
{
    return HM_FAIL(HM_ERROR_MEMORY, "%s: out of memory while reading; free some memory",
                   stream->name);
}

static hm_status unreadable(const hm_stream *stream)
{
    return HM_FAIL(HM_ERROR_IO, "%s: cannot read: %s; check the path and its permissions",
                   stream->name, strerror(errno));
}

static hm_status read_plain(hm_stream *stream)
{
    const size_t room = stream->capacity - hm_stream_held(stream);
    hm_stream_grow(stream, fread(stream->end, 1, room, stream->file));
    return ferror(stream->file) ? unreadable(stream) : HM_OK;
}

static hm_status refuse_gzip(const hm_stream *stream, const char *fault)
{
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s: the gzip stream is %s after %" PRIu64 " inflated bytes; copy or download "
                   "the file again",
                   stream->name, fault, stream->inflater->inflated);
}

/* Uses up some input. Like gzip, it lets zeros pad a stream. */
static hm_status inflate_some(const hm_stream *stream)
{
    struct hm_inflater *inflater = stream->inflater;
    z_stream *zlib = &inflater->zlib;
    if (inflater->between_streams && *zlib->next_in == 0) {
        zlib->next_in++;
        zlib->avail_in--;
        return HM_OK;
    }
    if (inflater->between_streams && *zlib->next_in != *GZIP_MAGIC)
        return refuse_gzip(stream, "followed by other bytes");
    const uInt room = zlib->avail_out;
    const int result = inflate(zlib, Z_NO_FLUSH);
    inflater->inflated += room - zlib->avail_out;
    inflater->between_streams = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(zlib);
    if (result == Z_MEM_ERROR)
        return out_of_memory(stream);
    return result == Z_OK || result == Z_STREAM_END ? HM_OK : refuse_gzip(stream, "damaged");
}

static hm_status read_gzip(hm_stream *stream)
{
    struct hm_inflater *inflater = stream->inflater;
    z_stream *zlib = &inflater->zlib;
    zlib->next_out = stream->end;
    zlib->avail_out = (uInt)(stream->capacity - hm_stream_held(stream));
    while (zlib->avail_out) {
        if (!zlib->avail_in) {
            zlib->next_in = inflater->input;
            zlib->avail_in = (uInt)fread(inflater->input, 1, CHUNK, stream->file);
        }
        if (!zlib->avail_in)
            break;
        HM_TRY(inflate_some(stream));
    }
    hm_stream_grow(stream, (size_t)(zlib->next_out - stream->end));
    if (ferror(stream->file))
        return unreadable(stream);
    return stream->exhausted && !inflater->between_streams ? refuse_gzip(stream, "truncated")
                                                           : HM_OK;
}

/* The bytes in the window become the first input. */
static hm_status start_inflating(hm_stream *stream)
{
    struct hm_inflater *inflater = stream->inflater = calloc(1, sizeof *inflater);
    if (!inflater || inflateInit2(&inflater->zlib, 16 + MAX_WBITS) != Z_OK)
        return out_of_memory(stream);
    inflater->zlib.next_in = memcpy(inflater->input, stream->next, hm_stream_held(stream));
    inflater->zlib.avail_in = (uInt)hm_stream_held(stream);
    stream->end = stream->next;
    stream->exhausted = false;
    stream->read = read_gzip;
    if (stream->size_bound != UINT64_MAX)
        stream->size_bound *= HM_MAX_INFLATION;
    return HM_OK;
}

hm_status hm_stream_open(hm_stream *stream, const char *path)
{
    const bool standard_input = strcmp(path, "-") == 0;
    *stream =
        (hm_stream){.name = standard_input ? "standard input" : path, .size_bound = UINT64_MAX};
    const int descriptor =
        standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return unreadable(stream);
    stream->file = fdopen(descriptor, "rb");
    if (!stream->file) {
        close(descriptor);
        return unreadable(stream);
    }
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode))
        stream->size_bound = (uint64_t)file.st_size;
    HM_TRY(hm_stream_start(stream, read_plain));
    HM_TRY(read_plain(stream));
    const bool gzipped = strncmp((const char *)stream->next, GZIP_MAGIC, strlen(GZIP_MAGIC)) == 0;
    return gzipped ? start_inflating(stream) : HM_OK;
}

hm_status hm_stream_start(hm_stream *stream, hm_stream_reader *read)
{
    stream->read = read;
    stream->capacity = CHUNK;
    stream->next = stream->end = stream->buffer = calloc(CHUNK + 1, 1);
    return stream->buffer ? HM_OK : out_of_memory(stream);
}

void hm_stream_close(hm_stream *stream)
{
    if (stream->file)
        fclose(stream->file);
    if (stream->inflater)
        inflateEnd(&stream->inflater->zlib);
    free(stream->inflater);
    free(stream->buffer);
}

/* Moves the window to the front of a buffer of at least `size` bytes. */
static hm_status make_room(hm_stream *stream, size_t size)
{
    const size_t held = hm_stream_held(stream);
    memmove(stream->buffer, stream->next, held);
    if (size > stream->capacity) {
        uint8_t *buffer = realloc(stream->buffer, size + CHUNK + 1);
        if (!buffer)
            return out_of_memory(stream);
        stream->buffer = buffer;
        stream->capacity = size + CHUNK;
    }
    stream->next = stream->buffer;
    stream->end = stream->buffer + held;
    return HM_OK;
}

hm_status hm_stream_fill(hm_stream *stream, size_t size)
{
    if (hm_stream_held(stream) >= size || stream->exhausted)
        return HM_OK;
    HM_TRY(make_room(stream, size));
    return stream->read(stream);
}

hm_status hm_stream_take_header(hm_stream *stream, size_t size, const uint8_t **bytes)
{
    HM_TRY(hm_stream_fill(stream, size));
    if (hm_stream_held(stream) < size)
        return HM_FAIL(HM_ERROR_INPUT,
                       "%s: the file is truncated inside its header; copy or download it again",
                       stream->name);
    *bytes = stream->next;
    stream->next += size;
    return HM_OK;
}
