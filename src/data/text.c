/* Rows of numbers, one to a line. If the first row has a comma, commas separate the cells;
 * otherwise tabs and runs of spaces do. Each comma or tab ends a cell, so two in a row enclose a
 * missing one. */
#include "data/format.h"
#include "data/lines.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { QUOTED_SIZE = 32 }; /* of a cell shown in a message */

typedef struct {
    hm_lines lines;
    hm_builder *builder;
    char separator;   /* ',' or '\t' */
    uint32_t columns; /* 0 until the first row is read */
    size_t rows;
    uint64_t first_line;  /* of the first row */
    size_t first_cells;   /* of the first row, with the empty ones at its end */
    uint64_t hollow_line; /* the first with separators and nothing else, or 0 */
    double *values;       /* [HM_MAX_UNITS], of which only a row's worth is ever touched */
    uint8_t *digits;      /* likewise */
} text_reader;

typedef struct {
    size_t cells;  /* with the empty ones at the end */
    size_t filled; /* without them */
} row_size;

/* ---- Cells ---- */

static const char *skip_padding(const char *c, char separator)
{
    while (*c == ' ' || (*c == '\t' && separator != '\t'))
        c++;
    return c;
}

/* Cuts the next cell off `rest`, whose start becomes NULL after the last. */
static hm_span next_cell(hm_span *rest, char separator)
{
    hm_span cell = {.start = skip_padding(rest->start, separator)};
    const char *c = cell.start;
    while (c < rest->end && *c != separator && (*c != ' ' || separator == ','))
        c++;
    cell.end = c;
    while (cell.end > cell.start && (cell.end[-1] == ' ' || cell.end[-1] == '\t'))
        cell.end--;
    c = skip_padding(c, separator);
    rest->start = c == rest->end ? NULL : c + (*c == separator);
    return cell;
}

static const char *remedy_for(const text_reader *reader, hm_span cell)
{
    const size_t size = hm_span_size(cell);
    if (memchr(cell.start, ';', size))
        return "separate cells by commas, tabs or spaces, not semicolons";
    if (memchr(cell.start, '"', size))
        return "save the file without quotes, a header or names";
    if (reader->rows == 0)
        return "remove any title, header or column of names, and write every cell as a number";
    return "write every cell as a number with a decimal point, and separate all rows like the "
           "first";
}

static hm_status refuse_cell(const text_reader *reader, size_t column, hm_span cell,
                             const char *cause, const char *remedy)
{
    char quoted[QUOTED_SIZE + sizeof "\\xff"] = "";
    for (char *out = quoted; cell.start < cell.end && out < quoted + QUOTED_SIZE; cell.start++) {
        const uint8_t c = *cell.start;
        out += c >= ' ' && c <= '~' ? sprintf(out, "%c", c) : sprintf(out, "\\x%02x", c);
    }
    return hm_builder_refuse(reader->builder, reader->rows, (uint32_t)column, "'%s%s' %s; %s",
                             quoted, cell.start < cell.end ? "..." : "", cause, remedy);
}

/* 0110, which would pass for the number 110. */
static bool is_bit_string(hm_span line)
{
    return *line.start == '0' && hm_span_size(line) > 1 &&
           strspn(line.start, "01") == hm_span_size(line);
}

static hm_status parse_cells(text_reader *reader, hm_span line, row_size *size)
{
    if (is_bit_string(line))
        return refuse_cell(reader, 0, line, "looks like a row of bits",
                           "put spaces or commas between them");
    for (*size = (row_size){0}; line.start; size->cells++) {
        const hm_span cell = next_cell(&line, reader->separator);
        double value = 0;
        if (!hm_lines_parse_number(&reader->lines, cell, &value))
            return refuse_cell(reader, size->cells, cell, "is not a number",
                               remedy_for(reader, cell));
        if (size->cells < HM_MAX_UNITS)
            reader->values[size->cells] = value;
        if (cell.start < cell.end)
            size->filled = size->cells + 1;
    }
    return HM_OK;
}

/* The common case, "0 1 1 0" or "0,1,1,0", in a loop that compilers vectorise. */
static bool parse_single_digits(const text_reader *reader, hm_span line)
{
    const size_t last = reader->columns - 1;
    const size_t size = hm_span_size(line);
    const uint8_t *restrict text = (const uint8_t *)line.start;
    uint8_t *restrict digits = reader->digits;
    if (size != 2 * last + 1 && size != 2 * last + 2)
        return false;
    const uint8_t separator = reader->separator == '\t' && text[1] == ' ' ? ' ' : reader->separator;
    uint8_t misfits = size % 2 == 0 && text[size - 1] != separator;
    for (size_t column = 0; column < last; column++) {
        digits[column] = text[2 * column] - '0';
        misfits |= (digits[column] > 9) | (text[2 * column + 1] ^ separator);
    }
    digits[last] = text[2 * last] - '0';
    return !misfits && digits[last] <= 9;
}

