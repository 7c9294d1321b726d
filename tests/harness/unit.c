#include "tests/harness/unit.h"

#include <stdlib.h>

/* Check's default of 4 s is too short for a loaded machine. */
#define TIMEOUT_SECONDS 120

int unit_run(const char *name, const TTest *const tests[])
{
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, TIMEOUT_SECONDS);
    for (size_t i = 0; tests[i]; i++)
        tcase_add_test(cases, tests[i]);

    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
