#include "analyzer/model/ending.h"

#include "analyzer/model/rank_set.h"
#include "util/must.h"

#include <inttypes.h>
#include <signal.h>

enum {
    MOST_FATES = 6
};

/* In the order of how much they tell: a launcher terminates the others once one rank fails. */
enum fate {
    CRASHED,
    ABORTED,
    STOPPED,
    LEFT_EARLY,
    TERMINATED,
    VANISHED,
    RUNNING,
    UNRECORDED,
    FINE
};

static enum fate fate_of(const struct trace *trace, const struct process *process)
{
    if (process->ended && process->how == STF_END_SIGNALLED)
        return process->code == SIGTERM ? TERMINATED : CRASHED;
    if (process->ended && process->how != STF_END_EXITED)
        return process->how == STF_END_ABORTED ? ABORTED : STOPPED;
    if (process->finalized)
        return FINE;
    if (process->ended)
        return trace_property(trace, "mpi") != NULL ? LEFT_EARLY : FINE;
    if (process->life != PROCESS_GONE)
        return RUNNING;
    return process->has_live_blocks ? VANISHED : UNRECORDED;
}

bool ending_is_normal(const struct trace *trace, const struct process *process)
{
    return fate_of(trace, process) == FINE;
}

bool ending_all_normal(const struct trace *trace)
{
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        if (!ending_is_normal(trace, &trace->processes.items[rank]))
            return false;
    }
    return true;
}

static bool has_last_events(const struct process *process, const struct thread *thread)
{
    return *process->loss == '\0' && !thread->ends_paused &&
           !(process->paused && process->statistics.count > 0) &&
           thread->numbers.last + 1 >= thread->blocks_written;
}

void ending_extend_times(struct trace *trace)
{
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        struct process *process = &trace->processes.items[rank];
        enum fate fate = fate_of(trace, process);
        struct thread *thread = process->threads;
        if (process->finalized || fate == FINE || fate == UNRECORDED ||
            process->thread_count == 0 || thread->role != STF_ROLE_THREAD ||
            !has_last_events(process, thread))
            continue;
        if (fate == VANISHED)
            process->last = trace->duration;
        thread->last = process->last;
    }
}

static const char *signal_name(int64_t number)
{
    static const char *const names[] = {
        [SIGHUP] = " (SIGHUP)",   [SIGINT] = " (SIGINT)",   [SIGQUIT] = " (SIGQUIT)",
        [SIGILL] = " (SIGILL)",   [SIGABRT] = " (SIGABRT)", [SIGBUS] = " (SIGBUS)",
        [SIGFPE] = " (SIGFPE)",   [SIGSEGV] = " (SIGSEGV)", [SIGPIPE] = " (SIGPIPE)",
        [SIGALRM] = " (SIGALRM)", [SIGTERM] = " (SIGTERM)", [SIGXCPU] = " (SIGXCPU)"};
    bool known = number > 0 && (size_t)number < VT_COUNT_OF(names) && names[number] != NULL;
    return known ? names[number] : "";
}

static void print_fate(FILE *out, enum fate fate, int64_t code, size_t ranks)
{
    const char *was = ranks == 1 ? "was" : "were";
    if (fate == CRASHED || fate == TERMINATED)
        fprintf(out, "got signal %" PRId64 "%s", code, signal_name(code));
    else if (fate == ABORTED)
        fprintf(out, "called MPI_Abort with code %" PRId64, code);
    else if (fate == STOPPED)
        fprintf(out, "%s stopped by VeriTrace%s", was,
                code == STF_STOPPED_BY_FILE    ? " because of the stop file"
                : code == STF_STOPPED_AS_STUCK ? " because all ranks were stuck"
                                               : "");
    else if (fate == LEFT_EARLY)
        fprintf(out, "exited with status %" PRId64 " before MPI_Finalize", code);
    else if (fate == VANISHED)
        fprintf(out, "%s killed", was);
    else if (fate == RUNNING)
        fprintf(out, "%s still running", ranks == 1 ? "is" : "are");
    else if (fate == UNRECORDED)
        fputs("left no record of an end", out);
    else if (code != 0)
        fprintf(out, "exited with status %" PRId64, code);
    else
        fputs("ended normally", out);
}

char *ending_describe_one(const struct trace *trace, const struct process *process)
{
    struct must_text text;
    must_text_begin(&text);
    print_fate(text.out, fate_of(trace, process), process->code, 1);
    return must_text_end(&text);
}

struct fate_group {
    enum fate fate;
    int64_t code;
    struct rank_set ranks;
};

static int compare_groups(const void *left, const void *right)
{
    const struct fate_group *a = left;
    const struct fate_group *b = right;
    return a->fate != b->fate ? COMPARE(a->fate, b->fate) : COMPARE(b->code, a->code);
}

char *ending_describe(const struct trace *trace)
{
    VT_ARRAY(struct fate_group) groups = {0};
    struct vt_map positions = {0};
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        const struct process *process = &trace->processes.items[rank];
        struct fate_group fresh = {.fate = fate_of(trace, process), .code = process->code};
        uint64_t key = (uint64_t)fresh.code << 8 | fresh.fate;
        rank_set_add(&MUST_FIND(&groups, &positions, key, fresh)->ranks, rank);
    }
    SORT_ARRAY(&groups, compare_groups);
    struct must_text text;
    must_text_begin(&text);
    bool plain = groups.count == 1 && groups.items[0].fate == FINE && groups.items[0].code == 0;
    if (plain)
        fputs("normally", text.out);
    for (size_t i = 0; !plain && i < MIN(groups.count, MOST_FATES); i++) {
        const struct fate_group *group = &groups.items[i];
        fprintf(text.out, "%s%s ", i > 0 ? "; " : "", rank_set_text(&group->ranks).text);
        print_fate(text.out, group->fate, group->code, group->ranks.count);
    }
    if (groups.count > MOST_FATES)
        fputs("; and other ranks in other ways", text.out);
    vt_map_clear(&positions);
    free(groups.items);
    return must_text_end(&text);
}
