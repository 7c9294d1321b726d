/* Tells apart what the job could not record, what it dropped on purpose, and what was damaged
 * afterwards. */
#include "analyzer/model/definitions.h"
#include "analyzer/model/rank_set.h"

#include <inttypes.h>

/* What is wrong with the blocks of one process. */
struct shortfall {
    bool overwritten; /* the first blocks of a thread are gone, as in a ring buffer */
    bool holes, cut_short;
};

void integrity_note_block(struct trace *trace, const struct stf_reader *reader)
{
    const struct stf_block *block = reader->block;
    const char *path = trace->archive->files.items[block->file].path;
    /* Had the chunk been checked at the start, it would be a hole in its process's data. */
    if (block->unchecked && block->header.id.rank < trace->processes.count)
        __atomic_store_n(&trace->processes.items[block->header.id.rank].whole, false,
                         __ATOMIC_RELAXED);
    if (block->live && trace->archive->files.items[block->file].content != NULL)
        trace_note(trace, NOTE_REMARK, "the newest events of rank %u cannot be read from this host",
                   block->header.id.rank);
    else if (reader->status == STF_DAMAGED)
        trace_note(trace, NOTE_DAMAGE,
                   "%s is damaged: the block at byte %" PRIu64 " (rank %u) cannot be decoded whole",
                   path, block->offset, block->header.id.rank);
    else
        trace_note(trace, NOTE_DAMAGE, "%s %s", path, stf_status_text(reader->status));
}

static void check_stream(struct block_numbers numbers, size_t count, uint64_t written,
                         bool is_events, struct shortfall *shortfall)
{
    if (count == 0)
        return;
    uint64_t end = (uint64_t)numbers.last + 1;
    shortfall->overwritten |= numbers.first > 0 && is_events;
    shortfall->holes |= end - numbers.first != count || (numbers.first > 0 && !is_events);
    shortfall->cut_short |= written > end;
}

static struct shortfall check_process(const struct process *process)
{
    struct shortfall shortfall = {.holes = !process->whole || process->block_count == 0,
                                  .cut_short =
                                      process->blocks_written == 0 && !process->has_live_blocks};
    check_stream(process->numbers, process->block_count, process->blocks_written, false,
                 &shortfall);
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        check_stream(thread->numbers, thread->block_count, thread->blocks_written, true,
                     &shortfall);
    }
    return shortfall;
}

static void note_ranks(struct trace *trace, enum note_level level, const struct rank_set *ranks,
                       const char *problem)
{
    if (ranks->count > 0)
        trace_note(trace, level, "%s is %s: %s %s", trace->path,
                   level == NOTE_DAMAGE ? "damaged, or a file of it is missing" : "incomplete",
                   problem, rank_set_text(ranks).text);
}

/* Returns whether any process reported a loss. */
static bool note_losses(struct trace *trace)
{
    struct vt_map seen = {0};
    bool any = false;
    for (size_t rank = 0; rank < trace->processes.count && seen.count < 8; rank++) {
        const char *cause = trace->processes.items[rank].loss;
        if (*cause == '\0' || vt_map_find(&seen, (uintptr_t)cause) != NULL ||
            !vt_map_put_number(&seen, (uintptr_t)cause, 1))
            continue;
        struct rank_set ranks = {0};
        for (size_t other = rank; other < trace->processes.count; other++) {
            if (trace->processes.items[other].loss == cause)
                rank_set_add(&ranks, (uint32_t)other);
        }
        trace_note(trace, NOTE_INCOMPLETE, "%s is incomplete: %s lost events: %s", trace->path,
                   rank_set_text(&ranks).text, cause);
        any = true;
    }
    vt_map_clear(&seen);
    if (trace->archive->index.incomplete && !any)
        trace_note(trace, NOTE_INCOMPLETE, "%s is incomplete: some process could not write",
                   trace->path);
    return any || trace->archive->index.incomplete;
}

/* Whether a stream has blocks after the one that `id` names. */
static bool is_followed(const struct trace *trace, const struct stf_block_id *id)
{
    const struct thread *thread =
        id->rank < trace->processes.count ? trace_find_thread(trace, id->rank, id->stream) : NULL;
    return thread != NULL && thread->numbers.last > id->number;
}

