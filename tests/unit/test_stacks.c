/* A stack through the library: the ends of its layers, and resuming after every update. */
#include "devices.h"
#include "fixtures.h"
#include "folder.h"
#include "suite.h"

enum { UPDATES = 2 + 3 + 2 };

static hm_options stack_options(void)
{
    hm_options options = device_options(REFERENCE);
    assert_ok(hm_options_set(&options, "hidden", "5,9,3"));
    assert_ok(hm_options_set(&options, "updates", "2,3,2"));
    assert_ok(hm_options_set(&options, "batch", "4,7,20"));
    assert_ok(hm_options_set(&options, "optimizer", "sgd,adam,sgd"));
    return options;
}

static void save_finished(hm_trainer *trainer, const char *path)
{
    hm_model *model = finish_training(trainer);
    assert_ok(hm_model_save(model, path));
    hm_model_free(model);
    hm_trainer_free(trainer);
}

static bool same_file(const char *a, const char *b)
{
    static char bytes[2][1 << 13];
    const size_t size = read_file(a, bytes[0], sizeof *bytes);
    return size == read_file(b, bytes[1], sizeof *bytes) && memcmp(bytes[0], bytes[1], size) == 0;
}

START_TEST(a_stack_resumes_from_after_any_update)
{
    hm_data *data = random_data(13, 11, 8);
    const hm_options options = stack_options();
    const hm_options device = device_options(_i);
    hm_trainer *whole = NULL;
    assert_ok(hm_trainer_create(data, &options, &whole));
    char names[UPDATES + 1][2] = {0};
    for (int done = 0; done <= UPDATES; done++) {
        names[done][0] = (char)('0' + done);
        assert_ok(hm_trainer_save(whole, NULL, NULL, names[done]));
        assert_ok(hm_trainer_advance(whole, 1));
    }
    save_finished(whole, "whole");
    /* Opening a device is slow, so the others take only the end of the first layer. */
    for (int done = 0; done <= UPDATES; done++) {
        if (_i != REFERENCE && done != 2)
            continue;
        hm_trainer *resumed = NULL;
        assert_ok(hm_trainer_resume(names[done], data, &device, &resumed));
        ck_assert_uint_eq(hm_trainer_updates_done(resumed), done);
        save_finished(resumed, "resumed");
        ck_assert_msg(same_file("whole", "resumed"), "after update %d", done);
    }
    hm_data_free(data);
}
END_TEST

START_TEST(advancing_stops_at_the_end_of_each_layer)
{
    static const uint64_t lengths[] = {2, 3, 2};
    static const uint64_t epochs[] = {4, 2, 1};
    hm_data *data = random_data(13, 11, 1);
    hm_model *other = random_model(11, 6, 1);
    const hm_options options = stack_options();
    hm_trainer *trainer = NULL;
    assert_ok(hm_trainer_create(data, &options, &trainer));
    ck_assert_uint_eq(hm_trainer_updates_total(trainer), UPDATES);
    ck_assert_int_eq(hm_trainer_next_layer(trainer, NULL), HM_ERROR_USAGE);
    for (size_t layer = 0; layer < 3; layer++) {
        uint64_t done = 0;
        uint64_t total = 0;
        do {
            assert_ok(hm_trainer_advance(trainer, UINT64_MAX));
            ck_assert_uint_eq(hm_trainer_layer(trainer, &done, &total), layer);
        } while (done < total);
        ck_assert_uint_eq(done, lengths[layer]);
        ck_assert_uint_eq(hm_trainer_updates_per_epoch(trainer), epochs[layer]);
        ck_assert_int_eq(hm_trainer_next_layer(trainer, other), HM_ERROR_USAGE);
    }
    ck_assert_int_eq(hm_trainer_next_layer(trainer, NULL), HM_ERROR_USAGE);
    hm_trainer_free(trainer);
    hm_model_free(other);
    hm_data_free(data);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    add_device_test(tests, a_stack_resumes_from_after_any_update);
    tcase_add_test(tests, advancing_stops_at_the_end_of_each_layer);
}
