/* Sums links, which costs as much as the interval holds; traffic_compute() replays the whole trace.
 * That is needed only where statistics stand in for events. */
#include "analyzer/model/statistics.h"
#include "analyzer/profile/traffic.h"
#include "viewer/answers.h"

static void sum_links(const struct question *question, struct matrix matrices[2])
{
    const struct links *links = &question->model->operations;
    const struct selection *selection = &question->selection;
    link_list list = {0};
    for (size_t i = 0; i < links->pages.count; i++) {
        const struct link_page *page = &links->pages.items[i];
        if (page->end < selection->start || page->start >= selection->end)
            continue;
        links_read(links, page, &list);
        for (size_t j = 0; j < list.count; j++) {
            const union link *link = &list.items[j];
            if (link->kind <= LINK_COLLECTIVE && selection_has_time(selection, link->start) &&
                link_is_selected(link, selection, question->model->trace))
                matrix_add(&matrices[link->kind], question->model->trace,
                           (enum link_kind)link->kind, matrix_cell_of(link));
        }
    }
    free(list.items);
}

static void sum_by_replay(const struct question *question, enum stf_kind kind,
                          struct matrix *matrix)
{
    traffic_rows rows =
        traffic_compute(question->model->trace, &question->selection,
                        (struct traffic_query){kind, BY_RANK, kind == STF_SEND ? 0 : SPLIT_TYPE});
    for (size_t i = 0; i < rows.count; i++) {
        const struct traffic_row *row = &rows.items[i];
        matrix_add(
            matrix, question->model->trace, kind == STF_SEND ? LINK_MESSAGE : LINK_COLLECTIVE,
            (struct cell){row->from.rank, kind == STF_SEND ? row->to.rank : (int64_t)row->function,
                          row->count, row->bytes.total, row->time.total});
    }
    free(rows.items);
}

static void copy_excerpt(const struct question *question, struct matrix matrices[2])
{
    const struct matrix *kept = excerpt_traffic(question->model->excerpt, &question->selection);
    for (size_t kind = 0; kind < 2; kind++) {
        matrices[kind].by_node = kept[kind].by_node;
        for (size_t i = 0; i < kept[kind].cells.count; i++)
            MUST_PUSH(&matrices[kind].cells, kept[kind].cells.items[i]);
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct cell *a = left;
    const struct cell *b = right;
    if (a->time != b->time)
        return COMPARE(b->time, a->time);
    return a->row != b->row ? COMPARE(a->row, b->row) : COMPARE(a->column, b->column);
}

/* With too many cells, ranks are joined by node; of too many still, the briefest are left out. */
static void put_matrix(struct vt_json *json, const char *key, const struct question *question,
                       struct matrix *matrix, enum link_kind kind)
{
    size_t most = 4 * question->most_rows;
    matrix_limit(matrix, question->model->trace, kind, most, false);
    SORT_ARRAY(&matrix->cells, compare_times);
    vt_json_open(json, key, '{');
    vt_json_flag(json, "byNode", matrix->by_node);
    vt_json_flag(json, "cut", matrix->cells.count > most);
    vt_json_open(json, "cells", '[');
    for (size_t i = 0; i < MIN(matrix->cells.count, most); i++) {
        const struct cell *cell = &matrix->cells.items[i];
        VT_JSON_ROW(json, cell->row, cell->column, cell->count, cell->bytes, cell->time);
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    matrix_release(matrix);
}

void answer_traffic(struct vt_json *json, const char *key, const struct question *question)
{
    struct trace *trace = question->model->trace;
    const struct selection *selection = &question->selection;
    model_await(question->model);
    bool needs_statistics = false;
    bool whole = selection->start == 0 && selection->end == INT64_MAX;
    for (int32_t rank = 0; whole && (size_t)rank < trace->processes.count; rank++)
        needs_statistics |= statistics_stand_in(trace, selection, rank, false);
    struct matrix matrices[2] = {0};
    if (needs_statistics) {
        sum_by_replay(question, STF_SEND, &matrices[LINK_MESSAGE]);
        sum_by_replay(question, STF_COLLECTIVE, &matrices[LINK_COLLECTIVE]);
    } else if (question->model->excerpt != NULL) {
        copy_excerpt(question, matrices);
    } else {
        sum_links(question, matrices);
    }
    vt_json_open(json, key, '{');
    put_matrix(json, "messages", question, &matrices[LINK_MESSAGE], LINK_MESSAGE);
    put_matrix(json, "collectives", question, &matrices[LINK_COLLECTIVE], LINK_COLLECTIVE);
    vt_json_close(json, '}');
}
