/* Finds the files of a trace and the blocks in them. Any bytes are safe to read. */
#ifndef VT_STF_ARCHIVE_H
#define VT_STF_ARCHIVE_H

#include "stf/format.h"
#include "util/team.h"

enum {
    STF_MAX_RANKS = 1 << 21
};

struct stf_file {
    char *path;
    int descriptor; /* -1 for all but the first few files, which bounds the open ones */
    uint64_t size;
    char *content; /* of a live file whose job is running; else NULL */
    bool orphan;   /* of this run, and named after an index that has since been renamed */
    bool ours;     /* false for a file that only has a fitting name */
};

/* The copy of a block that counts. A live block gives its capacity as the size of its value column.
 */
struct stf_block {
    struct stf_chunk_header header;
    uint64_t offset; /* of its frame */
    uint32_t file;
    bool live, open_polls;
    bool lacks_sequel; /* of a running job: its next blocks are not visible yet */
    bool unchecked;    /* known only from a block index */
};

/* Bytes that could not be used. A torn chunk whose block survives elsewhere is no flaw. */
struct stf_flaw {
    uint32_t file;
    uint64_t offset;
    enum stf_status status;
    int error;       /* errno, if the file could not be read */
    bool torn;       /* looks like the start of a chunk whose writing was cut short */
    bool identified; /* the chunk's header is intact, and `id` comes from it */
    bool in_index;   /* a block index is damaged, or differs from the chunks */
    struct stf_block_id id;
};

/* Copies of the live files of a running job, each with its `path`, `size` and `content`. */
typedef VT_ARRAY(struct stf_file) stf_snapshot;

struct stf_archive {
    struct stf_index index;
    uint32_t ranks; /* as the index says, or more if the chunks do */
    bool is_ascii;  /* the index file is text, and the blocks are all in other files */
    bool is_linked; /* it was named by a symbolic link, and has data files behind that */
    VT_ARRAY(struct stf_file) files;   /* the index file first */
    VT_ARRAY(struct stf_block) blocks; /* by rank, stream and number */
    VT_ARRAY(struct stf_flaw) flaws;
    VT_ARRAY(uint32_t) live_ranks; /* that left live blocks, even empty ones; with repeats */
};

/* Opens the trace `name` or `name`.stf and checks every chunk. Returns NULL, with a message for
 * the caller to free in `*error`, if nothing of it can be read. */
struct stf_archive *stf_archive_open(const char *name, char **error);

/* The same, for all processes of a team, which all succeed or all fail. Each gets every flaw, but
 * only the blocks of its own ranks (see vt_team_first()) and only some of the files. With
 * `by_index`, chunks that a block index lists are left to be checked when they are read. */
struct stf_archive *stf_archive_open_shared(const char *name, const struct vt_team *team,
                                            bool by_index, char **error);

/* For one process: reads the snapshot in place of the live files, and takes over what it holds. The
 * chunks are found afterwards, so they have every block that was begun anew in it. */
struct stf_archive *stf_archive_open_running(const char *name, stf_snapshot *snapshot,
                                             bool by_index, char **error);

void stf_archive_close(struct stf_archive *archive);

/* Reads exactly `size` bytes of a file. Thread-safe. */
bool stf_archive_read(const struct stf_archive *archive, uint32_t file, uint64_t offset, void *out,
                      size_t size);

/* The number of blocks from blocks.items[first] on that belong to the same stream. */
size_t stf_archive_stream_length(const struct stf_archive *archive, size_t first);

/* "is damaged", "was written by a newer release of VeriTrace", ... */
const char *stf_status_text(enum stf_status status);

#endif
