/* The declared type of a variable, as far as it matters to MPI. Shapes are never freed. */
#ifndef VT_CHECKER_FACTS_VARIABLES_SHAPE_H
#define VT_CHECKER_FACTS_VARIABLES_SHAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum checker_shape_kind {
    CHECKER_OPAQUE, /* unions, pointers: anything may be stored there */
    CHECKER_BYTE,   /* a character, a bool or a small integer; in an array of them, likewise */
    CHECKER_INTEGER,
    CHECKER_REAL,
    CHECKER_ARRAY, /* also a complex number */
    CHECKER_RECORD
};

enum checker_sign {
    CHECKER_NO_SIGN,
    CHECKER_SIGNED,
    CHECKER_UNSIGNED
};

struct checker_field {
    int64_t offset;
    const struct checker_shape *shape;
    const char *name; /* or NULL */
};

struct checker_shape {
    enum checker_shape_kind kind;
    enum checker_sign sign;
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
    bool is_lone_member;                /* the scalar is that field, and no element of it */
};

/* False if it is opaque or outside. */
bool checker_shape_spot(const struct checker_shape *shape, int64_t offset,
                        struct checker_spot *spot);

/* The element of an array of any rank; else the shape itself. */
const struct checker_shape *checker_shape_element(const struct checker_shape *shape);

#endif
