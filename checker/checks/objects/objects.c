/* Leaks of communicators, groups, operations, windows, files, infos and keyvals. */
#include "checker/engine/cut_short.h"
#include "checker/engine/family.h"
#include "checker/engine/handles/handles.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/predefined.h"
#include "checker/facts/leaks/leaks.h"
#include "pmpi/world.h"

#include <stdlib.h>

/* MPI may give out one handle several times, as for the group of a communicator. */
struct reference {
    struct reference *older;
    struct checker_leak_site *site;
};

#define KIND(name, its_noun, cure_call)            \
    {                                              \
        .meaning = PMPI_IS_##name, .leaks = {      \
            .check = CHECK_##name##_NOT_FREED,     \
            .noun = (its_noun),                    \
            .cure = "Each needs an " cure_call "." \
        }                                          \
    }

static struct kind {
    enum pmpi_meaning meaning;
    struct checker_leaks leaks;
    struct vt_map references; /* by handle */
    bool freed_unseen;        /* so the count of live ones may be too high */
} kinds[] = {KIND(COMM, "communicator", "MPI_Comm_free"),
             KIND(GROUP, "group", "MPI_Group_free"),
             KIND(OP, "operation", "MPI_Op_free"),
             KIND(WIN, "window", "MPI_Win_free"),
             KIND(FILE, "file", "MPI_File_close"),
             KIND(INFO, "info object", "MPI_Info_free"),
             KIND(KEYVAL, "keyval", "MPI_Comm_free_keyval, or its like for the kind of key")};

/* NULL unless the parameter is a handle of ours that is passed in that way. */
static struct kind *kind_of(const struct pmpi_param *param, enum pmpi_passing passing)
{
    for (size_t i = 0; i < VT_COUNT_OF(kinds) && param->passing == passing; i++) {
        if (kinds[i].meaning == param->meaning && checker_on(kinds[i].leaks.check))
            return &kinds[i];
    }
    return NULL;
}

static struct kind *kind_freed_by(const struct pmpi_function *function)
{
    return function->param_count > 0 ? kind_of(&function->params[0], PMPI_IN_OUT) : NULL;
}

static bool converts_handle(const struct pmpi_function *function)
{
    return function->param_count == 1 && function->flags & PMPI_CONVERTS;
}

static bool watches(const struct pmpi_function *function)
{
    bool makes = false;
    for (int i = 0; i < function->param_count; i++)
        makes |= kind_of(&function->params[i], PMPI_OUT) != NULL;
    return (makes && function->does != PMPI_DOES_get_parent) || kind_freed_by(function) ||
           converts_handle(function);
}

static bool read_handle(const struct pmpi_call *call, int position, uint64_t *key)
{
    if (call->function->params[position].meaning != PMPI_IS_KEYVAL)
        return checker_handles_read(call, position, key);
    const int *keyval = pmpi_argument(call, position).pointer;
    *key = keyval ? (uint64_t)*keyval : 0;
    return keyval != NULL;
}

/* Forgets the object before MPI can give its handle to another thread. */
static int before(struct pmpi_call *call)
{
    struct kind *kind = kind_freed_by(call->function);
    uint64_t key = 0;
    if (!call->hidden && converts_handle(call->function))
        checker_leaks_note_conversion();
    if (!kind || !read_handle(call, 0, &key))
        return MPI_SUCCESS;
    CHECKER_LOCK_BLOCK();
    struct reference *newest = vt_map_remove(&kind->references, key);
    if (newest) {
        checker_leaks_remove(newest->site);
        if (newest->older && !vt_map_put(&kind->references, key, newest->older))
            kind->freed_unseen = true;
        free(newest);
    }
    return MPI_SUCCESS;
}

static void add(struct kind *kind, const struct pmpi_call *call, int position, uint64_t key)
{
    struct checker_origin origin;
    checker_origin_capture(&origin, call);
    CHECKER_LOCK_BLOCK();
    struct reference *reference = kind->freed_unseen ? NULL : malloc(sizeof *reference);
    if (!reference)
        return;
    reference->older = vt_map_get(&kind->references, key);
    if (vt_map_put(&kind->references, key, reference))
        reference->site =
            checker_leaks_add(&kind->leaks, call, &origin, pmpi_argument(call, position).pointer);
    else
        free(reference);
}

static void after(struct pmpi_call *call, int code)
{
    for (int i = 0; i < call->function->param_count && code == MPI_SUCCESS && !call->hidden; i++) {
        struct kind *kind = kind_of(&call->function->params[i], PMPI_OUT);
        uint64_t key = 0;
        if (kind && read_handle(call, i, &key) && !checker_predefined_find(kind->meaning, key))
            add(kind, call, i, key);
    }
}

static void bypassed(const struct pmpi_function *function)
{
    struct kind *kind = kind_freed_by(function);
    if (kind) {
        CHECKER_LOCK_BLOCK();
        kind->freed_unseen = true;
    }
}

static void start(void)
{
    for (size_t i = 0; i < VT_COUNT_OF(kinds); i++)
        checker_leaks_set_limit(&kinds[i].leaks, "CHECK-MAX-OBJECTS", checker_options.max_objects);
}

static void finish(void)
{
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < VT_COUNT_OF(kinds); i++) {
        if (!kinds[i].freed_unseen && pmpi_world.sessions == 0)
            checker_leaks_report(&kinds[i].leaks);
        else if (kinds[i].leaks.live > 0 && !kinds[i].freed_unseen)
            CHECKER_CUT_SHORT(CHECKER_OBJECT_CHECKS,
                              "live objects may still be freed through a session");
    }
}

const struct checker_family checker_objects_family = {.start = start,
                                                      .finish = finish,
                                                      .watches = watches,
                                                      .before = before,
                                                      .after = after,
                                                      .bypassed = bypassed};
