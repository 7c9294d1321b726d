#include "analyzer/model/running.h"

#include "analyzer/model/asking.h"
#include "analyzer/model/rank_set.h"
#include "stf/names.h"
#include "stf/question.h"
#include "util/clock.h"
#include "util/maps.h"
#include "util/must.h"
#include "util/process_state.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MINUTE INT64_C(60000000000)

enum {
    CLOCK_MARGIN_NS = 2000000
};

bool running_holds_lock(const struct trace *trace)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = STF_IN_USE_BYTE, .l_len = 1};
    int descriptor = open(trace->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_held = fcntl(descriptor, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
    if (descriptor >= 0)
        close(descriptor);
    return is_held;
}

struct search {
    const struct vt_map *live_files; /* by inode */
    bool has_mappings, has_live_file;
};

static bool pass_other_file(const struct vt_mapping *mapping, void *context)
{
    struct search *search = context;
    search->has_mappings = true;
    search->has_live_file = mapping->permissions[3] == 's' && mapping->inode != 0 &&
                            vt_map_find(search->live_files, mapping->inode) != NULL;
    return !search->has_live_file;
}

/* Its id may have gone to another process since, and the trace may be a copy. */
static enum process_life local_life(pid_t pid, const struct vt_map *live_files, bool holds_lock)
{
    enum vt_process_state state = pid > 0 ? vt_process_state(pid) : VT_PROCESS_GONE;
    struct search search = {live_files, false, false};
    if (state != VT_PROCESS_GONE)
        vt_maps_visit(pid, pass_other_file, &search);
    if (state == VT_PROCESS_GONE || !(search.has_mappings ? search.has_live_file : holds_lock))
        return PROCESS_GONE;
    return state == VT_PROCESS_STOPPED ? PROCESS_STOPPED : PROCESS_ALIVE;
}

static bool has_ended(const struct process *process)
{
    return process->ended || process->finalized;
}

static void find_lives(const struct trace *trace, bool trusts_host, struct running *running)
{
    struct vt_map live_files = {0};
    for (size_t i = 0; i < trace->archive->files.count; i++) {
        const char *path = trace->archive->files.items[i].path;
        struct stat status;
        if (stf_name_live_node(path) >= 0 && stat(path, &status) == 0 && status.st_ino != 0)
            must(vt_map_put_number(&live_files, status.st_ino, 1));
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (size_t rank = 0; rank < running->ranks; rank++) {
        const struct process *process = &trace->processes.items[rank];
        bool is_local = trusts_host && strcmp(process->host, host) == 0;
        running->lives[rank] =
            has_ended(process) ? PROCESS_GONE
            : is_local         ? local_life((pid_t)process->pid, &live_files, running->holds_lock)
                               : PROCESS_SILENT;
    }
    vt_map_clear(&live_files);
}

static size_t count_lives(const struct running *running, enum process_life life)
{
    size_t count = 0;
    for (size_t rank = 0; rank < running->ranks; rank++)
        count += running->lives[rank] == life;
    return count;
}

/* Locks may be local to each node, so a job that was heard of lately is asked too. */
bool running_detect(const struct trace *trace, bool with_stacks, struct running *running)
{
    size_t ranks = trace->processes.count;
    *running = (struct running){.lives = must_allocate(ranks, sizeof *running->lives),
                                .ranks = ranks,
                                .holds_lock = running_holds_lock(trace)};
    find_lives(trace, true, running);
    /* Rank 0 holds the lock. A container can have the host's name, and other process ids. */
    if (running->holds_lock && ranks > 0 && !has_ended(trace->processes.items) &&
        count_lives(running, PROCESS_GONE) == ranks)
        find_lives(trace, false, running);
    int64_t age = vt_clock_ns(CLOCK_REALTIME) - trace->realtime_ns - trace->duration;
    bool is_fresh = age > -MINUTE && age < MINUTE + trace->duration / 8;
    bool has_live_file = trace->archive->live_ranks.count > 0 || trace_property(trace, "live-file");
    size_t silent = count_lives(running, PROCESS_SILENT);
    if (count_lives(running, PROCESS_GONE) + silent < ranks ||
        (silent > 0 && (running->holds_lock || (has_live_file && (is_fresh || with_stacks)))))
        return true;
    running_release(running);
    return false;
}

void running_copy(const struct trace *trace, bool with_stacks, struct running *running)
{
    if (with_stacks || count_lives(running, PROCESS_SILENT) > 0)
        asking_collect(trace, with_stacks, running);
    running->realtime_ns = vt_clock_ns(CLOCK_REALTIME);
    struct vt_map answered = {0};
    for (size_t i = 0; i < running->snapshot.count; i++)
        must(vt_map_put_number(&answered,
                               (uint64_t)stf_name_live_node(running->snapshot.items[i].path), 1));
    for (size_t i = 0; i < trace->archive->files.count; i++) {
        const char *path = trace->archive->files.items[i].path;
        int64_t node = stf_name_live_node(path);
        if (node >= 0 && vt_map_find(&answered, (uint64_t)node) == NULL)
            asking_add_copy(&running->snapshot, path, path);
    }
    vt_map_clear(&answered);
}

/* Chunks that were written after an answer may not be visible yet. */
void running_drop_detached_blocks(struct stf_archive *archive)
{
    struct stf_block *blocks = archive->blocks.items;
    size_t kept = 0;
    for (size_t first = 0, count; first < archive->blocks.count; first += count) {
        count = stf_archive_stream_length(archive, first);
        const struct stf_block *last = &blocks[first + count - 1];
        bool is_detached = count > 1 && last->live && !last[-1].live &&
                           last->header.id.number > last[-1].header.id.number + 1;
        memmove(&blocks[kept], &blocks[first], count * sizeof *blocks);
        kept += count - is_detached;
        blocks[kept - 1].lacks_sequel = is_detached;
    }
    archive->blocks.count = kept;
}

static int64_t time_of(const struct process *process, uint64_t ticks)
{
    size_t segment = 0;
    return timebase_time(process->timebase, &segment, ticks);
}

/* Returns the time of the earliest answer, or INT64_MAX. */
static int64_t take_answers(struct trace *trace, bool *has_answered)
{
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < trace->thread_statuses.count; i++) {
        struct thread_status *answer = &trace->thread_statuses.items[i];
        const struct process *witness = &trace->processes.items[answer->witness];
        struct process *process = &trace->processes.items[answer->rank];
        answer->site = trace_global_id(witness, STF_SITE, answer->site);
        answer->time = time_of(witness, (uint64_t)answer->time);
        if (answer->tid == 0) {
            has_answered[answer->rank] = true;
            process->life = PROCESS_ALIVE;
            earliest = MIN(earliest, answer->time);
        } else if (answer->activity >= STF_PROCESS_STOPPED && !has_answered[answer->rank]) {
            process->life = answer->activity == STF_PROCESS_DEAD ? PROCESS_GONE : PROCESS_STOPPED;
        }
    }
    return earliest;
}

static void cut_at(struct trace *trace, int64_t time)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        if (thread->block_count > 0 && thread->blocks[thread->block_count - 1].lacks_sequel)
            time = MIN(time, thread->last);
    }
    trace->cut = trace->duration = MAX(time, 0);
    for (struct thread *thread = trace->threads.items;
         thread < trace->threads.items + trace->threads.count; thread++) {
        thread->first = MIN(thread->first, trace->cut);
        thread->last = MIN(thread->last, trace->cut);
    }
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        struct process *process = &trace->processes.items[rank];
        process->last = process->life == PROCESS_GONE ? MIN(process->last, trace->cut) : trace->cut;
    }
}

