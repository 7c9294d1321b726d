#include "checker/engine/handles/handles.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/frame.h"
#include "checker/engine/predefined.h"
#include "pmpi/world.h"
#include "util/map.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Beyond this many, a freed handle is forgotten. MPI reuses handles, so it is rarely reached. */
enum {
    MAX_FREED = 16384
};

struct handle {
    /* MPI gives out the same handle again for a group, and another thread may be given a handle
     * before we have heard that it was freed. */
    int64_t references;
    struct checker_origin freed_at;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vt_map handles;
static _Atomic int freed_count;

static uint64_t table_key(enum pmpi_meaning meaning, uint64_t key)
{
    return key ^ (uint64_t)meaning << 56;
}

static bool is_tracked(const struct pmpi_param *param, enum pmpi_passing passing)
{
    enum pmpi_meaning meaning = param->meaning;
    return param->passing == passing &&
           (meaning == PMPI_IS_COMM || meaning == PMPI_IS_GROUP || meaning == PMPI_IS_OP ||
            meaning == PMPI_IS_WIN || meaning == PMPI_IS_FILE || meaning == PMPI_IS_INFO);
}

bool checker_handles_concern(const struct pmpi_function *function)
{
    for (int i = 0; i < function->param_count; i++) {
        if (is_tracked(&function->params[i], PMPI_OUT) ||
            is_tracked(&function->params[i], PMPI_IN_OUT))
            return true;
    }
    return false;
}

/* In each MPI, handles are all of one type, but for MPICH's files. */
bool checker_handles_read(const struct pmpi_call *call, int position, uint64_t *key)
{
    const struct pmpi_param *param = &call->function->params[position];
    union pmpi_value value = pmpi_argument(call, position);
    if (param->passing == PMPI_BY_VALUE)
        *key = (uint64_t)value.integer;
    else if (!value.pointer)
        return false;
    else if (param->meaning == PMPI_IS_FILE)
        *key = PMPI_KEY(*(const MPI_File *)value.pointer);
    else
        *key = PMPI_KEY(*(const MPI_Comm *)value.pointer);
    return true;
}

void checker_handles_before(const struct pmpi_call *call, struct checker_handle *given)
{
    *given = (struct checker_handle){.meaning = call->function->params[0].meaning};
    if (!is_tracked(&call->function->params[0], PMPI_IN_OUT) ||
        !checker_handles_read(call, 0, &given->key))
        return;
    pthread_mutex_lock(&lock);
    const struct handle *handle = vt_map_get(&handles, table_key(given->meaning, given->key));
    given->known = handle && handle->references > 0;
    pthread_mutex_unlock(&lock);
}

static void note_made(enum pmpi_meaning meaning, uint64_t key)
{
    struct handle *handle = vt_map_get(&handles, table_key(meaning, key));
    if (handle) {
        freed_count -= handle->references++ == 0;
    } else if ((handle = malloc(sizeof *handle))) {
        handle->references = 1;
        if (!vt_map_put(&handles, table_key(meaning, key), handle))
            free(handle);
    }
}

static void note_freed(const struct pmpi_call *call, uint64_t key)
{
    struct handle *handle = vt_map_get(&handles, key);
    if (!handle || handle->references == 0 || --handle->references > 0)
        return;
    if (freed_count == MAX_FREED) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_CALL_FAILED),
                          "only 16,384 freed handles are remembered");
        free(vt_map_remove(&handles, key));
        return;
    }
    freed_count++;
    checker_origin_capture(&handle->freed_at, call);
}

void checker_handles_after(const struct pmpi_call *call, const struct checker_handle *given)
{
    pthread_mutex_lock(&lock);
    if (given->known)
        note_freed(call, table_key(given->meaning, given->key));
    for (int i = 0; i < call->function->param_count; i++) {
        const struct pmpi_param *param = &call->function->params[i];
        uint64_t key = 0;
        if (is_tracked(param, PMPI_OUT) && checker_handles_read(call, i, &key) &&
            !checker_predefined_find(param->meaning, key))
            note_made(param->meaning, key);
    }
    pthread_mutex_unlock(&lock);
}

void checker_handles_note_unopened(const struct pmpi_call *call)
{
    if (!call->args.newfile || *call->args.newfile == MPI_FILE_NULL)
        return;
    uint64_t key = PMPI_KEY(*call->args.newfile);
    pthread_mutex_lock(&lock);
    note_made(PMPI_IS_FILE, key);
    note_freed(call, table_key(PMPI_IS_FILE, key));
    pthread_mutex_unlock(&lock);
}

bool checker_handles_freed(enum pmpi_meaning meaning, uint64_t key, struct checker_origin *freed_at)
{
    /* MPI may hand a callback an object of its own, or one whose end it has put off. */
    if (freed_count == 0 || checker_frame.nested)
        return false;
    pmpi_lock(&lock);
    const struct handle *handle = vt_map_get(&handles, table_key(meaning, key));
    bool freed = handle && handle->references == 0;
    if (freed && freed_at)
        *freed_at = handle->freed_at;
    pmpi_unlock(&lock);
    return freed;
}

int64_t checker_handles_count(enum pmpi_meaning meaning, uint64_t key)
{
    pthread_mutex_lock(&lock);
    const struct handle *handle = vt_map_get(&handles, table_key(meaning, key));
    int64_t count = handle ? handle->references : 0;
    pthread_mutex_unlock(&lock);
    return count;
}

bool checker_handles_usable(enum pmpi_meaning meaning, uint64_t key)
{
    const struct checker_predefined *predefined = checker_predefined_find(meaning, key);
    return predefined ? !predefined->null : key != 0 && !checker_handles_freed(meaning, key, NULL);
}
