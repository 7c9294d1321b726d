/* Sums of messages by sender and receiver, or of collectives by rank and function. */
#ifndef VT_VIEWER_MATRIX_H
#define VT_VIEWER_MATRIX_H

#include "viewer/links.h"

struct cell {
    int64_t row, column;
    int64_t count, bytes, time;
};

/* All zeros is empty. */
struct matrix {
    VT_ARRAY(struct cell) cells;
    struct vt_map positions;
    bool by_node; /* a node's lowest rank stands for all of them */
};

/* `kind` is LINK_MESSAGE or LINK_COLLECTIVE. */
VT_INLINE void matrix_add(struct matrix *matrix, const struct trace *trace, enum link_kind kind,
                          struct cell cell)
{
    if (matrix->by_node) {
        cell.row = selection_party(trace, BY_NODE, (int32_t)cell.row, 0).rank;
        if (kind == LINK_MESSAGE)
            cell.column = selection_party(trace, BY_NODE, (int32_t)cell.column, 0).rank;
    }
    struct cell *sum = MUST_FIND(&matrix->cells, &matrix->positions,
                                 (uint64_t)cell.row << 32 | (uint32_t)cell.column,
                                 (struct cell){.row = cell.row, .column = cell.column});
    sum->count += cell.count;
    sum->bytes += cell.bytes;
    sum->time += cell.time;
}

static inline struct cell matrix_cell_of(const union link *link)
{
    return (struct cell){link->rank, link->kind == LINK_MESSAGE ? link->peer : link->function, 1,
                         link->bytes, link->end - link->start};
}

/* Joins the ranks by node if `forced`, or if there are more than `most` cells. */
void matrix_limit(struct matrix *matrix, const struct trace *trace, enum link_kind kind,
                  size_t most, bool forced);

void matrix_release(struct matrix *matrix);

#endif
