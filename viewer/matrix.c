#include "viewer/matrix.h"

void matrix_add(struct matrix *matrix, const struct trace *trace, enum link_kind kind,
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

void matrix_limit(struct matrix *matrix, const struct trace *trace, enum link_kind kind,
                  size_t most, bool forced)
{
    if (matrix->by_node || (matrix->cells.count <= most && !forced))
        return;
    struct matrix joined = {.by_node = true};
    for (size_t i = 0; i < matrix->cells.count; i++)
        matrix_add(&joined, trace, kind, matrix->cells.items[i]);
    matrix_release(matrix);
    *matrix = joined;
}

void matrix_release(struct matrix *matrix)
{
    free(matrix->cells.items);
    vt_map_clear(&matrix->positions);
    *matrix = (struct matrix){0};
}
