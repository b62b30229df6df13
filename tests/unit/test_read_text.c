/* Text rows: the forms that read like the clean file, and those that are refused. */
#include "reading.h"

#include <locale.h>

#define COMMA_LOCALE "de_DE.UTF-8"

static const reading plain;

static const char *const same_matrix[] = {
    "1 0 1\n0 0 1\n1 1 0\n",
    "1,0,1\n0,0,1\n1,1,0\n",
    "1\t0\t1\n0\t0\t1\n1\t1\t0\n",
    "1,0,1\r\n0,0,1\r\n1,1,0\r\n",
    "1 0 1\r0 0 1\r1 1 0\r",
    "1 0 1\r0 0 1\n1 1 0\r\n",
    "1,0,1\n0,0,1\n1,1,0",
    "\357\273\2771,0,1\n0,0,1\n\357\273\2771,1,0\n",
    "\n \n1,0,1\n\n0,0,1\n \t \n1,1,0\n\n\n",
    "1,0,1,\n0,0,1,\n1,1,0,\n",
    "1,0,1,,,\n0,0,1\n1,1,0,\n",
    "1\t0\t1\t\n0\t0\t1\t\n1\t1\t0\t\n",
    "1 0 1 \n0 0 1 \n1 1 0 \n",
    "  1   0 1\n  0 0   1\n1 \t 1\t0\n",
    "1, 0, 1\n0 ,0 ,\t1\n 1,1,0 \n",
    "1.0,0.0,1.\n.0,-0,+1\n1e0,1.000000000000000000e+00,0E0\n",
    "1 -1 1\n-1 -1 +1\n1 1 -1.0\n",
    "1;0;1\n0;0;1\n1;1;0\n",
    "1,0;0,0;1,0\n0;0;1,000\n1,0;1;0\n",
    "1,0\t0,0\t1,0\n0,0\t0,0\t1,0\n1,0\t1,0\t0,0\n",
    "\"1\",\"0\",\"1\"\n\"0\", \"0\",\"1,0\"\n1,1,\"0\"\n",
    "TRUE,no,y\nF,False,Yes\nt,T,N\n",
    "101\n001\n110\n",
    "ann 101\nbob 001\ncy 110\n",
    "# made on Monday, at 9\n1,0,1\n#0,0,0\n0,0,1\n% end\n1,1,0\n",
    "x,y,z\n1,0,1\n0,0,1\n1,1,0\n",
    "t,y,n\n1,0,1\n0,0,1\n1,1,0\n",
    "Survey of 2024,,\n,,\na,b,c\n1,0,1\n0,0,1\n1,1,0\n",
    "sep=;\na;b;c\n1;0;1\n0;0;1\n1;1;0\n",
    "\"a,\n\"\"b\",c,\xe9\n1,0,1\n0,0,1\n1,1,0\n",
    "0,1,2\n1,0,1\n0,0,1\n1,1,0\n",
    "2019,2020,2021\n1,0,1\n0,0,1\n1,1,0\n",
    ",0,1,2\n0,1,0,1\n1,0,0,1\n2,1,1,0\n",
    "Unnamed: 0,a,b,c\n7,1,0,1\n3,0,0,1\n5,1,1,0\n",
    "\"a\" \"b\" \"c\"\n\"1\" 1 0 1\n\"2\" 0 0 1\n\"3\" 1 1 0\n",
    "a\tb\tc\nAnn Lee\t1\t0\t1\n#2 Bob\t0\t0\t1\n5\" Cy\t1\t1\t0\n",
    "a,b,c,\n1,0,1,0\n0,0,1,1\n1,1,0,2\n",
    "a,b,c,class\nkg,m,s,-\n1,0,1,0\n0,0,1,1\n1,1,0,1\n",
    "ID,a,b,c,Label\n9,1,0,1,1\n4,0,0,1,0\n6,1,1,0,1\n",
    "1,0,cat,1\n0,0,dog,1\n1,1,7,0\n",
};

START_TEST(ordinary_forms_read_like_the_clean_file)
{
    hm_data *data = must_read(text(same_matrix[_i]), plain);
    ck_assert_str_eq(hm_data_format(data), "text");
    assert_levels(data, 3, 3, LEVELS(ONE, 0, ONE, 0, 0, ONE, ONE, ONE, 0));
}
END_TEST

