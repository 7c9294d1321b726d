#include "viewer/watched.h"

#include "util/clock.h"
#include "viewer/divergences.h"

#include <sys/stat.h>

enum {
    FRESH_SECONDS = 3, /* of a running job, which each opening has to ask */
    WATCHED_FILES = 4  /* of a trace; a parallel file system is slow to tell of thousands */
};

struct file_stamp {
    const struct trace *trace;
    size_t file; /* 0 for the index */
    uint64_t stamp;
};

static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER; /* and for `current` */
static pthread_mutex_t opening_lock = PTHREAD_MUTEX_INITIALIZER;

/* 0 for a file that is not there. */
static uint64_t stamp_of(const struct trace *trace, size_t file)
{
    struct stat status;
    if (stat(trace->archive->files.items[file].path, &status) != 0)
        return 0;
    uint64_t stamp = vt_hash_add(status.st_ino, (uint64_t)status.st_size);
    stamp = vt_hash_add(stamp, (uint64_t)status.st_mtim.tv_sec);
    return vt_hash_add(stamp, (uint64_t)status.st_mtim.tv_nsec) | 1;
}

char *opening_describe_change(const struct opening *opening, bool *replaced)
{
    const struct trace *grown = NULL;
    for (size_t i = 0; i < opening->stamps.count; i++) {
        const struct file_stamp *known = &opening->stamps.items[i];
        uint64_t stamp = stamp_of(known->trace, known->file);
        if (stamp == known->stamp)
            continue;
        grown = known->trace;
        if (known->file > 0)
            continue;
        *replaced = true;
        return must_format(stamp == 0 ? "%s has been removed." : "%s has been replaced.",
                           basename(known->trace->path));
    }
    for (size_t i = 0; i < opening->traces.all.count; i++) {
        if (opening->traces.all.items[i]->is_running)
            return vt_clock_seconds() - opening->opened_at < FRESH_SECONDS
                       ? NULL
                       : must_format("The job of %s has run on since this page was loaded.",
                                     basename(opening->traces.all.items[i]->path));
    }
    return grown ? must_format("%s has been written to since it was opened.", basename(grown->path))
                 : NULL;
}

static void close_opening(struct opening *opening)
{
    traces_close_models(&opening->traces);
    for (size_t i = 0; i < opening->traces.all.count; i++)
        trace_close(opening->traces.all.items[i]);
    free(opening->traces.all.items);
    free(opening->traces.divergences);
    free(opening->stamps.items);
    free(opening);
}

struct opening *watched_hold(struct watched *watched)
{
    pthread_mutex_lock(&users_lock);
    struct opening *opening = watched->current;
    opening->users++;
    pthread_mutex_unlock(&users_lock);
    return opening;
}

void watched_let_go(struct opening *opening)
{
    pthread_mutex_lock(&users_lock);
    bool was_last = --opening->users == 0;
    pthread_mutex_unlock(&users_lock);
    if (was_last)
        close_opening(opening);
}

bool watched_open(struct watched *watched)
{
    struct opening *opening = must_allocate(1, sizeof *opening);
    for (size_t i = 0; i < watched->count; i++) {
        struct trace *trace = watched->open(watched->context, i);
        if (trace == NULL) {
            close_opening(opening);
            return false;
        }
        MUST_PUSH(&opening->traces.all, trace);
        for (size_t file = 0; file < MIN(trace->archive->files.count, WATCHED_FILES); file++)
            MUST_PUSH(&opening->stamps, (struct file_stamp){trace, file, stamp_of(trace, file)});
    }
    struct trace *const *traces = opening->traces.all.items;
    if (divergences_wanted(traces, watched->count, watched->ignored))
        opening->traces.divergences = divergences_find(traces, watched->count, watched->ignored);
    traces_index(&opening->traces, watched->step_region, watched->with_cache);
    for (size_t i = 0; i < watched->count; i++)
        opening->traces.all.items[i]->report_progress = NULL;

    pthread_mutex_lock(&users_lock);
    struct opening *earlier = watched->current;
    opening->generation = earlier ? earlier->generation + 1 : 1;
    opening->users = 1;
    opening->opened_at = vt_clock_seconds();
    watched->current = opening;
    pthread_mutex_unlock(&users_lock);
    if (earlier != NULL)
        watched_let_go(earlier);
    return true;
}

static void *replay(void *held)
{
    struct opening *opening = held;
    traces_replay(&opening->traces);
    watched_let_go(opening);
    return NULL;
}

void watched_start_replay(struct watched *watched)
{
    struct opening *opening = watched_hold(watched);
    pthread_t replayer;
    if (pthread_create(&replayer, NULL, replay, opening) == 0)
        pthread_detach(replayer);
    else
        replay(opening);
}

void watched_refresh(struct watched *watched)
{
    pthread_mutex_lock(&opening_lock);
    bool replaced = false;
    char *change = opening_describe_change(watched->current, &replaced);
    if (change != NULL && watched_open(watched))
        watched_start_replay(watched);
    free(change);
    pthread_mutex_unlock(&opening_lock);
}

void watched_abandon(struct watched *watched)
{
    const struct traces *traces = &watched_hold(watched)->traces;
    for (size_t i = 0; i < VT_COUNT_OF(traces->models) && traces->models[i] != NULL; i++)
        model_abandon(traces->models[i]);
}
