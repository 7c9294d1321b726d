#include "checker/engine/predefined.h"

#include "util/map.h"

#include <assert.h>

enum group {
    C_INTEGER = 1,
    FORTRAN_INTEGER = 2, /* MPI_AINT, MPI_OFFSET and MPI_COUNT too */
    FLOATING = 4,
    LOGICAL = 8,
    COMPLEX = 16,
    BYTE = 32,
    PAIR = 64,
    NO_GROUP = 128,
    INTEGER = C_INTEGER | FORTRAN_INTEGER,
    EVERY_GROUP = 255
};

enum {
    MAX_HANDLES = 128
};

static struct checker_predefined handles[MAX_HANDLES];
static int handle_count;
static struct vt_map by_key;

static uint64_t table_key(enum pmpi_meaning meaning, uint64_t key)
{
    return key ^ (uint64_t)meaning << 56;
}

/* An MPI may lack an optional datatype, or give two names one handle: the first name counts. */
static void add(struct checker_predefined handle)
{
    assert(handle_count < MAX_HANDLES);
    struct checker_predefined *entry = &handles[handle_count++];
    *entry = handle;
    if (!checker_predefined_find(handle.meaning, handle.key))
        vt_map_put(&by_key, table_key(handle.meaning, handle.key), entry);
}

