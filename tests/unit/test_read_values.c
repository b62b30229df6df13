/* The value rules: what a cell becomes, with and without a scale, a threshold and a model. */
#include "reading.h"

static const reading plain;

/* IDX bytes in rows of 2. */
#define IDX_ROWS(count) "\0\0\x08\x02\0\0\0" count "\0\0\0\x02"

static const bytes grey_images = BYTES(IDX_ROWS("\x03") "\x01\x00"
                                                        "\x7f\x80"
                                                        "\xff\x01");
static const bytes first_image = BYTES(IDX_ROWS("\x01") "\x01\x00");

START_TEST(probabilities_round_to_the_nearest_level)
{
    /* 0.2 is 51/255; 65535 * 0.5 is 32767.5; 65535 * 0.00001 is 0.66. */
    assert_levels(must_read(text("1 0\n0.2 1"), plain), 2, 2, LEVELS(ONE, 0, 51 * GREY, ONE));
    assert_levels(must_read(text("1 0\n0.2 1\n0.5 0.00001"), plain), 3, 2,
                  LEVELS(ONE, 0, 51 * GREY, ONE, 32768, 1));
    assert_levels(must_read(text("1e-9 1.0000000000000002"), plain), 1, 2, LEVELS(0, ONE));
}
END_TEST

static const struct {
    const char *content;
    reading how;
    const char *place, *remedy;
} refused[] = {
    {"0 1\n1 255", {0}, "row 2, column 2: 255 is above 1", "--scale"},
    {"0 1\n1 0\n2 0", {0}, "row 3, column 1: 2 is above 1", "--threshold"},
    {"1.000001", {0}, "row 1, column 1: 1.000001 is above 1", "--scale"},
    {"0 -3", {0}, "row 1, column 2: -3 is negative", "--threshold"},
    {"0 -0.5", {0}, "row 1, column 2: -0.5 is negative", "--threshold"},
    {"0 nan", {0}, "row 1, column 2: the cell is missing", "fill it in"},
    {"0 inf", {0}, "row 1, column 2: inf is not a finite", "correct it"},
    {"1 nan", {.threshold = "0.5"}, "row 1, column 2: the cell is missing", "fill it in"},
    {"1 -inf", {.threshold = "0.5"}, "row 1, column 2: -inf is not a finite", "correct it"},
    {"-1 1\n1 1\n1 0", {0}, "row 3, column 2: 0 makes the data a mix", "--threshold"},
    {"0 1\n0 1\n-1 1", {0}, "row 3, column 1: -1 makes the data a mix", "missing"},
    {"-1 1\n1.0 0.0", {0}, "row 2, column 2: 0 makes the data a mix", "--threshold"},
    {"-1 0.5", {0}, "row 1, column 2: 0.5 makes the data a mix", "--threshold"},
    {"16 17", {.scale = "16"}, "row 1, column 2: 17 divided by the scale of 16", "--scale"},
    {"0 1", {.threshold = "127"}, "makes every cell 0", "from 0 to 1"},
    {"3 9", {.threshold = "0.5"}, "makes every cell 1", "from 3 to 9"},
};

START_TEST(other_values_are_refused_with_place_and_remedy)
{
    assert_refused(text(refused[_i].content), refused[_i].how, refused[_i].place);
    assert_error_mentions(refused[_i].remedy);
}
END_TEST

START_TEST(the_scale_comes_before_the_threshold)
{
    const bytes counts = text("0 4\n2 3\n");
    assert_levels(must_read(counts, (reading){.scale = "4"}), 2, 2, LEVELS(0, ONE, 32768, 49151));
    assert_levels(must_read(counts, (reading){.threshold = "0.5"}), 2, 2, LEVELS(0, ONE, ONE, ONE));
    assert_levels(must_read(counts, (reading){.scale = "4", .threshold = "0.5"}), 2, 2,
                  LEVELS(0, ONE, 0, ONE));
    assert_levels(must_read(text("-3 -1 0 1"), (reading){.threshold = "-1"}), 1, 4,
                  LEVELS(0, 0, ONE, ONE));
}
END_TEST

START_TEST(idx_bytes_are_grey_unless_all_are_0_or_1)
{
    hm_data *data = must_read(grey_images, plain);
    ck_assert_double_eq(data->scale, 255);
    ck_assert_double_nan(data->threshold);
    assert_levels(data, 3, 2, LEVELS(GREY, 0, 127 * GREY, 128 * GREY, ONE, GREY));

    data = must_read(first_image, plain);
    ck_assert_double_nan(data->scale);
    assert_levels(data, 1, 2, LEVELS(ONE, 0));

    assert_levels(must_read((bytes)BYTES(IDX_ROWS("\x01") "\x01\x02"), plain), 1, 2,
                  LEVELS(GREY, 2 * GREY));
    assert_levels(must_read((bytes)BYTES(IDX_ROWS("\x02") "\0\0\xff\0"), plain), 2, 2,
                  LEVELS(0, 0, ONE, 0));
}
END_TEST

