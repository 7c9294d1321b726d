#include "config/match.h"
#include "tests/harness/unit.h"
#include "util/compiler.h"
#include "util/rank_list.h"

#include <string.h>

START_TEST(patterns_match_whole_names)
{
    static const struct {
        const char *pattern;
        const char *name;
        bool matches;
    } cases[] = {
        {"MPI:mpi_send", "MPI:MPI_Send", true},
        {"MPI:MPI_Send", "MPI:MPI_Sendrecv", false},
        {"MPI:MPI-Send", "MPI:MPI_Send", false},
        {"MPI:*recv", "MPI:MPI_Irecv", true},
        {"*", "", true},
        {"*", "MPI:MPI_Send", false},
        {"**", "MPI:MPI_Send", true},
        {"GLOBAL:*", "GLOBAL:MSG:PENDING", false},
        {"GLOBAL:**:MISMATCH", "GLOBAL:MSG:DATATYPE:MISMATCH", true},
        {"a?c", "abc", true},
        {"a?c", "a:c", false},
        {"a?c", "ac", false},
        {"MPI_[bs]send", "MPI_Ssend", true},
        {"MPI_[bs]send", "MPI_Isend", false},
        {"[a-c]", "B", true},
        {"[!a-c]", "B", false},
        {"[a-]", "-", true},
        {"operator[[]]", "operator[]", true},
        {"[*]", "x", false},
        {"App:*", "App:grid::solve", true},
        {"[abc", "a", false},
    };
    for (size_t i = 0; i < VT_COUNT_OF(cases); i++)
        ck_assert_msg(vt_pattern_match(cases[i].pattern, cases[i].name) == cases[i].matches,
                      "%s against %s", cases[i].pattern, cases[i].name);
}
END_TEST

START_TEST(many_stars_take_no_exponential_time)
{
    char pattern[302] = "";
    char name[2001] = "";
    for (size_t i = 0; i < 300; i++)
        pattern[i] = i % 3 == 2 ? 'a' : '*';
    memset(name, 'a', sizeof name - 1);
    ck_assert(vt_pattern_match(pattern, name));
    pattern[300] = 'b';
    ck_assert(!vt_pattern_match(pattern, name));
}
END_TEST

START_TEST(triplets_select_numbers)
{
    static const char *const cases[][2] = {
        {"0:N", "11111111"},     {"0:N:2", "10101010"}, {"3", "00010000"},
        {"1:3,6", "01110010"},   {"N-1", "00000001"},   {"1:n-2:5", "01000010"},
        {"20:30:3", "00000000"},
    };
    for (size_t i = 0; i < VT_COUNT_OF(cases); i++) {
        char selected[9] = "";
        for (int rank = 0; rank < 8; rank++)
            selected[rank] = vt_triplets_contain(cases[i][0], rank, 8) ? '1' : '0';
        ck_assert(vt_triplets_valid(cases[i][0]));
        ck_assert_str_eq(selected, cases[i][1]);
    }
}
END_TEST

START_TEST(malformed_triplets_are_invalid)
{
    static const char *const cases[] = {"",    "1:",  "0:N:0", "1,",      "-1",
                                        "5:2", "0-3", "no",    "1:2:3:4", "99999999999999999999"};
    for (size_t i = 0; i < VT_COUNT_OF(cases); i++)
        ck_assert_msg(!vt_triplets_valid(cases[i]), "%s", cases[i]);
}
END_TEST

int main(void)
{
    return UNIT_RUN("match", patterns_match_whole_names, many_stars_take_no_exponential_time,
                    triplets_select_numbers, malformed_triplets_are_invalid);
}