#define ADD(kind, handle, name, is_null, groups) \
    add((struct checker_predefined){name, PMPI_IS_##kind, is_null, groups, PMPI_KEY(handle)})
#define NULL_HANDLE(kind, handle) ADD(kind, handle, #handle, true, 0)
#define HANDLE(kind, handle) ADD(kind, handle, #handle, false, 0)
#define TYPE(handle, group) ADD(DATATYPE, handle, #handle, false, group)
#define OP(handle, groups) ADD(OP, handle, #handle, false, groups)

static void add_objects(void)
{
    NULL_HANDLE(COMM, MPI_COMM_NULL);
    NULL_HANDLE(DATATYPE, MPI_DATATYPE_NULL);
    NULL_HANDLE(ERRHANDLER, MPI_ERRHANDLER_NULL);
    NULL_HANDLE(FILE, MPI_FILE_NULL);
    NULL_HANDLE(GROUP, MPI_GROUP_NULL);
    NULL_HANDLE(INFO, MPI_INFO_NULL);
    NULL_HANDLE(MESSAGE, MPI_MESSAGE_NULL);
    NULL_HANDLE(OP, MPI_OP_NULL);
    NULL_HANDLE(REQUEST, MPI_REQUEST_NULL);
    NULL_HANDLE(WIN, MPI_WIN_NULL);
    HANDLE(COMM, MPI_COMM_WORLD);
    HANDLE(COMM, MPI_COMM_SELF);
    HANDLE(ERRHANDLER, MPI_ERRORS_ARE_FATAL);
    HANDLE(ERRHANDLER, MPI_ERRORS_RETURN);
    HANDLE(GROUP, MPI_GROUP_EMPTY);
    HANDLE(INFO, MPI_INFO_ENV);
}

static void add_operations(void)
{
    OP(MPI_MAX, INTEGER | FLOATING);
    OP(MPI_MIN, INTEGER | FLOATING);
    OP(MPI_SUM, INTEGER | FLOATING | COMPLEX);
    OP(MPI_PROD, INTEGER | FLOATING | COMPLEX);
    OP(MPI_LAND, C_INTEGER | LOGICAL);
    OP(MPI_LOR, C_INTEGER | LOGICAL);
    OP(MPI_LXOR, C_INTEGER | LOGICAL);
    OP(MPI_BAND, INTEGER | BYTE);
    OP(MPI_BOR, INTEGER | BYTE);
    OP(MPI_BXOR, INTEGER | BYTE);
    OP(MPI_MAXLOC, PAIR);
    OP(MPI_MINLOC, PAIR);
    OP(MPI_REPLACE, EVERY_GROUP);
    OP(MPI_NO_OP, EVERY_GROUP);
}

static void add_c_types(void)
{
    TYPE(MPI_CHAR, C_INTEGER); /* not by the standard, but in every MPI */
    TYPE(MPI_SIGNED_CHAR, C_INTEGER);
    TYPE(MPI_UNSIGNED_CHAR, C_INTEGER);
    TYPE(MPI_SHORT, C_INTEGER);
    TYPE(MPI_UNSIGNED_SHORT, C_INTEGER);
    TYPE(MPI_INT, C_INTEGER);
    TYPE(MPI_UNSIGNED, C_INTEGER);
    TYPE(MPI_LONG, C_INTEGER);
    TYPE(MPI_UNSIGNED_LONG, C_INTEGER);
    TYPE(MPI_LONG_LONG, C_INTEGER);
    TYPE(MPI_UNSIGNED_LONG_LONG, C_INTEGER);
    TYPE(MPI_INT8_T, C_INTEGER);
    TYPE(MPI_INT16_T, C_INTEGER);
    TYPE(MPI_INT32_T, C_INTEGER);
    TYPE(MPI_INT64_T, C_INTEGER);
    TYPE(MPI_UINT8_T, C_INTEGER);
    TYPE(MPI_UINT16_T, C_INTEGER);
    TYPE(MPI_UINT32_T, C_INTEGER);
    TYPE(MPI_UINT64_T, C_INTEGER);
    TYPE(MPI_AINT, FORTRAN_INTEGER);
    TYPE(MPI_OFFSET, FORTRAN_INTEGER);
    TYPE(MPI_COUNT, FORTRAN_INTEGER);
    TYPE(MPI_FLOAT, FLOATING);
    TYPE(MPI_DOUBLE, FLOATING);
    TYPE(MPI_LONG_DOUBLE, FLOATING);
    TYPE(MPI_C_BOOL, LOGICAL);
    TYPE(MPI_CXX_BOOL, LOGICAL);
    TYPE(MPI_C_FLOAT_COMPLEX, COMPLEX);
    TYPE(MPI_C_DOUBLE_COMPLEX, COMPLEX);
    TYPE(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX);
    TYPE(MPI_CXX_FLOAT_COMPLEX, COMPLEX);
    TYPE(MPI_CXX_DOUBLE_COMPLEX, COMPLEX);
    TYPE(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX);
    TYPE(MPI_FLOAT_INT, PAIR);
    TYPE(MPI_DOUBLE_INT, PAIR);
    TYPE(MPI_LONG_INT, PAIR);
    TYPE(MPI_2INT, PAIR);
    TYPE(MPI_SHORT_INT, PAIR);
    TYPE(MPI_LONG_DOUBLE_INT, PAIR);
    TYPE(MPI_BYTE, BYTE);
    TYPE(MPI_WCHAR, NO_GROUP);
    TYPE(MPI_PACKED, NO_GROUP);
}

static void add_fortran_types(void)
{
    TYPE(MPI_CHARACTER, EVERY_GROUP); /* MPIs differ: it is left to them */
    TYPE(MPI_INTEGER, FORTRAN_INTEGER);
    TYPE(MPI_REAL, FLOATING);
    TYPE(MPI_DOUBLE_PRECISION, FLOATING);
    TYPE(MPI_LOGICAL, LOGICAL);
    TYPE(MPI_COMPLEX, COMPLEX);
    TYPE(MPI_DOUBLE_COMPLEX, COMPLEX);
    TYPE(MPI_2INTEGER, PAIR);
    TYPE(MPI_2REAL, PAIR);
    TYPE(MPI_2DOUBLE_PRECISION, PAIR);
#if defined MPI_INTEGER1 && defined MPI_INTEGER2 && defined MPI_INTEGER4 && defined MPI_INTEGER8
    TYPE(MPI_INTEGER1, FORTRAN_INTEGER);
    TYPE(MPI_INTEGER2, FORTRAN_INTEGER);
    TYPE(MPI_INTEGER4, FORTRAN_INTEGER);
    TYPE(MPI_INTEGER8, FORTRAN_INTEGER);
#endif
#if defined MPI_REAL4 && defined MPI_REAL8 && defined MPI_COMPLEX8 && defined MPI_COMPLEX16
    TYPE(MPI_REAL4, FLOATING);
    TYPE(MPI_REAL8, FLOATING);
    TYPE(MPI_COMPLEX8, COMPLEX);
    TYPE(MPI_COMPLEX16, COMPLEX);
#endif
}

void checker_predefined_start(void)
{
    add_objects();
    add_operations();
    add_c_types();
    add_fortran_types();
}

const struct checker_predefined *checker_predefined_find(enum pmpi_meaning meaning, uint64_t key)
{
    return vt_map_get(&by_key, table_key(meaning, key));
}

int checker_predefined_number(const struct checker_predefined *handle)
{
    return (int)(handle - handles);
}

const struct checker_predefined *checker_predefined_at(int number)
{
    return number >= 0 && number < handle_count ? &handles[number] : NULL;
}
