/* Labels from files, columns and memory; and matrices of numbers from memory. */
#include "reading.h"

#include <math.h>

static char path[32];

/* The file lasts until the test ends. */
static const char *as_file(bytes content)
{
    const int file = memfd_create("labels", 0);
    ck_assert_int_eq(write(file, content.start, content.size), content.size);
    snprintf(path, sizeof path, "/dev/fd/%d", file);
    return path;
}

/* As "classes: rows", such as "a|b: 1 0 -1". */
static void assert_labels(const hm_labels *labels, const char *expected)
{
    char found[256] = "";
    char *end = found;
    for (size_t i = 0; hm_labels_class_name(labels, i); i++)
        end += sprintf(end, "%s%s", i ? "|" : "", hm_labels_class_name(labels, i));
    *end++ = ':';
    for (size_t row = 0; row < hm_labels_rows(labels); row++)
        end += sprintf(end, " %d", hm_labels_class(labels, row));
    ck_assert_str_eq(found, expected);
}

/* Each is for data of 4 rows. */
static const struct {
    bytes content;
    const char *expected, *note;
} FILES[] = {
    {BYTES("\0\0\x08\x01\0\0\0\4\7\2\7\x0a"), "2|7|10: 1 0 1 2", ""},
    {BYTES("\0\0\x08\x02\0\0\0\4\0\0\0\2\1\0\0\1\0\0\1\0"), "0|1: 0 1 -1 0", ""},
    {BYTES("10\n9.0\n-1\n1e1\n"), "-1|9|10: 2 1 0 2", ""},
    {BYTES("100\n101\n110\n100\n"), "100|101|110: 0 1 2 0", ""},
    {BYTES("digit\r\n1\r\n0\r\n?\r\n1\r\n"), "0|1: 1 0 -1 1", "names the columns"},
    {BYTES("0\n1\n0\n\"\"\n1\n"), "0|1: 1 0 -1 1", "first row, '0', as a header"},
    {BYTES("pet\ndog\ncat\nhen\ncat\n"), "cat|dog|hen: 1 0 2 0", "first row, 'pet', as a header"},
    {BYTES("Our pets\n\npet\nb\na\nb\na\n"), "a|b: 1 0 1 0", "first row, 'Our pets', and those"},
    {BYTES("cat\nCat\nCat\ncat\n"), "Cat|cat: 1 0 0 1", "'Cat' and 'cat' are each a class"},
    {BYTES("dog\ncat\nhen\ncat\n"), "cat|dog|hen: 1 0 2 0", "'dog' is taken for the first label"},
    {BYTES("big cat\nbig dog\nbig cat\nNA\n"), "big cat|big dog: 0 1 0 -1", ""},
    {BYTES(">50K\nnone\n>50K\nyes\n"), ">50K|none|yes: 0 1 0 2", ""},
    {BYTES(",pet\n0,dog\n1,cat\n2,\n3,cat\n"), "cat|dog: 1 0 -1 0", "names the columns"},
    {BYTES("ImageId,Label\n7,b\n9,a\n4,a\n5,b\n"), "a|b: 1 0 0 1", "names the columns"},
    {BYTES("0 1 0\n1 0 0\n0 0 1\n0 1 0\n"), "0|1|2: 1 0 2 1", ""},
    {BYTES("dog,cat\nTrue,False\nFalse,True\n1.0,0\n0,1\n"), "cat|dog: 1 0 1 0", "names the"},
};

START_TEST(a_file_gives_its_labels)
{
    char note[NOTE_SIZE] = "";
    hm_set_note_callback(keep_note, note);
    hm_labels *labels = NULL;
    assert_ok(hm_labels_read(as_file(FILES[_i].content), 4, &labels));
    hm_set_note_callback(NULL, NULL);
    assert_labels(labels, FILES[_i].expected);
    ck_assert_msg(*FILES[_i].note ? strstr(note, FILES[_i].note) != NULL : !*note, "%s", note);
    hm_labels_free(labels);
}
END_TEST

static const struct {
    const char *content, *message;
} FAULTY[] = {
    {"1\n2\n1\n", "holds 3 labels, but the data has 4 rows"},
    {"1\n2\n1\n2\n1\n", "holds 5 labels"},
    {"a\nb\na\nb\na\n", "holds 5 labels"},
    {"label\na\nb\n\na\n", "with ? for a missing one"},
    {"", "holds 0 labels"},
    {"1\n2.5\n1\n2\n", "row 2: the label 2.5 is a real number"},
    {"0,1\n1,1\n1,0\n0,1\n", "row 2: the labels have several columns"},
    {"?\n?\n?\n?\n", "every label is missing"},
};

