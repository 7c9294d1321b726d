/* Sums links, which costs as much as the interval holds; traffic_compute() replays the whole trace.
 * That is needed only where statistics stand in for events. */
#include "analyzer/model/statistics.h"
#include "analyzer/profile/traffic.h"
#include "viewer/answers.h"

struct cell {
    int64_t row, column; /* a sender and a receiver, or a rank and a function */
    int64_t count, bytes, time;
};

struct matrix {
    VT_ARRAY(struct cell) cells;
    struct vt_map positions;
};

static void add(struct matrix *matrix, struct cell cell)
{
    struct cell *sum = MUST_FIND(&matrix->cells, &matrix->positions,
                                 (uint64_t)cell.row << 32 | (uint32_t)cell.column,
                                 (struct cell){.row = cell.row, .column = cell.column});
    sum->count += cell.count;
    sum->bytes += cell.bytes;
    sum->time += cell.time;
}

static void release(struct matrix *matrix)
{
    free(matrix->cells.items);
    vt_map_clear(&matrix->positions);
}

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
                add(&matrices[link->kind],
                    (struct cell){link->rank,
                                  link->kind == LINK_MESSAGE ? link->peer : link->function, 1,
                                  link->bytes, link->end - link->start});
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
        add(matrix,
            (struct cell){row->from.rank, kind == STF_SEND ? row->to.rank : (int64_t)row->function,
                          row->count, row->bytes.total, row->time.total});
    }
    free(rows.items);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct cell *)right)->time, ((const struct cell *)left)->time);
}

/* With too many cells, ranks are joined by node; of too many still, the briefest are left out. */
static void put_matrix(struct vt_json *json, const char *key, const struct question *question,
                       struct matrix *matrix, bool between_ranks)
{
    const struct trace *trace = question->model->trace;
    size_t most = 4 * question->most_rows;
    bool by_node = matrix->cells.count > most;
    struct matrix joined = {0};
    for (size_t i = 0; by_node && i < matrix->cells.count; i++) {
        struct cell cell = matrix->cells.items[i];
        cell.row = selection_party(trace, BY_NODE, (int32_t)cell.row, 0).rank;
        if (between_ranks)
            cell.column = selection_party(trace, BY_NODE, (int32_t)cell.column, 0).rank;
        add(&joined, cell);
    }
    struct matrix *shown = by_node ? &joined : matrix;
    SORT_ARRAY(&shown->cells, compare_times);
    vt_json_open(json, key, '{');
    vt_json_flag(json, "byNode", by_node);
    vt_json_flag(json, "cut", shown->cells.count > most);
    vt_json_open(json, "cells", '[');
    for (size_t i = 0; i < MIN(shown->cells.count, most); i++) {
        const struct cell *cell = &shown->cells.items[i];
        VT_JSON_ROW(json, cell->row, cell->column, cell->count, cell->bytes, cell->time);
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    release(&joined);
    release(matrix);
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
    } else {
        sum_links(question, matrices);
    }
    vt_json_open(json, key, '{');
    put_matrix(json, "messages", question, &matrices[LINK_MESSAGE], true);
    put_matrix(json, "collectives", question, &matrices[LINK_COLLECTIVE], false);
    vt_json_close(json, '}');
}
