/* Julia and ctypes take MPI's functions from the library's handle, past any preloaded library. So
 * dlsym() gives them the stubs. All other look-ups go on as if the program had made them itself:
 * RTLD_NEXT and RTLD_DEFAULT depend on the return address, which dlsym_gate.S leaves in place. */
#include "front/front.h"

#include "util/loader.h"
#include "util/own_stack.h"

#include <dlfcn.h>

/* A sanitizer's run time calls dlsym() before it is ready, even for strncmp(). */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

struct lookup {
    vt_dlsym *next; /* where the call is to go on; if NULL, it returns `answer` */
    const void *answer;
};

struct question {
    void *library;
    const char *name;
    bool is_ours;
    const void *answer;
};

static EARLY bool may_be_mpi(const char *name)
{
    name += name[0] == 'P';
    return (name[0] | ' ') == 'm' && (name[1] | ' ') == 'p' && (name[2] | ' ') == 'i';
}

static void consider(void *argument)
{
    VT_KEEP_DLERROR();
    struct question *question = argument;
    bool is_handle = question->library != RTLD_DEFAULT && question->library != RTLD_NEXT;
    void *found = vt_libc_dlsym()(is_handle ? question->library : RTLD_DEFAULT, question->name);
    if (front_owns(found)) {
        /* A program may ask whether a library is there, or has a newer function. */
        question->is_ours =
            (front_is_optional(question->name) || front_stub(question->name) != NULL) &&
            front_find_next(question->name) == NULL;
    } else if (is_handle && found != NULL) {
        question->answer = front_stub_to(question->name, found);
        question->is_ours = question->answer != NULL;
    }
}

static struct lookup look_up(vt_dlsym *next, void *library, const char *name)
{
    struct question question = {library, name, false, NULL};
    vt_on_own_stack(consider, &question);
    if (!question.is_ours)
        return (struct lookup){next, NULL};
    vt_libc_dlsym()(question.answer ? library : RTLD_NEXT, name); /* clears or sets dlerror() */
    return (struct lookup){NULL, question.answer};
}

__attribute__((visibility("hidden"))) EARLY struct lookup front_look_up(void *library,
                                                                        const char *name)
{
    static vt_dlsym *volatile next;
    if (next == NULL)
        next = (vt_dlsym *)vt_libc_dlsym()(RTLD_NEXT, "dlsym");
    return may_be_mpi(name) || front_is_optional(name) ? look_up(next, library, name)
                                                       : (struct lookup){next, NULL};
}
