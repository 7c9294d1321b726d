/* Gives each process a rank and a clock: in a trace of their own, or in that of the same run. */
#include "analyzer/export/components.h"
#include "analyzer/export/extend.h"
#include "analyzer/import/rocprof.h"
#include "util/failure.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    SECOND = 1000000000
};

struct span {
    int64_t first, last;
};

static void widen(struct span *span, int64_t start, int64_t end)
{
    span->first = MIN(span->first, start);
    span->last = MAX(span->last, end);
}

static struct span span_of(const struct rocprof_process *process)
{
    struct span span = {INT64_MAX, 0};
    for (size_t i = 0; i < process->works.count; i++)
        widen(&span, process->works.items[i].start, process->works.items[i].end);
    for (size_t i = 0; i < process->ranges.count; i++)
        widen(&span, process->ranges.items[i].start, process->ranges.items[i].end);
    for (size_t i = 0; i < process->samples.count; i++)
        widen(&span, process->samples.items[i].time, process->samples.items[i].time);
    return span.first <= span.last ? span : (struct span){0, 0};
}

/* Hosts count from their own boot, so all that can be done is to start them together. */
static int64_t first_time_on(const struct rocprof *import, const char *host)
{
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < import->processes.count; i++) {
        const struct rocprof_process *process = import->processes.items[i];
        if (process->host == host && process->origin != 0)
            first = MIN(first, process->origin);
    }
    return first == INT64_MAX ? 0 : first;
}

static bool write_alone(struct rocprof *import, char **error)
{
    struct builder builder;
    if (!builder_open(&builder, import->request->output, (uint32_t)import->processes.count, error))
        return false;
    for (size_t i = 0; i < import->processes.count; i++)
        import->processes.items[i]->origin = span_of(import->processes.items[i]).first;
    for (uint32_t rank = 0; rank < import->processes.count; rank++) {
        struct rocprof_process *process = import->processes.items[rank];
        process->rank = rank;
        process->origin = first_time_on(import, process->host);
        process->tick_ns = 1;
        STF_WRITE(builder.writer, rank, 0, STF_PROCESS, 0, process->host, process->pid,
                  (int64_t)import->processes.count, (int64_t)vt_hash_text(0, process->host));
        for (int64_t ticks = -SECOND; ticks <= 0; ticks += SECOND)
            STF_WRITE(builder.writer, rank, 0, STF_CLOCK, 0, NULL, ticks, process->origin + ticks,
                      ticks);
        char *property = must_format("program=%s", process->program);
        if (*process->program != '\0')
            STF_WRITE(builder.writer, rank, 0, STF_PROPERTY, 0, property, 0);
        free(property);
        uint32_t stream = 1;
        rocprof_write(import, process, &builder, &stream);
        builder_end_process(&builder, rank, MAX(span_of(process).last - process->origin, 0));
    }
    return builder_close(&builder, error);
}

static bool same_host(const char *left, const char *right)
{
    size_t length = strcspn(left, ".");
    return length == strcspn(right, ".") && strncmp(left, right, length) == 0;
}

/* rocprofv3 writes into a folder that is named after the host. */
static bool ran_on(const struct rocprof_process *process, const char *host)
{
    const char *end = basename(process->path);
    const char *start = end > process->path ? end - 1 : end;
    while (start > process->path && start[-1] != '/')
        start--;
    char *folder = must_format("%.*s", (int)MAX(end - start - 1, 0), start);
    bool same = same_host(*process->host ? process->host : folder, host);
    free(folder);
    return same;
}

static bool find_rank(const struct rocprof *import, struct rocprof_process *process,
                      const struct trace *trace, char **error)
{
    int64_t wanted = import->request->rank;
    if (wanted >= (int64_t)trace->processes.count)
        return vt_fail(error, "--rank is %" PRId64 ", but %s has %zu ranks", wanted, trace->path,
                       trace->processes.count);
    size_t found = wanted >= 0 || trace->processes.count == 1;
    process->rank = (uint32_t)MAX(wanted, 0);
    for (int by_host = 1; by_host >= 0 && found == 0; by_host--) {
        for (uint32_t rank = 0; rank < trace->processes.count && process->pid != 0; rank++) {
            const struct process *traced = &trace->processes.items[rank];
            if (traced->pid == process->pid && (!by_host || ran_on(process, traced->host))) {
                process->rank = rank;
                found++;
            }
        }
    }
    if (found == 1 && trace->processes.items[process->rank].block_count == 0)
        return vt_fail(error, "rank %u left nothing in %s, so its clock is not known",
                       process->rank, trace->path);
    if (found == 1)
        return true;
    if (process->pid == 0)
        return vt_fail(error, "%s does not tell which process it is from; give --rank",
                       process->path);
    return vt_fail(error,
                   "%s is from process %" PRId64 ", and %s rank of %s has that id; give --rank",
                   process->path, process->pid, found ? "more than one" : "no", trace->path);
}

