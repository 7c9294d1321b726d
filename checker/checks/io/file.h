/* What this process knows of an open file, and the checks of calls that name it. Each of those
 * returns a report, or NULL. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_IO_FILE_H
#define VT_CHECKER_CHECKS_IO_FILE_H

#include "checker/checks/memory/memory.h"
#include "checker/engine/handles/comm.h"
#include "checker/facts/order/accesses.h"

struct checker_file {
    struct checker_log log;       /* member 0 keeps it for all */
    struct checker_comm *members; /* or NULL */
    int mode;
    bool is_atomic;
    struct checker_origin opened_at;

    int64_t displacement;
    struct checker_type *etype, *filetype; /* held; either may be NULL */
    bool is_native;
    struct checker_origin viewed_at;

    const struct pmpi_function *split; /* the split collective that has been begun, or NULL */
    struct checker_origin split_at;
    uint64_t collective_accesses;
};

/* How a read or a write finds its place. */
enum checker_positioning {
    CHECKER_AT_OFFSET,
    CHECKER_AT_OWN_POINTER,
    CHECKER_AT_SHARED_POINTER
};

/* rules.c */
enum checker_positioning checker_io_positioning(const struct pmpi_function *function);
struct checker_report *checker_io_check_open(const struct pmpi_call *call);
struct checker_report *checker_io_check_access(const struct checker_file *file,
                                               const struct pmpi_call *call,
                                               const struct checker_buffer *buffer);
struct checker_report *checker_io_check_other(const struct checker_file *file,
                                              const struct pmpi_call *call);

/* races.c */
void checker_io_races_begin(struct checker_file *file);

/* Before MPI gets a read or a write, and after it has succeeded. */
void checker_io_races_note(struct checker_file *file, const struct pmpi_call *call,
                           const struct checker_buffer *buffer, struct checker_text *record);
void checker_io_races_send(const struct checker_file *file, struct checker_text *record);

#endif
