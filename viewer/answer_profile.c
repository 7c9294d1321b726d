/* The function profile and the call tree. */
#include "analyzer/summary/call_tree.h"
#include "viewer/answers.h"

static int compare_falling(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The total time that a row must exceed to be among `most` rows at the most. Frees `totals`. */
static int64_t threshold_for(int64_t *totals, size_t count, size_t most)
{
    int64_t threshold = INT64_MIN;
    if (count > most) {
        qsort(totals, count, sizeof *totals, compare_falling);
        threshold = totals[most];
    }
    free(totals);
    return threshold;
}

/* Frees the rows. True if some were left out. */
static bool put_rows(struct vt_json *json, const char *key, profile_rows rows, size_t most)
{
    int64_t *totals = must_allocate(rows.count, sizeof *totals);
    for (size_t i = 0; i < rows.count; i++)
        totals[i] = rows.items[i].total;
    int64_t threshold = threshold_for(totals, rows.count, most);
    vt_json_open(json, key, '[');
    for (size_t i = 0; i < rows.count; i++) {
        const struct profile_row *row = &rows.items[i];
        if (row->total > threshold)
            VT_JSON_ROW(json, row->party.rank, row->party.thread, row->depth, row->function,
                        row->calls, row->self, row->total);
    }
    vt_json_close(json, ']');
    free(rows.items);
    return threshold != INT64_MIN;
}

/* Classes have no call paths. */
static call_tree_rows tree_of_classes(const struct profile *profile)
{
    profile_rows classes = profile_tree(profile, BY_JOB, BY_CLASS);
    call_tree_rows rows = {0};
    for (size_t i = 0; i < classes.count; i++) {
        const struct profile_row *row = &classes.items[i];
        MUST_PUSH(&rows, (struct call_tree_row){.depth = row->depth,
                                                .function = row->function,
                                                .calls = row->calls,
                                                .self = row->self,
                                                .total = row->total});
    }
    free(classes.items);
    return rows;
}

/* Likewise. A row that is a level of a path names a position in `levels`, and any other has -1. */
static bool put_tree(struct vt_json *json, call_tree_rows rows, size_t most)
{
    int64_t *totals = must_allocate(rows.count, sizeof *totals);
    for (size_t i = 0; i < rows.count; i++)
        totals[i] = rows.items[i].total;
    int64_t threshold = threshold_for(totals, rows.count, most);
    VT_ARRAY(const struct call_tree_row *) levels = {0};
    struct vt_map positions = {0};
    uint32_t hidden_below = UINT32_MAX;
    vt_json_open(json, "tree", '{');
    vt_json_open(json, "rows", '[');
    for (size_t i = 0; i < rows.count; i++) {
        const struct call_tree_row *row = &rows.items[i];
        if (row->depth > hidden_below)
            continue;
        hidden_below = row->total > threshold ? UINT32_MAX : row->depth;
        if (row->total <= threshold)
            continue;
        int64_t level = -1;
        if (row->function == 0)
            level = MUST_FIND(&levels, &positions, (uintptr_t)row->name, row) - levels.items;
        VT_JSON_ROW(json, row->depth, row->function, level, row->calls, row->self, row->total,
                    row->waiting);
    }
    vt_json_close(json, ']');
    vt_json_open(json, "levels", '[');
    for (size_t i = 0; i < levels.count; i++) {
        vt_json_open(json, NULL, '{');
        vt_json_text(json, "name", levels.items[i]->name);
        vt_json_text(json, "className", levels.items[i]->class_name);
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    vt_map_clear(&positions);
    free(levels.items);
    free(rows.items);
    return threshold != INT64_MIN;
}

/* `waits` may be NULL. */
static void put_profile(struct vt_json *json, const char *key, const struct question *question,
                        const struct profile *profile, const struct waits *waits)
{
    enum function_grouping grouping = question->functions;
    size_t most = question->most_rows;
    vt_json_open(json, key, '{');
    bool cut = put_rows(json, "flat", profile_flat(profile, BY_JOB, grouping), most);
    cut |= put_rows(json, "threads", profile_flat(profile, BY_THREAD, grouping), 4 * most);
    cut |= put_tree(json,
                    grouping == BY_CLASS
                        ? tree_of_classes(profile)
                        : call_tree_of(question->model->trace, &question->selection, profile,
                                       (struct call_tree_query){BY_JOB, .waits = waits}),
                    most);
    vt_json_flag(json, "cut", cut);
    vt_json_flag(json, "hasWaiting", waits != NULL);
    vt_json_close(json, '}');
}

void answer_profile(struct vt_json *json, const char *key, const struct question *question)
{
    struct model *model = question->model;
    bool with_waiting = question->with_waiting && question->functions != BY_CLASS;
    bool stored = selection_is_all(&question->selection, model->trace);
    struct waits waits = {0};
    if (with_waiting && stored)
        model_await(model);
    else if (with_waiting)
        waits = waits_compute(model->trace, &question->selection, NULL);
    bool has_profile = stored && model->excerpt != NULL;
    struct profile profile =
        has_profile ? model->excerpt->profile : profile_compute(model->trace, &question->selection);
    put_profile(json, key, question, &profile,
                !with_waiting ? NULL
                : stored      ? &model->whole_waits
                              : &waits);
    if (!has_profile)
        profile_release(&profile);
    waits_release(&waits);
}
