/* Finding the calling thread's stack.
 *
 * That of an MPI call comes from collector/callpath/, which unwinds each path once. Those of
 * signals and of exit() are rare, and must lead through the frames at which that stops. */
#include "checker/engine/cut_short.h"
#include "checker/engine/frame.h"
#include "checker/engine/options.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/modules.h"
#include "collector/core/callpath/python.h"
#include "collector/core/callpath/remember.h"
#include "collector/core/interpose/trampoline.h"
#include "util/map.h"
#include "util/own_stack.h"
#include "util/script_lines.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unwind.h>

enum {
    MAX_FRAMES = VT_LEVELS_WHOLE - 1,
    MOST_PATHS = 1 << 17
};

struct walk {
    bool to_signal; /* frames before the interrupted one are skipped */
    int wanted, count;
    struct checker_return frames[MAX_FRAMES];
};

/* A stack, and where its frames lie. It is never changed or freed. */
struct checker_path {
    const struct checker_stack *stack;
    struct checker_frames view;
    struct checker_return frames[];
};

/* A thread that ends leaves its cache to the next. */
struct cache {
    struct cache *next_spare;
    struct vt_paths paths;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct checker_path *paths[MOST_PATHS]; /* by the site of a cache, from 1 */
static struct vt_map sites;                          /* by a hash of the path */
static struct cache *spare_caches;
static pthread_key_t thread_end;
static VT_THREAD_LOCAL struct cache *own_cache;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    int interrupted = 0;
    const char *address = (const char *)_Unwind_GetIPInfo(context, &interrupted);
    if (walk->count == 0 && walk->to_signal && !interrupted)
        return _URC_NO_REASON;
    if (!address)
        return _URC_END_OF_STACK;
    /* Whoever looks up a return address steps back into the call first. */
    walk->frames[walk->count++] = (struct checker_return){
        address + interrupted, (const void *const *)_Unwind_GetCFA(context) - 1};
    return walk->count < walk->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool in_c_library(const struct checker_return *frame)
{
    return strncmp(checker_module_name(frame->address), "libc.so", strlen("libc.so")) == 0;
}

/* Interns the frames from `first` on, less those that start a program or a thread. */
static const struct checker_stack *intern_walk(const struct walk *walk, int first)
{
    int end = walk->count;
    if (end < walk->wanted && end >= 2 && in_c_library(&walk->frames[end - 2])) {
        for (end -= 2; end > 0 && in_c_library(&walk->frames[end - 1]);)
            end--;
    }
    const void *returns[CHECKER_STACK_MAX_DEPTH];
    int depth = 0;
    for (int i = first; i < end && depth < checker_options.stack_depth; i++)
        returns[depth++] = walk->frames[i].address;
    return checker_stack_intern(returns, depth);
}

static bool is_ours(const void *address)
{
    const char *name = checker_module_name(address);
    return name == checker_module_name(paths) || strncmp(name, "libVT", strlen("libVT")) == 0;
}

static bool is_interpreter(const void *address)
{
    const char *name = checker_module_name(address);
    return *name == '\0' || strncmp(name, "libpython", strlen("libpython")) == 0;
}

/* Of the frames between our own and the interpreter's. */
static const struct checker_stack *intern_native(struct walk *walk)
{
    int first = 0;
    while (first < walk->count && is_ours(walk->frames[first].address))
        first++;
    int end = MIN(first + 1, walk->count);
    while (end < walk->count && !is_interpreter(walk->frames[end].address))
        end++;
    walk->count = walk->wanted = end;
    return intern_walk(walk, first);
}

static void give_up_cache(void *cache)
{
    own_cache = NULL;
    pthread_mutex_lock(&lock);
    ((struct cache *)cache)->next_spare = spare_caches;
    spare_caches = cache;
    pthread_mutex_unlock(&lock);
}

static void make_key(void)
{
    pthread_key_create(&thread_end, give_up_cache);
}

static VT_COLD struct cache *take_cache(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, make_key);
    pthread_mutex_lock(&lock);
    own_cache = spare_caches;
    if (own_cache)
        spare_caches = own_cache->next_spare;
    pthread_mutex_unlock(&lock);
    if (!own_cache)
        own_cache = calloc(1, sizeof *own_cache);
    pthread_setspecific(thread_end, own_cache);
    errno = saved_errno;
    return own_cache;
}

