/* What rocprofv3 recorded, in memory, between its files and the trace. Times are nanoseconds on
 * CLOCK_BOOTTIME. Texts are interned and never NULL. */
#ifndef VT_ANALYZER_IMPORT_ROCPROF_H
#define VT_ANALYZER_IMPORT_ROCPROF_H

#include "analyzer/import/builder.h"
#include "analyzer/import/import.h"
#include "analyzer/model/trace.h"

#include <stdio.h>

enum {
    ROCPROF_COPY_QUEUE = -1
};

struct rocprof_work {
    int64_t start, end;
    const char *name;
    enum stf_gpu_work kind;
    int64_t device, queue, dispatch;
    int64_t bytes, blocks, threads;
    int64_t correlation; /* that of the call that launched it, or 0 */
    bool counts_cpus;    /* `device` is its position among CPUs and GPUs */
};

/* A ROCTx range or mark, or a call of one of ROCm's interfaces. */
struct rocprof_range {
    int64_t start, end;
    const char *name, *class_name;
    int64_t tid, correlation;
};

/* A sampled instruction. */
struct rocprof_place {
    int64_t object; /* the id of a code object, or 0 */
    int64_t offset; /* from the object's load base, or -1 */
    struct instruction is;
};

struct rocprof_sample {
    int64_t time, dispatch;
    uint32_t place;
    enum stf_sample_state state;
    const char *reason;
};

struct rocprof_object {
    int64_t id;
    const char *uri;
    int64_t shift;                  /* from an offset to an address in the ELF file */
    VT_ARRAY(const char *) kernels; /* symbols */
};

enum rocprof_format {
    ROCPROF_CSV,
    ROCPROF_JSON,
    ROCPROF_DATABASE
};

struct rocprof_process {
    const char *path; /* of its first file */
    enum rocprof_format format;
    const char *host, *program, *guid;
    int64_t pid;
    VT_ARRAY(int64_t) gpu_agents; /* the positions of the GPUs among CPUs and GPUs */
    VT_ARRAY(struct rocprof_work) works;
    VT_ARRAY(struct rocprof_range) ranges;
    VT_ARRAY(struct rocprof_sample) samples;
    VT_ARRAY(struct rocprof_place) places;
    struct vt_map place_positions;
    VT_ARRAY(struct rocprof_object) objects;
    VT_ARRAY(struct instruction) neighbours; /* all instructions of the sampled functions */

    /* Its place in the trace: ticks = origin_ticks + (time - origin) / tick_ns. */
    uint32_t rank;
    int64_t origin, origin_ticks;
    double tick_ns;
};

struct rocprof {
    const struct import_request *request;
    VT_ARRAY(struct rocprof_process *) processes;
    struct vt_map texts;
};

/* rocprof_values.c */
const char *rocprof_text(struct rocprof *import, const char *text);
void rocprof_note(const struct rocprof *import, const char *format, ...) VT_PRINTF(2, 3);
struct rocprof_process *rocprof_add_process(struct rocprof *import, const char *path,
                                            enum rocprof_format format);
void rocprof_release_process(struct rocprof_process *process);
void rocprof_release(struct rocprof *import);

/* These turn rocprofv3's words into ours. */
const char *rocprof_function_name(struct rocprof *import, const char *symbol);
const char *rocprof_class_name(struct rocprof *import, const char *domain);
const char *rocprof_stall_reason(struct rocprof *import, const char *name);
void rocprof_set_copy(struct rocprof *import, struct rocprof_work *work, const char *direction,
                      int64_t source, int64_t destination);
void rocprof_set_grid(struct rocprof_work *work, const int64_t grid[3], const int64_t group[3]);
struct instruction rocprof_instruction(struct rocprof *import, const char *text,
                                       const char *comment);

/* rocprof_csv.c: adds the rows of one file to a process, or to those that they name. */
bool rocprof_read_csv(struct rocprof *import, struct rocprof_process *process, const char *path,
                      FILE *in, char **error);

/* rocprof_json.c: adds the file's processes. Only in a build with HAVE_YAJL. */
bool rocprof_read_json(struct rocprof *import, const char *path, FILE *in, char **error);

/* rocprof_database.c: adds the processes of the rocpd database in the file `source`, which is
 * `path` or an unpacked copy. Only in a build with HAVE_SQLITE. */
bool rocprof_read_database(struct rocprof *import, const char *path, const char *source,
                           char **error);

/* rocprof_code.c: describes the places anew from their code objects, where those are at hand. */
bool rocprof_map_places(struct rocprof *import, char **error);

/* rocprof_tracks.c: writes a process into new streams from `*stream` on, and moves that on. */
void rocprof_write(struct rocprof *import, struct rocprof_process *process, struct builder *builder,
                   uint32_t *stream);

/* rocprof_placement.c: writes the trace, alone or into a copy of request->into. */
bool rocprof_write_trace(struct rocprof *import, char **error);

#endif
