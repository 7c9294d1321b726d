#include "viewer/relations.h"

#include "analyzer/waits/blame.h"

#include <fcntl.h>
#include <unistd.h>

struct gathering {
    const struct trace *trace;
    struct links *operations, *waits;
};

struct link_file relations_temporary_file(void)
{
    const char *folder = getenv("TMPDIR");
    char *path = must_format("%s/veritrace-XXXXXX", folder && *folder ? folder : "/tmp");
    struct link_file file = {.descriptor = mkostemp(path, O_CLOEXEC)};
    if (file.descriptor < 0)
        file.error = errno;
    else
        unlink(path);
    free(path);
    return file;
}

static int64_t first_thread(const struct trace *trace, int64_t rank)
{
    const struct process *process = rank >= 0 ? &trace->processes.items[rank] : NULL;
    return process != NULL && process->thread_count > 0 ? (int64_t)process->threads->index : -1;
}

static void link_message(const struct trace *trace, const struct operation *operation,
                         union link *link)
{
    struct message message = operation_message(operation);
    const struct call *sender = message.send ? &message.send->begin : NULL;
    const struct call *receiver = message.receive ? &message.receive->end : NULL;
    bool arrived = message.receive != NULL && message.receive->outcome == STF_COMPLETED;
    *link = (union link){
        .start = message.start,
        .end = message.end,
        .kind = LINK_MESSAGE,
        .thread = sender ? sender->thread->index : first_thread(trace, message.sender),
        .peer_thread = receiver ? receiver->thread->index : first_thread(trace, message.receiver),
        .rank = message.sender,
        .peer = message.receiver,
        .function = sender ? sender->function : 0,
        .peer_function = receiver ? receiver->function : 0,
        .comm = operation->comm,
        .tag = operation->tag,
        .bytes = message.bytes,
        .sent = message.bytes,
        .received = arrived ? 0 : -1,
        .site = sender ? sender->site : 0,
        .peer_site = receiver ? receiver->site : 0,
        .posted = receiver ? message.receive->started - message.start : 0};
}

bool relations_link_of(const struct trace *trace, const struct operation *operation,
                       union link *link)
{
    if (operation_is_message(operation)) {
        link_message(trace, operation, link);
        return true;
    }
    bool is_collective = operation->kind == STF_COLLECTIVE;
    if (operation->voided || (!is_collective && operation->kind != STF_RMA))
        return false;
    *link = (union link){.start = operation->started,
                         .end = operation->finished,
                         .kind = is_collective ? LINK_COLLECTIVE : LINK_TRANSFER,
                         .thread = operation->begin.thread->index,
                         .peer_thread = first_thread(trace, operation->peer),
                         .rank = operation->rank,
                         .peer = operation->peer,
                         .function = is_collective ? operation->object : operation->begin.function,
                         .comm = operation->comm,
                         .tag = is_collective ? (int64_t)operation->ordinal : 0,
                         .bytes = operation_payload(operation),
                         .sent = operation->sent,
                         .received = operation->received,
                         .site = operation->begin.site};
    return true;
}

void relations_link_of_wait(const struct trace *trace, const struct wait *wait, union link *link)
{
    const struct thread *threads = trace->threads.items;
    *link = (union link){.start = wait->from,
                         .end = wait->to,
                         .kind = LINK_WAIT,
                         .thread = wait->thread,
                         .peer_thread = wait->cause,
                         .rank = threads[wait->thread].rank,
                         .peer = threads[wait->cause].rank,
                         .function = wait->function,
                         .tag = wait->kind,
                         .bytes = wait->amount,
                         .site = wait->site,
                         .peer_site = wait->cause_site};
}

static void take_operation(void *context, const struct operation *operation)
{
    const struct gathering *gathering = context;
    union link link;
    if (relations_link_of(gathering->trace, operation, &link))
        links_add(gathering->operations, &link);
}

static void take_wait(void *context, const struct wait *wait)
{
    const struct gathering *gathering = context;
    union link link;
    relations_link_of_wait(gathering->trace, wait, &link);
    links_add(gathering->waits, &link);
}

static void add_step(const struct trace *trace, struct links *path, union link step)
{
    step.rank = trace->threads.items[step.thread].rank;
    links_add(path, &step);
}

/* Back from the end, the path stays on a thread until that has waited, and then goes to the cause.
 */
static void follow_path(const struct trace *trace, const struct links *waits,
                        const struct waits *result, struct links *path)
{
    union link step = {
        .end = result->critical_end, .kind = LINK_STEP, .thread = result->critical_thread};
    int64_t first = result->critical_end - result->critical_time;
    link_list list = {0};
    for (size_t page = waits->pages.count; page-- > 0;) {
        links_read(waits, &waits->pages.items[page], &list);
        for (size_t i = list.count; i-- > 0;) {
            const union link *wait = &list.items[i];
            if (wait->thread != step.thread || wait->end > step.end || wait->end <= first)
                continue;
            step.start = wait->end;
            step.peer_thread = wait->peer_thread;
            add_step(trace, path, step);
            step.thread = wait->peer_thread;
            step.end = wait->end;
        }
    }
    step.start = first;
    step.peer_thread = -1;
    if (step.start < step.end)
        add_step(trace, path, step);
    links_flush(path);
    free(list.items);
}

void relations_check_file(struct trace *trace, const struct link_file *file)
{
    if (file->error != 0 && trace->team->index == 0)
        trace_note(trace, NOTE_INCOMPLETE,
                   "messages, collectives or the critical path are missing from the charts: cannot "
                   "write a temporary file (%s); free some space, or set TMPDIR",
                   strerror(file->error));
}

struct summary relations_find(struct trace *trace, const struct selection *whole,
                              struct links *operations, struct links *waits, struct links *path)
{
    struct gathering gathering = {trace, operations, waits};
    struct summary summary = summary_observe(
        trace, whole,
        (struct waits_extras){true, .observer = {&gathering, NULL, take_operation, take_wait}},
        NULL);
    links_flush(operations);
    links_flush(waits);
    follow_path(trace, waits, &summary.waits, path);
    relations_check_file(trace, operations->file);
    return summary;
}
