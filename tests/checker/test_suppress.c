#include "checker/engine/report/suppress.h"
#include "tests/harness/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONG_LINE = 100000
};

#define REPORT_AT(file, module) "Ttext\nC0\tMPI_Send\tMPI_Send()\nFswap\t" file "\t12\t" module "\n"

/* Loads a rule that blanks fill up to `length` bytes, and then `rest`. Returns the complaints. */
static const char *load(const char *rule, int length, const char *rest)
{
    static struct checker_text complaints;
    char path[] = "suppressions-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%-*s\n%s", length, rule, rest);
    fclose(file);
    checker_suppress_load(path, &complaints);
    unlink(path);
    return checker_text_string(&complaints);
}

static bool hides(const char *report)
{
    return checker_suppress_matches(CHECK_CALL_FAILED, report);
}

START_TEST(a_path_matches_from_any_folder_on)
{
    ck_assert_str_eq(load("LOCAL:** file:src/grid.c", 0, ""), "");
    ck_assert(hides(REPORT_AT("src/grid.c", "app")));
    ck_assert(hides(REPORT_AT("/home//src/grid.c", "app")));
    ck_assert(hides(REPORT_AT("", "/src/grid.c")));
    ck_assert(!hides(REPORT_AT("/home/mysrc/grid.c", "app")));
}
END_TEST

/* The search once added 0 to a null pointer there, which only clang's UBSan reports. */
START_TEST(the_search_stops_at_the_end_of_a_path)
{
    ck_assert_str_eq(load("LOCAL:** file:other.c", 0, ""), "");
    ck_assert(!hides(REPORT_AT("grid.c", "/bin/app")));
    ck_assert(!hides(REPORT_AT("/src/", "/")));
    ck_assert(!hides(REPORT_AT("", "")));
}
END_TEST

START_TEST(a_long_line_is_read)
{
    ck_assert_str_eq(load("LOCAL:** file:a.c", LONG_LINE, "LOCAL:** file:b.c"), "");
    ck_assert(hides(REPORT_AT("a.c", "app")));
    ck_assert(hides(REPORT_AT("b.c", "app")));
}
END_TEST

START_TEST(any_line_end_will_do)
{
    ck_assert_str_eq(load("\xef\xbb\xbfLOCAL:** file:a.c\r", 0, "#\rLOCAL:** file:b.c\r"), "");
    ck_assert(hides(REPORT_AT("a.c", "app")));
    ck_assert(hides(REPORT_AT("b.c", "app")));
}
END_TEST

int main(void)
{
    return UNIT_RUN("suppress", a_path_matches_from_any_folder_on,
                    the_search_stops_at_the_end_of_a_path, a_long_line_is_read,
                    any_line_end_will_do);
}