static bool set_clock(const struct rocprof *import, struct rocprof_process *process,
                      const struct trace *trace, char **error)
{
    const struct process *traced = &trace->processes.items[process->rank];
    const struct timebase *timebase = traced->timebase;
    size_t segment = 0;
    int64_t first_time = timebase_time(timebase, &segment, timebase->first.ticks);
    int64_t began = traced->last;
    for (uint32_t i = 0; i < traced->thread_count; i++)
        began = MIN(began, traced->threads[i].first);
    struct span span = span_of(process);
    process->tick_ns = timebase->tick_ns;
    process->origin_ticks = (int64_t)timebase->first.ticks;
    process->origin = import->request->aligns_starts
                          ? span.first - (began - first_time)
                          : timebase->first.monotonic_ns + traced->suspended_ns;
    int64_t early = began - (first_time + span.last - process->origin);
    int64_t late = first_time + span.first - process->origin - traced->last;
    if (MAX(early, late) <= SECOND || span.last == 0)
        return true;
    return vt_fail(error,
                   "%s lies %.1f s %s rank %u of %s ran, so it is from another run or host; "
                   "--align start adds it all the same",
                   process->path, (double)MAX(early, late) * 1e-9, early > 0 ? "before" : "after",
                   process->rank, trace->path);
}

/* VeriTrace records ROCTx itself, and on the right threads. */
static void drop_known_markers(struct rocprof *import, struct rocprof_process *process,
                               const struct trace *trace)
{
    if (!trace_rank_has_class(trace, process->rank, "ROCTx"))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < process->ranges.count; i++) {
        if (strcmp(process->ranges.items[i].class_name, "ROCTx") != 0)
            process->ranges.items[kept++] = process->ranges.items[i];
    }
    if (kept < process->ranges.count)
        rocprof_note(import, "%zu markers are left out, as rank %u has its ROCTx ranges already",
                     process->ranges.count - kept, process->rank);
    process->ranges.count = kept;
}

static bool write_additions(struct rocprof *import, struct trace *trace, const char *path,
                            char **error)
{
    struct builder builder;
    if (!builder_open(&builder, path, (uint32_t)trace->processes.count, error))
        return false;
    uint32_t *streams = must_allocate(trace->processes.count, sizeof *streams);
    for (size_t i = 0; i < import->processes.count; i++) {
        uint32_t rank = import->processes.items[i]->rank;
        struct extend_room room = extend_room(trace, rank);
        streams[rank] = room.first_stream;
        builder.first_id = MAX(builder.first_id, room.first_id);
    }
    for (size_t i = 0; i < import->processes.count; i++) {
        struct rocprof_process *process = import->processes.items[i];
        drop_known_markers(import, process, trace);
        rocprof_write(import, process, &builder, &streams[process->rank]);
    }
    free(streams);
    return builder_close(&builder, error);
}

static bool write_into(struct rocprof *import, struct trace *trace, char **error)
{
    const char *output = import->request->output;
    if (components_hold(trace->archive, output))
        return vt_fail(error, "%s belongs to the trace that is being read; choose another name",
                       output);
    for (size_t i = 0; i < import->processes.count && *error == NULL; i++) {
        find_rank(import, import->processes.items[i], trace, error);
        if (*error == NULL)
            set_clock(import, import->processes.items[i], trace, error);
    }
    if (*error != NULL)
        return false;
    char *path = must_format("%s-%d.additions", output, (int)getpid());
    write_additions(import, trace, path, error);
    struct stf_archive *additions = *error == NULL ? stf_archive_open(path, error) : NULL;
    if (additions != NULL) {
        extend_trace(trace, additions, output, error);
        stf_archive_close(additions);
    }
    unlink(path);
    free(path);
    return *error == NULL;
}

bool rocprof_write_trace(struct rocprof *import, char **error)
{
    if (import->request->into == NULL)
        return write_alone(import, error);
    struct trace *trace = trace_open(import->request->into, error);
    if (trace == NULL)
        return false;
    trace->report_progress = import->request->report_progress;
    write_into(import, trace, error);
    for (size_t i = 0; i < trace->notes.count; i++)
        import->request->note(trace->notes.items[i].text);
    trace_close(trace);
    return *error == NULL;
}