START_TEST(a_threshold_on_idx_bytes_may_be_in_either_unit)
{
    const uint32_t *upper_half = LEVELS(0, 0, 0, ONE, ONE, 0);
    assert_levels(must_read(grey_images, (reading){.threshold = "0.5"}), 3, 2, upper_half);
    assert_levels(must_read(grey_images, (reading){.threshold = "127"}), 3, 2, upper_half);
    assert_levels(must_read(grey_images, (reading){.threshold = "0"}), 3, 2,
                  LEVELS(ONE, 0, ONE, ONE, ONE, ONE));
    assert_levels(must_read(first_image, (reading){.threshold = "0.5"}), 1, 2, LEVELS(ONE, 0));
    assert_refused(grey_images, (reading){.scale = "255", .threshold = "127"}, "every cell 0");

    hm_model *model = model_of(must_read(grey_images, plain));
    assert_refused(grey_images, (reading){.threshold = "127", .model = model}, "every cell 0");
    hm_model_free(model);
}
END_TEST

static const struct {
    reading training;
    uint32_t level;
} faint_pixel[] = {
    {{0}, GREY},
    {{.scale = "1000"}, 66},
    {{.threshold = "0.5"}, 0},
    {{.threshold = "127"}, 0},
};

START_TEST(a_row_alone_reads_as_it_did_in_training)
{
    hm_data *data = must_read(grey_images, faint_pixel[_i].training);
    ck_assert_uint_eq(hm_level_at(data->cells, data->depth, 0), faint_pixel[_i].level);
    hm_model *model = model_of(data);
    assert_levels(must_read(first_image, (reading){.model = model}), 1, 2,
                  LEVELS(faint_pixel[_i].level, 0));
    hm_model_free(model);
}
END_TEST

START_TEST(binary_rows_are_not_taken_for_dark_images)
{
    hm_model *model = model_of(must_read(grey_images, (reading){.scale = "255"}));
    assert_refused(text("1 0"), (reading){.model = model}, "--scale 1");
    assert_levels(must_read(text("1 0"), (reading){.scale = "1", .model = model}), 1, 2,
                  LEVELS(ONE, 0));
    assert_levels(must_read(text("1 255"), (reading){.model = model}), 1, 2, LEVELS(GREY, ONE));
    assert_levels(must_read(text("0 0"), (reading){.model = model}), 1, 2, LEVELS(0, 0));
    hm_model_free(model);
}
END_TEST

START_TEST(the_scale_of_idx_bytes_is_for_idx_bytes_only)
{
    hm_model *model = model_of(must_read(grey_images, (reading){.threshold = _i ? "0.5" : NULL}));
    assert_levels(must_read(text("1 0"), (reading){.model = model}), 1, 2, LEVELS(ONE, 0));
    /* Beside a bright row it would mean something else, so that file is refused. */
    assert_refused(text("1 0\n9 255"), (reading){.model = model}, "row 2, column 1: 9 is above 1");
    assert_levels(must_read(text("1 255"), (reading){.scale = "255", .model = model}), 1, 2,
                  LEVELS(_i ? 0 : GREY, ONE));
    hm_model_free(model);
}
END_TEST

START_TEST(a_remembered_option_that_looks_wrong_gets_a_note)
{
    char note[NOTE_SIZE] = "";
    hm_set_note_callback(keep_note, note);
    hm_model *scaled = model_of(must_read(text("0 4"), (reading){.scale = "4"}));
    hm_model *cut = model_of(must_read(text("0 4"), (reading){.threshold = "2"}));
    ck_assert_str_eq(note, "");
    assert_levels(must_read(text("1 0"), (reading){.model = scaled}), 1, 2, LEVELS(16384, 0));
    ck_assert_ptr_nonnull(strstr(note, "divided by 4"));
    assert_levels(must_read(text("1 0"), (reading){.model = cut}), 1, 2, LEVELS(0, 0));
    ck_assert_ptr_nonnull(strstr(note, "every cell 0"));
    hm_model_free(scaled);
    hm_model_free(cut);
    hm_set_note_callback(NULL, NULL);
}
END_TEST

START_TEST(another_width_than_the_models_is_refused_with_both)
{
    hm_model *model = model_of(must_read(text("1 0 1"), plain));
    const reading how = {.model = model};
    assert_refused(text("1 0 1 1"), how, "has 4 columns, but the model has 3");
    assert_refused(grey_images, how, "has 2 columns, but the model has 3");
    hm_model_free(model);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, probabilities_round_to_the_nearest_level);
    tcase_add_loop_test(tests, other_values_are_refused_with_place_and_remedy, 0, COUNT(refused));
    tcase_add_test(tests, the_scale_comes_before_the_threshold);
    tcase_add_test(tests, idx_bytes_are_grey_unless_all_are_0_or_1);
    tcase_add_test(tests, a_threshold_on_idx_bytes_may_be_in_either_unit);
    tcase_add_loop_test(tests, a_row_alone_reads_as_it_did_in_training, 0, COUNT(faint_pixel));
    tcase_add_test(tests, binary_rows_are_not_taken_for_dark_images);
    tcase_add_loop_test(tests, the_scale_of_idx_bytes_is_for_idx_bytes_only, 0, 2);
    tcase_add_test(tests, a_remembered_option_that_looks_wrong_gets_a_note);
    tcase_add_test(tests, another_width_than_the_models_is_refused_with_both);
}
