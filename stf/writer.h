/* Writes a whole trace into one file, for tools and tests. Not thread-safe.
 * The file gets its name only when it is complete, so a failure destroys no earlier trace. */
#ifndef VT_STF_WRITER_H
#define VT_STF_WRITER_H

#include "stf/chunk.h"

struct stf_writer;

enum {
    STF_WRITER_CLOCK = 1 /* the `clock` of processes from stf_writer_add_process() */
};

/* NULL, with errno set, if the file cannot be created. */
struct stf_writer *stf_writer_open(const char *path, uint32_t world_size, enum stf_codec codec);

/* Appends a record to a stream; stream 0 holds the definitions. Streams may be written in any
 * mix, and their times must not run backwards. `fields` holds the kind's keys, then its values.
 * `text` may be NULL, and is cut at STF_MAX_TEXT bytes. STREAM_END is added by the writer. */
void stf_writer_put(struct stf_writer *writer, uint32_t rank, uint32_t stream, enum stf_kind kind,
                    uint64_t ticks, const int64_t *fields, const char *text);

/* The same, with the fields as arguments. Those left out are 0; give at least one. */
#define STF_WRITE(writer, rank, stream, kind, ticks, text, ...) \
    stf_writer_put(writer, rank, stream, kind, ticks,           \
                   (const int64_t[STF_MAX_KEYS + STF_MAX_VALUES]){__VA_ARGS__}, text)

/* Writes the PROCESS and CLOCK records of a rank whose ticks are nanoseconds since `realtime_ns`,
 * on a clock that all such ranks share. */
void stf_writer_add_process(struct stf_writer *writer, uint32_t rank, const char *host, int64_t pid,
                            int64_t realtime_ns);

/* Marks a hole in a stream: readers see a lost block there. The next operation of the stream gets
 * the number `operations` + 1. */
void stf_writer_skip(struct stf_writer *writer, uint32_t rank, uint32_t stream,
                     uint64_t operations);

/* Finishes the file and frees the writer. False, with errno set, if anything has failed. */
bool stf_writer_close(struct stf_writer *writer);

/* Frees the writer and leaves no file. */
void stf_writer_discard(struct stf_writer *writer);

#endif
