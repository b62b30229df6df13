/* IDX and .npy: element types, layouts, and headers that cannot be trusted. */
#include "reading.h"

static const reading plain;

/* Lasts until the next call. */
static bytes npy_with(const char *header, bytes body)
{
    static char content[512];
    FILE *file = fmemopen(content, sizeof content, "w");
    write_npy_header(file, header);
    fwrite(body.start, 1, body.size, file);
    const size_t size = (size_t)ftell(file);
    fclose(file);
    return (bytes){content, size};
}

static bytes npy(const char *type, const char *fortran_order, const char *shape, bytes body)
{
    char header[256];
    snprintf(header, sizeof header, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }   ", type,
             fortran_order, shape);
    return npy_with(header, body);
}

/* One element each, big-endian, and a scale that makes it 1/4, or -1 if it is negative. */
static const struct {
    const char *npy_type;
    bytes element;
    const char *scale;
    uint32_t level;
    uint8_t idx_type; /* 0: none */
} elements[] = {
    {"b1", BYTES("\x01"), "4", 16384, 0},
    {"u1", BYTES("\xc8"), "800", 16384, 0x08},
    {"u2", BYTES("\x80\x01"), "131076", 16384, 0},
    {"u4", BYTES("\x80\0\0\x01"), "8589934596", 16384, 0},
    {"u8", BYTES("\x80\0\0\0\0\0\0\0"), "0x1p65", 16384, 0},
    {"i1", BYTES("\x64"), "400", 16384, 0x09},
    {"i1", BYTES("\x80"), "128", 0, 0x09},
    {"i2", BYTES("\x01\x02"), "1032", 16384, 0x0B},
    {"i2", BYTES("\xff\xfe"), "2", 0, 0x0B},
    {"i4", BYTES("\0\x01\0\x02"), "262152", 16384, 0x0C},
    {"i4", BYTES("\xff\xff\xff\xfd"), "3", 0, 0x0C},
    {"i8", BYTES("\0\0\0\x01\0\0\0\0"), "0x1p34", 16384, 0},
    {"i8", BYTES("\xff\xff\xff\xff\xff\xff\xff\xfb"), "5", 0, 0},
    {"f2", BYTES("\x3e\0"), "6", 16384, 0},
    {"f2", BYTES("\xfb\xff"), "65504", 0, 0},
    {"f2", BYTES("\0\x03"), "0x3p-22", 16384, 0},
    {"f4", BYTES("\x3f\xc0\0\0"), "6", 16384, 0x0D},
    {"f8", BYTES("\x3f\xf8\0\0\0\0\0\0"), "6", 16384, 0x0E},
};

START_TEST(every_element_type_reads_in_both_byte_orders)
{
    const bytes big = elements[_i].element;
    const reading how = {.scale = elements[_i].scale};
    uint8_t little[8];
    for (size_t i = 0; i < big.size; i++)
        little[i] = ((const uint8_t *)big.start)[big.size - 1 - i];

    char type[8];
    snprintf(type, sizeof type, "'%c%s'", big.size > 1 ? '>' : '|', elements[_i].npy_type);
    assert_levels(must_read(npy(type, "False", "(1, 1)", big), how), 1, 1, &elements[_i].level);
    type[1] = '<';
    assert_levels(must_read(npy(type, "False", "(1, 1)", (bytes){little, big.size}), how), 1, 1,
                  &elements[_i].level);

    if (elements[_i].idx_type) {
        uint8_t idx[16] = {0, 0, elements[_i].idx_type, 1, 0, 0, 0, 1};
        memcpy(idx + 8, big.start, big.size);
        assert_levels(must_read((bytes){idx, 8 + big.size}, how), 1, 1, &elements[_i].level);
    }
}
END_TEST

START_TEST(long_doubles_are_this_machines)
{
    static const long double values[] = {.25L, 1};
    char type[8];
    snprintf(type, sizeof type, "'%cf%zu'", BYTE_ORDER == BIG_ENDIAN ? '>' : '<', sizeof *values);
    assert_levels(must_read(npy(type, "False", "(1, 2)", (bytes){values, sizeof values}), plain), 1,
                  2, LEVELS(16384, ONE));
}
END_TEST

