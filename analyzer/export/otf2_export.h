/* What the files of the export to OTF2 share. Regions, communicators, windows, files, metrics and
 * source locations have the trace's ids, less 1. Location r is the first thread of rank r. */
#ifndef VT_ANALYZER_EXPORT_OTF2_EXPORT_H
#define VT_ANALYZER_EXPORT_OTF2_EXPORT_H

#include "analyzer/export/otf2_common.h"
#include "analyzer/export/timeline.h"

struct location {
    OTF2_LocationRef id;
    OTF2_EvtWriter *writer; /* while its process is being written */
    uint32_t rank;
    enum stf_role role;
    char *name;
    uint64_t events;
    int64_t time; /* of the last one */
    /* A row of ranges gets its writer, which takes 256 KB, only once these take more. */
    VT_ARRAY(struct timeline_event) held;
};

/* The partners of a post or a start, as world ranks. */
struct epoch_group {
    uint64_t *ranks;
    uint32_t count;
};

struct otf2_export {
    struct trace *trace;
    struct timeline *timeline;
    OTF2_Archive *archive;
    OTF2_GlobalDefWriter *definitions;
    OTF2_AttributeList *attributes; /* for the next event */
    VT_ARRAY(struct location *) locations;
    VT_ARRAY(struct epoch_group) epoch_groups;
    bool *like_world;  /* by communicator: its ranks are world ranks, even of absent members */
    bool unknown_used; /* the function 0 */
    int64_t last_time;
    uint64_t left_out; /* operations with a process or object that the trace lacks */
    struct vt_map strings, attribute_ids, parameter_ids, epoch_group_ids;
    struct vt_map path_strings; /* by site: 1 + the string of its call path */
};

/* These write a definition when it is first asked for. */
OTF2_StringRef otf2_string(struct otf2_export *export, const char *text);
OTF2_AttributeRef otf2_attribute(struct otf2_export *export, const char *name, OTF2_Type type);
OTF2_ParameterRef otf2_parameter(struct otf2_export *export, const char *name);

OTF2_RegionRef otf2_region(struct otf2_export *export, uint32_t function);
OTF2_GroupRef otf2_epoch_group(struct otf2_export *export, const uint64_t *ranks, uint32_t count);

/* The rank that a world rank has in the exported `comm`, or OTF2_UNDEFINED_UINT32. */
uint32_t otf2_rank_in(const struct otf2_export *export, uint32_t comm, int64_t world_rank);

/* All the others, once the events are written. */
void otf2_write_definitions(struct otf2_export *export);

/* The location of a thread's own row, ready for an event at `*time`, which may be moved up. */
OTF2_EvtWriter *otf2_writer_at(struct otf2_export *export, const struct thread *thread,
                               int64_t *time);

/* The timeline's sink, and the pass that feeds it. */
void otf2_draw(void *context, const struct timeline_event *drawn);
void otf2_write_events(struct otf2_export *export);

void otf2_add_detail(struct otf2_export *export, const struct detail *detail);

/* Messages, collectives, transfers and I/O of one process. */
struct otf2_operations *otf2_operations_open(struct otf2_export *export,
                                             const struct process *process);

/* Takes each event before the timeline does. `voided` is that of the thread's struct fates. */
void otf2_operations_feed(struct otf2_operations *operations, const struct thread *thread,
                          const struct event *event, const struct vt_map *voided);
void otf2_operations_close(struct otf2_operations *operations);

#endif
