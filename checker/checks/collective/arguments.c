/* The leader's reports on who calls what. transfers.c has those on the data. */
#include "checker/checks/collective/mismatch.h"

#include "checker/engine/predefined.h"
#include "checker/engine/report/ranks.h"
#include "checker/engine/report/report.h"

#include <stdio.h>
#include <stdlib.h>

struct comparison {
    const struct checker_rank_arguments *members;
    int count;
};

static uint32_t view_of(const struct checker_rank_arguments *member, enum checker_view view)
{
    return member->state.note.views[view];
}

static bool views_differ(const struct comparison *comparison, enum checker_view view)
{
    for (int i = 0; i < comparison->count; i++) {
        if (comparison->members[i].state.differences >> view & 1)
            return true;
    }
    return false;
}

/* Names the member whose view is the reference, and those that differ from it. */
static void add_reference(struct checker_report *report, const struct comparison *comparison,
                          enum checker_view view, const char *noun)
{
    checker_ranks others = {0};
    int reference = -1;
    for (int i = 0; i < comparison->count; i++) {
        const struct checker_rank_arguments *member = &comparison->members[i];
        if (member->state.differences >> view & 1)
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

static const char *function_of(const struct checker_rank_arguments *member)
{
    return pmpi_functions[member->origin.function]->name;
}

/* Whether an operation that is already under way somewhere could now hang. */
static bool is_under_way(const struct comparison *comparison)
{
    for (int i = 0; i < comparison->count; i++) {
        if (comparison->members[i].state.started)
            return true;
    }
    return false;
}

/* Returns `code`, unless the report is switched off or hidden. */
static int conclude(const struct comparison *comparison, struct checker_report *report, int code)
{
    bool harmless = code == MPI_ERR_TYPE || code == MPI_ERR_OP;
    if (!harmless && is_under_way(comparison)) {
        checker_report_text(report, "The call cannot be taken back, so the job has to end.");
        checker_report_set_severity(report, CHECKER_FATAL);
    }
    return checker_report_emit(report) ? code : MPI_SUCCESS;
}

/* A call that fails on every member, each of which handles the error, is the program's affair. */
static int check_faults(const struct comparison *comparison, int code)
{
    bool handled = true;
    bool reported = !is_under_way(comparison);
    for (int i = 0; i < comparison->count; i++) {
        const struct checker_rank_arguments *member = &comparison->members[i];
        handled &= member->state.fault != MPI_SUCCESS && member->state.tolerant;
        reported &= *member->fault == '\0';
    }
    if (handled || reported)
        return code;
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_PARAMETER);
    checker_report_text(report, "A collective call on %s has invalid arguments.",
                        comparison->members->comm_name);
    const struct checker_rank_arguments *with_history = NULL;
    for (int i = 0; i < comparison->count; i++) {
        const struct checker_rank_arguments *member = &comparison->members[i];
        if (member->state.fault != MPI_SUCCESS)
            checker_report_member(report, &member->origin, "%s%sError occurred at:", member->fault,
                                  *member->fault ? " " : "");
        if (*member->history && !with_history)
            with_history = member;
    }
    if (with_history)
        checker_report_origin(report, &with_history->earlier, "%s", with_history->history);
    conclude(comparison, report, MPI_ERR_ARG);
    return code;
}

static int check_operations(const struct comparison *comparison)
{
    bool freed = false;
    for (int i = 0; i < comparison->count; i++)
        freed |=
            view_of(&comparison->members[i], CHECKER_VIEW_OPERATION) == 1 + PMPI_ID_MPI_Comm_free;
    struct checker_report *report =
        checker_report_new(freed ? CHECK_COLLECTIVE_COMM_FREE : CHECK_COLLECTIVE_OPERATION);
    checker_report_text(report,
                        freed ? "Some ranks free %s, while others still use it."
                              : "The ranks of %s call different collective operations.",
                        comparison->members->comm_name);
    add_reference(report, comparison, CHECKER_VIEW_OPERATION, "operation");
    for (int i = 0; i < comparison->count; i++) {
        const struct checker_rank_arguments *member = &comparison->members[i];
        checker_report_member(report, &member->origin, "%s is called at:", function_of(member));
    }
    return conclude(comparison, report, MPI_ERR_OTHER);
}

static bool roots_differ(const struct comparison *comparison)
{
    bool has_root = view_of(comparison->members, CHECKER_VIEW_ROOT_GROUP) == 0;
    for (int i = 0; i < comparison->count; i++)
        has_root |= (comparison->members[i].state.note.flags & CHECKER_NOTE_HAS_ROOT) != 0;
    return !has_root || views_differ(comparison, CHECKER_VIEW_ROOT) ||
           views_differ(comparison, CHECKER_VIEW_ROOT_GROUP);
}

static int check_roots(const struct comparison *comparison)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_ROOT);
    checker_report_text(report, "The ranks of %s disagree on the root of %s.",
                        comparison->members->comm_name, function_of(comparison->members));
    add_reference(report, comparison, CHECKER_VIEW_ROOT, "root");
    for (int i = 0; i < comparison->count; i++) {
        int root = comparison->members[i].state.root;
        char number[16];
        snprintf(number, sizeof number, "%d", root);
        checker_report_member(report, &comparison->members[i].origin, "The root is %s at:",
                              root == MPI_ROOT        ? "MPI_ROOT"
                              : root == MPI_PROC_NULL ? "MPI_PROC_NULL"
                                                      : number);
    }
    return conclude(comparison, report, MPI_ERR_ROOT);
}

