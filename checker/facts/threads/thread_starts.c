/* A new thread notes its own start, since its creator may not touch a detached one. The tables are
 * fixed, so that nothing is allocated. A start that does not fit goes unseen. */
#include "checker/facts/threads/thread_starts.h"

#include "util/compiler.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    MOST_STARTING = 64,
    MOST_KNOWN = 1024
};

static struct starting {
    _Atomic bool is_taken;
    bool by_mpi;
    void *(*function)(void *);
    void *argument;
} starting[MOST_STARTING];

static struct known {
    _Atomic int thread; /* 0 if free, -1 while it is written */
    _Atomic bool by_mpi;
    const void *_Atomic function;
} known[MOST_KNOWN];

static _Atomic bool is_followed, has_started_any;
static void (*_Atomic on_start)(void);
static VT_THREAD_LOCAL bool starts_for_mpi;
static __typeof__(&pthread_create) _Atomic next_create;

static void note_own_start(const void *function)
{
    int self = gettid();
    struct known *entry = &known[self % MOST_KNOWN];
    int former = entry->thread;
    if (former < 0 || (entry->by_mpi && former != self) ||
        !atomic_compare_exchange_strong(&entry->thread, &former, -1))
        return;
    entry->function = function;
    entry->by_mpi = starts_for_mpi;
    entry->thread = self;
}

static void *run_thread(void *argument)
{
    struct starting *start = argument;
    void *(*function)(void *) = start->function;
    argument = start->argument;
    starts_for_mpi = start->by_mpi;
    start->is_taken = false;
    note_own_start((const void *)function);
    void (*follower)(void) = on_start;
    if (follower && !starts_for_mpi)
        follower();
    return function(argument);
}

static struct starting *take_entry(void)
{
    for (int i = 0; i < MOST_STARTING && is_followed; i++) {
        if (!atomic_exchange(&starting[i].is_taken, true))
            return &starting[i];
    }
    return NULL;
}

__attribute__((constructor)) static void find_next_create(void)
{
    VT_KEEP_DLERROR();
    next_create = (__typeof__(&pthread_create))dlsym(RTLD_NEXT, "pthread_create");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument)
{
    if (!next_create)
        find_next_create();
    if (!starts_for_mpi)
        has_started_any = true;
    struct starting *start = take_entry();
    if (!start)
        return next_create(thread, attributes, function, argument);
    start->function = function;
    start->argument = argument;
    start->by_mpi = starts_for_mpi;
    int error = next_create(thread, attributes, run_thread, start);
    if (error != 0)
        start->is_taken = false;
    return error;
}

static void by_mpi(bool is_mpi)
{
#ifdef __SANITIZE_THREAD__ /* behind TSan, run_thread() would run before that knows the thread */
    is_followed = dlsym(RTLD_NEXT, "__tsan_init") != NULL;
#else
    is_followed = true;
#endif
    starts_for_mpi = is_mpi;
}

static struct checker_thread_start find(int thread)
{
    const struct known *entry = &known[thread % MOST_KNOWN];
    if (entry->thread == thread) {
        struct checker_thread_start start = {entry->function, entry->by_mpi};
        if (entry->thread == thread)
            return start;
    }
    return (struct checker_thread_start){0};
}

const struct checker_thread_starts veritrace_thread_starts = {by_mpi, find, &has_started_any,
                                                              &on_start};
