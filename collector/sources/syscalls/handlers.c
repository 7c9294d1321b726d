/* A signal handler may call write(), but may have interrupted malloc() or a record, so nothing in
 * it can be recorded. To know when one runs, each is installed behind a relay of its own, which
 * the program does not get to see. */
#include "collector/sources/syscalls/syscalls.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

typedef void handler(int number, siginfo_t *info, void *context);

#define EIGHT(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define RELAYS(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03)

enum {
    RELAY_COUNT = 32
};

static handler *_Atomic relayed[RELAY_COUNT]; /* each is set once */

/* Handlers that the program has found without a relay. They are MPI's or ours, and must be
 * themselves again if it puts them back. */
static handler *_Atomic foreign[NSIG];

static void relay(int index, int number, siginfo_t *info, void *context)
{
    bool was_in_handler = vt_thread_in_handler;
    vt_thread_in_handler = true;
    relayed[index](number, info, context);
    vt_thread_in_handler = was_in_handler;
}

#define DEFINE_RELAY(index)                                               \
    static void relay_##index(int number, siginfo_t *info, void *context) \
    {                                                                     \
        relay(index, number, info, context);                              \
    }
RELAYS(DEFINE_RELAY)

#define NAME_RELAY(index) relay_##index,
static handler *const relays[RELAY_COUNT] = {RELAYS(NAME_RELAY)};

static handler *behind(handler *function)
{
    for (int i = 0; i < RELAY_COUNT; i++) {
        if (relays[i] == function)
            return relayed[i];
    }
    return function;
}

static void put_relay_before(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN || action.sa_sigaction == foreign[number] ||
        behind(action.sa_sigaction) != action.sa_sigaction)
        return;
    for (int i = 0; i < RELAY_COUNT; i++) {
        handler *held = NULL;
        if (atomic_compare_exchange_strong(&relayed[i], &held, action.sa_sigaction) ||
            held == action.sa_sigaction) {
            action.sa_sigaction = relays[i];
            sigaction(number, &action, NULL);
            return;
        }
    }
}

enum note {
    NUMBER,
    OLD_ACTION
};

static bool begin_change(struct vt_call *call)
{
    int number = (int)vt_argument(call, 0);
    call->notes[NUMBER] = (uintptr_t)number;
    call->notes[OLD_ACTION] = vt_argument(call, 2);
    return number > 0 && number < NSIG;
}

/* The previous handler, as the program is to see it. */
static handler *reveal(int number, handler *found)
{
    handler *own = behind(found);
    if (own == found && (void *)found != (void *)SIG_DFL && (void *)found != (void *)SIG_IGN)
        foreign[number] = found;
    return own;
}

static void end_sigaction(struct vt_call *call, uintptr_t *result)
{
    int number = (int)call->notes[NUMBER];
    struct sigaction *old = (struct sigaction *)call->notes[OLD_ACTION];
    if ((int)*result == 0 && old != NULL)
        old->sa_sigaction = reveal(number, old->sa_sigaction);
    put_relay_before(number);
}

static void end_signal(struct vt_call *call, uintptr_t *result)
{
    int number = (int)call->notes[NUMBER];
    *result = (uintptr_t)reveal(number, (handler *)*result);
    put_relay_before(number);
}

static bool begin_jump(struct vt_call *call)
{
    (void)call;
    vt_thread_in_handler = false;
    return false;
}

bool handlers_choose(struct vt_hook *hook)
{
    static const struct vt_hook_kind action = {.begin = begin_change, .end = end_sigaction};
    static const struct vt_hook_kind change = {.begin = begin_change, .end = end_signal};
    static const struct vt_hook_kind jump = {.begin = begin_jump};
    static const struct {
        const char *name;
        const struct vt_hook_kind *kind;
    } table[] = {{"sigaction", &action},   {"signal", &change},        {"sigset", &change},
                 {"sysv_signal", &change}, {"__sysv_signal", &change}, {"siglongjmp", &jump},
                 {"longjmp", &jump},       {"_longjmp", &jump},        {"__longjmp_chk", &jump}};
    for (size_t i = 0; i < VT_COUNT_OF(table); i++) {
        if (strcmp(hook->name, table[i].name) == 0) {
            hook->kind = table[i].kind;
            return true;
        }
    }
    return false;
}

/* Who handles a crash decides whether we catch it, so those handlers must stay as they are. */
void handlers_start(void)
{
    for (int number = 1; number < NSIG; number++) {
        if (number != SIGSEGV && number != SIGBUS && number != SIGFPE && number != SIGILL &&
            number != SIGABRT && number != SIGTRAP && number != SIGSYS)
            put_relay_before(number);
    }
}