START_TEST(a_faulty_file_is_refused)
{
    hm_labels *labels = NULL;
    ck_assert_int_eq(hm_labels_read(as_file(text(FAULTY[_i].content)), 4, &labels), HM_ERROR_INPUT);
    ck_assert_ptr_null(labels);
    assert_error_mentions(FAULTY[_i].message);
    assert_error_mentions(path);
}
END_TEST

START_TEST(labels_that_nearly_all_differ_are_no_classes)
{
    char content[1024] = "";
    for (int row = 0, size = 0; row < 100; row++)
        size += sprintf(content + size, "%d\n", 7 * row);
    hm_labels *labels = NULL;
    ck_assert_int_eq(hm_labels_read(as_file(text(content)), 100, &labels), HM_ERROR_INPUT);
    assert_error_mentions("100 of the 100 labels differ");
}
END_TEST

#define ARFF "@relation r\n@attribute a real\n@attribute b real\n@attribute c {z,'x y'}\n@data\n"

/* The other columns are 1,0 and 0,1 and 1,1 in each, once incomplete rows are dropped. */
static const struct {
    bytes content;
    const char *column, *expected;
} COLUMNS[] = {
    {BYTES("1,7,0\n0,3,1\n1,7,1\n"), "2", "3|7: 1 0 1"},
    {BYTES("a,b,c\n1,0,no\n0,?,yes\n0,1,yes\n1,1,\n"), "c", "no|yes: 0 1 -1"},
    {BYTES("1 0 0 1 0\n0 1 1 0 0\n1 1 0 0 1\n"), "3-5", "0|1|2: 1 0 2"},
    {BYTES("\0\0\x09\x02\0\0\0\3\0\0\0\3\xff\1\0\5\0\1\xff\1\1"), "1", "-1|5: 0 1 0"},
    {BYTES("+1 1:1\n-1 2:1\n1:1 2:1\n"), "label", "-1|1: 1 0 -1"},
    {BYTES(ARFF "1,0,'x y'\n{1 1}\n{0 1,1 1,2 ?}\n"), "c", "x y|z: 0 1 -1"},
    {BYTES("%%MatrixMarket matrix coordinate real general\n3 3 5\n1 1 1\n2 2 1\n3 1 1\n3 2 1\n"
           "2 3 4\n"),
     "3", "0|4: 0 1 0"},
};

START_TEST(a_column_gives_its_labels)
{
    hm_options options = hm_default_options();
    assert_ok(hm_options_set(&options, "label-column", COLUMNS[_i].column));
    assert_ok(hm_options_set(&options, "missing", "drop"));
    hm_data *data = NULL;
    const hm_labels *labels = NULL;
    assert_ok(hm_data_read(as_file(COLUMNS[_i].content), &options, NULL, &data));
    assert_ok(hm_data_labels(data, &labels));
    assert_labels(labels, COLUMNS[_i].expected);
    assert_levels(data, 3, 2, LEVELS(ONE, 0, 0, ONE, ONE, ONE));
}
END_TEST

START_TEST(labels_from_memory_are_checked)
{
    hm_labels *labels = NULL;
    const int32_t classes[] = {1, -1, 0, 2};
    assert_ok(hm_labels_from_memory(classes, 3, (const char *[]){"z", "a"}, 2, &labels));
    assert_labels(labels, "z|a: 1 -1 0");
    hm_labels_free(labels);
    ck_assert_int_eq(hm_labels_from_memory(classes, 4, NULL, 2, &labels), HM_ERROR_INPUT);
    assert_error_mentions("row 4 has class 2");
    ck_assert_int_eq(hm_labels_from_memory(classes, 3, (const char *[]){"a", "a"}, 2, &labels),
                     HM_ERROR_INPUT);
    ck_assert_ptr_null(labels);
}
END_TEST

/* ---- Numbers ---- */

START_TEST(values_are_read_as_they_are)
{
    size_t rows = 0;
    float *values = NULL;
    assert_ok(hm_values_read(as_file(text("0,-2.5\n1e-7,300\n")), NULL, 2, &rows, &values));
    ck_assert_uint_eq(rows, 2);
    ck_assert(values[0] == 0 && values[1] == -2.5F && values[2] == 1e-7F && values[3] == 300);
    hm_values_free(values);
    ck_assert_int_eq(hm_values_read(path, NULL, 3, &rows, &values), HM_ERROR_INPUT);
    assert_error_mentions("2 columns, but 3 are needed");
}
END_TEST