/* ---- Rows ---- */

/* Empty cells at the end of a row are trailing separators, unless the data reaches that far. */
static bool fits(row_size size, size_t columns)
{
    return size.filled <= columns && columns <= size.cells;
}

static hm_status take_width(text_reader *reader, row_size size)
{
    const uint32_t wanted = reader->builder->model_columns;
    const size_t columns = fits(size, wanted) ? wanted : size.filled;
    HM_TRY(hm_builder_set_shape(reader->builder, 0, columns));
    reader->columns = (uint32_t)columns;
    reader->first_line = reader->lines.number;
    reader->first_cells = size.cells;
    return HM_OK;
}

static hm_status refuse_width(const text_reader *reader, row_size size)
{
    /* What looked like the first row's trailing separator was a missing cell. */
    if (size.filled > reader->columns && size.filled <= reader->first_cells &&
        !reader->builder->keeps_missing) {
        reader->builder->line = reader->first_line;
        return hm_builder_refuse_missing(reader->builder, 0, reader->columns);
    }
    return HM_FAIL(HM_ERROR_INPUT,
                   "%s: line %" PRIu64 " has %zu column%s, but line %" PRIu64 " has %u; give every "
                   "row the same number, or copy the file again if it was cut short",
                   reader->builder->name, reader->lines.number, size.filled,
                   size.filled == 1 ? "" : "s", reader->first_line, reader->columns);
}

static hm_status read_line(text_reader *reader, hm_span line)
{
    if (reader->columns == 0)
        reader->separator = memchr(line.start, ',', hm_span_size(line)) ? ',' : '\t';
    else if (parse_single_digits(reader, line))
        return hm_builder_put_bytes(reader->builder, reader->rows++, reader->digits);

    row_size size = {0};
    HM_TRY(parse_cells(reader, line, &size));
    if (size.filled == 0 && size.cells > 1 && !reader->hollow_line)
        reader->hollow_line = reader->lines.number;
    /* Where cells may be missing, a whole row of empty ones is a row. */
    const uint32_t width = reader->columns ? reader->columns : reader->builder->model_columns;
    if (size.filled == 0 && !(reader->builder->keeps_missing && width > 1 && size.cells >= width))
        return HM_OK;
    if (reader->columns == 0)
        HM_TRY(take_width(reader, size));
    if (!fits(size, reader->columns))
        return refuse_width(reader, size);
    return hm_builder_put_values(reader->builder, reader->rows++, 0, reader->values,
                                 reader->columns);
}

static hm_status read_lines(text_reader *reader)
{
    for (;;) {
        hm_span line;
        HM_TRY(hm_lines_next(&reader->lines, &line));
        if (!line.start)
            break;
        reader->builder->line = reader->lines.number;
        HM_TRY(read_line(reader, line));
    }
    if (reader->first_cells > reader->columns)
        hm_note("%s: left out the empty cells after column %u", reader->builder->name,
                reader->columns);
    if (reader->hollow_line && reader->builder->keeps_missing)
        hm_note("%s: a line of only separators, such as line %" PRIu64 ", is a row of missing "
                "cells if it is as wide as the others",
                reader->builder->name, reader->hollow_line);
    else if (reader->hollow_line)
        hm_note("%s: left out the lines that hold only separators, the first being line %" PRIu64,
                reader->builder->name, reader->hollow_line);
    return HM_OK;
}

static bool recognises(const uint8_t *start, size_t size)
{
    return !memchr(start, 0, size < HM_FORMAT_PREVIEW ? size : HM_FORMAT_PREVIEW);
}

static hm_status read_text(hm_stream *stream, hm_builder *builder)
{
    text_reader reader = {.builder = builder};
    HM_TRY(hm_lines_open(&reader.lines, stream));
    reader.values = hm_allocate(HM_MAX_UNITS, sizeof *reader.values, "a row of text");
    reader.digits = hm_allocate(HM_MAX_UNITS, sizeof *reader.digits, "a row of text");
    const hm_status status = reader.values && reader.digits ? read_lines(&reader) : HM_ERROR_MEMORY;
    free(reader.digits);
    free(reader.values);
    hm_lines_close(&reader.lines);
    return status;
}

const hm_format hm_format_text = {.name = "text", .recognises = recognises, .read = read_text};
