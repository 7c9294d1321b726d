#include "checker/checks/collective/collective.h"

#include "checker/checks/collective/constructors.h"
#include "checker/checks/collective/mismatch.h"
#include "checker/checks/collective/pending.h"
#include "checker/checks/deadlock/watchdog.h"
#include "checker/checks/params/files.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/memory/claims.h"
#include "checker/facts/order/clock.h"
#include "pmpi/families.h"
#include "util/clock.h"

#include <stdlib.h>

#define GRACE_SECONDS 2.0 /* for the decision on an operation that MPI has failed */

/* The memory that a call names. */
struct memory {
    struct checker_buffer *buffers;
    size_t count;
    struct checker_buffer few[2];
};

/* Meeting makes the members wait for one another. To find real deadlocks alone, that is done only
 * where the operation does so too. */
static bool members_meet(const struct pmpi_function *function)
{
    if (VT_LIKELY(checker_needs(NEED_AGREEMENT)))
        return true;
    enum stf_pattern pattern = function->subtype;
    return checker_on(CHECK_DEADLOCK_HARD) && !(function->flags & PMPI_PERSISTENT) &&
           (function->family != PMPI_FAMILY_collective ||
            (!PMPI_HAS(function, root) && pattern < STF_SCAN));
}

static bool is_audited(const struct pmpi_function *function)
{
    return !PMPI_HAS(function, op) && checker_on(CHECK_COLLECTIVE_CORRUPTED) &&
           function->family == PMPI_FAMILY_collective && function->subtype != STF_BARRIER &&
           !(function->flags & PMPI_PERSISTENT);
}

static bool is_settled(void *part)
{
    checker_collective_poll();
    return ((struct checker_part *)part)->settled;
}

static int await_decision(struct checker_part *part, const struct pmpi_call *call)
{
    struct checker_meeting meeting = part->meeting;
    if (call->function->flags & PMPI_NONBLOCKING)
        meeting.needs = CHECKER_NEEDS_NOBODY;
    if (!part->settled)
        checker_progress_wait(call, &meeting, is_settled, part);
    if (VT_UNLIKELY(part->agreement.note.time != 0)) {
        CHECKER_LOCK_BLOCK();
        checker_time_learn(part->agreement.note.time);
        if (!part->comm->inter && part->comm->size == checker_job.size)
            checker_time_met_all();
    }
    return part->settled ? part->decision : MPI_SUCCESS; /* checking may have stopped */
}

static void list_memory(struct memory *memory, const struct checker_blocks *blocks)
{
    memory->buffers = blocks->count <= VT_COUNT_OF(memory->few)
                          ? memory->few
                          : malloc(blocks->count * sizeof *memory->buffers);
    memory->count = memory->buffers ? checker_blocks_memory(blocks, memory->buffers) : 0;
}

static void drop_memory(struct memory *memory)
{
    if (memory->buffers != memory->few)
        free(memory->buffers);
}

static bool is_sound(const struct pmpi_call *call, const struct checker_buffer *buffer)
{
    const struct pmpi_function *function = call->function;
    const void *argument = buffer->written ? call->args.recvbuf : call->args.sendbuf;
    bool is_displaced =
        buffer->base != argument && !PMPI_HAS(function, sendtypes) &&
        (buffer->written ? PMPI_HAS(function, rdispls) : PMPI_HAS(function, sdispls));
    return (!is_displaced || checker_memory_check_displaced(call, buffer, argument)) &&
           (function->flags & PMPI_PERSISTENT || checker_memory_check_readable(call, buffer)) &&
           checker_memory_check_place(call, buffer);
}

static bool is_usable(const struct pmpi_call *call, const struct memory *memory)
{
    for (size_t i = 0; i < memory->count; i++) {
        if (!is_sound(call, &memory->buffers[i]))
            return false;
    }
    return !PMPI_HAS(call->function, base) ||
           checker_memory_check_mapped(call, call->args.base, call->args.size);
}

static bool check_arguments(struct checker_blocks *blocks, const struct pmpi_call *call,
                            const struct checker_comm *comm, struct checker_fault *fault)
{
    return checker_params_check(call, fault) &&
           (!comm || call->function->family != PMPI_FAMILY_collective ||
            checker_blocks_describe(blocks, call, comm, fault));
}

