/* What ties threads together: messages, collectives, and the steps of the critical path. A replay
 * finds them once. They are too many for memory, so they go to a file, in compressed pages. */
#ifndef VT_VIEWER_LINKS_H
#define VT_VIEWER_LINKS_H

#include "analyzer/model/selection.h"
#include "util/must.h"

enum link_kind {
    LINK_MESSAGE,
    LINK_COLLECTIVE, /* one member's part */
    LINK_TRANSFER,   /* one-sided */
    LINK_STEP        /* a wait, or a step of the path; `peer_thread` is the one waited for */
};

enum {
    LINK_FIELDS = 14,
    LINKS_IN_A_PAGE = 2048,
    SAMPLES_IN_A_PAGE = 8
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
    };
};

struct link_page {
    int64_t start, end; /* of all its links */
    uint64_t offset;
    uint32_t count, crc;
    uint32_t time_size, size, stored_size; /* bytes of the first column, of both, and in the file */
    union link samples[SAMPLES_IN_A_PAGE]; /* the longest of each stretch of its links */
};

struct link_file {
    int descriptor;
    uint64_t size;
    int error; /* the errno of the first write that failed */
};

typedef VT_ARRAY(union link) link_list;

/* Set `file` and zero the rest. */
struct links {
    struct link_file *file;
    VT_ARRAY(struct link_page) pages;
    link_list pending;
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