/* Returns the site of the path, or 0 if there is no room for it. */
static uint32_t enter_path(const struct checker_stack *stack, const struct walk *walk)
{
    size_t size = (size_t)walk->count * sizeof *walk->frames;
    uint64_t key = vt_hash_bytes((uintptr_t)stack, walk->frames, size);
    pthread_mutex_lock(&lock);
    uint32_t site = (uint32_t)vt_map_get_number(&sites, key);
    struct checker_path *path =
        site == 0 && sites.count + 1 < MOST_PATHS ? malloc(sizeof *path + size) : NULL;
    if (path && vt_map_put_number(&sites, key, sites.count + 1)) {
        *path = (struct checker_path){stack, {walk->count, path->frames}};
        memcpy(path->frames, walk->frames, size);
        site = (uint32_t)sites.count;
        paths[site] = path;
    } else {
        free(path);
    }
    pthread_mutex_unlock(&lock);
    return site;
}

/* The slot of a return address is the next word that was read and holds it. */
static void find_slots(const struct vt_walk *found, struct walk *walk)
{
    const struct vt_word *word = found->words;
    const struct vt_word *end = word + found->word_count;
    for (walk->count = 0; walk->count < found->count; walk->count++) {
        const void *address = found->returns[walk->count];
        while (word < end && word->value != (uintptr_t)address)
            word++;
        const void *slot = word < end ? (word++)->address : NULL;
        walk->frames[walk->count] = (struct checker_return){address, slot};
    }
}

/* The walk leaves out where a fiber's first function returns to, but that bounds its frame. */
static void add_end_of_fiber(const struct vt_walk *found, struct walk *walk)
{
    if (found->end != VT_PATH_WHOLE || walk->count == 0 || walk->count != found->count ||
        walk->count >= walk->wanted)
        return;
    const struct vt_word *last = &found->words[found->word_count - 1];
    const void *const *slot = (const void *const *)last->address;
    if (slot > walk->frames[walk->count - 1].slot && vt_is_in_c_library(*slot))
        walk->frames[walk->count++] = (struct checker_return){*slot, slot};
}

/* It leaves out our frames too, and one of them bounds that of a callback. */
static void add_own_frames(const struct vt_walk *found, struct walk *walk)
{
    const struct walk program = *walk;
    int next = walk->count = 0;
    for (int i = 0; i < found->word_count && next < program.count && walk->count < MAX_FRAMES;
         i++) {
        const void *const *slot = (const void *const *)found->words[i].address;
        if (slot == program.frames[next].slot)
            walk->frames[walk->count++] = program.frames[next++];
        else if (next > 0 && vt_is_in_veritrace(*slot))
            walk->frames[walk->count++] = (struct checker_return){*slot, slot};
    }
    for (int i = 1; i < walk->count; i++) { /* the trampoline's frame is empty */
        if (vt_trampoline_is_return(walk->frames[i - 1].address))
            walk->frames[i].slot = walk->frames[i - 1].slot;
    }
}

struct lookup {
    const void *caller;
    bool is_native; /* below a script */
    struct vt_start start;
    const struct checker_stack *stack;
    const struct checker_path *path; /* NULL if only the stack is known */
};

static void unwind(void *context)
{
    struct lookup *lookup = context;
    int skip = checker_options.stack_skip;
    /* A few frames more tell whether the last ones only start the program. */
    int wanted = skip + checker_options.stack_depth + 4;
    struct walk walk = {.wanted = lookup->is_native ? MAX_FRAMES : MIN(wanted, MAX_FRAMES)};
    struct vt_walk found;
    vt_unwind(lookup->start, own_cache->paths.registers, lookup->caller,
              (struct vt_levels){0, walk.wanted}, &found);
    find_slots(&found, &walk);
    lookup->stack = lookup->is_native ? intern_native(&walk) : intern_walk(&walk, skip);
    while (walk.count > 0 && !walk.frames[walk.count - 1].slot)
        walk.count--;
    add_end_of_fiber(&found, &walk);
    add_own_frames(&found, &walk);
    uint32_t site = enter_path(lookup->stack, &walk);
    lookup->path = paths[site];
    if (site != 0)
        vt_paths_remember(&own_cache->paths,
                          vt_path_key(lookup->start, lookup->caller, (struct vt_levels){0}), &found,
                          site);
    else
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_OUT_OF_BOUNDS) |
                              CHECKER_BIT(CHECK_MEMORY_TYPE_MISMATCH),
                          "MPI was called with more than 131,072 different stacks");
}

