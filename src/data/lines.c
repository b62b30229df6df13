#include "data/lines.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { EXACT_DIGITS = 15 };
enum { PREVIEW_LINES = 128, PREVIEW_SIZE = 1 << 20, LEAST_PREVIEW_LINES = 4 };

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
        if (*size > HM_MAX_LINE_SIZE)
            return HM_FAIL(HM_ERROR_INPUT,
                           "%s: line %" PRIu64 " is longer than the limit of %d MiB; put each row "
                           "on a line of its own",
                           stream->name, lines->number, HM_MAX_LINE_SIZE >> 20);
        if (*size + 2 <= hm_stream_held(stream) || stream->exhausted)
            return HM_OK;
        HM_TRY(hm_stream_fill(stream, *size + 2));
    }
}

static hm_status take_line(hm_lines *lines, hm_span *line)
{
    hm_stream *stream = lines->stream;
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

bool hm_lines_next(hm_lines *lines, hm_span *line)
{
    *line = (hm_span){0};
    if (lines->status == HM_OK)
        lines->status = take_line(lines, line);
    return line->start != NULL;
}

void hm_lines_put_back(hm_lines *lines, hm_span line)
{
    lines->stream->next = (uint8_t *)line.start;
    lines->number--;
}

/* Returns where the window's first PREVIEW_LINES lines end, or all its whole ones. */
static uint8_t *count_lines(const hm_stream *stream, size_t *count)
{
    uint8_t *end = stream->next;
    for (*count = 0; *count < PREVIEW_LINES; ++*count) {
        const size_t size = strcspn((const char *)end, "\r\n");
        if (!end[size])
            return stream->exhausted ? stream->end : end;
        end += size + strspn((const char *)end + size, "\r\n");
    }
    return end;
}

hm_status hm_lines_preview(hm_lines *lines, hm_preview *preview)
{
    hm_stream *stream = lines->stream;
    for (;;) {
        const size_t held = hm_stream_held(stream);
        size_t count = 0;
        uint8_t *end = count_lines(stream, &count);
        if (stream->exhausted || held > HM_MAX_LINE_SIZE + 1 ||
            count >= (held < PREVIEW_SIZE ? PREVIEW_LINES : LEAST_PREVIEW_LINES)) {
            hm_preview_copy(&(hm_preview){*stream, *lines}, preview);
            preview->stream.end = end;
            preview->stream.exhausted = true;
            return HM_OK;
        }
        HM_TRY(hm_stream_fill(stream,
                              held < HM_MAX_LINE_SIZE / 2 ? 2 * held + 1 : HM_MAX_LINE_SIZE + 2));
    }
}

void hm_preview_copy(const hm_preview *preview, hm_preview *copy)
{
    *copy = *preview;
    copy->lines.stream = &copy->stream;
}

hm_status hm_lines_refuse(const hm_lines *lines, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return HM_FAIL(HM_ERROR_INPUT, "%s: line %" PRIu64 ": %s", lines->stream->name, lines->number,
                   message);
}

hm_status hm_lines_refuse_header(const hm_lines *lines)
{
    return hm_lines_refuse(lines, "the header is longer than the limit of %d MiB; shorten it",
                           HM_MAX_HEADER_SIZE >> 20);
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

static bool parse_word(hm_span cell, double *value)
{
    static const char *const yes[] = {"true", "t", "yes", "y", NULL};
    static const char *const no[] = {"false", "f", "no", "n", NULL};
    static const char *const missing[] = {"",     "?",    "na",   "n/a", "#n/a",
                                          "<na>", "null", "none", NULL};
    *value = hm_spells_any(cell, yes);
    if (*value || hm_spells_any(cell, no))
        return true;
    *value = NAN;
    return hm_spells_any(cell, missing);
}

bool hm_lines_parse_number(const hm_lines *lines, hm_span cell, double *value)
{
    if (cell.start == cell.end)
        return parse_word(cell, value);
    if (parse_short_decimal(cell, value) || (*cell.start > '9' && parse_word(cell, value)))
        return true;
    char *end = NULL;
    *value = strtod_l(cell.start, &end, lines->c_locale);
    /* 0x1 is the name of a pixel far more often than it is hexadecimal. */
    return (end == cell.end && !memchr(cell.start, 'x', hm_span_size(cell))) ||
           parse_word(cell, value);
}
