/* Tracks: streams that belong to no thread. Their writers take turns, and apply the filters
 * themselves. Everything here keeps errno. */
#ifndef VT_COLLECTOR_CORE_EVENTS_TRACKS_H
#define VT_COLLECTOR_CORE_EVENTS_TRACKS_H

#include "collector/core/streams/stream.h"

/* A track whose records may be as early as `ticks`. NULL without memory, or if recording has
 * stopped. It is never freed. A process has at most one for samples. */
struct vt_stream *vt_track_new(enum stf_role role, int64_t device, int64_t queue, uint64_t ticks);

void vt_track_name(const struct vt_stream *track, const char *name);

/* The arguments after `ticks` are the record's keys, then its values. */
void vt_track_write(struct vt_stream *track, enum stf_kind kind, uint64_t ticks,
                    const int64_t *fields);
#define VT_TRACK_WRITE(track, kind, ticks, ...) \
    vt_track_write(track, kind, ticks, (const int64_t[]){__VA_ARGS__})

#endif
