/* What text formats share: lines, and the numbers in them. */
#ifndef HM_DATA_LINES_H
#define HM_DATA_LINES_H

#include "base/error.h"
#include "data/span.h"
#include "data/stream.h"

#include <locale.h>

enum { HM_MAX_LINE_SIZE = 64 << 20 };

typedef struct {
    hm_stream *stream;
    uint64_t number;  /* of the latest line, from 1 */
    hm_status status; /* why there was no next line; HM_OK at the end of the file */
    char ending;      /* of the latest line: '\n' or '\r' */
    locale_t c_locale;
} hm_lines;

/* Close `lines` only if this succeeds. */
hm_status hm_lines_open(hm_lines *lines, hm_stream *stream);
void hm_lines_close(hm_lines *lines);

/* The next line, without its LF, CRLF or CR and without a byte-order mark. It lasts until the next
 * call. Once this returns false, look at `lines->status`. */
bool hm_lines_next(hm_lines *lines, hm_span *line);
/* Makes the latest line the next one too. */
void hm_lines_put_back(hm_lines *lines, hm_span line);

/* The coming lines, to be read without using them up. */
typedef struct {
    hm_stream stream;
    hm_lines lines;
} hm_preview;

/* Holds a hundred lines or more, or at least a few if they are very long. It lasts until `lines`
 * is next used. */
hm_status hm_lines_preview(hm_lines *lines, hm_preview *preview);
void hm_preview_copy(const hm_preview *preview, hm_preview *copy);

/* Fails with the file, the latest line's number and then the message. */
hm_status hm_lines_refuse(const hm_lines *lines, const char *format, ...) HM_PRINTF(2);
hm_status hm_lines_refuse_header(const hm_lines *lines);

/* Reads all of `cell` as a number with a decimal point, whatever the program's locale, or as a word
 * for true or false. A cell that is empty or spells "missing" gives NAN. */
bool hm_lines_parse_number(const hm_lines *lines, hm_span cell, double *value);

#endif
