#include "checker/engine/checks.h"

#include "config/match.h"

#define CHECKER_CHECK_ROW(id, name, severity, preset, ...) \
    {name, CHECKER_##severity, CHECKER_##preset},
const struct checker_check_info checker_checks[CHECKER_CHECK_COUNT] = {
    CHECKER_CHECKS(CHECKER_CHECK_ROW)};

_Static_assert(CHECKER_CHECK_COUNT <= 64, "checker_enabled has one bit for each check");

uint64_t checker_enabled;

uint64_t checker_checks_matching(const char *pattern)
{
    uint64_t checks = 0;
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        if (vt_pattern_match(pattern, checker_checks[check].name))
            checks |= CHECKER_BIT(check);
    }
    return checks;
}
