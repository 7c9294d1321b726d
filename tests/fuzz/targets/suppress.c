/* A suppression file, applied to a report. The source is included to forget its rules again. */
#include "checker/engine/report/suppress.c" /* NOLINT(bugprone-suspicious-include) */
#include "tests/fuzz/targets/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char report[] = "Ttext\nC0\tMPI_Send\tMPI_Send(count=1)\n"
                                 "Fgrid::swap(int)\t/src/grid.cpp\t12\t/bin/app\t0x11d3\n";
    struct checker_text complaints = {0};
    fuzz_write("suppressions", data, size);
    checker_suppress_load("suppressions", &complaints);
    for (size_t i = 0; i < rules.count; i++)
        checker_suppress_matches((enum checker_check)__builtin_ctzll(rules.items[i].checks),
                                 report);
    while (rules.count > 0) {
        struct rule *rule = &rules.items[--rules.count];
        free(rule->terms.items);
        free(rule->text);
    }
    checker_text_free(&complaints);
    return 0;
}
