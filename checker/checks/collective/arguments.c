/* The judge's reports on who calls what. transfers.c has those on the data. */
#include "checker/checks/collective/mismatch.h"

#include "checker/engine/predefined.h"
#include "checker/engine/report/ranks.h"
#include "checker/engine/report/report.h"

#include <stdio.h>
#include <stdlib.h>

struct hearing {
    const struct checker_witness *members;
    int count;
};

static uint32_t view_of(const struct checker_witness *member, enum checker_view view)
{
    return member->stance.note.views[view];
}

static bool views_differ(const struct hearing *hearing, enum checker_view view)
{
    for (int i = 0; i < hearing->count; i++) {
        if (hearing->members[i].stance.differences >> view & 1)
            return true;
    }
    return false;
}

/* Names the member whose view is the reference, and those that differ from it. */
static void add_reference(struct checker_report *report, const struct hearing *hearing,
                          enum checker_view view, const char *noun)
{
    checker_ranks others = {0};
    int reference = -1;
    for (int i = 0; i < hearing->count; i++) {
        const struct checker_witness *member = &hearing->members[i];
        if (member->stance.differences >> view & 1)
            checker_ranks_add(&others, member->source, member->source);
        else if (reference < 0 && view_of(member, view) != 0)
            reference = member->source;
    }
    struct checker_text list = {0};
    checker_ranks_print(&others, &list);
    if (others.count > 0)
        checker_report_text(report, "The reference is the %s of rank %d. Ranks that differ: %s.",
                            noun, reference, checker_text_string(&list));
    checker_text_free(&list);
    free(others.items);
}

static const char *function_of(const struct checker_witness *member)
{
    return pmpi_functions[member->origin.function]->name;
}

/* Whether an operation that is already under way somewhere could now hang. */
static bool is_under_way(const struct hearing *hearing)
{
    for (int i = 0; i < hearing->count; i++) {
        if (hearing->members[i].stance.started)
            return true;
    }
    return false;
}

/* Returns `code`, unless the report is switched off or hidden. */
static int conclude(const struct hearing *hearing, struct checker_report *report, int code)
{
    bool harmless = code == MPI_ERR_TYPE || code == MPI_ERR_OP;
    if (!harmless && is_under_way(hearing)) {
        checker_report_text(report, "The call cannot be taken back, so the job has to end.");
        checker_report_set_severity(report, CHECKER_FATAL);
    }
    return checker_report_emit(report) ? code : MPI_SUCCESS;
}

/* A call that fails on every member, each of which handles the error, is the program's affair. */
static int judge_faults(const struct hearing *hearing, int code)
{
    bool handled = true;
    bool reported = !is_under_way(hearing);
    for (int i = 0; i < hearing->count; i++) {
        const struct checker_witness *member = &hearing->members[i];
        handled &= member->stance.fault != MPI_SUCCESS && member->stance.tolerant;
        reported &= *member->fault == '\0';
    }
    if (handled || reported)
        return code;
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_PARAMETER);
    checker_report_text(report, "A collective call on %s has invalid arguments.",
                        hearing->members->comm_name);
    const struct checker_witness *with_history = NULL;
    for (int i = 0; i < hearing->count; i++) {
        const struct checker_witness *member = &hearing->members[i];
        if (member->stance.fault != MPI_SUCCESS)
            checker_report_member(report, &member->origin, "%s%sError occurred at:", member->fault,
                                  *member->fault ? " " : "");
        if (*member->history && !with_history)
            with_history = member;
    }
    if (with_history)
        checker_report_origin(report, &with_history->earlier, "%s", with_history->history);
    conclude(hearing, report, MPI_ERR_ARG);
    return code;
}

static int judge_operations(const struct hearing *hearing)
{
    bool freed = false;
    for (int i = 0; i < hearing->count; i++)
        freed |= view_of(&hearing->members[i], CHECKER_VIEW_OPERATION) == 1 + PMPI_ID_MPI_Comm_free;
    struct checker_report *report =
        checker_report_new(freed ? CHECK_COLLECTIVE_COMM_FREE : CHECK_COLLECTIVE_OPERATION);
    checker_report_text(report,
                        freed ? "Some ranks free %s, while others still use it."
                              : "The ranks of %s call different collective operations.",
                        hearing->members->comm_name);
    add_reference(report, hearing, CHECKER_VIEW_OPERATION, "operation");
    for (int i = 0; i < hearing->count; i++) {
        const struct checker_witness *member = &hearing->members[i];
        checker_report_member(report, &member->origin, "%s is called at:", function_of(member));
    }
    return conclude(hearing, report, MPI_ERR_OTHER);
}