void running_settle(struct trace *trace, const struct running *running)
{
    size_t count = trace->processes.count;
    bool *has_answered = must_allocate(count, sizeof *has_answered);
    for (size_t rank = 0; rank < MIN(count, running->ranks); rank++)
        trace->processes.items[rank].life = running->lives[rank];
    int64_t earliest = take_answers(trace, has_answered);
    bool has_signs_of_life =
        running->holds_lock || earliest < INT64_MAX ||
        count_lives(running, PROCESS_ALIVE) + count_lives(running, PROCESS_STOPPED) > 0;
    struct rank_set silent = {0};
    for (uint32_t rank = 0; rank < count; rank++) {
        struct process *process = &trace->processes.items[rank];
        if (has_ended(process) || !has_signs_of_life)
            process->life = PROCESS_GONE;
        else if (process->life == PROCESS_SILENT && running->question == 0)
            process->life = PROCESS_ALIVE;
        else if (process->life == PROCESS_SILENT)
            rank_set_add(&silent, rank);
        trace->is_running |= process->life != PROCESS_GONE;
    }
    free(has_answered);
    if (!trace->is_running)
        return;
    cut_at(trace, earliest < INT64_MAX
                      ? earliest
                      : running->realtime_ns - trace->realtime_ns - CLOCK_MARGIN_NS);
    bool is_for_status = running->question & STF_ASKS_FOR_STACKS;
    if (!is_for_status)
        trace_note(trace, NOTE_REMARK, "the job is still running; this is %s up to %.3f s",
                   trace->path, (double)trace->cut * 1e-9);
    if (silent.count > 0 && !is_for_status)
        trace_note(trace, NOTE_REMARK, "%s did not answer, and may have later events",
                   rank_set_text(&silent).text);
    if (running->why_not_asked != NULL)
        trace_note(trace, NOTE_REMARK,
                   "the job cannot be asked, so stacks and the newest events of other hosts are "
                   "missing: %s",
                   running->why_not_asked);
}

void running_release(struct running *running)
{
    for (size_t i = 0; i < running->snapshot.count; i++) {
        free(running->snapshot.items[i].path);
        free(running->snapshot.items[i].content);
    }
    free(running->snapshot.items);
    free(running->lives);
    free(running->why_not_asked);
}
