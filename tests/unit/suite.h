/* What every Check program shares. */
#ifndef HM_TESTS_SUITE_H
#define HM_TESTS_SUITE_H

#include "harmonium.h"

#include <check.h>
#include <string.h>

/* Each test file defines this. */
void add_tests(TCase *tests);

#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))

#define assert_ok(call) ck_assert_msg((call) == HM_OK, "%s: %s", #call, hm_last_error())

#define assert_error_mentions(text)                                                                \
    ck_assert_msg(strstr(hm_last_error(), text), "no \"%s\" in: %s", text, hm_last_error())

#endif
