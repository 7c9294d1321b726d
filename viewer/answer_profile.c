/* The function profile of one trace, and that of two side by side. */
#include "viewer/answers.h"

static int compare_falling(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The total time that a row must exceed to be among `most` rows at the most. */
static int64_t threshold_for(const profile_rows *rows, size_t most)
{
    if (rows->count <= most)
        return INT64_MIN;
    int64_t *totals = must_allocate(rows->count, sizeof *totals);
    for (size_t i = 0; i < rows->count; i++)
        totals[i] = rows->items[i].total;
    qsort(totals, rows->count, sizeof *totals, compare_falling);
    int64_t threshold = totals[most];
    free(totals);
    return threshold;
}

/* Frees the rows. True if some were left out. */
static bool put_rows(struct vt_json *json, const char *key, profile_rows rows, size_t most)
{
    int64_t threshold = threshold_for(&rows, most);
    uint32_t hidden_below = UINT32_MAX;
    vt_json_open(json, key, '[');
    for (size_t i = 0; i < rows.count; i++) {
        const struct profile_row *row = &rows.items[i];
        if (row->depth > hidden_below)
            continue;
        hidden_below = row->total > threshold ? UINT32_MAX : row->depth;
        if (row->total > threshold)
            VT_JSON_ROW(json, row->party.rank, row->party.thread, row->depth, row->function,
                        row->calls, row->self, row->total);
    }
    vt_json_close(json, ']');
    free(rows.items);
    return threshold != INT64_MIN;
}

void answer_profile(struct vt_json *json, const char *key, const struct question *question)
{
    struct profile profile = profile_compute(question->model->trace, &question->selection);
    enum function_grouping grouping = question->functions;
    size_t most = question->most_rows;
    vt_json_open(json, key, '{');
    bool cut = put_rows(json, "flat", profile_flat(&profile, BY_JOB, grouping), most);
    cut |= put_rows(json, "threads", profile_flat(&profile, BY_THREAD, grouping), 4 * most);
    cut |= put_rows(json, "tree", profile_tree(&profile, BY_JOB, grouping), most);
    vt_json_flag(json, "cut", cut);
    vt_json_close(json, '}');
    profile_release(&profile);
}

void answer_compare(struct vt_json *json, const char *key, const struct question *question)
{
    struct comparison comparison = {0};
    struct selection second = question->selection;
    second.ranks = question->other_ranks;
    compare_add(&comparison, 0, question->model->trace, &question->selection, question->compared);
    compare_add(&comparison, 1, question->other->trace, &second, question->compared);
    vt_json_open(json, key, '{');
    char *verdict = compare_verdict(&comparison);
    vt_json_text(json, "verdict", verdict);
    free(verdict);
    vt_json_open(json, "runtimes", '[');
    VT_JSON_ROW(json, comparison.sides[0].runtime, comparison.sides[1].runtime);
    vt_json_close(json, ']');
    vt_json_open(json, "rows", '[');
    for (size_t i = 0; i < MIN(comparison.rows.count, question->most_rows); i++) {
        const struct comparison_row *row = &comparison.rows.items[i];
        vt_json_open(json, NULL, '{');
        vt_json_text(json, "name", row->name);
        vt_json_real(json, "callsA", row->sides[0].count);
        vt_json_real(json, "callsB", row->sides[1].count);
        vt_json_integer(json, "a", row->sides[0].time);
        vt_json_integer(json, "b", row->sides[1].time);
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    compare_release(&comparison);
}