START_TEST(further_dimensions_flatten_in_c_order)
{
    /* numpy.arange(12).reshape(2, 2, 3) */
    const bytes c_order = BYTES("\0\1\2\3\4\5\6\7\10\11\12\13");
    const bytes fortran_order = BYTES("\0\6\3\11\1\7\4\12\2\10\5\13");
    const reading how = {.scale = "65535"};
    const uint32_t *levels = LEVELS(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    assert_levels(must_read(npy("'|u1'", "False", "(2, 2, 3)", c_order), how), 2, 6, levels);
    assert_levels(must_read(npy("'|u1'", "True", "(2, 2, 3)", fortran_order), how), 2, 6, levels);
    assert_refused(npy("'|u1'", "True", "(2, 2, 3)", fortran_order), (reading){.scale = "8"},
                   "row 2, column 4: 9");
}
END_TEST

START_TEST(a_vector_is_a_column_or_one_row_for_a_model)
{
    const bytes vector = npy("'|b1'", "False", "(3,)", (bytes)BYTES("\1\0\1"));
    assert_levels(must_read(vector, plain), 3, 1, LEVELS(ONE, 0, ONE));
    hm_model *model = model_of(must_read(text("0 0 0"), plain));
    assert_levels(must_read(vector, (reading){.model = model}), 1, 3, LEVELS(ONE, 0, ONE));
    hm_model_free(model);
}
END_TEST

START_TEST(npy_headers_of_other_writers_and_versions_read)
{
    const char *header = "{\"shape\":(1L,2L),\"fortran_order\":False,\"descr\":\"u1\"}";
    hm_data *data = must_read(npy_with(header, (bytes)BYTES("\1\0")), plain);
    ck_assert_str_eq(hm_data_format(data), "npy");
    assert_levels(data, 1, 2, LEVELS(ONE, 0));

    char later[] =
        "\x93NUMPY?\0\x3a\0\0\0{'descr': '|b1', 'fortran_order': False, 'shape': (1, 2)}\n\1\0";
    for (later[6] = 2; later[6] <= 3; later[6]++)
        assert_levels(must_read((bytes)BYTES(later), plain), 1, 2, LEVELS(ONE, 0));
    assert_refused((bytes)BYTES(later), plain, "version 4");
}
END_TEST

static const struct {
    const char *type, *fortran_order, *shape, *message;
} refused[] = {
    {"'<c8'", "False", "(1,)", "astype"},
    {"'|O'", "False", "(1,)", "astype"},
    {"'<U1'", "False", "(1,)", "astype"},
    {"'<i3'", "False", "(1,)", "astype"},
    {"'f4'", "False", "(1,)", "astype"},
    {"[('a', '<f4')]", "False", "(1,)", "astype"},
    {"'|u1'", "1", "(4,)", "header is damaged"},
    {"'|u1'", "False", "(2, -2)", "header is damaged"},
    {"'|u1'", "False", "(2 2)", "header is damaged"},
    {"'|u1'", "False", "()", "no dimensions"},
    {"'|u1'", "False", "(0, 4)", "empty"},
    {"'|u1'", "False", "(4, 0)", "empty"},
    {"'|u1'", "False", "(1, 3)", "more bytes follow row 1"},
    {"'|u1'", "False", "(2, 3)", "truncated in row 2 of the 2"},
    {"'|u1'", "True", "(2, 3)", "truncated in column 3 of the 3"},
    {"'|u1'", "False", "(2147483647, 1)", "truncated in row 5"},
    {"'|u1'", "True", "(1000, 1000)", "too short for the 1000 rows"},
    {"'|u1'", "False", "(2147483648, 1)", "limit of 2147483647"},
    {"'|u1'", "False", "(18446744073709551620, 1)", "limit of 2147483647"},
    {"'|u1'", "False", "(1, 1048577)", "limit of 1048576"},
    {"'|u1'", "False", "(1, 4611686018427387905, 4)", "limit of 1048576"},
    {"'<f2'", "False", "(1, 2)", "row 1, column 2: the cell is missing"},
};

START_TEST(bad_arrays_are_refused)
{
    const bytes body = BYTES("\0\0\1\x7c"); /* as halves, 0 and NaN */
    assert_refused(npy(refused[_i].type, refused[_i].fortran_order, refused[_i].shape, body),
                   (reading){.scale = "255"}, refused[_i].message);
}
END_TEST

START_TEST(claims_beyond_memory_are_refused)
{
    hm_data *data = NULL;
    ck_assert_int_eq(
        try_reading((bytes)BYTES("\0\0\x08\x02\x7f\xff\xff\xff\0\x10\0\0"), plain, &data),
        HM_ERROR_MEMORY);
    assert_error_mentions("281474976.6 MB");
    assert_refused((bytes)BYTES("\x93NUMPY\2\0\xff\xff\xff\xff"), plain, "limit of 16 MiB");
}
END_TEST

START_TEST(a_file_cut_at_any_length_is_refused)
{
    const bytes whole = _i ? npy("'<u2'", "False", "(2, 2)", (bytes)BYTES("\1\0\0\0\0\0\1\0"))
                           : (bytes)BYTES("\0\0\x08\x02\0\0\0\x02\0\0\0\x02\1\0\0\1");
    assert_levels(must_read(whole, plain), 2, 2, LEVELS(ONE, 0, 0, ONE));
    for (size_t size = 0; size < whole.size; size++)
        assert_refused((bytes){whole.start, size}, plain, size < 6 ? "" : "truncated");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_element_type_reads_in_both_byte_orders, 0, COUNT(elements));
    tcase_add_test(tests, long_doubles_are_this_machines);
    tcase_add_test(tests, further_dimensions_flatten_in_c_order);
    tcase_add_test(tests, a_vector_is_a_column_or_one_row_for_a_model);
    tcase_add_test(tests, npy_headers_of_other_writers_and_versions_read);
    tcase_add_loop_test(tests, bad_arrays_are_refused, 0, COUNT(refused));
    tcase_add_test(tests, claims_beyond_memory_are_refused);
    tcase_add_loop_test(tests, a_file_cut_at_any_length_is_refused, 0, 2);
}
