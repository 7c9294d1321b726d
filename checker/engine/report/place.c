#include "checker/engine/report/place.h"

#include "checker/engine/report/body.h"
#include "util/hash.h"

#include <sys/param.h>

enum {
    MOST_FRAMES = 64
};

struct stack {
    int depth;
    int library_depth; /* how many frames, from the innermost on, are in libraries */
    uint64_t frames[MOST_FRAMES];
};

bool checker_is_library(const char *module)
{
    for (const char *dot = basename(module); (dot = strstr(dot, ".so")); dot++) {
        if (dot[3] == '\0' || dot[3] == '.')
            return true;
    }
    return false;
}

static int read_stacks(const char *body, struct stack stacks[CHECKER_PLACE_STACKS])
{
    int count = 0;
    bool in_stack = false;
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);) {
        bool is_frame = line.kind == CHECKER_LINE_FRAME;
        if (is_frame && !in_stack)
            count++;
        in_stack = is_frame;
        if (!is_frame || count > CHECKER_PLACE_STACKS || stacks[count - 1].depth == MOST_FRAMES)
            continue;
        struct stack *stack = &stacks[count - 1];
        uint64_t hash = 0;
        for (int i = 0; i < CHECKER_LINE_FIELDS; i++)
            hash = vt_hash_text(hash, line.fields[i]);
        if (stack->library_depth == stack->depth &&
            checker_is_library(line.fields[CHECKER_FRAME_MODULE]))
            stack->library_depth++;
        stack->frames[stack->depth++] = hash;
    }
    return MIN(count, CHECKER_PLACE_STACKS);
}

/* How many inner frames each has to itself. Deep stacks are cut off, so their ends need not agree.
 */
static void find_fork(const struct stack *one, const struct stack *other, int own[2])
{
    own[0] = one->depth;
    own[1] = other->depth;
    for (int i = 0; i < one->depth; i++) {
        for (int j = 0; j < other->depth && i + j < own[0] + own[1]; j++) {
            size_t rest = (size_t)MIN(one->depth - i, other->depth - j);
            if (memcmp(one->frames + i, other->frames + j, rest * sizeof *one->frames) == 0) {
                own[0] = i;
                own[1] = j;
            }
        }
    }
}

struct checker_place checker_place_of(const char *body)
{
    struct stack stacks[CHECKER_PLACE_STACKS] = {0};
    int count = read_stacks(body, stacks);
    struct checker_place place = {.in_library = count > 0};
    for (int i = 1; i < count; i++) {
        int own[2];
        find_fork(&stacks[0], &stacks[i], own);
        place.depths[0] = MAX(place.depths[0], own[0]);
        place.depths[i] = own[1];
    }
    bool forks = place.depths[0] > 0;
    for (int i = 0; i < count; i++) {
        place.depths[i] = MAX(place.depths[i], 1);
        place.in_library &= place.depths[i] <= stacks[i].library_depth;
        place.key = vt_hash_bytes(place.key, stacks[i].frames,
                                  (size_t)place.depths[i] * sizeof *stacks[i].frames);
    }
    for (int i = 0; i < count && forks; i++) {
        if (!place.in_library && place.depths[i] < stacks[i].depth)
            place.depths[i]++;
        place.fault = vt_hash_bytes(place.fault, stacks[i].frames,
                                    (size_t)place.depths[i] * sizeof *stacks[i].frames);
    }
    return place;
}
