/* A watch has one of four slots, and each thread in its scope has the watchpoint of that number
 * aimed at it. A watch for other threads borrows a slot: the thread that owns it keeps what it had.
 *
 * A thread that starts aims its own watchpoints, outside MPI, where the engine's lock may be no
 * mutex. So the tables here have a lock of their own, which comes after the engine's. */
#include "checker/facts/access/watch.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/modules.h"
#include "checker/facts/access/loads.h"
#include "checker/facts/access/watchpoint.h"
#include "checker/facts/threads/threads.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#define CHECKS_WITH_WATCHES                                                   \
    (CHECKER_BIT(CHECK_MEMORY_ILLEGAL_ACCESS) | CHECKER_BIT(CHECK_RMA_RACE) | \
     CHECKER_BIT(CHECK_THREAD_BUFFER))

enum {
    SLOTS = 4,
    MOST_OPEN = 32 * SLOTS, /* each takes one of the program's file descriptors */
    SPECULATION_REACH = 96, /* bytes of code */
    SMALL = 128             /* bytes; less may be a gap among the elements that a loop uses */
};

struct aim {
    struct checker_watchpoint point;
    struct checker_watch *watch; /* or NULL */
    bool is_refused;
};

struct thread {
    struct thread *next;
    int id;
    int depth;             /* of the MPI calls that it is in */
    const void *last_poll; /* the return address of its last call, if that was a test */
    struct aim aims[SLOTS];
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct thread *threads;
static VT_THREAD_LOCAL struct thread *self;
static struct checker_watch *slots[SLOTS], *borrowed[SLOTS];
static int watch_count, open_count, widenings;
static bool knows_all_threads;

static int take_lock(void)
{
    pthread_mutex_lock(&lock);
    return errno;
}

static void give_lock(const int *saved_errno)
{
    pthread_mutex_unlock(&lock);
    errno = *saved_errno;
}

/* Also keeps errno. */
#define LOCK_BLOCK() const int saved_errno __attribute__((cleanup(give_lock), unused)) = take_lock()

/* String functions read whole vectors, past the end of what they were given; memcpy() does not.
 * And after a test a compiler may load early what `if (flag)` would use. */
static bool may_read_ahead(const struct thread *thread, const void *address)
{
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    const char *module = checker_module_name(address);
    if (strncmp(module, "libc.so", strlen("libc.so")) == 0)
        return _Unwind_FindEnclosingFunction((void *)address) != (void *)copy;
    return strncmp(module, "ld-linux", strlen("ld-linux")) == 0 ||
           (uintptr_t)address - (uintptr_t)thread->last_poll < SPECULATION_REACH;
}

static bool may_be_innocent(const struct checker_watch *watch, const struct thread *thread,
                            const void *address, struct checker_load load)
{
    if (watch->sees_only_stores)
        return load.is_masked;
    if (load.is_conditional || may_read_ahead(thread, address))
        return true;
    int64_t reach = load.width - 1, size = watch->object.high - watch->object.low;
    return size > 0 && (thread->id != watch->owner || (load.is_taken_apart && size < SMALL)) &&
           (watch->address - reach < watch->object.low ||
            watch->address + watch->size + reach > watch->object.high);
}

static void collect(const struct thread *thread, struct aim *aim)
{
    struct checker_watch *watch = aim->watch;
    const void *address = watch ? checker_watchpoint_take(&aim->point) : NULL;
    if (VT_LIKELY(!address) || thread->depth > 0 || watch->access ||
        !checker_thread_is_programs(thread->id))
        return;
    struct checker_load load = checker_load_describe(address);
    if (may_be_innocent(watch, thread, address, load))
        return;
    watch->access = address;
    watch->doubt = load.is_taken_apart ? load.width : 0;
}

static void collect_all(struct thread *thread)
{
    for (int slot = 0; slot < SLOTS; slot++)
        collect(thread, &thread->aims[slot]);
}

static void close_aim(struct aim *aim)
{
    open_count -= aim->point.ring != NULL;
    checker_watchpoint_close(&aim->point);
    aim->watch = NULL;
}

static void forget(struct thread **link)
{
    struct thread *thread = *link;
    collect_all(thread);
    for (int slot = 0; slot < SLOTS; slot++)
        close_aim(&thread->aims[slot]);
    *link = thread->next;
    free(thread);
}

static struct thread **link_of(int id)
{
    struct thread **link = &threads;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static void forget_ended_threads(void)
{
    for (struct thread **link = &threads; *link;) {
        if (syscall(SYS_tgkill, getpid(), (*link)->id, 0) != 0 && errno == ESRCH)
            forget(link);
        else
            link = &(*link)->next;
    }
}

static void add_thread(int id)
{
    struct thread **link = link_of(id);
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->id = id;
}

/* An entry with this thread's id may be that of an earlier one. */
static VT_COLD void add_self(void)
{
    int id = gettid();
    if (*link_of(id))
        forget(link_of(id));
    forget_ended_threads();
    add_thread(id);
    self = *link_of(id);
}

static bool open_aim(const struct thread *thread, struct aim *aim)
{
    if (aim->point.ring || aim->is_refused)
        return !aim->is_refused;
    if (open_count == MOST_OPEN) {
        CHECKER_CUT_SHORT(CHECKS_WITH_WATCHES, "loads and stores are seen in only 32 threads");
        aim->is_refused = true;
        return false;
    }
    errno = 0;
    aim->is_refused = checker_under_valgrind() || !checker_watchpoint_open(&aim->point, thread->id);
    open_count += !aim->is_refused;
    if (aim->is_refused && errno != ESRCH)
        CHECKER_CUT_SHORT(CHECKS_WITH_WATCHES,
                          "the system gave no watchpoints, so loads from buffers and windows went "
                          "unseen, as did stores to bytes that another rank writes");
    return !aim->is_refused;
}

static struct checker_watch *watch_for(const struct thread *thread, int slot)
{
    if (borrowed[slot] && borrowed[slot]->owner != thread->id)
        return borrowed[slot];
    struct checker_watch *watch = slots[slot];
    return watch && (watch->owner == thread->id || watch->scope == CHECKER_ALL_THREADS ||
                     widenings > 0)
               ? watch
               : NULL;
}

static void adjust(const struct thread *thread, struct aim *aim, struct checker_watch *watch)
{
    if (aim->watch && aim->watch != watch) {
        checker_watchpoint_switch_off(&aim->point);
        collect(thread, aim);
        aim->watch = NULL;
    }
    if (watch && aim->point.is_spent && thread != self)
        close_aim(aim);
    if (aim->watch) {
        checker_watchpoint_arm(&aim->point);
        return;
    }
    if (watch && open_aim(thread, aim) &&
        checker_watchpoint_aim(&aim->point, watch->address, watch->size, watch->sees_only_stores))
        aim->watch = watch;
}

/* Aims and arms every watchpoint as the slots say. */
static void adjust_all(void)
{
    for (struct thread *thread = threads; thread; thread = thread->next) {
        for (int slot = 0; slot < SLOTS; slot++)
            adjust(thread, &thread->aims[slot], watch_for(thread, slot));
    }
}

static void note_thread_start(void)
{
    if (!checker_job_is_own_process())
        return;
    LOCK_BLOCK();
    add_self();
    adjust_all();
}

static void find_all_threads(void)
{
    knows_all_threads = true;
    checker_threads_follow(note_thread_start);
    checker_threads_visit(add_thread);
}

static struct checker_watch **find_slot(const struct checker_watch *watch)
{
    struct checker_watch **room = NULL;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (!slots[slot])
            return &slots[slot];
        if (slots[slot]->gives_way && !watch->gives_way)
            room = &slots[slot];
    }
    return room;
}

/* Stores also show in the memory, so only a watch for loads displaces another, and not all. */
static struct checker_watch **find_slot_to_borrow(const struct checker_watch *watch)
{
    struct checker_watch **room = NULL;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (!borrowed[slot] && !slots[slot])
            return &borrowed[slot];
        if (!borrowed[slot] && !watch->sees_only_stores && slot >= SLOTS / 2)
            room = &borrowed[slot];
    }
    return room;
}

