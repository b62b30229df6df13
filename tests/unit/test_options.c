#include "folder.h"
#include "suite.h"

#include "base/options.h"

#include <locale.h>
#include <spawn.h>
#include <sys/wait.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static const char *value_of(const hm_options *options, const char *name)
{
    static char value[HM_OPTION_TEXT_SIZE];
    assert_ok(hm_options_get(options, name, value, sizeof value));
    return value;
}

START_TEST(every_option_starts_at_its_stated_default)
{
    hm_options *options = NULL;
    assert_ok(hm_options_create(&options));
    ck_assert_ptr_nonnull(hm_option_at(0));
    for (size_t i = 0; hm_option_at(i); i++) {
        const hm_option_info *option = hm_option_at(i);
        ck_assert_str_eq(value_of(options, option->name),
                         option->default_value ? option->default_value : "");
    }
    hm_options_free(options);
}
END_TEST

START_TEST(values_reach_their_fields)
{
    static const char *const settings[][2] = {
        {"hidden", "1048576"},
        {"updates", "5000000000"},
        {"batch", "7"},
        {"chains", "9"},
        {"k", "25"},
        {"seed", "18446744073709551615"},
        {"schedule", "cosine"},
        {"rate", "0"},
        {"momentum", "0.30000000000000004"},
        {"decay", "1e-05"},
        {"centering", "false"},
        {"scale", "16"},
        {"threshold", "-0.5"},
        {"device", "opencl:2"},
        {"kernel", "tensor"},
    };
    hm_options o = hm_default_options();
    for (int i = 0; i < COUNT_OF(settings); i++)
        assert_ok(hm_options_set(&o, settings[i][0], settings[i][1]));
    for (int i = 0; i < COUNT_OF(settings); i++)
        ck_assert_str_eq(value_of(&o, settings[i][0]), settings[i][1]);
    ck_assert(o.hidden == HM_MAX_UNITS && o.updates == 5000000000 && o.batch == 7);
    ck_assert(o.chains == 9 && o.k == 25 && o.seed == UINT64_MAX && !o.centering);
    ck_assert(o.rate == 0 && o.momentum == .1 + .2 && o.decay == 1e-5);
    ck_assert(o.scale == 16 && o.threshold == -.5);
    ck_assert(o.device.kind == HM_DEVICE_OPENCL && o.device.index == 2);
}
END_TEST

static const struct {
    const char *word;
    unsigned value;
} methods[] = {{"cd", HM_METHOD_CD}, {"pcd", HM_METHOD_PCD}},
  schedules[] = {{"constant", HM_SCHEDULE_CONSTANT},
                 {"linear", HM_SCHEDULE_LINEAR},
                 {"cosine", HM_SCHEDULE_COSINE}},
  kernels[] = {{"auto", HM_KERNEL_AUTO},
               {"reduce", HM_KERNEL_REDUCE},
               {"tiled", HM_KERNEL_TILED},
               {"tensor", HM_KERNEL_TENSOR}},
  devices[] = {{"auto", HM_DEVICE_AUTO},
               {"reference", HM_DEVICE_REFERENCE},
               {"cpu", HM_DEVICE_CPU},
               {"gpu", HM_DEVICE_GPU},
               {"opencl", HM_DEVICE_OPENCL}};

#define assert_words(words, name, field)                                                           \
    for (int i = 0; i < COUNT_OF(words); i++) {                                                    \
        assert_ok(hm_options_set(&options, name, (words)[i].word));                                \
        ck_assert_uint_eq(options.field, (words)[i].value);                                        \
        ck_assert_str_eq(value_of(&options, name), (words)[i].word);                               \
    }

START_TEST(words_match_their_enumerations)
{
    hm_options options = hm_default_options();
    assert_words(methods, "method", method);
    assert_words(schedules, "schedule", schedule);
    assert_words(kernels, "kernel", kernel);
    assert_words(devices, "device", device.kind);
    ck_assert_int_eq(options.device.index, -1);
}
END_TEST

static const char *const bad_values[][2] = {
    {"hidden", "0"},
    {"hidden", "1048577"},
    {"hidden", "4294967297"},
    {"hidden", "-1"},
    {"hidden", "5x"},
    {"hidden", "2.5"},
    {"batch", "1048577"},
    {"chains", "1048577"},
    {"epochs", "0"},
    {"updates", "0"},
    {"k", "0"},
    {"seed", ""},
    {"seed", "-1"},
    {"seed", "18446744073709551616"},
    {"rate", ""},
    {"rate", "nan"},
    {"rate", "inf"},
    {"rate", "-0.1"},
    {"rate", "1e6"},
    {"rate", "0,1"},
    {"momentum", "1"},
    {"momentum", "0.999999999"}, /* 1 as a float */
    {"decay", "-1e-4"},
    {"scale", "0"},
    {"threshold", "nan"},
    {"centering", "maybe"},
    {"method", "c"},
    {"method", "cd|pcd"},
    {"device", "opencl:"},
    {"device", "opencl:-1"},
    {"device", "opencl[:N]"},
};