static const struct {
    const char *content, *message;
} refused[] = {
    {"", "empty"},
    {"\n \r\n", "empty"},
    {"1,?,0\n", "row 1, column 2: the cell is missing"},
    {"1,n/a,0\n", "row 1, column 2: the cell is missing"},
    {"1,,0\n", "row 1, column 2: the cell is missing"},
    {"1,0,1\n1, ,0\n", "row 2, column 2: the cell is missing"},
    {"1,0,1\n,1,0\n", "row 2, column 1: the cell is missing"},
    {"1,0,1\n1,0,\n", "row 2, column 3: the cell is missing"},
    {"1,0,\n1,0,\n1,0,1\n", "row 1, column 3: the cell is missing"},
    {"1\t\t0\n", "row 1, column 2: the cell is missing"},
    {"\t1\t0\n", "row 1, column 1: the cell is missing"},
    {"1 0\n\n\n0 NA\n", "row 2, column 2 (line 4): the cell is missing"},
    {"1 0\r\n\r\n0 nan\r\n", "row 2, column 2 (line 3): the cell is missing"},
    {"1 0 1\n0 1 1\n0 1", "line 3 has 2 columns, but line 1 has 3"},
    {"\n1 0\n0 1 1\n", "line 3 has 3 columns, but line 2 has 2"},
    {"1,x,0\n1,0,0\n", "row 1, column 2: 'x' is not a number"},
    {"about 1\t0\t1\n0\t1\t1\n", "row 1, column 1: 'about 1' is not a number"},
    {"about 1 0 1\n0 1 1\n1 1 0\n", "is not a number"},
    {"a,b\n", "every column is left out"},
    {"a,b\n1,\n0,\n", "row 1, column 2 'b' (line 2): the cell is missing"},
    {"a,b,c\n1,0\n", "line 2 has 2 columns, but line 1 has 3"},
    {"1,0\n\"1,0\n0,1\n", "line 2: a quote is never closed"},
    {"1,0\n\"1\"0,0\n", "line 2: a quote is out of place"},
    {"1,0\n#DIV/0!,1\n", "'#DIV/0!' is not a number"},
    {"1,0\n#N/A,1\n", "row 2, column 1: the cell is missing"},
    {"0\t1,234\n", "may have a decimal comma or a thousands separator"},
    {"0,5;0\n1;1.000\n", "a mix of decimal points and decimal commas"},
    {"0110\n110\n", "line 2: 3 digits, but the first row has 4"},
    {"1 2 3\n2 5 6\n", "--format fimi"},
    {"1,0\n1,x\n", "row 2, column 2: 'x' is not a number"},
    {"1,0\n1,0x\n", "'0x' is not a number"},
    {"1,0\n1,-\n", "'-' is not a number"},
    {"1,0\n1,0.1.1\n", "'0.1.1' is not a number"},
    {"1,0\n1,\033[m\n", "'\\x1b[m' is not a number"},
    {"1,0\n1 0\n", "line 2 has 2 columns, but line 1 has 1"},
    {"1 0\n1,0\n", "line 2 has 1 column, but line 1 has 2"},
};

START_TEST(faults_are_refused_with_their_place)
{
    assert_refused(text(refused[_i].content), plain, refused[_i].message);
}
END_TEST

START_TEST(a_model_tells_a_missing_last_cell_from_a_trailing_separator)
{
    hm_model *model = model_of(must_read(text("1,0,1"), plain));
    const reading how = {.model = model};
    assert_refused(text("1,0,\n"), how, "row 1, column 3: the cell is missing");
    assert_levels(must_read(text("1,0,0,\n"), how), 1, 3, LEVELS(ONE, 0, 0));
    hm_model_free(model);
}
END_TEST

START_TEST(empty_rows_and_last_columns_are_left_out_with_a_note)
{
    char note[NOTE_SIZE] = "";
    hm_set_note_callback(keep_note, note);
    assert_levels(must_read(text("1,0\n,\n0,1\n,\n"), plain), 2, 2, LEVELS(ONE, 0, 0, ONE));
    ck_assert_ptr_nonnull(strstr(note, "line 2"));
    assert_levels(must_read(text("1,0,\n0,1,\n"), plain), 2, 2, LEVELS(ONE, 0, 0, ONE));
    ck_assert_ptr_nonnull(strstr(note, "after column 2"));
    hm_set_note_callback(NULL, NULL);
}
END_TEST

