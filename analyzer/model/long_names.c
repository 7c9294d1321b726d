#include "analyzer/model/long_names.h"

#include "util/hash.h"
#include "util/must.h"

#define GAP "..."
#define UNNAMED "(anonymous namespace)::"

enum {
    LONGEST_KEPT = 100,
    ROOM = 64, /* beside the tag */
    END_KEPT = 30,
    DEEPEST_KEPT = 3
};

/* Leaves out what lies in more than `deepest` pairs of brackets. */
static char *fold(const char *name, int deepest)
{
    VT_ARRAY(char) folded = {0};
    int depth = 0;
    for (const char *at = name; *at != '\0'; at++) {
        while (strncmp(at, UNNAMED, strlen(UNNAMED)) == 0 && at[strlen(UNNAMED)] != '\0')
            at += strlen(UNNAMED);
        if (strchr(">)}", *at) != NULL && depth > 0)
            depth--;
        if (depth <= deepest)
            MUST_PUSH(&folded, *at);
        if (strchr("<({", *at) != NULL && depth++ == deepest && at[1] != ')') {
            for (const char *dot = GAP; *dot != '\0'; dot++)
                MUST_PUSH(&folded, *dot);
        }
    }
    MUST_PUSH(&folded, '\0');
    return folded.items;
}

static bool continues_a_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

char *shorten_name(const char *name)
{
    if (strlen(name) <= LONGEST_KEPT)
        return NULL;
    char *folded = NULL;
    for (int deepest = DEEPEST_KEPT; deepest >= 0 && (!folded || strlen(folded) > ROOM);
         deepest--) {
        free(folded);
        folded = fold(name, deepest);
    }
    size_t length = strlen(folded);
    size_t head = length > ROOM ? ROOM - END_KEPT - strlen(GAP) : length;
    size_t tail = length > ROOM ? length - END_KEPT : length;
    while (head > 0 && continues_a_character(folded[head]))
        head--;
    while (continues_a_character(folded[tail]))
        tail++;
    char *shortened = must_format("%.*s%s%s #%06x", (int)head, folded, head < tail ? GAP : "",
                                  folded + tail, (unsigned)(vt_hash_text(0, name) >> 40));
    free(folded);
    return shortened;
}