/* Where there is nobody to compare with, only this rank's arguments are checked. */
static int run_alone(struct pmpi_call *call, const struct checker_comm *comm)
{
    struct checker_blocks blocks;
    struct checker_fault fault;
    struct memory memory __attribute__((cleanup(drop_memory))) = {0};
    checker_blocks_init(&blocks);
    bool sound = check_arguments(&blocks, call, comm, &fault);
    if (sound)
        list_memory(&memory, &blocks);
    checker_blocks_free(&blocks);
    if (!sound)
        return checker_params_reject(call, &fault, PMPI_HAS(call->function, request));
    if (!is_usable(call, &memory))
        return checker_refuse(call, MPI_ERR_BUFFER);
    if (!PMPI_HAS(call->function, request))
        checker_memory_check_overlap(call, memory.buffers, memory.count);
    checker_constructors_meet(call, false);
    bool constructs =
        call->function->family == PMPI_FAMILY_comm_create && !PMPI_HAS(call->function, request);
    int code = constructs ? checker_watchdog_forward(call) : pmpi_forward(call);
    if (code == MPI_SUCCESS && PMPI_HAS(call->function, request))
        checker_pending_adopt(call, NULL, false, memory.buffers, memory.count);
    CHECKER_LOCK_BLOCK();
    checker_clock_blind();
    return code;
}

/* An empty text stands for a fault that has been reported. */
static int report_own_fault(struct checker_part *part, struct pmpi_call *call,
                            const struct checker_fault *fault)
{
    if (*fault->text && !checker_on(CHECK_COLLECTIVE_PARAMETER))
        return checker_params_reject(call, fault, true);
    checker_part_set_fault(part, fault);
    part->state.tolerant = !*fault->text || !checker_errors_are_fatal(call);
    checker_part_enter(part, call);
    if (!part->state.tolerant || !(call->function->flags & PMPI_NONBLOCKING))
        await_decision(part, call);
    return checker_refuse(call, fault->code);
}

/* To wait for the others here would hang correct programs, so the decision comes later. */
static int run_nonblocking(struct checker_part *part, struct pmpi_call *call,
                           const struct memory *memory)
{
    bool audited = is_audited(call->function);
    part->state.started = true;
    checker_part_hold_types(part);
    if (audited)
        checker_part_sum(part, false);
    checker_part_enter(part, call);
    int code = pmpi_forward(call);
    if (code == MPI_SUCCESS)
        checker_pending_adopt(call, part, audited, memory->buffers, memory->count);
    return code;
}

static bool may_await_other_job(const struct pmpi_function *function)
{
    return function->family == PMPI_FAMILY_comm_create &&
           (function->subtype == PMPI_COMM_DYNAMIC ||
            (function->subtype == PMPI_COMM_INTERCOMM && checker_job.is_unusual));
}

/* Also the call that makes a persistent operation, which the standard lets synchronise. */
static int run_blocking(struct checker_part *part, struct pmpi_call *call,
                        const struct memory *memory)
{
    bool persistent = call->function->flags & PMPI_PERSISTENT;
    bool audited = is_audited(call->function);
    checker_part_enter(part, call);
    if (!persistent && checker_memory_check_overlap(call, memory->buffers, memory->count))
        part->unsure = true;
    if (audited)
        checker_part_sum(part, false);
    int code = await_decision(part, call);
    if (VT_UNLIKELY(code != MPI_SUCCESS))
        return checker_refuse(call, code);
    checker_constructors_meet(call, true);
    code = VT_UNLIKELY(may_await_other_job(call->function)) ? checker_watchdog_forward(call)
                                                            : pmpi_forward(call);
    if (persistent && code == MPI_SUCCESS)
        checker_pending_adopt(call, part, false, memory->buffers, memory->count);
    if (audited) {
        part->unsure |= code != MPI_SUCCESS;
        checker_part_sum(part, true);
        checker_part_audit(part);
    }
    return code;
}

static void release_part(struct checker_part **part)
{
    checker_part_release(*part);
}

/* Open MPI begins the later steps of MPI_Comm_idup whenever it makes progress, and mixes them up
 * with those of the next constructor unless all ranks are equally far. To wait for a decision is to
 * make progress. Whether the idup is over may differ between ranks, so only the order counts. */
