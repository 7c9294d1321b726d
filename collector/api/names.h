/* Names and source locations, for the other files of the API. */
#ifndef VT_COLLECTOR_API_NAMES_H
#define VT_COLLECTOR_API_NAMES_H

#include "collector/api/handles.h"
#include "collector/core/events/record.h"

enum {
    VT_API_NAME_SIZE = 4096 /* of a class and a symbol together; more is cut */
};

struct vt_api_name {
    const char *class_name, *symbol;
    char text[VT_API_NAME_SIZE];
};

/* Puts `name` into a class, and moves its own prefixes there too. Returns VT_OK or an error code.
 */
int vt_api_split_name(const char *name, int class_handle, struct vt_api_name *split);

/* The site of a location; 0 for VT_NOSCL. False for a bad handle. */
VT_INLINE bool vt_api_site(int location, uint32_t *site)
{
    const struct vt_handle *handle =
        location != VT_NOSCL ? vt_handle_get(location, VT_HANDLE_LOCATION) : NULL;
    *site = handle ? handle->site : 0;
    return handle != NULL || location == VT_NOSCL;
}

/* The site for an event: `site` unless it is 0, else that of VT_thisloc(), else that of `caller`.
 */
uint32_t vt_api_event_site(struct vt_thread *thread, uint32_t site, const void *caller);

/* Notes where a region or scope ends, if the program has said so. */
VT_INLINE void vt_api_note_end(struct vt_thread *thread, uint32_t site)
{
    if (VT_UNLIKELY((site | thread->next_site) != 0))
        VT_RECORD(thread, STF_LOCATION, vt_api_event_site(thread, site, NULL));
}

#endif
