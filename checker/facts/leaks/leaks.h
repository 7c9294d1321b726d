/* Counts the live objects of one kind by the line that made them, and reports leaks.
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_LEAKS_LEAKS_H
#define VT_CHECKER_FACTS_LEAKS_LEAKS_H

#include "checker/engine/checks.h"
#include "checker/engine/report/origin.h"
#include "util/map.h"

/* The checks of leaks, but for those of requests and datatypes. */
#define CHECKER_OBJECT_CHECKS                                                 \
    (CHECKER_BIT(CHECK_COMM_NOT_FREED) | CHECKER_BIT(CHECK_GROUP_NOT_FREED) | \
     CHECKER_BIT(CHECK_OP_NOT_FREED) | CHECKER_BIT(CHECK_WIN_NOT_FREED) |     \
     CHECKER_BIT(CHECK_FILE_NOT_FREED) | CHECKER_BIT(CHECK_INFO_NOT_FREED) |  \
     CHECKER_BIT(CHECK_KEYVAL_NOT_FREED))

struct checker_leak_site;

struct checker_leaks {
    enum checker_check check;
    const char *noun; /* "request" */
    const char *cure; /* a sentence */
    int64_t limit;    /* 0 for no reports of lost handles */
    bool is_exact;    /* the user has changed the limit, so objects count though they are kept */
    int64_t live, peak;
    struct vt_map sites;
};

/* `option` is the name of the option that gave the limit. */
void checker_leaks_set_limit(struct checker_leaks *leaks, const char *option, uint64_t limit);

/* Counts an object that `call` has made and stored at `handle`. Warns if its line keeps making
 * objects whose handles are lost, or if MPI is about to run out. NULL if the check is off. */
struct checker_leak_site *checker_leaks_add(struct checker_leaks *leaks,
                                            const struct pmpi_call *call,
                                            const struct checker_origin *origin,
                                            const void *handle);

/* The program has turned a handle into another form, in which it may keep any. */
void checker_leaks_note_conversion(void);

/* Accepts NULL. */
void checker_leaks_remove(struct checker_leak_site *site);

/* Reports all that is live, for MPI_Finalize, unless a later callback may free it. */
void checker_leaks_report(const struct checker_leaks *leaks);

#endif
