/* The program's counters. Their handles are the ids of the core. */
#include "collector/api/names.h"
#include "collector/core/events/counters.h"

static bool describe_genre(int genre, struct vt_counter *counter)
{
    static const enum vt_counter_format formats[] = {[VT_COUNT_INTEGER] = VT_COUNTER_WORDS,
                                                     [VT_COUNT_FLOAT] = VT_COUNTER_DOUBLE,
                                                     [VT_COUNT_INTEGER64] = VT_COUNTER_INT64};
    static const enum stf_counter_validity validities[] = {STF_VALID_BEFORE, STF_VALID_POINT,
                                                           STF_VALID_AFTER, STF_VALID_SAMPLE};
    unsigned data = (unsigned)genre & ~(unsigned)(VT_COUNT_RATE | VT_COUNT_VALID_SAMPLE);
    if (data >= VT_COUNT_OF(formats))
        return false;
    counter->format = formats[data];
    counter->display = genre & VT_COUNT_RATE ? STF_COUNTER_RATE : STF_COUNTER_ABSOLUTE;
    counter->validity = validities[(genre & VT_COUNT_SCOPE) / VT_COUNT_VALID_POINT];
    return true;
}

static bool describe_target(int target, struct vt_counter *counter)
{
    static const enum stf_counter_target fixed[] = {[VT_ME] = STF_TARGET_THREAD,
                                                    [VT_GROUP_THREAD] = STF_TARGET_THREAD,
                                                    [VT_GROUP_PROCESS] = STF_TARGET_PROCESS,
                                                    [VT_GROUP_CLUSTER] = STF_TARGET_NODE};
    const struct vt_handle *group = vt_handle_get(target, VT_HANDLE_GROUP);
    if (group != NULL && group->name != NULL) {
        counter->target = STF_TARGET_GROUP;
        counter->scope = group->name;
    } else if (group != NULL) {
        counter->target =
            group->members->thread == STF_ANY ? STF_TARGET_PROCESS : STF_TARGET_THREAD;
    } else if ((unsigned)target < VT_COUNT_OF(fixed)) {
        counter->target = fixed[target];
    } else {
        return false;
    }
    return true;
}

int vt_api_counter(const char *name, int class_handle, int genre, int target, const char *unit)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    struct vt_api_name split;
    struct vt_counter counter = {.unit = unit};
    if (vt_api_split_name(name, class_handle, &split) != VT_OK ||
        !describe_genre(genre, &counter) || !describe_target(target, &counter))
        return -VT_ERR_BADARG;
    counter.class_name = split.class_name;
    counter.name = split.symbol;
    int id = vt_counter_define(&counter);
    return id != 0 ? id : -VT_ERR_NOMEMORY;
}

int vt_api_count(int count, const int *counters, const void *values)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (count < 0 || (count > 0 && (counters == NULL || values == NULL)))
        return VT_ERR_BADARG;
    return vt_counters_record(vt_thread(), count, counters, values) ? VT_OK : VT_ERR_BADARG;
}

static VT_THREAD_LOCAL VT_CountCallback_t count_callback;

/* Not as MPI_Finalize returns: the callback may use MPI. */
static int call_back(int *ids, void *values, void *custom)
{
    return vt_api_is_running() ? count_callback(ids, values, custom) : 0;
}

int vt_api_set_count_callback(VT_CountCallback_t callback, void *custom, int most)
{
    if (!vt_api_is_running() && callback != NULL)
        return VT_ERR_NOTINITIALIZED;
    if (callback != NULL && most <= 0)
        return VT_ERR_BADARG;
    struct vt_thread *thread = callback ? vt_thread() : vt_current_thread;
    count_callback = callback;
    return thread == NULL ||
                   vt_counters_set_callback(thread, callback ? call_back : NULL, custom, most)
               ? VT_OK
               : VT_ERR_NOMEMORY;
}
