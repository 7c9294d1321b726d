/* What every Check program shares. */
#ifndef VT_TESTS_HARNESS_UNIT_H
#define VT_TESTS_HARNESS_UNIT_H

#include <check.h>

/* Runs the NULL-terminated `tests`, each in a process of its own. Returns an exit status. */
int unit_run(const char *name, const TTest *const tests[]);

/* The body of main(): `return UNIT_RUN("map", first_test, second_test);` */
#define UNIT_RUN(name, ...) unit_run(name, (const TTest *const[]){__VA_ARGS__, NULL})

#endif
