/* The record kinds of STF and the meaning of their fields. docs/format.md explains each one.
 * Numbers and field positions are stored in traces: append, never renumber. */
#ifndef VT_STF_RECORDS_H
#define VT_STF_RECORDS_H

enum stf_trait {
    STF_TIMED = 1,     /* has a time of its own */
    STF_TEXT = 2,      /* has a text */
    STF_OPERATION = 4, /* takes the stream's next operation number */
    STF_VARYING = 8    /* only in a stored shape: it says which of its keys change */
};

/* Among the traits: the key at this position, which is below 8, changes from call to call. Each
 * record stores its difference from the shape's last one, or stores it as a size. */
#define STF_DIFF(key) (1 << 8 << (key))
#define STF_SIZE(key) (1 << 16 << (key))

/* X(name, number, traits, keys, values, fields). Other keys repeat and are stored once per block;
 * values are stored each time. `fields` names the keys, then the values. */
#define STF_RECORD_KINDS(X)                                                                     \
    X(PROCESS, 1, STF_TEXT, 3, 0, "pid world_size clock")                                       \
    X(PROPERTY, 2, STF_TEXT, 0, 0, "")                                                          \
    X(CLOCK, 3, 0, 3, 0, "ticks monotonic_ns realtime_ns")                                      \
    X(SYNC, 4, 0, 2, 0, "ticks reference_ns")                                                   \
    X(STRING, 5, STF_TEXT, 1, 0, "id")                                                          \
    X(FUNCTION, 6, STF_TEXT, 4, 0, "id class domain flags")                                     \
    X(SITE, 7, STF_DIFF(0) | STF_DIFF(1), 7, 0, "id caller function file line module offset")   \
    X(COMM, 8, STF_TEXT, 6, 0, "id identity rank size remote_size side")                        \
    X(COMM_NAME, 9, STF_TEXT, 1, 0, "id")                                                       \
    X(WINDOW, 10, 0, 3, 0, "id identity comm")                                                  \
    X(FILE, 11, STF_TEXT, 3, 0, "id identity comm")                                             \
    X(THREAD, 12, STF_TEXT, 2, 0, "stream tid")                                                 \
    X(END, 13, 0, 3, 0, "how code ticks")                                                       \
    X(LOSS, 14, STF_TEXT, 1, 0, "ticks")                                                        \
    X(STREAM_END, 15, 0, 2, 0, "stream blocks")                                                 \
    X(GROUP, 16, STF_TEXT, 3, 0, "first last thread")                                           \
    X(COUNTER, 22, STF_TEXT, 8, 0, "id class unit type display validity target scope")          \
    X(PROFILE, 24, 0, 14, 0,                                                                    \
      "id stream count function record comm peer bytes self self_min self_max total total_min " \
      "total_max")                                                                              \
    X(TRAFFIC, 25, 0, 15, 0,                                                                    \
      "id stream count function record comm peer object type sent received bytes bytes_min "    \
      "bytes_max time")                                                                         \
    X(TRACK, 26, 0, 4, 0, "stream role device queue")                                           \
    X(LABEL, 27, STF_TEXT, 1, 0, "id")                                                          \
    X(THROTTLED, 30, 0, 2, 0, "function ticks")                                                 \
    X(ALIVE, 115, 0, 1, 0, "ticks")                                                             \
    X(THREAD_NAME, 31, STF_TEXT, 1, 0, "tid")                                                   \
    X(NVTX_SCOPE, 96, STF_TEXT, 4, 0, "id parent domain meaning")                               \
    X(GPU_LOSS, 97, STF_TEXT, 1, 0, "count")                                                    \
    X(INSTRUCTION, 98, STF_TEXT, 9, 0, "id function inlined file line module offset build gpu") \
    X(SAMPLE_LOSS, 99, STF_TEXT, 1, 0, "count")                                                 \
    X(MODULE, 100, STF_TEXT, 1, 0, "module")                                                    \
    X(GPU_PENDING, 104, 0, 4, 0, "device queue function count")                                 \
    X(USAGE, 105, 0, 6, 0, "ticks cpu_ns switches queued_ns resident shared")                   \
    X(THREAD_USAGE, 106, STF_TEXT, 4, 0, "tid ticks cpu_ns first")                              \
    X(STATUS, 110, STF_TEXT, 6, 0, "question rank tid activity site ticks")                     \
    X(ENTER, 32, STF_TIMED | STF_DIFF(0) | STF_DIFF(1), 2, 0, "function site")                  \
    X(LEAVE, 33, STF_TIMED, 0, 0, "")                                                           \
    X(POLLS, 34, STF_TIMED, 2, 3, "function site count busy span")                              \
    X(OVERHEAD, 35, STF_TIMED, 1, 1, "cause duration")                                          \
    X(PUSH, 36, STF_TIMED, 4, 0, "function site lane colour")                                   \
    X(POP, 37, STF_TIMED, 1, 0, "lane")                                                         \
    X(MARK, 38, STF_TIMED, 3, 0, "function site colour")                                        \
    X(ATTRIBUTE, 39, 0, 2, 1, "label type value")                                               \
    X(ORIGIN, 68, 0, 1, 0, "stream")                                                            \
    X(GPU_LAUNCH, 69, STF_TIMED, 0, 1, "launch")                                                \
    X(GPU_WORK, 70, 0, 4, 1, "work bytes blocks threads launch")                                \
    X(SAMPLE, 71, STF_TIMED, 4, 0, "instruction tid state label")                               \
    X(SAMPLE_PATH, 72, STF_TIMED | STF_DIFF(0), 3, 0, "site tid cpu_ns")                        \
    X(FINGERPRINT, 73, STF_DIFF(1) | STF_DIFF(2) | STF_SIZE(3), 7, 4,                           \
      "comm peer tag bytes role record flags ticket hash sum magnitude")                        \
    X(NOT_FINITE, 74, 0, 7, 0, "label start nans infinities first last positions")              \
    X(SEND, 40, STF_OPERATION | STF_DIFF(1) | STF_DIFF(2) | STF_SIZE(3), 5, 0,                  \
      "comm peer tag bytes flags")                                                              \
    X(POST, 41, STF_OPERATION | STF_DIFF(1) | STF_DIFF(2), 4, 0, "comm peer tag flags")         \
    X(RECV, 42, STF_DIFF(1) | STF_DIFF(3) | STF_DIFF(4) | STF_SIZE(5), 6, 0,                    \
      "owner operation comm peer tag bytes")                                                    \
    X(DONE, 43, STF_DIFF(1), 3, 0, "owner operation outcome")                                   \
    X(PROBE, 44, STF_DIFF(1) | STF_DIFF(2), 3, 0, "comm peer tag")                              \
    X(COLLECTIVE, 45, STF_OPERATION | STF_DIFF(3) | STF_SIZE(4) | STF_SIZE(5), 8, 0,            \
      "comm pattern function root sent received flags persistent")                              \
    X(COLLECTIVE_NUMBER, 46, 0, 1, 1, "comm number")                                            \
    X(RMA, 47, STF_OPERATION | STF_DIFF(2) | STF_SIZE(3) | STF_SIZE(4), 6, 0,                   \
      "window access target sent received flags")                                               \
    X(RMA_SYNC, 48, STF_DIFF(2), 3, 0, "window sync target")                                    \
    X(IO, 49, STF_OPERATION | STF_SIZE(2), 4, 1, "file access bytes flags offset")              \
    X(IO_SHORT, 50, STF_DIFF(1) | STF_SIZE(2), 3, 0, "owner operation bytes")                   \
    X(COUNT, 52, STF_TIMED, 1, 1, "counter value")                                              \
    X(SKIPPED, 53, 0, 7, 1, "record window comm peer tag flags file count")                     \
    X(MOMENT, 54, STF_TIMED, 0, 0, "")                                                          \
    X(PAUSE, 55, STF_TIMED, 1, 0, "paused")                                                     \
    X(LOCATION, 60, STF_TIMED, 1, 0, "site")                                                    \
    X(LOGGED, 61, STF_TIMED, 8, 3,                                                              \
      "comm record member peer tag function site for_all sent received age_ns")                 \
    X(DATA, 62, STF_TIMED | STF_TEXT, 2, 0, "site offset")                                      \
    X(REPORT, 64, STF_TIMED, 3, 0, "check severity text")

