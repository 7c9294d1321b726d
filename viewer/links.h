/* What ties threads together: messages, collectives, waits and the critical path. A replay
 * finds them once. They are too many for memory, so they go to a file, in compressed pages. */
#ifndef VT_VIEWER_LINKS_H
#define VT_VIEWER_LINKS_H

#include "analyzer/model/selection.h"
#include "util/must.h"

enum link_kind {
    LINK_MESSAGE,
    LINK_COLLECTIVE, /* one member's part */
    LINK_TRANSFER,   /* one-sided */
    LINK_STEP,       /* of the critical path; `peer_thread` has the step before */
    LINK_WAIT        /* of `thread` for `peer_thread`; `tag` is its kind and `bytes` its amount */
};

/* The ways in which a link can stand out. */
enum link_measure {
    LINK_DURATION,
    LINK_VOLUME,
    LINK_RATE,
    LINK_MEASURES
};

enum {
    LINK_FIELDS = 17,
    LINKS_IN_A_PAGE = 2048,
    STRETCHES_IN_A_PAGE = 8,
    SAMPLES_IN_A_PAGE = STRETCHES_IN_A_PAGE + LINK_MEASURES - 1
};

/* Threads are positions in trace->threads, or -1. */
union link {
    int64_t at[LINK_FIELDS];
    struct {
        int64_t start, end;
        int64_t kind, thread, peer_thread;
        int64_t rank, peer; /* of a collective, `peer` is the root */
        int64_t function, peer_function;
        int64_t comm;
        int64_t tag;            /* all members of one collective share a number here */
        int64_t bytes;          /* as operation_payload() */
        int64_t sent, received; /* of a message, `received` is 0, or -1 if no receive completed */
        int64_t site, peer_site;
        int64_t posted; /* when a message's receive began, from `start` */
    };
};

/* Whether `one` stands out more than `other`. Among equals, the longer does. */
VT_INLINE bool link_exceeds(const union link *one, const union link *other,
                            enum link_measure measure)
{
    int64_t length = one->end - one->start;
    int64_t other_length = other->end - other->start;
    if (measure == LINK_RATE && other_length >= 0)
        return (double)one->bytes * (double)MAX(other_length, 1) >
               (double)other->bytes * (double)MAX(length, 1);
    if (measure == LINK_VOLUME && one->bytes != other->bytes)
        return one->bytes > other->bytes;
    return length > other_length;
}

struct link_page {
    int64_t start, end; /* of all its links */
    uint64_t offset;
    uint32_t count, crc;
    uint32_t time_size, size, stored_size; /* bytes of the first column, of both, and in the file */
    /* The longest of each stretch of its links, then the first by each other measure. */
    union link samples[SAMPLES_IN_A_PAGE];
};

/* Several sets of links may grow in it at the same time. */
struct link_file {
    int descriptor;
    _Atomic uint64_t size;
    _Atomic int error; /* the errno of the first write that failed */
};

typedef VT_ARRAY(union link) link_list;

/* Set `file` and zero the rest. */
struct links {
    struct link_file *file;
    VT_ARRAY(struct link_page) pages;
    link_list pending;
    int64_t left_out; /* of a report's selection */
};

void links_add(struct links *links, const union link *link);
void links_flush(struct links *links);
void links_release(struct links *links);

/* Replaces the content of `out`. False, leaving it empty, if the page is unreadable. Thread-safe.
 */
bool links_read(const struct links *links, const struct link_page *page, link_list *out);

/* Whether the link passes the ranks and the filter, as its operation would. */
bool link_is_selected(const union link *link, const struct selection *selection,
                      const struct trace *trace);

#endif