static int check_reductions(const struct comparison *comparison)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_REDUCTION);
    checker_report_text(report, "The ranks of %s disagree on the reduction of %s.",
                        comparison->members->comm_name, function_of(comparison->members));
    add_reference(report, comparison, CHECKER_VIEW_REDUCTION, "reduction");
    for (int i = 0; i < comparison->count; i++) {
        uint32_t view = view_of(&comparison->members[i], CHECKER_VIEW_REDUCTION);
        const struct checker_predefined *op = checker_predefined_at((int)(view - 1));
        if (view != 0)
            checker_report_member(report, &comparison->members[i].origin,
                                  "The operation is %s at:", op ? op->name : "user-defined");
    }
    return conclude(comparison, report, MPI_ERR_OP);
}

static int check_shapes(const struct comparison *comparison)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_PARAMETER);
    checker_report_text(report, "The ranks of %s must all describe the same topology to %s.",
                        comparison->members->comm_name, function_of(comparison->members));
    uint32_t first = view_of(comparison->members, CHECKER_VIEW_SHAPE);
    for (int i = 0; i < comparison->count; i++) {
        const struct checker_rank_arguments *member = &comparison->members[i];
        checker_report_member(report, &member->origin, "%s is described at:",
                              view_of(member, CHECKER_VIEW_SHAPE) == first ? "One" : "Another");
    }
    return conclude(comparison, report, MPI_ERR_TOPOLOGY);
}

static int check_terms(const struct comparison *comparison, bool are_groups)
{
    struct checker_report *report = checker_report_new(CHECK_COLLECTIVE_PARAMETER);
    checker_report_text(report, "The ranks of %s disagree on the %s of %s.",
                        comparison->members->comm_name, are_groups ? "groups" : "arguments",
                        function_of(comparison->members));
    if (are_groups)
        checker_report_text(report,
                            "All members of a group, and all ranks on one side of an "
                            "intercommunicator, must give the same\nranks in the same order.");
    for (int i = 0; i < comparison->count; i++) {
        const struct checker_rank_arguments *member = &comparison->members[i];
        if (*member->terms)
            checker_report_member(report, &member->origin, "%s at:", member->terms);
    }
    return conclude(comparison, report, are_groups ? MPI_ERR_GROUP : MPI_ERR_ARG);
}

int checker_arguments_compare(const struct checker_rank_arguments *members, int count)
{
    const struct comparison comparison = {members, count};
    for (int i = 0; i < count; i++) {
        if (members[i].state.fault != MPI_SUCCESS)
            return check_faults(&comparison, members[i].state.fault);
    }
    if (views_differ(&comparison, CHECKER_VIEW_OPERATION))
        return check_operations(&comparison);
    if (roots_differ(&comparison))
        return check_roots(&comparison);
    if (views_differ(&comparison, CHECKER_VIEW_SHAPE))
        return pmpi_functions[members->origin.function]->family == PMPI_FAMILY_comm_create
                   ? check_shapes(&comparison)
                   : check_terms(&comparison, false);
    if (PMPI_HAS(pmpi_functions[members->origin.function], group))
        return check_terms(&comparison, true);
    int code = MPI_ERR_COUNT;
    struct checker_report *report = checker_transfers_report(members, count, &code);
    if (report && conclude(&comparison, report, code) != MPI_SUCCESS)
        return code;
    return views_differ(&comparison, CHECKER_VIEW_REDUCTION) ? check_reductions(&comparison)
                                                             : MPI_SUCCESS;
}
