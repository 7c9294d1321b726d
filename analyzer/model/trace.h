/* An open trace: its definitions, unified over all processes, and its threads.
 * analyzer/model/cursor.h reads one thread's events and analyzer/replay/replay.h those of all.
 *
 * Times are nanoseconds since the trace's first event. Ranks are world ranks. Ids are positions in
 * the arrays of struct trace, and 0 stands for "unknown". Strings are never NULL, and equal
 * strings have equal addresses. Running out of memory ends the process. */
#ifndef VT_ANALYZER_MODEL_TRACE_H
#define VT_ANALYZER_MODEL_TRACE_H

#include "analyzer/model/timebase.h"
#include "stf/archive.h"
#include "stf/records.h"
#include "stf/statistics.h"
#include "util/compiler.h"
#include "util/map.h"

#include <pthread.h>
#include <string.h>

enum {
    FUNCTION_USER_CODE = 1, /* where a thread is when it is in nothing else */
    RANK_OUTSIDE = -4       /* a peer that is not in the trace, such as a spawned one */
};

struct function {
    const char *name, *class_name, *domain;
    int64_t flags;
    bool is_mpi;    /* or of OpenSHMEM */
    bool throttled; /* some process stopped recording it */
};

/* Such a call can be part of a run of failed polls, but waits for nothing. */
static inline bool function_reads_clock(const struct function *function)
{
    return (function->flags & STF_READS_CLOCK) != 0;
}

static inline bool function_is_shmem(const struct function *function)
{
    return strcmp(function->class_name, STF_SHMEM_CLASS) == 0;
}

/* Whether it belongs to the host's side of CUDA or HIP. */
static inline bool function_calls_gpu(const struct function *function)
{
    return strncmp(function->class_name, "CUDA", 4) == 0 ||
           strncmp(function->class_name, "HIP", 3) == 0;
}

enum __attribute__((packed)) site_owner {
    SITE_PROGRAM,
    SITE_LIBRARY,
    SITE_SKIPPED /* by the user */
};

/* The innermost level of a call path. */
struct site {
    uint32_t caller; /* an earlier site; always 0 unless the trace was opened with its paths */
    uint32_t place;  /* the site of the same code that has no caller */
    uint32_t own;    /* it or one of its callers; see analyzer/model/own_levels.h */
    enum site_owner owner;
    bool ambiguous; /* its caller has another site in the same routine */
    const char *function, *file, *module;
    const char *build_id; /* of the module, or NULL */
    int64_t line, offset;
    const char *routine;        /* `function` without types, or empty */
    const char *location;       /* "file:line", else "function (module+0xoffset)" */
    const char *short_location; /* the same without folders and C++ types */
    const char *level;          /* "function (file:line)", without folders */
    const char *short_level;    /* the same with `routine` */
};

/* A place in the code of a CPU or a GPU. What is not known is empty, line 0 or offset -1. */
struct instruction {
    const char *function; /* or kernel */
    const char *inlined;  /* the function that `file` and `line` are in, if that is another */
    const char *file, *module;
    const char *text; /* disassembled */
    int64_t line;
    int64_t offset; /* the address as the module's file has it */
    uint64_t build; /* see vt_debug_file_build() */
    bool on_gpu;
};

struct member {
    int32_t side, rank; /* in the communicator */
    uint32_t world_rank;
};

struct comm {
    const char *name; /* as its lowest member has it */
    bool is_inter;
    int64_t size;                    /* of both groups together */
    VT_ARRAY(struct member) members; /* those in the trace, by side and rank */
    uint32_t recorded_members;       /* that have events */
};

/* A window or an MPI-IO file. */
struct shared_object {
    const char *name;
    uint32_t comm;
};

struct counter {
    const char *name, *class_name, *unit, *scope;
    enum stf_counter_type type;
    enum stf_counter_display display;
    enum stf_counter_validity validity;
    enum stf_counter_target target;
};

/* Some members of a named group: that thread of each of these ranks, or STF_ANY for all. */
struct group_part {
    const char *name;
    int64_t first, last, thread;
};

struct block_numbers {
    uint32_t first, last;
};

struct thread {
    uint32_t index; /* in trace->threads */
    uint32_t rank;
    uint32_t number; /* in its process, from 0 */
    const char *name;
    int64_t tid;
    enum stf_role role;             /* a track is listed among the threads */
    int64_t device, queue;          /* of a GPU track */
    const struct stf_block *blocks; /* NULL if another process of the team reads it */
    size_t block_count;
    struct block_numbers numbers;
    uint64_t blocks_written; /* at least */
    int64_t first, last;     /* times of its events; a main thread lasts until its process dies */
    bool ends_paused;
};

