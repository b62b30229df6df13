/* What text formats share: lines, and the numbers in them. */
#ifndef HM_DATA_LINES_H
#define HM_DATA_LINES_H

#include "data/stream.h"

#include <locale.h>

/* Part of a line. The byte at `end` may be read, and cannot continue a number. */
typedef struct {
    const char *start, *end;
} hm_span;

typedef struct {
    hm_stream *stream;
    uint64_t number; /* of the latest line, from 1 */
    char ending;     /* what ended it: '\n' or '\r' */
    locale_t c_locale;
} hm_lines;

/* Close `lines` only if this succeeds. */
hm_status hm_lines_open(hm_lines *lines, hm_stream *stream);
void hm_lines_close(hm_lines *lines);

/* The next line, without its LF, CRLF or CR and without a byte-order mark. It lasts until the next
 * call. After the last line, `start` is NULL. */
hm_status hm_lines_next(hm_lines *lines, hm_span *line);

/* Reads all of `cell` as a number with a decimal point, whatever the program's locale. A cell
 * that is empty or spells "missing" gives NAN. */
bool hm_lines_parse_number(const hm_lines *lines, hm_span cell, double *value);

static inline size_t hm_span_size(hm_span span)
{
    return (size_t)(span.end - span.start);
}

#endif
