#include "collector/sources/nvtx/ranges.h"

#include "collector/core/events/control.h"
#include "collector/core/events/record.h"
#include "collector/core/events/tracks.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/id_cache.h"

#include <stdlib.h>

/* A start/end range. Its position is its lane on the track. */
struct slot {
    uint32_t uses; /* tells the ids of its ranges apart */
    uint32_t next_free;
    bool open, shown;
    uint64_t tag;
};

static struct vt_id_cache functions, labels;
static VT_THREAD_LOCAL VT_ARRAY(int) depths; /* by lane; its count is not kept */

/* Under vt_lock(). */
static VT_ARRAY(struct slot) slots;
static uint32_t first_free; /* 1 + a position, or 0 */
static struct vt_stream *track;

uint32_t vt_range_label(const char *text)
{
    uint64_t hash = vt_hash_text(0, text);
    uint32_t id = vt_id_cache_get(&labels, hash);
    return id ? id : vt_id_cache_put(&labels, hash, vt_define_label(text));
}

VT_INLINE uint32_t function_of(const struct vt_domain *domain, const char *name)
{
    name = name && name[0] ? name : "(unnamed)";
    uint64_t hash = vt_hash_text((uint64_t)domain->lane << 32, name);
    uint32_t id = vt_id_cache_get(&functions, hash);
    if (VT_LIKELY(id != 0))
        return id;
    return vt_id_cache_put(&functions, hash,
                           vt_define_function(domain->class_name, domain->name, name));
}

/* Attributes follow their record only if the filter has let that through, which shows in the
 * stream. Take the position before the record. */
VT_INLINE const uint8_t *position_for(struct vt_thread *thread,
                                      const struct vt_annotation *annotation)
{
    if (VT_LIKELY(annotation->attribute_count == 0))
        return NULL;
    vt_reserve(thread);
    return thread->stream.encoder.shapes;
}

VT_INLINE void add_attributes(struct vt_thread *thread, const struct vt_annotation *annotation,
                              const uint8_t *position)
{
    if (VT_LIKELY(position == NULL) || thread->stream.encoder.shapes == position)
        return;
    for (int i = 0; i < annotation->attribute_count; i++) {
        const struct vt_attribute *attribute = &annotation->attributes[i];
        VT_WRITE(thread, STF_ATTRIBUTE, attribute->label, attribute->type, attribute->value);
    }
}

static VT_COLD bool add_lane(uint32_t lane)
{
    vt_lock();
    bool added = VT_ARRAY_RESERVE(&depths, (size_t)lane + 1);
    vt_unlock();
    return added;
}

int vt_range_push(const struct vt_domain *domain, const struct vt_annotation *annotation,
                  const void *caller)
{
    struct vt_thread *thread = vt_thread();
    if (VT_UNLIKELY(thread == NULL))
        return VT_RANGE_UNTRACKED;
    if (VT_UNLIKELY(domain->lane >= depths.capacity) && !add_lane(domain->lane))
        return VT_RANGE_ERROR;
    const uint8_t *position = position_for(thread, annotation);
    vt_push(thread, function_of(domain, annotation->name), caller, domain->lane,
            annotation->colour);
    add_attributes(thread, annotation, position);
    return depths.items[domain->lane]++;
}

int vt_range_pop(const struct vt_domain *domain, const struct vt_annotation *annotation)
{
    struct vt_thread *thread = vt_thread();
    if (VT_UNLIKELY(thread == NULL))
        return VT_RANGE_UNTRACKED;
    if (VT_UNLIKELY(domain->lane >= depths.capacity || depths.items[domain->lane] == 0))
        return VT_RANGE_ERROR;
    const uint8_t *position = position_for(thread, annotation);
    vt_pop(thread, domain->lane);
    add_attributes(thread, annotation, position);
    return --depths.items[domain->lane];
}

void vt_range_mark(const struct vt_domain *domain, const struct vt_annotation *annotation,
                   const void *caller)
{
    struct vt_thread *thread = vt_thread();
    if (thread == NULL)
        return;
    uint32_t function = function_of(domain, annotation->name);
    uint32_t site = vt_site(thread, caller);
    const uint8_t *position = position_for(thread, annotation);
    VT_RECORD(thread, STF_MARK, function, site, annotation->colour);
    add_attributes(thread, annotation, position);
}

void vt_ranges_end_thread(struct vt_thread *thread)
{
    for (uint32_t lane = 0; lane < depths.capacity; lane++) {
        for (int depth = depths.items[lane]; depth > 0; depth--)
            vt_pop(thread, lane);
    }
    free(depths.items);
    depths = (__typeof__(depths)){0};
}

static struct slot *take_slot(void)
{
    if (first_free == 0)
        return VT_ARRAY_PUSH(&slots, (struct slot){0}) ? &slots.items[slots.count - 1] : NULL;
    struct slot *slot = &slots.items[first_free - 1];
    first_free = slot->next_free;
    return slot;
}

static bool has_track(void)
{
    if (track == NULL && (track = vt_track_new(STF_ROLE_RANGES, 0, 0, vt_clock_ticks())) != NULL)
        vt_track_name(track, "start/end ranges");
    return track != NULL;
}

static void describe_on_track(const struct vt_thread *thread,
                              const struct vt_annotation *annotation)
{
    VT_TRACK_WRITE(track, STF_ORIGIN, 0, thread ? thread->stream.id : 0);
    for (int i = 0; i < annotation->attribute_count; i++) {
        const struct vt_attribute *attribute = &annotation->attributes[i];
        VT_TRACK_WRITE(track, STF_ATTRIBUTE, 0, attribute->label, attribute->type,
                       attribute->value);
    }
}

uint64_t vt_range_start(const struct vt_domain *domain, const struct vt_annotation *annotation,
                        const void *caller, uint64_t tag)
{
    struct vt_thread *thread = vt_thread();
    uint32_t function = function_of(domain, annotation->name);
    uint32_t site = thread ? vt_site(thread, caller) : 0;
    bool shown = thread != NULL &&
                 (thread->filter == NULL || (vt_trace_records_now() && vt_trace_shows(function)));
    uint64_t id = 0;
    vt_lock();
    struct slot *slot = take_slot();
    if (slot != NULL) {
        int64_t lane = slot - slots.items;
        *slot = (struct slot){
            .uses = slot->uses + 1, .open = true, .shown = shown && has_track(), .tag = tag};
        id = (uint64_t)slot->uses << 32 | (uint64_t)(lane + 1);
        if (slot->shown) {
            VT_TRACK_WRITE(track, STF_PUSH, vt_clock_ticks(), function, site, lane,
                           annotation->colour);
            describe_on_track(thread, annotation);
        }
    }
    vt_unlock();
    return id;
}

uint64_t vt_range_end(uint64_t id, const struct vt_annotation *annotation)
{
    uint32_t lane = (uint32_t)id - 1;
    uint64_t tag = id;
    vt_lock();
    struct slot *slot = lane < slots.count ? &slots.items[lane] : NULL;
    if (slot != NULL && slot->open && slot->uses == id >> 32) {
        if (slot->shown) {
            VT_TRACK_WRITE(track, STF_POP, vt_clock_ticks(), lane);
            describe_on_track(vt_current_thread, annotation);
        }
        tag = slot->tag;
        slot->open = false;
        slot->next_free = first_free;
        first_free = lane + 1;
    }
    vt_unlock();
    return tag;
}
