#include "data/lines.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { MAX_LINE_SIZE = 64 << 20, EXACT_DIGITS = 15 };

hm_status hm_lines_open(hm_lines *lines, hm_stream *stream)
{
    *lines = (hm_lines){
        .stream = stream, .ending = '\n', .c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0)};
    if (!lines->c_locale)
        return HM_FAIL(HM_ERROR_MEMORY, "%s: out of memory while reading; free some memory",
                       stream->name);
    return HM_OK;
}

void hm_lines_close(hm_lines *lines)
{
    freelocale(lines->c_locale);
}

/* Does what strcspn(text, "\r\n") does, several times as fast if `likely` is the one to come. */
static size_t span_to_ending(const char *text, char likely)
{
    const size_t size = (size_t)(strchrnul(text, likely) - text);
    const char *other = memchr(text, likely == '\n' ? '\r' : '\n', size);
    return other ? (size_t)(other - text) : size;
}

/* Brings the line and two more bytes, which may be CRLF, into the window. */
static hm_status measure_line(hm_lines *lines, size_t *size)
{
    hm_stream *stream = lines->stream;
    for (*size = 0;;) {
        *size += span_to_ending((const char *)stream->next + *size, lines->ending);
        if (*size > MAX_LINE_SIZE)
            return HM_FAIL(HM_ERROR_INPUT,
                           "%s: line %" PRIu64 " is longer than the limit of %d MiB; put each row "
                           "on a line of its own",
                           stream->name, lines->number, MAX_LINE_SIZE >> 20);
        if (*size + 2 <= hm_stream_held(stream) || stream->exhausted)
            return HM_OK;
        HM_TRY(hm_stream_fill(stream, *size + 2));
    }
}

hm_status hm_lines_next(hm_lines *lines, hm_span *line)
{
    hm_stream *stream = lines->stream;
    *line = (hm_span){0};
    lines->number++;
    size_t size = 0;
    HM_TRY(measure_line(lines, &size));
    if (hm_stream_held(stream) == 0)
        return HM_OK;

    const char *start = (const char *)stream->next;
    const char *end = start + size;
    if (size < hm_stream_held(stream)) {
        if (*end == 0)
            return HM_FAIL(HM_ERROR_INPUT,
                           "%s: line %" PRIu64 " holds a zero byte, so the file is damaged or not "
                           "text; copy or save it again",
                           stream->name, lines->number);
        lines->ending = *end;
        size += end[0] == '\r' && end[1] == '\n' ? 2 : 1;
    }
    stream->next += size;
    /* On any line, since files get concatenated. */
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    *line = (hm_span){start, end};
    return HM_OK;
}

/* Digits with at most one point. The integer that they spell and the power of ten are both exact in
 * a double, so their quotient is what strtod returns, at a fraction of its cost. */
static bool parse_short_decimal(hm_span cell, double *value)
{
    if (hm_span_size(cell) > EXACT_DIGITS)
        return false;
    const bool negative = *cell.start == '-';
    bool has_point = false;
    bool has_digit = false;
    int64_t digits = 0;
    int64_t divisor = 1;
    for (const char *c = cell.start + negative; c < cell.end; c++) {
        if (*c >= '0' && *c <= '9') {
            digits = digits * 10 + (*c - '0');
            divisor *= has_point ? 10 : 1;
            has_digit = true;
        } else if (*c == '.' && !has_point) {
            has_point = true;
        } else {
            return false;
        }
    }
    *value = (double)(negative ? -digits : digits) / (double)divisor;
    return has_digit;
}

static bool spells_missing(const hm_lines *lines, hm_span cell)
{
    static const char *const spellings[] = {"", "?", "NA", "N/A", "#N/A", "null", "none"};
    for (size_t i = 0; i < sizeof spellings / sizeof spellings[0]; i++)
        if (strlen(spellings[i]) == hm_span_size(cell) &&
            strncasecmp_l(spellings[i], cell.start, hm_span_size(cell), lines->c_locale) == 0)
            return true;
    return false;
}

bool hm_lines_parse_number(const hm_lines *lines, hm_span cell, double *value)
{
    if (cell.start < cell.end) {
        if (parse_short_decimal(cell, value))
            return true;
        char *end = NULL;
        *value = strtod_l(cell.start, &end, lines->c_locale);
        if (end == cell.end)
            return true;
    }
    *value = NAN;
    return spells_missing(lines, cell);
}