/* Between parallel regions, such a thread is not in User_Code but idle. */
static inline bool thread_is_openmp_worker(const struct thread *thread)
{
    return thread->name != NULL &&
           strncmp(thread->name, STF_OPENMP_WORKER, strlen(STF_OPENMP_WORKER)) == 0;
}

/* A row of STATISTICS, with the trace's ids, world ranks and nanoseconds. */
struct statistic {
    enum stf_kind kind; /* PROFILE or TRAFFIC */
    const struct thread *thread;
    union stf_statistic is;
};

typedef VT_ARRAY(uint32_t) id_list;

enum process_life {
    PROCESS_GONE,
    PROCESS_ALIVE,
    PROCESS_STOPPED,
    PROCESS_SILENT /* its job is running, and nothing more is known */
};

/* What a thread was doing when its running job was asked. */
struct thread_status {
    uint32_t rank, witness; /* who wrote it: the rank itself, unless that is stopped or dead */
    int64_t tid;            /* 0 for the record that ends a rank's answer */
    enum stf_activity activity;
    uint32_t site;
    int64_t time;
    const char *detail;
};

struct process {
    const char *host;
    uint32_t node; /* the lowest rank on that host */
    int64_t pid;
    const struct timebase *timebase;
    struct thread *threads; /* by number */
    uint32_t thread_count;
    const struct stf_block *blocks; /* of its definitions; NULL as for a thread */
    size_t block_count;
    struct block_numbers numbers;
    uint64_t blocks_written;
    int64_t last; /* the last time at which it is known to have been alive */

    enum process_life life;
    int64_t news; /* the time of its last definition, even beyond `last` */

    bool finalized;
    bool ended;          /* false if it was killed; else `how` and `code` tell */
    enum stf_ending how; /* the most telling of its END records */
    int64_t code;

    const char *loss; /* why events are missing, or "" */
    bool has_live_blocks;
    bool whole; /* everything that it did is in the trace */

    bool paused; /* for some time it recorded nothing, on purpose */
    bool has_statistics;
    VT_ARRAY(struct statistic) statistics; /* only where the rank is read */
    struct vt_map statistic_positions;

    struct usage *usage; /* or NULL; only where the rank is read. See analyzer/model/usage.h. */

    int64_t suspended_ns; /* how far CLOCK_BOOTTIME is ahead of its monotonic clock */
    uint64_t clock, last_ticks;

    /* See trace_global_id(). Every call needs the ids that are in the arrays, by the process's own.
     */
    id_list function_ids, site_ids;
    struct vt_map ids;
};

/* A node in the tree of one process's NVTX scopes. */
struct nvtx_scope {
    uint32_t rank;
    size_t parent; /* 1 + its position, which is an earlier one; or 0 */
    const char *domain, *path, *meaning;
};

/* GPU records or PC samples that are missing. */
struct missing {
    uint32_t rank;
    int64_t count; /* 0 if it is not known */
    const char *cause;
};

typedef VT_ARRAY(struct missing) missing_list;

/* The work that a queue of a GPU had not finished when its process was last heard of. */
struct gpu_pending {
    uint32_t rank;
    uint32_t function; /* of the oldest piece */
    int64_t device, queue, count;
};

enum note_level {
    NOTE_REMARK,
    NOTE_INCOMPLETE, /* the job could not record everything */
    NOTE_DAMAGE      /* what it recorded cannot all be read */
};

struct note {
    enum note_level level;
    const char *text;
};

/* Called from any thread, one at a time, while a pass over the events runs. */
typedef void progress_report(const char *pass, double fraction);

/* `end` is outside. */
struct index_range {
    uint32_t first, end;
};

/* With a team of several processes, each knows all definitions and has the same ids, but reads the
 * events of only its own ranks. An analysis then gives its result to process 0, and an empty one to
 * the others. docs/architecture.md has the rules for such an analysis. */
