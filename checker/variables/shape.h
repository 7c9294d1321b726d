/* The declared type of a variable, as far as it matters to MPI. Shapes are never freed. */
#ifndef VT_CHECKER_VARIABLES_SHAPE_H
#define VT_CHECKER_VARIABLES_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum checker_shape_kind {
    CHECKER_OPAQUE, /* bytes, unions, pointers: anything may be stored there */
    CHECKER_INTEGER,
    CHECKER_REAL,
    CHECKER_ARRAY, /* also a complex number */
    CHECKER_RECORD
};

struct checker_field {
    int64_t offset;
    const struct checker_shape *shape;
    const char *name; /* or NULL */
};

struct checker_shape {
    enum checker_shape_kind kind;
    int64_t size; /* 0 if unknown */
    const char *name;
    const struct checker_shape *element; /* of an array */
    bool is_incomplete;                  /* a record's gaps need not be padding */
    size_t field_count;
    struct checker_field fields[];
};

/* What lies at some offset into a shape. */
struct checker_spot {
    const struct checker_shape *scalar; /* NULL for padding */
    int64_t offset;                     /* into the scalar */
    const char *field;                  /* the innermost, or NULL */
};

/* False if it is opaque or outside. */
bool checker_shape_spot(const struct checker_shape *shape, int64_t offset,
                        struct checker_spot *spot);

/* The element of an array of any rank; else the shape itself. */
const struct checker_shape *checker_shape_element(const struct checker_shape *shape);

#endif
