#include "data/stream.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK = 1 << 18,       /* of inflated bytes: they are still in the cache when they are parsed */
    ZLIB_BUFFER = 1 << 15, /* well below CHUNK, so that zlib inflates straight into the window */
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

static hm_status check_zlib(const hm_stream *stream)
{
    int error = Z_OK;
    gzerror(stream->file, &error);
    if (error == Z_OK)
        return HM_OK;
    if (error == Z_ERRNO)
        return unreadable(stream);
    if (error == Z_MEM_ERROR)
        return out_of_memory(stream);
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s: the gzip stream is %s after %lld inflated bytes; copy or download the file "
                   "again",
                   stream->name, error == Z_BUF_ERROR ? "truncated" : "damaged",
                   (long long)gztell(stream->file));
}

static hm_status read_more(hm_stream *stream)
{
    const size_t room = stream->capacity - hm_stream_held(stream);
    hm_stream_grow(stream, gzfread(stream->end, 1, room, stream->file));
    return check_zlib(stream);
}

static hm_status read_file(hm_stream *stream)
{
    HM_TRY(read_more(stream));
    if (!stream->exhausted || gzdirect(stream->file))
        return HM_OK;
    /* zlib takes a cut for a proper end if its input ran out just as a read was satisfied. Asked
     * once more, it notices. */
    gzclearerr(stream->file);
    return read_more(stream);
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
    stream->file = gzdopen(descriptor, "rb");
    if (!stream->file) {
        close(descriptor);
        return out_of_memory(stream);
    }
    gzbuffer(stream->file, ZLIB_BUFFER);
    const bool plain = gzdirect(stream->file);
    HM_TRY(check_zlib(stream));

    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode))
        stream->size_bound = (uint64_t)file.st_size * (plain ? 1 : HM_MAX_INFLATION);
    return hm_stream_start(stream, read_file);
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
        gzclose_r(stream->file);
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