START_TEST(a_dense_matrix_is_standardised_without_its_missing_cells)
{
    const double values[][3] = {{1, 10, 99}, {3, NAN, 99}, {1, 30, 99}, {3, NAN, 99}};
    hm_options options = hm_default_options();
    assert_ok(hm_options_set(&options, "visible", "gaussian"));
    hm_data *data = NULL;
    hm_data *missing = NULL;
    assert_ok(hm_data_from_dense(values, HM_VALUES_FLOAT64, sizeof *values, 4, 2,
                                 (const char *[]){"a", "b"}, &options, NULL, &data, &missing));
    ck_assert_str_eq(hm_data_column_name(data, 1), "b");
    ck_assert_double_eq(hm_schema_mean(hm_data_schema(data), 1), 20);
    ck_assert_double_eq(hm_data_value(data, 2, 1), 30);
    enum { LOW = 32768 - 2048, MEAN = 32768, HIGH = 32768 + 2048 };
    assert_levels(data, 4, 2, LEVELS(LOW, LOW, HIGH, MEAN, LOW, HIGH, HIGH, MEAN));
    assert_levels(missing, 4, 2, LEVELS(0, 0, 0, ONE, 0, 0, 0, ONE));
    ck_assert_int_eq(hm_data_from_dense(values, HM_VALUES_FLOAT64, sizeof *values, 4, 2, NULL,
                                        &options, NULL, &data, NULL),
                     HM_ERROR_INPUT);
    assert_error_mentions("row 2, column 2: the cell is missing");
}
END_TEST

START_TEST(a_sparse_matrix_follows_the_value_rules)
{
    const float values[] = {1, .5F, .5F, 1};
    const int64_t starts[] = {0, 3, 3, 4};
    hm_data *data = NULL;
    assert_ok(hm_data_from_csr(values, HM_VALUES_FLOAT32, starts, (int32_t[]){2, 0, 0, 1}, 3, 3,
                               NULL, NULL, NULL, &data, NULL));
    assert_levels(data, 3, 3, LEVELS(ONE, 0, ONE, 0, 0, 0, 0, ONE, 0));
    ck_assert_int_eq(hm_data_from_csr(values, HM_VALUES_FLOAT32, starts, (int32_t[]){2, 0, 0, 3}, 3,
                                      3, NULL, NULL, NULL, &data, NULL),
                     HM_ERROR_INPUT);
    assert_error_mentions("row 3: the index 3");
    ck_assert_int_eq(hm_data_from_csr(values, HM_VALUES_FLOAT32, starts, (int32_t[]){2, 2, 0, 1}, 3,
                                      3, NULL, NULL, NULL, &data, NULL),
                     HM_ERROR_INPUT);
    assert_error_mentions("row 1, column 3: 1.5 is above 1");
}
END_TEST

START_TEST(a_matrix_of_text_is_read_as_a_table_is)
{
    const char *cells[][2] = {{"plum", " yes"}, {"fig", "0.0"}, {NULL, "1"}};
    hm_options options = hm_default_options();
    hm_data *data = NULL;
    hm_data *missing = NULL;
    assert_ok(hm_data_from_dense(&cells[0][1], HM_VALUES_TEXT, sizeof *cells, 3, 1, NULL, &options,
                                 NULL, &data, NULL));
    assert_levels(data, 3, 1, LEVELS(ONE, 0, ONE));
    ck_assert_int_eq(hm_data_from_dense(cells, HM_VALUES_TEXT, sizeof *cells, 3, 2, NULL, &options,
                                        NULL, &data, NULL),
                     HM_ERROR_INPUT);
    assert_error_mentions("row 1, column 1: 'plum' is not a number");

    assert_ok(hm_options_set(&options, "visible", "categorical"));
    assert_ok(hm_data_from_dense(cells, HM_VALUES_TEXT, sizeof *cells, 3, 1, NULL, &options, NULL,
                                 &data, &missing));
    ck_assert_str_eq(hm_schema_category(hm_data_schema(data), 0), "fig");
    assert_levels(data, 3, 2, LEVELS(0, ONE, ONE, 0, 0, 0));
    assert_levels(missing, 3, 2, LEVELS(0, 0, 0, 0, ONE, ONE));
    ck_assert_int_eq(hm_data_from_csr(cells, HM_VALUES_TEXT, (int64_t[]){0, 1}, (int32_t[]){0}, 1,
                                      1, NULL, &options, NULL, &data, NULL),
                     HM_ERROR_USAGE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_file_gives_its_labels, 0, sizeof FILES / sizeof *FILES);
    tcase_add_loop_test(tests, a_faulty_file_is_refused, 0, sizeof FAULTY / sizeof *FAULTY);
    tcase_add_test(tests, labels_that_nearly_all_differ_are_no_classes);
    tcase_add_loop_test(tests, a_column_gives_its_labels, 0, sizeof COLUMNS / sizeof *COLUMNS);
    tcase_add_test(tests, labels_from_memory_are_checked);
    tcase_add_test(tests, values_are_read_as_they_are);
    tcase_add_test(tests, a_dense_matrix_is_standardised_without_its_missing_cells);
    tcase_add_test(tests, a_sparse_matrix_follows_the_value_rules);
    tcase_add_test(tests, a_matrix_of_text_is_read_as_a_table_is);
}
