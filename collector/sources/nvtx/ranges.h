/* Ranges and marks, as NVTX and ROCTx both have them. Needs neither's headers.
 * Call vt_collector_start() first. Everything here is thread-safe and keeps errno. */
#ifndef VT_COLLECTOR_SOURCES_NVTX_RANGES_H
#define VT_COLLECTOR_SOURCES_NVTX_RANGES_H

#include "stf/records.h"

#include <stdint.h>

struct vt_thread;

enum {
    VT_NVTX_LANE, /* of the default domain */
    VT_ROCTX_LANE,
    VT_FIRST_DOMAIN_LANE
};

enum {
    VT_MOST_ATTRIBUTES = 64
};

/* In place of a level. The numbers are NVTX's. */
enum {
    VT_RANGE_ERROR = -1,
    VT_RANGE_UNTRACKED = -2
};

/* Pushed ranges nest within a thread and a domain. */
struct vt_domain {
    const char *class_name, *name;
    uint32_t lane;
};

struct vt_attribute {
    uint32_t label;
    enum stf_attribute_type type;
    int64_t value;
};

/* What a range or a mark says. Only the attributes count at the end of a range. */
struct vt_annotation {
    const char *name; /* or NULL */
    uint32_t colour;
    int attribute_count;
    struct vt_attribute *attributes;
};

/* vt_define_label(), for the hot path. */
uint32_t vt_range_label(const char *text);

/* These return the level of the range, from 0. `caller` is a return address. */
int vt_range_push(const struct vt_domain *domain, const struct vt_annotation *annotation,
                  const void *caller);
int vt_range_pop(const struct vt_domain *domain, const struct vt_annotation *annotation);

void vt_range_mark(const struct vt_domain *domain, const struct vt_annotation *annotation,
                   const void *caller);

/* Starts a range that any thread may end. Returns its id, or 0 without memory. */
uint64_t vt_range_start(const struct vt_domain *domain, const struct vt_annotation *annotation,
                        const void *caller, uint64_t tag);

/* Returns the `tag` that the range was started with. Ignores an id of no open range, and returns
 * that id. */
uint64_t vt_range_end(uint64_t id, const struct vt_annotation *annotation);

/* Pops what the calling thread has left open, before another thread gets its recorder. */
void vt_ranges_end_thread(struct vt_thread *thread);

#endif
