#include "viewer/matrix.h"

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
