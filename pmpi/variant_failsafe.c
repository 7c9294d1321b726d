/* libVTfs: traces, and ends a job whose ranks all wait in MPI for DEADLOCK-TIMEOUT. Each thread
 * notes the call that it is in, and the monitor sees whether that changes. */
#include "collector/core/failure/stop.h"
#include "config/config.h"
#include "pmpi/comms.h"
#include "pmpi/families.h"
#include "pmpi/tracer.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/symbols.h"

#include <stdlib.h>
#include <string.h>

/* Of one core: with more, a thread outside MPI counts as working. */
#define IDLE_SHARE 0.01

enum {
    NO_PEER = INT32_MIN
};

struct whereabouts {
    const struct pmpi_function *function; /* NULL outside MPI */
    const void *caller;
    MPI_Comm comm;
    int dest, sendtag, source, recvtag;
};

/* Never freed. That of a thread that has ended goes to the next new one. */
struct caller {
    struct whereabouts now;
    uint64_t steps; /* counts entries and returns */
    bool is_taken;
    clockid_t cpu_clock;
    struct caller *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct caller *callers;
static pthread_key_t exit_key;
static VT_THREAD_LOCAL struct caller *self;

/* The process may be waiting for another job, or has a thread that we could not note. */
static bool is_beyond_judgement;

static void release_caller(void *value)
{
    struct caller *caller = value;
    pthread_mutex_lock(&lock);
    caller->now.function = NULL;
    caller->is_taken = false;
    pthread_mutex_unlock(&lock);
    self = NULL;
}

static VT_COLD struct caller *take_caller(void)
{
    pthread_mutex_lock(&lock);
    struct caller *caller = callers;
    while (caller != NULL && caller->is_taken)
        caller = caller->next;
    if (caller == NULL && (caller = calloc(1, sizeof *caller)) != NULL) {
        caller->next = callers;
        callers = caller;
    }
    if (caller != NULL) {
        caller->is_taken = true;
        pthread_getcpuclockid(pthread_self(), &caller->cpu_clock);
        pthread_setspecific(exit_key, caller);
    }
    is_beyond_judgement |= caller == NULL;
    pthread_mutex_unlock(&lock);
    return caller;
}

static void move(struct caller *caller, const struct whereabouts *to)
{
    caller->now = *to;
    __atomic_store_n(&caller->steps, caller->steps + 1, __ATOMIC_RELEASE);
}

static int intercept(struct pmpi_call *call)
{
    if (VT_UNLIKELY(self == NULL) && (self = take_caller()) == NULL)
        return pmpi_forward(call);
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    if (function->family == PMPI_FAMILY_comm_create && function->subtype == PMPI_COMM_DYNAMIC)
        is_beyond_judgement = true;
    struct whereabouts here = {.function = function, .caller = call->caller};
    here.comm = PMPI_HAS(function, comm) ? args->comm : MPI_COMM_NULL;
    here.dest = here.source = NO_PEER;
    if (PMPI_HAS(function, dest) && PMPI_HAS(function, sendtag)) {
        here.dest = args->dest;
        here.sendtag = args->sendtag;
    }
    if (PMPI_HAS(function, source) && PMPI_HAS(function, recvtag)) {
        here.source = args->source;
        here.recvtag = args->recvtag;
    }
    /* A call that makes a callback which uses MPI counts as outside MPI from then on. */
    move(self, &here);
    int code = pmpi_forward(call);
    move(self, &(struct whereabouts){0});
    return code;
}

static bool works_on_file(const struct pmpi_function *function)
{
    return PMPI_HAS(function, file) || PMPI_HAS(function, newfile) ||
           function->does == PMPI_DOES_delete_file;
}

/* A slow file system is no deadlock. */
static bool is_waiting(const struct caller *caller)
{
    const struct pmpi_function *function = __atomic_load_n(&caller->now.function, __ATOMIC_RELAXED);
    return function != NULL && !works_on_file(function);
}

/* Since the last time. Under MPI_THREAD_MULTIPLE such a thread may yet send what the rest await. */
static bool others_have_worked(int64_t waiting_cpu_ns)
{
    static int64_t last_cpu_ns, last_ns;
    int64_t cpu_ns = vt_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - vt_clock_ns(CLOCK_THREAD_CPUTIME_ID) -
                     waiting_cpu_ns;
    int64_t now_ns = vt_clock_ns(CLOCK_MONOTONIC);
    bool worked = (double)(cpu_ns - last_cpu_ns) > IDLE_SHARE * (double)(now_ns - last_ns);
    last_cpu_ns = cpu_ns;
    last_ns = now_ns;
    return worked;
}

static bool is_still_waiting(void)
{
    static uint64_t last_steps;
    uint64_t steps = 0;
    int64_t waiting_cpu_ns = 0;
    bool waits = false;
    bool does_io = false;
    pthread_mutex_lock(&lock);
    for (const struct caller *caller = callers; caller != NULL; caller = caller->next) {
        steps += __atomic_load_n(&caller->steps, __ATOMIC_ACQUIRE);
        if (is_waiting(caller)) {
            waits = true;
            waiting_cpu_ns += vt_clock_ns(caller->cpu_clock);
        } else {
            does_io |= caller->now.function != NULL;
        }
    }
    bool worked = pmpi_world.threaded && others_have_worked(waiting_cpu_ns);
    pthread_mutex_unlock(&lock);
    bool moved = steps != last_steps;
    last_steps = steps;
    return waits && !moved && !does_io && !worked && !is_beyond_judgement;
}

static void describe_peer(FILE *out, const char *direction, int peer, int tag)
{
    if (peer == NO_PEER || peer == MPI_PROC_NULL)
        return;
    if (peer == MPI_ANY_SOURCE)
        fprintf(out, " %s any rank", direction);
    else
        fprintf(out, " %s rank %d", direction, peer);
    if (tag == MPI_ANY_TAG)
        fputs(" (any tag)", out);
    else
        fprintf(out, " (tag %d)", tag);
}

/* Only the cache: a look-up may call MPI. */
static void describe_comm(FILE *out, MPI_Comm handle)
{
    const struct pmpi_comm *comm = *pmpi_comm_cache_entry(handle);
    if (handle != MPI_COMM_NULL && comm != NULL && comm->handle == handle)
        fprintf(out, " on %s", comm->name);
}

static void describe(const struct whereabouts *where)
{
    char text[3072] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    if (out == NULL)
        return;
    describe_peer(out, "to", where->dest, where->sendtag);
    describe_peer(out, "from", where->source, where->recvtag);
    describe_comm(out, where->comm);
    struct vt_symbol symbol;
    vt_symbol_of_caller(where->caller, vt_config()->demangle, &symbol);
    if (symbol.line > 0)
        fprintf(out, ", at %s:%d", symbol.file, symbol.line);
    else
        fprintf(out, ", at %s+0x%zx", symbol.module, (size_t)symbol.offset);
    if (symbol.function[0] != '\0')
        fprintf(out, " in %s", symbol.function);
    fclose(out);
    vt_log_error("stuck in %s%s", where->function->name, text);
}

static void say_where(void)
{
    pthread_mutex_lock(&lock);
    const struct caller *first = callers;
    pthread_mutex_unlock(&lock);
    for (const struct caller *caller = first; caller != NULL; caller = caller->next) {
        struct whereabouts where = caller->now;
        if (where.function != NULL)
            describe(&where);
    }
}

static bool start(void)
{
    pthread_key_create(&exit_key, release_caller);
    return pmpi_tracer_start();
}

static void opened(void)
{
    static const struct vt_stuck_watch watch = {is_still_waiting, say_where};
    MPI_Comm parent = MPI_COMM_NULL;
    if (pmpi_world.initialized)
        PMPI_REAL(Comm_get_parent)(&parent);
    is_beyond_judgement |= parent != MPI_COMM_NULL;
    pmpi_tracer_opened();
    vt_stop_watch_ranks(&watch);
}

const struct pmpi_variant pmpi_variant = {.start = start, .intercept = intercept, .opened = opened};