static bool roots_differ(const struct hearing *hearing)
{
    bool has_root = view_of(hearing->members, CHECKER_VIEW_ROOT_GROUP) == 0;
    for (int i = 0; i < hearing->count; i++)
        has_root |= (hearing->members[i].stance.note.flags & CHECKER_NOTE_HAS_ROOT) != 0;
    return !has_root || views_differ(hearing, CHECKER_VIEW_ROOT) ||
           views_differ(hearing, CHECKER_VIEW_ROOT_GROUP);
}

static int judge_roots(const struct hearing *hearing)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_ROOT);
    checker_report_text(report, "The ranks of %s disagree on the root of %s.",
                        hearing->members->comm_name, function_of(hearing->members));
    add_reference(report, hearing, CHECKER_VIEW_ROOT, "root");
    for (int i = 0; i < hearing->count; i++) {
        int root = hearing->members[i].stance.root;
        char number[16];
        snprintf(number, sizeof number, "%d", root);
        checker_report_member(report, &hearing->members[i].origin, "The root is %s at:",
                              root == MPI_ROOT        ? "MPI_ROOT"
                              : root == MPI_PROC_NULL ? "MPI_PROC_NULL"
                                                      : number);
    }
    return conclude(hearing, report, MPI_ERR_ROOT);
}

static int judge_reductions(const struct hearing *hearing)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_REDUCTION);
    checker_report_text(report, "The ranks of %s disagree on the reduction of %s.",
                        hearing->members->comm_name, function_of(hearing->members));
    add_reference(report, hearing, CHECKER_VIEW_REDUCTION, "reduction");
    for (int i = 0; i < hearing->count; i++) {
        uint32_t view = view_of(&hearing->members[i], CHECKER_VIEW_REDUCTION);
        const struct checker_predefined *op = checker_predefined_at((int)(view - 1));
        if (view != 0)
            checker_report_member(report, &hearing->members[i].origin,
                                  "The operation is %s at:", op ? op->name : "user-defined");
    }
    return conclude(hearing, report, MPI_ERR_OP);
}

static int judge_shapes(const struct hearing *hearing)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_PARAMETER);
    checker_report_text(report, "The ranks of %s must all describe the same topology to %s.",
                        hearing->members->comm_name, function_of(hearing->members));
    uint32_t first = view_of(hearing->members, CHECKER_VIEW_SHAPE);
    for (int i = 0; i < hearing->count; i++) {
        const struct checker_witness *member = &hearing->members[i];
        checker_report_member(report, &member->origin, "%s is described at:",
                              view_of(member, CHECKER_VIEW_SHAPE) == first ? "One" : "Another");
    }
    return conclude(hearing, report, MPI_ERR_TOPOLOGY);
}

static int judge_terms(const struct hearing *hearing)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_PARAMETER);
    checker_report_text(report, "The ranks of %s disagree on the arguments of %s.",
                        hearing->members->comm_name, function_of(hearing->members));
    for (int i = 0; i < hearing->count; i++) {
        const struct checker_witness *member = &hearing->members[i];
        if (*member->terms)
            checker_report_member(report, &member->origin, "%s at:", member->terms);
    }
    return conclude(hearing, report, MPI_ERR_ARG);
}

int checker_verdict(const struct checker_witness *members, int count)
{
    const struct hearing hearing = {members, count};
    for (int i = 0; i < count; i++) {
        if (members[i].stance.fault != MPI_SUCCESS)
            return judge_faults(&hearing, members[i].stance.fault);
    }
    if (views_differ(&hearing, CHECKER_VIEW_OPERATION))
        return judge_operations(&hearing);
    if (roots_differ(&hearing))
        return judge_roots(&hearing);
    if (views_differ(&hearing, CHECKER_VIEW_SHAPE))
        return pmpi_functions[members->origin.function]->family == PMPI_FAMILY_comm_create
                   ? judge_shapes(&hearing)
                   : judge_terms(&hearing);
    int code = MPI_ERR_COUNT;
    struct checker_report *report = checker_transfers_report(members, count, &code);
    if (report && conclude(&hearing, report, code) != MPI_SUCCESS)
        return code;
    return views_differ(&hearing, CHECKER_VIEW_REDUCTION) ? judge_reductions(&hearing)
                                                          : MPI_SUCCESS;
}
