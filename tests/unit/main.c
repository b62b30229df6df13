#include "suite.h"

#include <stdlib.h>

int main(void)
{
    TCase *tests = tcase_create("tests");
    tcase_set_timeout(tests, 900);
    add_tests(tests);
    Suite *suite = suite_create("harmonium");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