START_TEST(a_bad_value_is_named_and_changes_nothing)
{
    const char *name = bad_values[_i][0];
    hm_options options = hm_default_options();
    char before[HM_OPTION_TEXT_SIZE];
    assert_ok(hm_options_get(&options, name, before, sizeof before));
    ck_assert_int_eq(hm_options_set(&options, name, bad_values[_i][1]), HM_ERROR_USAGE);
    assert_error_mentions(name);
    assert_error_mentions(bad_values[_i][1]);
    ck_assert_str_eq(value_of(&options, name), before);
}
END_TEST

static const char *const clashes[][4] = {
    {"epochs", "10", "updates", "5"},
    {"updates", "5", "epochs", "10"},
    {"method", "cd", "chains", "8"},
    {"chains", "8", "method", "cd"},
};

START_TEST(options_clash_in_either_order_until_one_is_reset)
{
    const char *const *clash = clashes[_i];
    hm_options options = hm_default_options();
    assert_ok(hm_options_set(&options, clash[0], clash[1]));
    ck_assert_int_eq(hm_options_set(&options, clash[2], clash[3]), HM_ERROR_USAGE);
    assert_error_mentions(clash[0]);
    assert_error_mentions(clash[2]);
    ck_assert_str_eq(value_of(&options, clash[0]), clash[1]);
    assert_ok(hm_options_set(&options, clash[0], NULL));
    assert_ok(hm_options_set(&options, clash[2], clash[3]));
    ck_assert_str_eq(value_of(&options, clash[0]), strcmp(clash[0], "method") ? "" : "pcd");
}
END_TEST

START_TEST(near_misses_get_a_suggestion)
{
    hm_options options = hm_default_options();
    ck_assert_int_eq(hm_options_set(&options, "momentun", "0"), HM_ERROR_USAGE);
    assert_error_mentions("did you mean momentum?");
    ck_assert_int_eq(hm_options_set(&options, "batch_size", "1"), HM_ERROR_USAGE);
    assert_error_mentions("did you mean batch?");
    ck_assert_int_eq(hm_options_set(&options, "method", "PCD"), HM_ERROR_USAGE);
    assert_error_mentions("did you mean pcd?");
    ck_assert_int_eq(hm_options_set(&options, "x", "1"), HM_ERROR_USAGE);
    ck_assert_ptr_null(strstr(hm_last_error(), "did you mean"));
}
END_TEST

START_TEST(a_value_is_never_cut_to_fit)
{
    const hm_options options = hm_default_options();
    char value[4];
    ck_assert_int_eq(hm_options_get(&options, "method", value, 3), HM_ERROR_USAGE);
    assert_ok(hm_options_get(&options, "method", value, 4));
    ck_assert_str_eq(value, "pcd");
}
END_TEST

/* Builds a locale, since a machine need not have one with a decimal comma. */
static void use_decimal_comma(void)
{
    write_text("source", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\n"
                         "END LC_NUMERIC\n");
    write_text("charmap", "CHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n");
    char *command[] = {"localedef", "--quiet", "-ci./source", "-f./charmap", "./comma", NULL};
    pid_t child = 0;
    ck_assert_int_eq(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
    waitpid(child, NULL, 0);
    setenv("LOCPATH", test_folder, 1);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
}

START_TEST(numbers_ignore_the_locale)
{
    use_decimal_comma();
    hm_options options = hm_default_options();
    ck_assert(options.momentum == .9);
    assert_ok(hm_options_set(&options, "rate", "0.25"));
    ck_assert(options.rate == .25);
    ck_assert_str_eq(value_of(&options, "rate"), "0.25");
    ck_assert_int_eq(hm_options_set(&options, "momentum", "0,5"), HM_ERROR_USAGE);
    assert_error_mentions("0.05");
    ck_assert_int_eq(hm_options_set(&options, "momentum", "1.5"), HM_ERROR_USAGE);
    assert_error_mentions("0.9999");
    ck_assert_str_eq(localeconv()->decimal_point, ",");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_test(tests, every_option_starts_at_its_stated_default);
    tcase_add_test(tests, values_reach_their_fields);
    tcase_add_test(tests, words_match_their_enumerations);
    tcase_add_loop_test(tests, a_bad_value_is_named_and_changes_nothing, 0, COUNT_OF(bad_values));
    tcase_add_loop_test(tests, options_clash_in_either_order_until_one_is_reset, 0,
                        COUNT_OF(clashes));
    tcase_add_test(tests, near_misses_get_a_suggestion);
    tcase_add_test(tests, a_value_is_never_cut_to_fit);
    tcase_add_test(tests, numbers_ignore_the_locale);
}