bool checker_watch_begin(struct checker_watch *watch)
{
    LOCK_BLOCK();
    struct checker_watch **slot =
        watch->scope == CHECKER_OTHER_THREADS ? find_slot_to_borrow(watch) : find_slot(watch);
    if (!slot || !self || watch->size <= 0)
        return false;
    if (*slot)
        checker_watch_end(*slot);
    if (watch->scope != CHECKER_OWN_THREAD && !knows_all_threads)
        find_all_threads();
    int64_t size = sizeof(uint64_t);
    while (size > watch->size || watch->address % size != 0)
        size /= 2;
    watch->size = size;
    watch->owner = self->id;
    watch->is_on = true;
    *slot = watch;
    watch_count++;
    adjust_all();
    return true;
}

void checker_watch_end(struct checker_watch *watch)
{
    if (!watch->is_on)
        return;
    LOCK_BLOCK();
    for (int slot = 0; slot < SLOTS; slot++) {
        if (slots[slot] == watch)
            slots[slot] = NULL;
        if (borrowed[slot] == watch)
            borrowed[slot] = NULL;
    }
    watch->is_on = false;
    watch_count--;
    adjust_all();
    watch->access = NULL;
}

static void tell(struct checker_watch *watch)
{
    const void *address = watch->access;
    void (*looked)(struct checker_watch *) = watch->looked;
    watch->access = NULL;
    if (VT_UNLIKELY(address))
        watch->touched(watch, checker_stack_intern(&address, 1));
    if (looked)
        looked(watch);
}

