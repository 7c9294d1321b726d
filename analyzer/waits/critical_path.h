/* The chains of work that lead up to each thread's present, as a tree. A thread that has waited
 * continues the chain of the one it waited for, so at the end the chain of the last thread is the
 * critical path. Each share adds its own pieces. From time to time they all move to process 0,
 * which drops those that nobody holds and sums up unbranched runs; that bounds the memory. */
#ifndef VT_ANALYZER_WAITS_CRITICAL_PATH_H
#define VT_ANALYZER_WAITS_CRITICAL_PATH_H

#include "analyzer/replay/shares/shares.h"
#include "analyzer/waits/places.h"
#include "util/must.h"

/* The path stays on `thread` for this time, after it was on the thread `before`, or -1. */
struct path_step {
    int64_t start, end;
    int32_t thread, before;
};

/* Which steps are wanted: those of these ranks, or all, that reach into the interval. Of more than
 * `most`, the longest in each of as many stretches of it are kept. All zeros is none. */
struct path_step_query {
    int64_t start, end;
    const bool *ranks;
    size_t most;
};

struct path_steps {
    VT_ARRAY(struct path_step) all; /* in the end, by time */
    int64_t total;
};

/* A piece has a name that no other has in the whole team, and that stays. 0 is the start. */
struct path_piece {
    uint64_t before;
    int64_t time;   /* or a position in `steps`, */
    uint32_t place; /* if this is 0 */
};

/* A share's newest pieces. All zeros keeps none. */
struct paths {
    const struct places *places;
    uint64_t first; /* the name of pieces.items[0] */
    VT_ARRAY(struct path_piece) pieces;
    struct path_step_query query;
    VT_ARRAY(struct path_step) steps;
    VT_ARRAY(uint64_t) held; /* fill it before a move */
    size_t limit;            /* of pieces; beyond it a move is due */
};

void critical_path_begin(struct paths *paths, const struct places *places, uint32_t share,
                         struct path_step_query query);
void critical_path_release(struct paths *paths);

/* Returns the name of the new piece. */
VT_INLINE uint64_t critical_path_extend(struct paths *paths, uint64_t before, uint32_t place,
                                        int64_t time)
{
    if (paths->first == 0)
        return 0;
    MUST_PUSH(&paths->pieces, (struct path_piece){before, time, place});
    return paths->first + paths->pieces.count - 1;
}

/* For a path that leaves `thread` at `end`. Returns the name of its last piece. */
VT_INLINE uint64_t critical_path_end_stay(struct paths *paths, uint64_t path, struct stay stay,
                                          const struct thread *thread, int64_t end)
{
    const struct path_step_query *query = &paths->query;
    if (VT_LIKELY(query->most == 0) || end < query->start || stay.since >= MIN(query->end, end) ||
        (query->ranks != NULL && !query->ranks[thread->rank]))
        return path;
    MUST_PUSH(&paths->steps,
              (struct path_step){stay.since, end, (int32_t)thread->index, (int32_t)stay.from});
    return critical_path_extend(paths, path, 0, (int64_t)paths->steps.count - 1);
}

/* What has moved to process 0. Set the first three fields and zero the rest. */
struct path_tree {
    const struct vt_team *team;
    struct path_step_query query;
    uint32_t *processes; /* by share */
    struct vt_map nodes; /* by name */
    struct places places;
};

/* The whole team calls it, each process with the paths of its shares. */
void critical_path_move(struct path_tree *tree, struct paths *const *paths, size_t count);

/* After the last move: adds the chain that ends in `last` to the `critical` of the places, sets
 * its steps, and returns its length. Frees the tree. */
int64_t critical_path_end(struct path_tree *tree, uint64_t last, struct places *places,
                          struct path_steps *steps);

#endif
