#include "checker/checks/rma/target.h"

#include "checker/checks/memory/bounds.h"
#include "checker/checks/rma/epochs.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/memory/buffer.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_QUESTIONS = 1024 /* to one member of a dynamic window */
};

struct question {
    uint64_t window;
    struct checker_span span;
    char call[CHECKER_ORIGIN_MAX_PACKED];
};

static const struct checker_target *memory_of(const struct checker_window *window, int rank)
{
    return window->targets ? &window->targets[rank] : &window->own;
}

struct checker_buffer checker_target_of(const struct checker_window *window,
                                        const struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    uint64_t offset = (uint64_t)args->target_disp * (uint64_t)memory_of(window, args->dest)->unit;
    return checker_buffer_of((const void *)(uintptr_t)offset,
                             PMPI_HAS(call->function, target_count) ? args->target_count : 1,
                             args->target_type, checker_operation_writes(call));
}

/* The rule for a message and its receive. */
static struct checker_report *check_flow(const struct pmpi_call *call,
                                         const struct checker_buffer *from, const char *from_role,
                                         const struct checker_buffer *to, const char *to_role)
{
    if (checker_buffer_bytes(from) == 0 || (!to->type && to->count > 0))
        return NULL;
    bool fits = to->type && checker_buffer_bytes(from) <= checker_buffer_bytes(to);
    struct checker_signature *given = from->type->signature;
    if (VT_LIKELY(fits &&
                  (from->type == to->type || given->untyped || to->type->signature->untyped ||
                   checker_signature_starts(given, (uint64_t)from->count, to->type->signature))))
        return NULL;
    char texts[2][CHECKER_SIGNATURE_TEXT_SIZE] = {"", "nothing"};
    checker_signature_text((struct checker_signature_part){given, (uint64_t)from->count}, texts[0]);
    if (to->type)
        checker_signature_text(
            (struct checker_signature_part){to->type->signature, (uint64_t)to->count}, texts[1]);
    struct checker_report *report = checker_report_new(CHECK_MSG_DATATYPE);
    checker_report_text(report, "The data of a one-sided call %s.",
                        fits ? "has different types at its two ends"
                             : "is too long for where it goes");
    checker_report_text(report, "From the %s: %s\nTo the %s:   %s", from_role, texts[0], to_role,
                        texts[1]);
    checker_report_call(report, call, "Error occurred at:");
    return report;
}

static bool is_its_own(struct checker_interval *exposure, void *window)
{
    return ((struct checker_exposure *)exposure)->window == window;
}

static bool is_attached(struct checker_window *window, int64_t address)
{
    return checker_exposures_find((struct checker_span){address, address + 1}, is_its_own, window);
}

/* A question may come after the memory has been detached, so all that ever was attached counts. */
static void hear_question(int source, const void *bytes, size_t size)
{
    (void)source;
    const struct question *question = bytes;
    struct checker_span span = question->span;
    struct checker_window *window = checker_window_named(question->window);
    if (!window || (is_attached(window, span.low) && is_attached(window, span.high - 1)))
        return;
    struct checker_report *report = checker_report_new(CHECK_RMA_OUT_OF_BOUNDS);
    checker_report_text(report,
                        "An operation reaches %" PRId64 " bytes from address %p of rank %d, not "
                        "all of which are attached to the window.",
                        span.high - span.low, (void *)checker_pointer(span.low), checker_job.rank);
    struct checker_origin origin;
    if (checker_origin_unpack(&origin, question->call, size - offsetof(struct question, call)))
        checker_report_origin(report, &origin, "Error occurred at:");
    checker_report_origin(report, &window->made_at, "The window was made at:");
    checker_report_on_unlock(report);
}

