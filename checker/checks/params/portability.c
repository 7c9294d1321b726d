/* All is reported in MPI_Finalize, once for each line. Only then is it known that no rank has asked
 * for the limit on tags: one may do so for all, or after the first large tag. */
#include "checker/checks/params/portability.h"

#include "checker/engine/handles/comm.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/report.h"
#include "checker/engine/transport/control.h"
#include "util/array.h"
#include "util/map.h"

#include <stdlib.h>

enum usage {
    LARGE_TAG,
    CHAR_REDUCTION,
    REMOVED_FUNCTION
};

struct finding {
    enum usage usage;
    int tag;
    const char *name; /* of the operation, or of the function to use instead */
    struct checker_origin origin;
};

static VT_ARRAY(struct finding) findings;
static struct vt_map seen; /* by call site and habit */
static _Atomic bool asked_for_tag_limit;

static void note(const struct pmpi_call *call, struct finding finding)
{
    if (!checker_on(CHECK_NOT_PORTABLE) || call->hidden)
        return;
    uint64_t key = (uintptr_t)call->caller ^ (uint64_t)finding.usage << 56;
    CHECKER_LOCK_BLOCK();
    if (vt_map_get_number(&seen, key) != 0 || !vt_map_put_number(&seen, key, 1))
        return;
    checker_origin_capture(&finding.origin, call);
    (void)VT_ARRAY_PUSH(&findings, finding);
}

/* A program in another job may have asked, and passed the answer on. */
void checker_portability_note_tag(const struct pmpi_call *call, int tag)
{
    const struct checker_comm *comm = asked_for_tag_limit ? NULL : checker_comm_of(call->args.comm);
    if (comm && !comm->foreign)
        note(call, (struct finding){.usage = LARGE_TAG, .tag = tag});
}

void checker_portability_note_char(const struct pmpi_call *call, const char *operation)
{
    note(call, (struct finding){.usage = CHAR_REDUCTION, .name = operation});
}

static bool gets_attribute(const struct pmpi_function *function)
{
    return function->does == PMPI_DOES_get_comm_attribute;
}

static bool watches(const struct pmpi_function *function)
{
    return checker_on(CHECK_NOT_PORTABLE) &&
           (gets_attribute(function) || function->flags & PMPI_REMOVED ||
            (function->family == PMPI_FAMILY_comm_create && PMPI_HAS(function, sendtag)));
}

static void after(struct pmpi_call *call, int code)
{
    const struct pmpi_function *function = call->function;
    if (gets_attribute(function)) {
        /* A Fortran binding may pass on a key of its own. */
        if (call->from_fortran ||
            pmpi_argument(call, pmpi_position_of(function, PMPI_IS_KEYVAL)).integer == MPI_TAG_UB)
            asked_for_tag_limit = true;
    } else if (function->flags & PMPI_REMOVED) {
        note(call, (struct finding){.usage = REMOVED_FUNCTION,
                                    .name = pmpi_functions[function->related]->name});
    } else if (code == MPI_SUCCESS && call->args.sendtag > CHECKER_PORTABLE_TAG_LIMIT) {
        const struct checker_comm *comm = checker_comm_of(call->args.comm);
        if (!PMPI_HAS(function, local_leader) || (comm && comm->rank == call->args.local_leader))
            checker_portability_note_tag(call, call->args.sendtag);
    }
}

static void bypassed(const struct pmpi_function *function)
{
    if (gets_attribute(function))
        asked_for_tag_limit = true;
}

static void report(const struct finding *finding)
{
    struct checker_report *report = checker_report_new(CHECK_NOT_PORTABLE);
    switch (finding->usage) {
    case LARGE_TAG:
        checker_report_text(report,
                            "Tag %d works here, but the standard promises only tags up to %d,\n"
                            "and the program never asked for the attribute MPI_TAG_UB.",
                            finding->tag, CHECKER_PORTABLE_TAG_LIMIT);
        break;
    case CHAR_REDUCTION:
        checker_report_text(report,
                            "The standard does not define %s for MPI_CHAR.\n"
                            "Use MPI_SIGNED_CHAR or MPI_UNSIGNED_CHAR.",
                            finding->name);
        break;
    case REMOVED_FUNCTION:
        checker_report_text(report, "%s was removed from the standard in MPI-3.0. Use %s.",
                            pmpi_functions[finding->origin.function]->name, finding->name);
        break;
    }
    checker_report_origin(report, &finding->origin, "It was first used at:");
    checker_report_on_unlock(report);
}

static void finish(void)
{
    if (!checker_on(CHECK_NOT_PORTABLE))
        return;
    int asked = asked_for_tag_limit;
    PMPI_REAL(Allreduce)(MPI_IN_PLACE, &asked, 1, MPI_INT, MPI_LOR, checker_job_comm);
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < findings.count; i++) {
        if (findings.items[i].usage != LARGE_TAG || !asked)
            report(&findings.items[i]);
    }
}

const struct checker_family checker_portability_family = {
    .finish = finish, .watches = watches, .after = after, .bypassed = bypassed};
