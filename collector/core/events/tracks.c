#include "collector/core/events/tracks.h"

#include "collector/core/events/record.h"
#include "collector/core/streams/definitions.h"

#include <stdlib.h>

struct vt_stream *vt_track_new(enum stf_role role, int64_t device, int64_t queue, uint64_t ticks)
{
    vt_lock();
    struct vt_stream *track = calloc(1, sizeof *track);
    /* Samples arrive at any moment, and must not take the number that a thread would have had. */
    if (track != NULL && role == STF_ROLE_SAMPLES)
        track->id = VT_LAST_THREAD_INDEX + 2;
    if (track != NULL && vt_stream_add(track)) {
        track->encoder.time = track->encoder.block->start = ticks;
        VT_DEFINE(STF_TRACK, NULL, track->id, role, device, queue);
    } else {
        free(track);
        track = NULL;
    }
    vt_unlock();
    return track;
}

void vt_track_name(const struct vt_stream *track, const char *name)
{
    VT_DEFINE(STF_THREAD, name, track->id, 0);
}

void vt_track_write(struct vt_stream *track, enum stf_kind kind, uint64_t ticks,
                    const int64_t *fields)
{
    if (!vt_stream_is_ready(track))
        vt_stream_make_room(track);
    stf_encoder_put(&track->encoder, kind, ticks, fields);
    stf_encoder_publish(&track->encoder);
}