static bool may_disturb_idup(const struct checker_comm *comm, const struct pmpi_function *function)
{
#ifdef OPEN_MPI
    bool constructs = function->family == PMPI_FAMILY_comm_create;
    bool blocks = !(function->flags & PMPI_NONBLOCKING);
    bool follows_idup = comm->collectives->last_was_idup;
    comm->collectives->last_was_idup = constructs && !blocks;
    if (!follows_idup || !constructs || !blocks)
        return false;
    CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_COLLECTIVE_OPERATION) |
                          CHECKER_BIT(CHECK_COLLECTIVE_PARAMETER) |
                          CHECKER_BIT(CHECK_DEADLOCK_HARD),
                      "under Open MPI, a constructor came right after MPI_Comm_idup");
    return true;
#else
    (void)comm, (void)function;
    return false;
#endif
}

bool checker_collective_follows_idup(const struct checker_comm *comm)
{
    return comm->collectives && comm->collectives->last_was_idup;
}

static int run(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    struct checker_comm *comm = checker_comm_of(call->args.comm);
    if (VT_UNLIKELY(!comm || !comm->collectives || !members_meet(function) ||
                    may_disturb_idup(comm, function)))
        return run_alone(call, comm);

    struct checker_part *part __attribute__((cleanup(release_part))) = checker_part_new(comm, call);
    struct checker_fault fault;
    if (VT_UNLIKELY(!check_arguments(&part->blocks, call, comm, &fault)))
        return report_own_fault(part, call, &fault);
    struct memory memory __attribute__((cleanup(drop_memory)));
    list_memory(&memory, &part->blocks);
    if (VT_UNLIKELY(!is_usable(call, &memory)))
        return report_own_fault(part, call, &(struct checker_fault){.code = MPI_ERR_BUFFER});
    char terms[CHECKER_TERMS_SIZE];
    if (function->family == PMPI_FAMILY_file_open && checker_on(CHECK_COLLECTIVE_PARAMETER))
        part->terms = checker_files_mode_terms(call->args.mode, terms, sizeof terms);
    if (PMPI_HAS(function, group) && checker_on(CHECK_COLLECTIVE_PARAMETER)) {
        part->state.note.sizes =
            checker_constructors_weigh_group(comm, call->args.group, terms, sizeof terms);
        part->terms = terms;
    }
    if ((function->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT)) == PMPI_NONBLOCKING)
        return run_nonblocking(part, call, &memory);
    return run_blocking(part, call, &memory);
}

static bool meet_on_object(const struct checker_comm *members)
{
    return members && (checker_needs(NEED_AGREEMENT) || checker_on(CHECK_DEADLOCK_HARD));
}

int checker_collective_meet(struct pmpi_call *call, struct checker_comm *members,
                            const struct checker_object_call *side)
{
    const struct checker_fault *fault = side->fault;
    if (!meet_on_object(members)) {
        if (!fault)
            return MPI_SUCCESS;
        return *fault->text ? checker_params_reject(call, fault, true)
                            : checker_refuse(call, fault->code);
    }
    struct checker_part *part __attribute__((cleanup(release_part))) =
        checker_part_new(members, call);
    if (VT_UNLIKELY(fault))
        return report_own_fault(part, call, fault);
    part->terms = checker_on(CHECK_COLLECTIVE_PARAMETER) ? side->terms : NULL;
    checker_part_enter(part, call);
    if (side->may_not_wait)
        part->meeting.needs = CHECKER_NEEDS_NOBODY;
    int code = await_decision(part, call);
    return VT_LIKELY(code == MPI_SUCCESS) ? code : checker_refuse(call, code);
}

int checker_collective_begin(struct pmpi_call *call, struct checker_comm *members,
                             struct checker_buffer *buffer)
{
    if (!meet_on_object(members)) {
        int code = pmpi_forward(call);
        if (code == MPI_SUCCESS)
            checker_pending_adopt(call, NULL, false, buffer, 1);
        return code;
    }
    struct checker_part *part __attribute__((cleanup(release_part))) =
        checker_part_new(members, call);
    return run_nonblocking(part, call, &(struct memory){.buffers = buffer, .count = 1});
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (!checker_is_collective(function) || !(members_meet(function) || checker_needs(NEED_BLOCKS)))
        return NULL;
    checker_params_concern(function);
    return run;
}

