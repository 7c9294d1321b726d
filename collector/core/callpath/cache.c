#include "collector/core/callpath/cache.h"

#include "collector/core/callpath/python.h"
#include "collector/core/callpath/remember.h"
#include "collector/core/callpath/sites.h"
#include "util/own_stack.h"
#include "util/script_lines.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

enum {
    MEMORY_SIZE = 192 << 10,
    MOST_MEMORIES = 48 /* of a thread; then it forgets all, and fills them again */
};

/* Not from malloc(): a signal handler has a new stack pointer, and so a new path, each time. */
struct vt_path_memory {
    struct vt_path_memory *next;
    size_t number, used;
    char bytes[];
};

_Static_assert(sizeof(struct vt_path_memory) + sizeof(struct vt_path) +
                       (VT_MOST_WORDS + 1) * sizeof(struct vt_word) <=
                   MEMORY_SIZE,
               "the longest path fits");

static void forget_all(struct vt_paths *paths)
{
    if (paths->memory == NULL)
        return;
    memset(paths->buckets, 0, sizeof paths->buckets);
    paths->last = NULL;
    paths->current = paths->memory;
    paths->current->used = 0;
}

/* Afterwards paths->current has room for `size` bytes, unless that is NULL. */
static void make_room(struct vt_paths *paths, size_t size)
{
    struct vt_path_memory *full = paths->current;
    if (full != NULL && sizeof *full + full->used + size <= MEMORY_SIZE)
        return;
    struct vt_path_memory **next = full ? &full->next : &paths->memory;
    size_t number = full ? full->number + 1 : 0;
    if (*next == NULL && number < MOST_MEMORIES) {
        void *fresh =
            mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *next = fresh != MAP_FAILED ? fresh : NULL;
    }
    if (*next == NULL) {
        forget_all(paths);
        return;
    }
    paths->current = *next;
    paths->current->number = number;
    paths->current->used = 0;
}

static size_t size_of_path(size_t word_count)
{
    return sizeof(struct vt_path) + (word_count + 1) * sizeof(struct vt_word);
}

static uint64_t branch_key(const struct vt_word *word, uintptr_t value)
{
    return ((uintptr_t)word * VT_HASH_MULTIPLIER + value) * VT_HASH_MULTIPLIER;
}

const struct vt_word *vt_paths_search(struct vt_paths *paths, uint64_t key)
{
    struct vt_path *path = vt_paths_are_current(paths) ? vt_paths_get(paths, key) : NULL;
    for (ptrdiff_t first = 0; path != NULL;) {
        const struct vt_word *word = vt_words_compare(path->words + first);
        if (word->address == &paths->never) {
            if (paths->last != NULL)
                paths->last->successor = path;
            vt_paths_expect_after(paths, path);
            return word;
        }
        first = word - path->words + 1;
        path = vt_paths_get(paths, branch_key(word, *word->address));
    }
    return NULL;
}

static void remember(struct vt_paths *paths, uint64_t start_key, const struct vt_word *words,
                     size_t count, uint32_t site)
{
    make_room(paths, size_of_path(count));
    if (paths->current == NULL)
        return;
    uint64_t key = start_key;
    size_t shared = 0;
    for (const struct vt_path *known; (known = vt_paths_get(paths, key)) != NULL; shared++) {
        while (shared < count && memcmp(&known->words[shared], &words[shared], sizeof *words) == 0)
            shared++;
        /* Two walks part at a word that both read, unless one met memory that was not there. */
        if (shared == count || known->words[shared].address != words[shared].address)
            return;
        key = branch_key(&known->words[shared], words[shared].value);
    }
    struct vt_path *path = (struct vt_path *)(paths->current->bytes + paths->current->used);
    paths->current->used += size_of_path(count);
    struct vt_path **bucket = vt_paths_bucket(paths, key);
    *path = (struct vt_path){key, *bucket, start_key, path};
    memcpy(path->words, words, count * sizeof *words);
    paths->never = UINTPTR_MAX;
    path->words[count] = (struct vt_word){&paths->never, site};
    *bucket = path;
}

static void forget_unloaded(struct vt_paths *paths)
{
    if (!vt_paths_are_current(paths)) {
        paths->unload_count = vt_unload_count;
        forget_all(paths);
    }
}

void vt_paths_remember(struct vt_paths *paths, uint64_t key, const struct vt_walk *walk,
                       uint32_t site)
{
    forget_unloaded(paths);
    remember(paths, key, walk->words, (size_t)walk->word_count, site);
}

struct lesson {
    struct vt_paths *paths;
    struct vt_start start;
    const void *caller;
    struct vt_levels levels;
    struct vt_new_path result;
};

static void define_walk(struct lesson *lesson, const struct vt_walk *walk, uint64_t key)
{
    struct vt_new_path *result = &lesson->result;
    result->site = vt_define_walk(walk, vt_levels_are_whole(lesson->levels), &result->was_named);
    remember(lesson->paths, key, walk->words, (size_t)walk->word_count, result->site);
}

/* An interpreter's frames are not on the stack, so they are read at each call. */
static void follow_script(struct lesson *lesson, struct vt_walk *walk)
{
    struct vt_levels levels = lesson->levels;
    walk->count = vt_python_stack(walk->returns, levels.skip + levels.depth + 1);
    vt_walk_select(walk, levels);
    uint64_t key = vt_hash_add(0, walk->end);
    for (int i = 0; i < walk->count; i++)
        key = vt_hash_add(key, (uintptr_t)walk->returns[i]);
    const struct vt_path *known = vt_paths_get(lesson->paths, key);
    if (known != NULL)
        lesson->result.site = (uint32_t)known->words[0].value;
    else
        define_walk(lesson, walk, key);
}

static void learn(void *argument)
{
    struct lesson *lesson = argument;
    struct vt_paths *paths = lesson->paths;
    forget_unloaded(paths);
    struct vt_walk walk;
    walk.end = VT_PATH_WHOLE;
    walk.word_count = 0;
    uint64_t key = vt_site_key(lesson->caller);
    if (lesson->start.instruction != 0)
        key = vt_path_key(lesson->start, lesson->caller, lesson->levels);
    if (vt_levels_are_single(lesson->levels)) {
        walk.returns[0] = lesson->caller;
        walk.count = lesson->caller != NULL;
        define_walk(lesson, &walk, key);
    } else if (vt_script_line_at(lesson->caller) != NULL) {
        follow_script(lesson, &walk);
    } else {
        vt_unwind(lesson->start, paths->registers, lesson->caller, lesson->levels, &walk);
        define_walk(lesson, &walk, key);
    }
}

struct vt_new_path vt_paths_learn(struct vt_paths *paths, struct vt_start start, const void *caller,
                                  struct vt_levels levels)
{
    int saved_errno = errno;
    struct lesson lesson = {paths, start, caller, levels, {0}};
    vt_on_own_stack(learn, &lesson);
    errno = saved_errno;
    return lesson.result;
}
