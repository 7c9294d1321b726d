#include "util/suggest.h"

#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_NAME = 63,
    SHORTEST_ABBREVIATION = 4
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same(char a, char b)
{
    return vt_name_fold(a) == vt_name_fold(b);
}

/* Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1,
                             above[j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void vt_suggestion_offer(struct vt_suggestion *suggestion, const char *known)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t known_length = strlen(known);
    if (typed_length > LONGEST_NAME || known_length > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, known, known_length);
    bool abbreviates = typed_length >= SHORTEST_ABBREVIATION && typed_length < known_length &&
                       edit_distance(suggestion->typed, typed_length, known, typed_length) == 0;
    if (distance > (typed_length + 1) / 3 && !abbreviates)
        return;
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}
