#include "folder.h"
#include "suite.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char *text_of(const char *path)
{
    static char text[64];
    text[read_file(path, text, sizeof text)] = '\0';
    return text;
}

static mode_t mode_of(const char *path)
{
    struct stat about;
    ck_assert_int_eq(lstat(path, &about), 0);
    return about.st_mode;
}

static hm_output *start(const char *path, const char *text)
{
    hm_output *output = NULL;
    assert_ok(hm_output_create(path, &output));
    assert_ok(hm_output_write(output, text, strlen(text)));
    return output;
}

static void finish(hm_output *output)
{
    assert_ok(hm_output_commit(output));
    hm_output_free(output);
}

START_TEST(the_old_file_stays_until_the_commit)
{
    write_text("file", "old and long");
    hm_output *output = start("file", "new");
    ck_assert_str_eq(text_of("file"), "old and long");
    finish(output);
    ck_assert_str_eq(text_of("file"), "new");
    ck_assert_uint_eq(files_in_folder(), 1);
}
END_TEST

START_TEST(an_abandoned_output_leaves_nothing)
{
    hm_output_free(start("file", "new"));
    ck_assert_uint_eq(files_in_folder(), 0);
}
END_TEST

START_TEST(two_outputs_to_one_name_do_not_mix)
{
    hm_output *first = start("file", "first");
    hm_output *second = start("file", "2nd");
    finish(first);
    ck_assert_str_eq(text_of("file"), "first");
    finish(second);
    ck_assert_str_eq(text_of("file"), "2nd");
}
END_TEST

START_TEST(a_failed_write_cannot_be_committed)
{
    write_text("file", "old");
    hm_output *output = start("file", "new");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, usual.rlim_max});
    const hm_status status = hm_output_write(output, "too much", 8);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(status, HM_ERROR_IO);
    ck_assert_int_eq(hm_output_commit(output), HM_ERROR_IO);
    hm_output_free(output);
    ck_assert_str_eq(text_of("file"), "old");
    ck_assert_uint_eq(files_in_folder(), 1);
}
END_TEST

START_TEST(permissions_follow_the_umask_or_the_old_file)
{
    umask(027);
    finish(start("file", "new"));
    ck_assert_uint_eq(mode_of("file") & 0777, 0640);
    ck_assert_int_eq(chmod("file", 0604), 0);
    finish(start("file", "newer"));
    ck_assert_uint_eq(mode_of("file") & 0777, 0604);
}
END_TEST

START_TEST(links_are_followed_even_to_a_new_file)
{
    ck_assert(mkdir("folder", 0777) == 0 && symlink("target", "folder/link") == 0);
    ck_assert_int_eq(symlink("folder/link", "link"), 0);
    finish(start("link", "new"));
    ck_assert_str_eq(text_of("folder/target"), "new");
    finish(start("link", "newer"));
    ck_assert_str_eq(text_of("folder/target"), "newer");
    ck_assert(S_ISLNK(mode_of("link")) && S_ISLNK(mode_of("folder/link")));
}
END_TEST

START_TEST(a_pipe_is_written_in_place)
{
    ck_assert_int_eq(mkfifo("pipe", 0666), 0);
    const int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    finish(start("pipe", "new"));
    char text[8] = "";
    ck_assert_int_eq(read(reader, text, sizeof text), 3);
    ck_assert_str_eq(text, "new");
    ck_assert(S_ISFIFO(mode_of("pipe")));
    close(reader);
}
END_TEST

START_TEST(impossible_paths_are_refused_at_once)
{
    static char too_long[5000];
    memset(too_long, 'x', sizeof too_long - 1);
    ck_assert_int_eq(symlink("loop", "loop"), 0);
    const char *const paths[] = {"missing/file", "missing/", ".", "", "loop", too_long};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        hm_output *output = NULL;
        ck_assert_int_eq(hm_output_create(paths[i], &output), HM_ERROR_IO);
        ck_assert_ptr_null(output);
        assert_error_mentions(paths[i]);
    }
    ck_assert_uint_eq(files_in_folder(), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_test(tests, the_old_file_stays_until_the_commit);
    tcase_add_test(tests, an_abandoned_output_leaves_nothing);
    tcase_add_test(tests, two_outputs_to_one_name_do_not_mix);
    tcase_add_test(tests, a_failed_write_cannot_be_committed);
    tcase_add_test(tests, permissions_follow_the_umask_or_the_old_file);
    tcase_add_test(tests, links_are_followed_even_to_a_new_file);
    tcase_add_test(tests, a_pipe_is_written_in_place);
    tcase_add_test(tests, impossible_paths_are_refused_at_once);
}