#define STF_KIND_NUMBER(name, number, ...) STF_##name = (number),
enum stf_kind {
    STF_RECORD_KINDS(STF_KIND_NUMBER)
};
#undef STF_KIND_NUMBER

struct stf_layout {
    unsigned char traits, keys, values;
    unsigned char differences, sizes; /* a bit for each key */
};

/* Folds to a constant for a constant kind. An unknown kind has no fields. */
static inline __attribute__((always_inline)) struct stf_layout stf_layout_of(enum stf_kind kind)
{
#define STF_KIND_LAYOUT(name, number, traits, keys, values, fields) \
    [number] = {0xff & (traits), keys, values, 0xff & (traits) >> 8, (traits) >> 16},
    static const struct stf_layout layouts[256] = {STF_RECORD_KINDS(STF_KIND_LAYOUT)};
#undef STF_KIND_LAYOUT
    return layouts[(unsigned char)kind];
}

/* Stand-ins for a rank or a tag. */
enum {
    STF_ANY = -1,       /* a wildcard; as an RMA_SYNC target, every process */
    STF_NONE = -2,      /* no root, or a process that takes no part */
    STF_LOCAL_ROOT = -3 /* this process is the root of a collective on an intercommunicator */
};

/* `identity` of the communicators of LOGGED records. All ranks are members of the first. */
enum {
    STF_LOGGED_WORLD = 3,
    STF_LOGGED_SELF = 4
};

