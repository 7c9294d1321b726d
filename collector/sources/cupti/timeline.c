#include "collector/sources/cupti/timeline.h"

#include "collector/core/events/tracks.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/cupti/clock.h"
#include "util/array.h"
#include "util/map.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_WAITING = 1 << 17,
    /* A track costs a block, and a program may create streams without end. */
    MOST_OWN_TRACKS = 128,
    MOST_TRACKS = 384,
    OTHER_STREAMS = -1
};

struct track {
    struct vt_stream *records;
    uint32_t device, context;
    int64_t stream;
    int overflow; /* how many tracks its stream had before */
};

typedef VT_ARRAY(struct gpu_work) work_list;

/* All under vt_lock(). */
static work_list waiting;
static struct track tracks[MOST_TRACKS];
static size_t track_count;
static struct vt_map device_names, stream_names;

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER; /* taken before vt_lock() */
static atomic_bool is_closed;
static atomic_size_t losses;

void timeline_note_loss(size_t count, const char *cause)
{
    if (count == 0)
        return;
    losses += count;
    VT_DEFINE(STF_GPU_LOSS, cause, (int64_t)count);
}

size_t timeline_losses(void)
{
    return losses;
}

static void name_part(FILE *out, const char *kind, uint32_t number, const struct vt_map *names)
{
    const char *name = vt_map_get(names, number);
    fprintf(out, name ? "%s %u (%.200s)" : "%s %u", kind, number, name);
}

static void name_track(const struct track *track)
{
    char name[512] = "";
    FILE *out = fmemopen(name, sizeof name - 1, "w");
    if (out == NULL)
        return;
    name_part(out, "GPU", track->device, &device_names);
    if (track->stream == OTHER_STREAMS)
        fputs(" other streams", out);
    else
        name_part(out, " stream", (uint32_t)track->stream, &stream_names);
    if (track->overflow > 0)
        fprintf(out, " #%d", track->overflow + 1);
    fclose(out);
    vt_track_name(track->records, name);
}

/* The first track of the stream that is free by then, or a new one while there are under `most`. */
static struct track *find_track(struct track wanted, uint64_t start, size_t most)
{
    for (struct track *track = tracks; track < tracks + track_count; track++) {
        if (track->stream != wanted.stream || track->device != wanted.device ||
            track->context != wanted.context)
            continue;
        if (track->records->encoder.time <= start)
            return track;
        wanted.overflow++;
    }
    if (track_count >= most ||
        (wanted.records = vt_track_new(STF_ROLE_GPU, wanted.device, wanted.stream, start)) == NULL)
        return NULL;
    name_track(&wanted);
    tracks[track_count] = wanted;
    return &tracks[track_count++];
}

/* Its times are ticks by now. */
static bool write_work(const struct gpu_work *work)
{
    struct track *track = find_track(
        (struct track){.device = work->device, .context = work->context, .stream = work->stream},
        work->start, MOST_OWN_TRACKS);
    if (track == NULL)
        track = find_track((struct track){.device = work->device, .stream = OTHER_STREAMS},
                           work->start, MOST_TRACKS);
    if (track == NULL)
        return false;
    VT_TRACK_WRITE(track->records, STF_ENTER, work->start, work->function, 0);
    VT_TRACK_WRITE(track->records, STF_GPU_WORK, 0, work->kind, work->bytes, work->blocks,
                   work->threads, work->launch);
    VT_TRACK_WRITE(track->records, STF_LEAVE, work->end, 0);
    return true;
}

static int compare_times(const void *left, const void *right)
{
    const struct gpu_work *a = left;
    const struct gpu_work *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->end > b->end) - (a->end < b->end);
}

/* Returns how much is waiting. */
static size_t keep(const struct gpu_work *work)
{
    vt_lock();
    if (!VT_ARRAY_PUSH(&waiting, *work))
        timeline_note_loss(1, "out of memory");
    size_t count = waiting.count;
    vt_unlock();
    return count;
}

static void put_back_late_work(work_list *batch, uint64_t until_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t ticks = 0;
        const struct gpu_work *work = &batch->items[i];
        if (work->end > until_ns && cupti_clock_convert(work->end, &ticks))
            keep(work);
        else
            batch->items[kept++] = *work;
    }
    batch->count = kept;
}

/* vt_lock() is given up between pieces, since the program's threads need it too. */
void timeline_write(uint64_t until_ns)
{
    pthread_mutex_lock(&writing);
    vt_lock();
    work_list batch = waiting;
    waiting = (work_list){0};
    vt_unlock();
    cupti_clock_compare();
    put_back_late_work(&batch, until_ns);
    if (batch.count > 0)
        qsort(batch.items, batch.count, sizeof *batch.items, compare_times);
    size_t impossible = 0;
    size_t crowded = 0;
    for (size_t i = 0; i < batch.count && !is_closed; i++) {
        struct gpu_work *work = &batch.items[i];
        if (work->end < work->start || !cupti_clock_convert(work->start, &work->start) ||
            !cupti_clock_convert(work->end, &work->end)) {
            impossible++;
            continue;
        }
        vt_lock();
        crowded += !write_work(work);
        vt_unlock();
    }
    pthread_mutex_unlock(&writing);
    free(batch.items);
    timeline_note_loss(impossible, "CUPTI gave them times that cannot be true");
    timeline_note_loss(crowded, "too many overlapped");
}

void timeline_add(const struct gpu_work *work)
{
    if (keep(work) >= MOST_WAITING)
        timeline_write(UINT64_MAX);
}

void timeline_start(void)
{
    cupti_clock_compare();
}

void timeline_close(void)
{
    is_closed = true;
}

static void rename_part(struct vt_map *names, uint32_t number, const char *name)
{
    vt_lock();
    const char *before = vt_map_get(names, number);
    char *copy =
        name != NULL && (before == NULL || strcmp(before, name) != 0) ? strdup(name) : NULL;
    if (copy != NULL)
        free(vt_map_remove(names, number));
    if (copy != NULL && !vt_map_put(names, number, copy))
        free(copy);
    for (size_t i = 0; copy != NULL && i < track_count; i++) {
        if ((names == &device_names ? tracks[i].device : tracks[i].stream) == number)
            name_track(&tracks[i]);
    }
    vt_unlock();
}

void timeline_name_device(uint32_t device, const char *name)
{
    rename_part(&device_names, device, name);
}

void timeline_name_stream(uint32_t stream, const char *name)
{
    rename_part(&stream_names, stream, name);
}