/* A write that failed leaves part of a chunk, and so does a kill before the header was out. */
static bool is_explained(const struct trace *trace, const struct stf_flaw *flaw, bool write_failed,
                         bool blocks_missing)
{
    if (!flaw->torn)
        return flaw->in_index && write_failed; /* what it lists was cut off for a quota */
    if (flaw->identified)
        return write_failed && !is_followed(trace, &flaw->id);
    return write_failed || (trace->archive->live_ranks.count > 0 && !blocks_missing);
}

static void note_flaw(struct trace *trace, const struct stf_flaw *flaw)
{
    const char *path = trace->archive->files.items[flaw->file].path;
    if (flaw->error != 0)
        trace_note(trace, NOTE_DAMAGE, "cannot read %s: %s", path, strerror(flaw->error));
    else if (flaw->status != STF_DAMAGED)
        trace_note(trace, NOTE_DAMAGE, "%s %s", path, stf_status_text(flaw->status));
    else if (flaw->identified)
        trace_note(trace, NOTE_DAMAGE,
                   "%s is damaged: the chunk at byte %" PRIu64
                   " (rank %u) is cut short or fails its checksum",
                   path, flaw->offset, flaw->id.rank);
    else if (flaw->in_index)
        trace_note(trace, NOTE_DAMAGE, "%s is damaged: the block index at byte %" PRIu64 " %s",
                   path, flaw->offset, flaw->torn ? "is broken" : "differs from the chunks");
    else if (flaw->file == 0 && flaw->offset == 0)
        trace_note(trace, NOTE_DAMAGE, "%s is damaged: its index is broken", path);
    else
        trace_note(trace, NOTE_DAMAGE, "%s is damaged: there is no valid frame at byte %" PRIu64,
                   path, flaw->offset);
}

void integrity_assess(struct trace *trace, bool is_running)
{
    const struct stf_archive *archive = trace->archive;
    for (size_t i = 0; i < archive->live_ranks.count; i++) {
        if (archive->live_ranks.items[i] < trace->processes.count)
            trace->processes.items[archive->live_ranks.items[i]].has_live_blocks = true;
    }
    struct rank_set absent = {0}, holes = {0}, cut_short = {0}, overwritten = {0};
    bool died = false, vanished = false;
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        struct process *process = &trace->processes.items[rank];
        struct shortfall shortfall = check_process(process);
        bool is_absent = process->block_count == 0 && process->thread_count == 0;
        struct rank_set *set = is_absent               ? &absent
                               : shortfall.holes       ? &holes
                               : shortfall.cut_short   ? &cut_short
                               : shortfall.overwritten ? &overwritten
                                                       : NULL;
        if (set != NULL)
            rank_set_add(set, rank);
        process->whole = set == NULL && *process->loss == '\0';
        died |= !is_absent && !process->finalized;
        vanished |= !process->finalized && !process->ended;
    }

    bool write_failed = note_losses(trace);
    for (size_t i = 0; i < archive->flaws.count; i++) {
        const struct stf_flaw *flaw = &archive->flaws.items[i];
        if (!is_explained(trace, flaw, write_failed, holes.count + cut_short.count > 0))
            note_flaw(trace, flaw);
    }
    enum note_level level = write_failed ? NOTE_INCOMPLETE : NOTE_DAMAGE;
    note_ranks(trace, died ? NOTE_INCOMPLETE : level, &absent, "there is no data of");
    note_ranks(trace, level, &holes, "blocks are lost in the data of");
    /* A copy may be older than a rank's first block. */
    bool may_lag = trace_property(trace, "live-copy") != NULL;
    note_ranks(trace, may_lag ? NOTE_INCOMPLETE : level, &cut_short,
               "the end is missing from the data of");
    note_ranks(trace, NOTE_INCOMPLETE, &overwritten, "it holds only the latest events of");
    if (may_lag && vanished && !is_running)
        trace_note(trace, NOTE_REMARK,
                   "the folder of %s could not be mapped; if veritrace-copy-live was killed with "
                   "the ranks, their last events may be missing",
                   trace->path);
    if (trace->filtered)
        trace_note(trace, NOTE_REMARK, "%s was recorded with a filter: %s", trace->path,
                   trace_property(trace, "filtered"));
}