/* `flags` of SEND, POST, COLLECTIVE, RMA and IO. */
enum stf_operation_flag {
    STF_NONBLOCKING = 1, /* a later DONE or RECV ends it; otherwise it ends with its call */
    STF_SYNCHRONOUS = 2,
    STF_BUFFERED = 4,
    STF_READY = 8,
    STF_PARTITIONED = 16,
    STF_COLLECTIVE_IO = 32,
    STF_HIDDEN = 64 /* a POST of a call that was left out; it only holds its place in the order */
};

enum stf_outcome {
    STF_COMPLETED,
    STF_CANCELLED, /* never took place */
    STF_FAILED,    /* MPI returned an error */
    STF_FREED      /* still takes place, but its end is not seen */
};

enum stf_pattern {
    STF_BARRIER,
    STF_BCAST,
    STF_GATHER,
    STF_GATHERV,
    STF_SCATTER,
    STF_SCATTERV,
    STF_ALLGATHER,
    STF_ALLGATHERV,
    STF_ALLTOALL,
    STF_ALLTOALLV,
    STF_ALLTOALLW,
    STF_REDUCE,
    STF_ALLREDUCE,
    STF_REDUCE_SCATTER,
    STF_REDUCE_SCATTER_BLOCK,
    STF_SCAN,
    STF_EXSCAN,
    STF_NEIGHBOR_ALLGATHER,
    STF_NEIGHBOR_ALLGATHERV,
    STF_NEIGHBOR_ALLTOALL,
    STF_NEIGHBOR_ALLTOALLV,
    STF_NEIGHBOR_ALLTOALLW,
    STF_CREATE /* makes a communicator, a window or a file */
};

enum stf_rma_access {
    STF_PUT,
    STF_GET,
    STF_ACCUMULATE,
    STF_FETCH_AND_ACCUMULATE,
    STF_COMPARE_AND_SWAP
};

enum stf_rma_sync {
    STF_WIN_FENCE,
    STF_WIN_POST,
    STF_WIN_START,
    STF_WIN_COMPLETE,
    STF_WIN_WAIT,
    STF_WIN_LOCK,
    STF_WIN_LOCK_SHARED,
    STF_WIN_UNLOCK,
    STF_WIN_FLUSH,
    STF_WIN_FLUSH_LOCAL,
    STF_WIN_FREE
};

enum stf_io_access {
    STF_READ,
    STF_WRITE,
    STF_NO_DATA /* a call that is collective over the file, such as MPI_File_close */
};

enum stf_counter_type {
    STF_COUNTER_INTEGER,
    STF_COUNTER_DOUBLE /* a value holds the bits of an IEEE 754 double */
};

enum stf_counter_display {
    STF_COUNTER_ABSOLUTE,
    STF_COUNTER_RATE /* the value accumulates: its growth is what matters */
};

enum stf_counter_validity {
    STF_VALID_BEFORE, /* since the previous sample */
    STF_VALID_POINT,
    STF_VALID_AFTER, /* until the next sample */
    STF_VALID_SAMPLE /* a point on a curve */
};

/* What one instance of a counter describes. */
enum stf_counter_target {
    STF_TARGET_THREAD,
    STF_TARGET_PROCESS,
    STF_TARGET_NODE,
    STF_TARGET_GROUP, /* a member of the group that `scope` names */
    STF_TARGET_SCOPE  /* the NVTX scope whose path is `scope` */
};

enum stf_severity {
    STF_SEVERITY_WARNING,
    STF_SEVERITY_ERROR,
    STF_SEVERITY_FATAL
};