__attribute__((no_sanitize("address"), noinline)) static void look_up(struct lookup *lookup)
{
    struct cache *cache = VT_LIKELY(own_cache) ? own_cache : take_cache();
    if (VT_UNLIKELY(!cache))
        return;
    lookup->start = vt_start_here(cache->paths.registers);
    const struct vt_word *known = vt_paths_find(
        &cache->paths, vt_path_key(lookup->start, lookup->caller, (struct vt_levels){0}));
    if (VT_LIKELY(known)) {
        lookup->path = paths[known->value];
        lookup->stack = lookup->path->stack;
        return;
    }
    int saved_errno = errno;
    vt_on_own_stack(unwind, lookup);
    errno = saved_errno;
}

/* The stack of the call that this thread is in stays the same until that returns. */
VT_INLINE struct lookup path_of(const void *caller)
{
    bool is_of_call = checker_frame.call && checker_frame.call->caller == caller;
    const struct checker_path *path = is_of_call ? checker_frame.path : NULL;
    if (path)
        return (struct lookup){.stack = path->stack, .path = path};
    struct lookup lookup = {.caller = caller};
    look_up(&lookup);
    if (is_of_call)
        checker_frame.path = lookup.path;
    return lookup;
}

static __attribute__((noinline)) const struct checker_stack *native_stack(void)
{
    struct lookup lookup = {.caller = __builtin_return_address(0), .is_native = true};
    look_up(&lookup);
    return lookup.stack;
}

/* The script's lines come first, as they are the user's. */
static __attribute__((noinline)) const struct checker_stack *python_stack(void)
{
    const void *lines[MAX_FRAMES];
    int skip = checker_options.stack_skip;
    int most = MIN(skip + checker_options.stack_depth, MAX_FRAMES);
    int count = vt_python_stack(lines, most);
    if (count <= skip)
        return NULL;
    const struct checker_stack *native = native_stack();
    for (int i = 0; native && i < native->depth && count < most; i++)
        lines[count++] = native->returns[i];
    return checker_stack_intern(lines + skip, count - skip);
}

const struct checker_stack *checker_stack_capture(const void *caller)
{
    if (checker_options.stack_depth == 0)
        return NULL;
    if (vt_script_line_at(caller))
        return python_stack();
    return path_of(caller).stack;
}

#ifdef __x86_64__

const struct checker_frames *checker_frames_of(const void *caller)
{
    const struct checker_path *path = checker_options.stack_depth > 0 ? path_of(caller).path : NULL;
    return path && path->view.count > 0 ? &path->view : NULL;
}

struct register_search {
    const struct checker_return *frame;
    int number;
    int64_t *value; /* NULL once it is found */
};

static _Unwind_Reason_Code read_register(struct _Unwind_Context *context, void *argument)
{
    struct register_search *search = argument;
    if (_Unwind_GetCFA(context) != (uintptr_t)(search->frame->slot + 1))
        return _URC_NO_REASON;
    *search->value = (int64_t)_Unwind_GetGR(context, search->number);
    search->value = NULL;
    return _URC_END_OF_STACK;
}

bool checker_frame_register(const struct checker_return *frame, int number, int64_t *value)
{
    const unsigned preserved = 1U << 3 | 1U << CHECKER_FRAME_POINTER | 0xfU << 12;
    struct register_search search = {frame, number, value};
    if (preserved >> number & 1)
        _Unwind_Backtrace(read_register, &search);
    return !search.value;
}

#else

const struct checker_frames *checker_frames_of(const void *caller)
{
    (void)caller;
    return NULL;
}

bool checker_frame_register(const struct checker_return *frame, int number, int64_t *value)
{
    (void)frame, (void)number, (void)value;
    return false;
}

#endif

const struct checker_stack *checker_stack_of_signal(void)
{
    struct walk walk = {.to_signal = true, .wanted = MAX_FRAMES};
    _Unwind_Backtrace(visit_frame, &walk);
    return intern_walk(&walk, 0);
}

const struct checker_stack *checker_stack_of_program(void)
{
    struct walk walk = {.wanted = MAX_FRAMES};
    _Unwind_Backtrace(visit_frame, &walk);
    const char *own_name = checker_module_name(paths);
    int first = 0;
    while (first < walk.count && (in_c_library(&walk.frames[first]) ||
                                  checker_module_name(walk.frames[first].address) == own_name))
        first++;
    return intern_walk(&walk, first);
}