static void look(void)
{
    for (struct thread *thread = threads; thread; thread = thread->next) {
        if (thread->depth == 0)
            collect_all(thread);
    }
    for (int slot = 0; slot < SLOTS; slot++) {
        if (slots[slot])
            tell(slots[slot]);
        if (borrowed[slot])
            tell(borrowed[slot]);
    }
}

void checker_watches_look(void)
{
    LOCK_BLOCK();
    look();
}

void checker_watches_widen(int change)
{
    LOCK_BLOCK();
    if (change > 0) /* not every thread comes from pthread_create() */
        find_all_threads();
    widenings += change;
    adjust_all();
}

bool checker_watches_are_wide(void)
{
    return widenings > 0;
}

void checker_watches_enter_mpi(void)
{
    CHECKER_LOCK_BLOCK();
    LOCK_BLOCK();
    if (VT_UNLIKELY(!self)) {
        add_self();
        adjust_all();
    }
    if (watch_count > 0)
        look();
    if (self)
        self->depth++;
}

void checker_watches_leave_mpi(const void *poll)
{
    CHECKER_LOCK_BLOCK();
    LOCK_BLOCK();
    if (!self || self->depth == 0)
        return;
    self->last_poll = poll;
    collect_all(self);
    if (--self->depth > 0 || watch_count == 0)
        return;
    look();
    adjust_all();
}

void checker_watches_finish(void)
{
    LOCK_BLOCK();
    checker_threads_follow(NULL);
    for (int slot = 0; slot < SLOTS; slot++) {
        if (slots[slot])
            checker_watch_end(slots[slot]);
        if (borrowed[slot])
            checker_watch_end(borrowed[slot]);
    }
    for (struct thread *thread = threads; thread; thread = thread->next) {
        for (int slot = 0; slot < SLOTS; slot++) {
            close_aim(&thread->aims[slot]);
            thread->aims[slot].is_refused = true;
        }
    }
}