/* What a stream shows. */
enum stf_role {
    STF_ROLE_THREAD,
    STF_ROLE_RANGES,   /* ranges that any thread may start and end */
    STF_ROLE_GPU,      /* the work of one queue of a GPU */
    STF_ROLE_COUNTERS, /* samples of the operating system's counters */
    STF_ROLE_SAMPLES   /* samples of program counters */
};

enum stf_sample_state {
    STF_SAMPLE_PLAIN, /* the hardware does not tell */
    STF_SAMPLE_ISSUED,
    STF_SAMPLE_STALLED /* `label` is the reason */
};

enum stf_gpu_work {
    STF_GPU_KERNEL,
    STF_GPU_COPY,
    STF_GPU_MEMSET
};

/* The class of the functions that name each enum stf_gpu_work. */
#define STF_GPU_CLASSES "GPU_Kernel", "GPU_Copy", "GPU_Memset"

/* The `function` of a path's outermost site, where the path stops short of its thread's start. */
#define STF_CUT_PATH "..."
#define STF_SIGNAL_PATH "(signal)"

/* `role` of a FINGERPRINT. */
enum stf_fingerprint_role {
    STF_GAVE,
    STF_GOT,
    STF_EXPECTS, /* a later record with the same ticket tells what it got */
    STF_GOT_NOTHING
};

/* Its `flags`. */
enum {
    STF_HAS_DOUBLES = 1,
    STF_HAS_FLOATS = 2,
    STF_ON_DEVICE = 4,
    STF_NOT_READ = 8, /* for that or another reason */
    STF_BY_WILDCARD = 16,
    STF_REDUCED = 32,
    STF_SUMMED = 64,
    STF_ON_ARRIVAL = 128 /* a poll, a wildcard probe or a choice among requests found it now */
};

/* `activity` of a STATUS: what a thread was doing when its job was asked. */
enum stf_activity {
    STF_RUNNING,
    STF_ASLEEP,
    STF_IN_FILE_CALL,
    STF_BLOCKED, /* in another system call, which may end by itself */
    STF_IDLE,    /* only another thread of its process can wake it */
    STF_IN_MPI,
    STF_PROCESS_STOPPED,
    STF_PROCESS_DEAD
};

/* `flags` of a FUNCTION. */
enum {
    STF_READS_CLOCK = 1,  /* its calls are counted with the failed polls around them */
    STF_FLAGS_STATED = 2, /* without it, the writer did not know of the flags that follow */
    STF_INITIALISES = 4,
    STF_FINALISES = 8,
    STF_USES_FILE = 16,
    STF_COMPLETES_REQUESTS = 32,
    STF_IS_POLL = 64,
    STF_TAKES_MESSAGE = 128, /* waits for a message, which a later call receives */
    STF_WAITS_FOR_GPU = 256,
    STF_WAITS_FOR_THREADS = 512,
    STF_TEAM_BARRIER = 1024, /* waits for all threads of an OpenMP team */
    STF_TEAM_REGION = 2048   /* a parallel region */
};

/* Other classes that readers know, and the name of a thread that an OpenMP run time has made. */
#define STF_OPENMP_CLASS "OpenMP"
#define STF_SHMEM_CLASS "SHMEM"
#define STF_SYSTEM_CLASS "SYSTEM"
#define STF_OPENMP_WORKER "OpenMP worker"
#define STF_OPENMP_NESTED_WORKER STF_OPENMP_WORKER " (nested)"

/* A process that writes LOGGED records defines a function of this name. */
#define STF_LOGGING_FUNCTION "VT_log"

enum stf_attribute_type {
    STF_ATTRIBUTE_SIGNED,
    STF_ATTRIBUTE_UNSIGNED,
    STF_ATTRIBUTE_DOUBLE, /* its 64 bits */
    STF_ATTRIBUTE_ADDRESS,
    STF_ATTRIBUTE_TEXT /* the id of a LABEL */
};

enum stf_overhead_cause {
    STF_OVERHEAD_FLUSH,
    STF_OVERHEAD_SYMBOLS
};

enum stf_ending {
    STF_END_FINALIZED, /* MPI was finalised */
    STF_END_EXITED,    /* exit() or a return from main; `code` is the status */
    STF_END_ABORTED,   /* MPI_Abort; `code` is its error code */
    STF_END_SIGNALLED, /* `code` is the signal */
    STF_END_STOPPED    /* VeriTrace ended the job; `code` is an enum stf_stop_cause */
};

enum stf_stop_cause {
    STF_STOPPED_BY_CHECKER,
    STF_STOPPED_BY_FILE = 256, /* beyond every exit status */
    STF_STOPPED_AS_STUCK
};

#endif
