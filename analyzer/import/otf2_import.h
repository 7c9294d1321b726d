/* What the files of the import from OTF2 share. Real archives define things twice, out of order or
 * not at all, so every reference is looked up when it is used, and may fail. */
#ifndef VT_ANALYZER_IMPORT_OTF2_IMPORT_H
#define VT_ANALYZER_IMPORT_OTF2_IMPORT_H

#include "analyzer/export/otf2_common.h"
#include "analyzer/import/builder.h"
#include "analyzer/import/import.h"
#include "util/array.h"

enum otf2_table {
    DEFINED_STRINGS,
    DEFINED_NODES,
    DEFINED_PROCESSES,
    DEFINED_LOCATIONS,
    DEFINED_REGIONS,
    DEFINED_CLASSES, /* by region */
    DEFINED_GROUPS,
    DEFINED_COMMS,
    DEFINED_WINDOWS,
    DEFINED_HANDLES,
    DEFINED_FILES,
    DEFINED_SOURCES,
    DEFINED_CONTEXTS,
    DEFINED_MEMBERS,
    DEFINED_METRICS,
    DEFINED_INSTANCES,
    DEFINED_ATTRIBUTES,
    DEFINED_PARAMETERS,
    DEFINED_TABLES
};

/* Any definition. Each kind uses the fields that it has. */
struct defined {
    uint64_t self;
    OTF2_StringRef name, description;
    OTF2_StringRef file; /* of a metric member: its unit */
    uint32_t line;
    uint8_t type, paradigm, mode;
    bool flag;       /* a group of global members; a location of ranges; an intercommunicator */
    uint64_t parent; /* what it is in or on, or stands for: a node, process, group, region, ... */
    uint64_t other;  /* a process's creator, a location's order, a second group, a file, a source */
    double scale;
    const struct defined *joined; /* of an intercommunicator of ours: the group of both sides */
    int64_t
        rank; /* of a process or location, once it has one; 0 in a usable communicator; else -1 */
    uint32_t member_count;
    uint64_t members[]; /* or the text of a string */
};

struct frame {
    OTF2_RegionRef region;
    int64_t function, site;
    int64_t start, polls;
    int64_t polls_end; /* of the loop, if the call stands for a run of polls */
    bool is_mpi, is_poll, reads_clock, written;
};

/* A location of the process being read. */
struct stream {
    const struct defined *location;
    uint32_t number;
    enum stf_role role;
    uint64_t operations;
    VT_ARRAY(struct frame) frames;

    /* Polls in which nothing happens are joined into runs, as the collector does. */
    bool defers_enter; /* of the top frame, a poll */
    size_t run_count;
    struct poll_run {
        int64_t function, site, count, busy, first, last;
    } runs[STF_LIVE_POLLS];
};

struct rank_clock {
    bool met;              /* the process takes part in a collective in which all wait for all */
    int64_t entered, left; /* the first of those */
    int64_t shift;         /* added to its times */
};

struct otf2_import {
    const struct import_request *request;
    OTF2_Reader *reader;
    struct builder builder;
    bool is_ours; /* VeriTrace wrote the archive */
    uint64_t resolution, offset, date;
    struct vt_map tables[DEFINED_TABLES];
    VT_ARRAY(struct defined *) all; /* in the order of the archive */
    VT_ARRAY(struct defined *) locations;
    const struct defined *mpi_locations;
    uint32_t world_size;
    struct rank_clock *clocks; /* by rank */
    struct vt_map places;      /* see otf2_peer() */
    uint64_t left_out;         /* events */
    uint64_t open_requests;    /* that never end */

    /* Of the process being read. */
    uint32_t rank;
    VT_ARRAY(struct stream) streams;
    struct vt_map stream_positions, functions, requests, transfers;
    struct spool *outcomes; /* by the number of the request */
    uint64_t request_count, taken;
    int64_t now;
    bool died, reported;
};

static inline struct defined *otf2_find(const struct otf2_import *import, enum otf2_table table,
                                        uint64_t id)
{
    return vt_map_get(&import->tables[table], id);
}

/* "" if it is not defined. */
const char *otf2_text(const struct otf2_import *import, OTF2_StringRef string);

/* Reads the global definitions, and sorts `locations` by rank, each rank's main one first. */
void otf2_read_definitions(struct otf2_import *import);
void otf2_define_comms(struct otf2_import *import);

/* The id of an MPI communicator in every process, or 0. */
int64_t otf2_comm(const struct otf2_import *import, uint64_t comm);

/* The rank in `comm` of the process that an event calls `peer`, or that has the index `peer` among
 * all of MPI's if `is_global`. */
int64_t otf2_peer(const struct otf2_import *import, uint64_t comm, uint64_t peer, bool is_global);

#define OTF2_EVENT_PARAMETERS \
    OTF2_LocationRef location, OTF2_TimeStamp time, void *context, OTF2_AttributeList *attributes

#define OTF2_ON(kind, callback) \
    OTF2_GlobalEvtReaderCallbacks_Set##kind##Callback(callbacks, callback)

int64_t otf2_time(const struct otf2_import *import, OTF2_TimeStamp time);

/* Counts an event as converted, sets import->now, and returns the event's stream. */
struct stream *otf2_take(OTF2_EVENT_PARAMETERS);
#define OTF2_TAKE otf2_take(location, time, context, attributes)

/* Writes the polls that are held back. */
void otf2_end_polls(struct otf2_import *import, struct stream *stream);

/* The value of the attribute with that name, if the event has it as a whole number. */
bool otf2_number(const struct otf2_import *import, const OTF2_AttributeList *attributes,
                 const char *name, int64_t *value);

#define OTF2_PUT(import, stream, kind, ...)                                     \
    STF_WRITE((import)->builder.writer, (import)->rank, (stream)->number, kind, \
              (uint64_t)(import)->now, NULL, __VA_ARGS__)

/* These interrupt the reading once they have what otf2_align_clocks() needs. That returns the
 * largest shift, in nanoseconds. */
void otf2_set_clock_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks);
int64_t otf2_align_clocks(struct otf2_import *import);

/* OTF2 tells what a request was for only when it ends, so a first pass looks for the ends. */
struct spool *otf2_open_outcomes(void);
void otf2_set_lookahead_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks);
void otf2_set_region_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks);
void otf2_set_operation_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks);

#endif