START_TEST(zero_bytes_are_not_text)
{
    assert_refused((bytes)BYTES("\377\3761\0,\0000\0"), plain, "UTF-16");

    /* As a crash may leave the end of a file. */
    static char content[10000];
    for (size_t i = 0; i < 8000; i++)
        content[i] = "1 0\n"[i % 4];
    assert_refused((bytes){content, sizeof content}, plain, "line 2001 holds a zero byte");
}
END_TEST

/* With one of three indents, the first refill falls between a CR and its LF. */
START_TEST(line_numbers_survive_refills)
{
    enum { SIZE = 3 * 400000 };
    static char content[SIZE + 2] = "  ";
    for (size_t i = 0; i < SIZE; i++)
        content[_i + i] = "1\r\n"[i % 3];
    content[_i + SIZE - 3] = '7';
    assert_refused((bytes){content, _i + SIZE}, plain, "row 400000, column 1: 7");
}
END_TEST

START_TEST(the_limits_of_a_line_hold)
{
    const size_t size = (64 << 20) + 1;
    char *content = malloc(size);
    for (size_t i = 0; i < size; i++)
        content[i] = i % 2 ? ' ' : '1';
    hm_data *data = must_read((bytes){content, 2 * (size_t)HM_MAX_UNITS}, plain);
    ck_assert_uint_eq(hm_data_columns(data), HM_MAX_UNITS);
    ck_assert_double_eq(hm_data_density(data), 1);
    hm_data_free(data);
    assert_refused((bytes){content, 2 * (size_t)HM_MAX_UNITS + 1}, plain, "limit of 1048576");
    assert_refused((bytes){content, size}, plain, "line 1 is longer than the limit of 64 MiB");
    free(content);
}
END_TEST

/* A threshold shows the last bit: the value is not above itself, but is above its neighbour. */
START_TEST(short_decimals_equal_what_the_c_library_reads)
{
    for (uint64_t i = 0; i < 200; i++) {
        char number[32];
        char row[64];
        char below[32];
        snprintf(number, sizeof number, "%.*f", (int)(i % 14),
                 (double)(hm_hash(5, i) >> 11) / 1e13);
        snprintf(row, sizeof row, "-1 %s 9999", number);
        snprintf(below, sizeof below, "%.17g", nextafter(strtod(number, NULL), -1));
        assert_levels(must_read(text(row), (reading){.threshold = number}), 1, 3,
                      LEVELS(0, 0, ONE));
        assert_levels(must_read(text(row), (reading){.threshold = below}), 1, 3,
                      LEVELS(0, ONE, ONE));
    }
}
END_TEST

START_TEST(the_locale_does_not_change_numbers)
{
    setlocale(LC_NUMERIC, COMMA_LOCALE);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    assert_levels(must_read(text("2.5e-1,0.75"), plain), 1, 2, LEVELS(16384, 49151));
    setlocale(LC_NUMERIC, "C");
}
END_TEST

static bool has_decimal_commas(void)
{
    const bool installed = setlocale(LC_NUMERIC, COMMA_LOCALE);
    setlocale(LC_NUMERIC, "C");
    return installed;
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, ordinary_forms_read_like_the_clean_file, 0, COUNT(same_matrix));
    tcase_add_loop_test(tests, faults_are_refused_with_their_place, 0, COUNT(refused));
    tcase_add_test(tests, a_model_tells_a_missing_last_cell_from_a_trailing_separator);
    tcase_add_test(tests, empty_rows_and_last_columns_are_left_out_with_a_note);
    tcase_add_test(tests, zero_bytes_are_not_text);
    tcase_add_loop_test(tests, line_numbers_survive_refills, 0, 3);
    tcase_add_test(tests, the_limits_of_a_line_hold);
    tcase_add_test(tests, short_decimals_equal_what_the_c_library_reads);
    if (has_decimal_commas())
        tcase_add_test(tests, the_locale_does_not_change_numbers);
    else
        printf("# skipped the test of decimal commas: no locale " COMMA_LOCALE "\n");
}