static void comm_freed(struct checker_comm *comm, const struct pmpi_call *call)
{
    (void)call;
    if (checker_on(CHECK_COLLECTIVE_COMM_FREE))
        checker_collectives_prepare(comm);
}

/* For a call that is collective, but local in every MPI. So it does not wait here either. */
static void announce(struct checker_comm *comm, const struct pmpi_call *call)
{
    struct checker_part *part = checker_part_new(comm, call);
    part->state.started = true;
    checker_part_enter(part, call);
    checker_part_release(part);
}

void checker_collective_announce_free(struct checker_comm *comm, const struct pmpi_call *call)
{
    if (!comm->collectives || !checker_on(CHECK_COLLECTIVE_COMM_FREE))
        return;
    announce(comm, call);
    checker_control_poll(); /* or a loop that only frees would pile up notes */
}

static bool watches(const struct pmpi_function *function)
{
    return function->does == PMPI_DOES_set_comm_hints && checker_on(CHECK_COLLECTIVE_OPERATION);
}

static int announce_hints(struct pmpi_call *call)
{
    struct checker_comm *comm = checker_comm_of(call->args.comm);
    if (!comm || !comm->collectives)
        return MPI_SUCCESS;
    announce(comm, call);
    if (!checker_collective_follows_idup(comm))
        checker_control_poll();
    return MPI_SUCCESS;
}

/* A rank that has got here stays, while the others' stray collectives fail one by one. */
void checker_collective_finalize(const struct pmpi_call *call, struct checker_comm *world)
{
    for (bool unanimous = !world; !unanimous && !checker_job.unchecked;) {
        struct checker_part *part = checker_part_new(world, call);
        checker_part_enter(part, call);
        await_decision(part, call);
        unanimous = !(part->agreement.note.flags & CHECKER_NOTE_DIFFERS);
        checker_part_release(part);
    }
}

static bool has_open_business(void)
{
    CHECKER_LOCK_BLOCK();
    return checker_agreements.expected.count + checker_agreements.undecided.count > 0;
}

/* MPI may have failed a call over a nonblocking collective whose members disagree. Waits a little
 * for the decisions that are still out, and returns whether there was such a mismatch. */
static bool await_decisions(void)
{
    double deadline = vt_clock_seconds() + GRACE_SECONDS;
    uint64_t mismatches = checker_agreements.decisions;
    while (checker_job.phase == CHECKER_RUNNING && has_open_business() &&
           vt_clock_seconds() < deadline) {
        checker_control_poll();
        checker_progress_poll(GRACE_SECONDS);
    }
    return checker_agreements.decisions != mismatches;
}

static void start(void)
{
    checker_mismatches_start();
    checker_progress_add_poll(checker_collective_poll);
    checker_errors_is_explained = await_decisions;
}

static void report_lone_call(struct checker_agreement *agreement)
{
    struct checker_part *part = (struct checker_part *)agreement;
    if (part->state.started) {
        bool frees = pmpi_functions[part->origin.function]->family == PMPI_FAMILY_comm_free;
        struct checker_report *report =
            checker_report_new(frees ? CHECK_COLLECTIVE_COMM_FREE : CHECK_COLLECTIVE_OPERATION);
        checker_report_text(report,
                            frees ? "Only some of the ranks of %s have freed it."
                                  : "Only some of the ranks of %s have begun a collective on it.",
                            checker_comm_name(part->comm));
        checker_report_origin(report, &part->origin, "The others have no match for:");
        checker_report_on_unlock(report);
    }
    checker_part_release(part);
}

/* A note that arrives can set off another, so this goes on until all ranks are quiet. */
static void finish(void)
{
    for (int busy = 1; busy;) {
        uint64_t before = checker_agreements.traffic;
        checker_control_flush();
        checker_collective_poll();
        busy = checker_agreements.traffic != before;
        PMPI_REAL(Allreduce)(MPI_IN_PLACE, &busy, 1, MPI_INT, MPI_LOR, checker_control_comm());
    }
    CHECKER_LOCK_BLOCK();
    checker_agreements_abandon(&checker_agreements, report_lone_call);
}

const struct checker_family checker_collective_family = {.start = start,
                                                         .finish = finish,
                                                         .comm_freed = comm_freed,
                                                         .handler_for = handler_for,
                                                         .watches = watches,
                                                         .before = announce_hints,
                                                         .checks_parameters = true};