struct trace {
    const char *path;
    const struct vt_team *team;
    struct index_range own_ranks, own_threads;
    struct stf_archive *archive;
    VT_ARRAY(struct process) processes; /* by rank */
    VT_ARRAY(struct thread) threads;    /* those with events, by rank and number */
    VT_ARRAY(struct function) functions;
    VT_ARRAY(struct site) sites;
    VT_ARRAY(struct comm) comms;
    VT_ARRAY(struct shared_object) windows, files;
    VT_ARRAY(const char *) properties; /* "name=value" */
    VT_ARRAY(struct group_part) groups;
    VT_ARRAY(struct counter) counters;
    VT_ARRAY(const char *) labels;            /* strings too */
    VT_ARRAY(struct nvtx_scope) nvtx_scopes;  /* by rank */
    VT_ARRAY(struct gpu_pending) gpu_pending; /* by rank */
    missing_list gpu_losses, sample_losses;   /* by rank */
    VT_ARRAY(struct instruction) instructions;
    int64_t duration;
    int64_t realtime_ns; /* at time 0 */
    bool filtered;       /* the job left events out on purpose */

    /* See analyzer/model/running.h. */
    bool is_running;
    int64_t cut; /* later events are left out; INT64_MAX unless it is running */
    uint32_t question;
    VT_ARRAY(struct thread_status) thread_statuses;

    VT_ARRAY(struct note) notes; /* passes over the events may add some */
    progress_report *report_progress;
    const struct bookmarks *bookmarks; /* by thread, or NULL; see analyzer/model/bookmarks.h */

    /* Private. */
    pthread_mutex_t lock;
    size_t settled_notes; /* the first ones, which the whole team has in this order */
    struct vt_map strings;
    struct timebases timebases;
    const char *_Atomic pass; /* the viewer makes several passes at once */
    _Atomic uint64_t blocks_read;
};

/* NULL, with a message for the caller to free in `*error`, if nothing can be read. */
struct trace *trace_open(const char *name, char **error);

struct trace_opening {
    bool with_paths;  /* a site for each call path, instead of one for each place in the code */
    bool by_index;    /* unless something seems wrong, a chunk is checked only when it is read */
    bool with_stacks; /* asks a running job what its threads are doing */
    /* Each list ends with NULL, or is NULL. */
    const char *const *skipped;       /* patterns of levels that are not the program's own */
    const char *const *debug_folders; /* where to look for the names that the job could not read */
    const struct vt_team *team;       /* or NULL */
};

struct trace *trace_open_as(const char *name, struct trace_opening how, char **error);
void trace_close(struct trace *trace);

/* The trace's own copy of `text`. Not thread-safe. */
const char *trace_intern(struct trace *trace, const char *text);

/* Adds a note unless it is there already. Thread-safe. */
void trace_note(struct trace *trace, enum note_level level, const char *format, ...)
    VT_PRINTF(3, 4);
bool trace_has_note(const struct trace *trace, enum note_level level);

/* The whole team calls it after a pass. Gives every process the new notes, in an order that does
 * not depend on who found them, and the news of ranks that are no longer `whole`. */
void trace_share_notes(struct trace *trace);

static inline bool trace_reads_rank(const struct trace *trace, uint32_t rank)
{
    return rank >= trace->own_ranks.first && rank < trace->own_ranks.end;
}

/* The value that the lowest rank gave the property, or NULL. */
const char *trace_property(const struct trace *trace, const char *name);

/* NULL if that stream has no events. */
struct thread *trace_find_thread(const struct trace *trace, uint32_t rank, int64_t stream);

/* What a process's id of a FUNCTION, SITE, COMM, WINDOW or FILE is called in the whole trace. */
uint32_t trace_mapped_id(const struct process *process, enum stf_kind kind, int64_t id);

VT_INLINE uint32_t trace_global_id(const struct process *process, enum stf_kind kind, int64_t id)
{
    const id_list *list = kind == STF_SITE ? &process->site_ids : &process->function_ids;
    if ((kind == STF_SITE || kind == STF_FUNCTION) && VT_LIKELY((uint64_t)id < list->count))
        return list->items[id];
    return trace_mapped_id(process, kind, id);
}

/* Whether the rank defines a function of that class. */
bool trace_rank_has_class(const struct trace *trace, uint32_t rank, const char *class_name);

/* The place of `rank` in a communicator, or NULL if it is no member. The process must read it. */
const struct member *trace_member(const struct trace *trace, uint32_t comm, uint32_t rank);

/* The world rank of the process that `rank` knows as `peer` in a communicator. */
int32_t trace_world_rank(const struct trace *trace, uint32_t comm, uint32_t rank, int64_t peer);

#endif