static void ask_target(struct checker_window *window, const struct pmpi_call *call,
                       struct checker_span span)
{
    struct checker_peer *peer = checker_window_peer(window, call->args.dest);
    uint64_t key = vt_hash_add((uint64_t)span.low, (uint64_t)span.high);
    if (vt_map_find(&peer->reached, key))
        return;
    if (peer->reached.count == MOST_QUESTIONS || !vt_map_put_number(&peer->reached, key, 1)) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_OUT_OF_BOUNDS),
                          "more than 1,024 places were reached on one member of a dynamic window");
        return;
    }
    struct question question;
    struct checker_origin origin;
    question.window = window->log.identity;
    question.span = span;
    checker_origin_capture(&origin, call);
    size_t size = offsetof(struct question, call) + checker_origin_pack(&origin, question.call);
    checker_control_send(checker_peer_world_rank(window, peer), CHECKER_TOPIC_REACH, &question,
                         size);
}

static struct checker_report *check_bounds(struct checker_window *window,
                                           const struct pmpi_call *call, struct checker_span span)
{
    const struct checker_target *memory = memory_of(window, call->args.dest);
    if (window->is_dynamic && checker_on(CHECK_RMA_OUT_OF_BOUNDS))
        ask_target(window, call, span);
    if (window->is_dynamic ||
        VT_LIKELY(span.low >= 0 && span.high <= memory->size - memory->excess))
        return NULL;
    struct checker_report *report = checker_report_new(CHECK_RMA_OUT_OF_BOUNDS);
    checker_report_text(report,
                        "An operation reaches bytes %" PRId64 " to %" PRId64 " of rank %d, whose "
                        "window has %" PRId64 " bytes and a displacement unit of %" PRId64 ".",
                        span.low, span.high - 1,
                        checker_comm_world_rank(window->members, call->args.dest), memory->size,
                        memory->unit);
    if (memory->excess > 0)
        checker_report_text(report, "The memory that it was given ends %" PRId64 " bytes earlier.",
                            memory->excess);
    checker_report_call(report, call, "Error occurred at:");
    checker_report_origin(report, &window->made_at, "The window was made at:");
    return report;
}

static void check_declared_type(const struct checker_window *window, const struct pmpi_call *call,
                                const struct checker_buffer *target)
{
    static struct vt_map reported;
    const struct checker_target *memory = memory_of(window, call->args.dest);
    int64_t offset = (intptr_t)target->base;
    uint64_t key = vt_hash_add((uintptr_t)call->caller,
                               (uint64_t)(memory->scalar_size * 8 + memory->scalar_kind));
    key = vt_hash_add(key, target->type->fingerprint + (uint64_t)(offset % memory->scalar_size));
    if (vt_map_find(&reported, key) || !vt_map_put_number(&reported, key, 1))
        return;
    char name[48];
    char subject[48];
    snprintf(name, sizeof name, "%s of %d bytes",
             memory->scalar_kind == CHECKER_REAL ? "a real number" : "an integer",
             (int)memory->scalar_size);
    snprintf(subject, sizeof subject, "the window of rank %d",
             checker_comm_world_rank(window->members, call->args.dest));
    const struct checker_shape scalar = {.kind = (enum checker_shape_kind)memory->scalar_kind,
                                         .size = memory->scalar_size,
                                         .name = name};
    struct checker_report *report =
        checker_declared_compare(target->type, offset, &scalar, subject);
    checker_report_call(report, call, "It was passed to:");
    checker_report_origin(report, &window->made_at, "The window was made at:");
    checker_report_on_unlock(report);
}

struct checker_report *checker_target_check(struct checker_window *window,
                                            const struct pmpi_call *call,
                                            const struct checker_buffer *origin,
                                            const struct checker_buffer *target,
                                            const struct checker_buffer *result, int *error)
{
    *error = MPI_ERR_TYPE;
    struct checker_report *report = check_flow(call, origin, "origin", target, "target");
    if (!report && PMPI_HAS(call->function, recvbuf))
        report = check_flow(call, target, "target", result, "origin");
    struct checker_region region;
    if (report || !window->members || !checker_buffer_region(target, &region))
        return report;
    *error = MPI_ERR_RMA_RANGE;
    report = check_bounds(window, call, checker_region_span(&region));
    if (!report && memory_of(window, call->args.dest)->scalar_size > 0)
        check_declared_type(window, call, target);
    return report;
}

void checker_targets_start(void)
{
    checker_control_listen(CHECKER_TOPIC_REACH, hear_question);
}
