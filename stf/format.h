/* The three kinds of frame that STF files are made of. docs/format.md gives their bytes. */
#ifndef VT_STF_FORMAT_H
#define VT_STF_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STF_INDEX_MAGIC "VTSTF\r\n\x1a"
#define STF_TEXT_INDEX_MAGIC "C VTSTF "
#define STF_CHUNK_MAGIC "VTck"
#define STF_LIVE_MAGIC "VTlv"

enum {
    STF_VERSION = 2,
    STF_INDEX_SIZE = 32,
    STF_TEXT_INDEX_SIZE = 40,
    STF_INDEX_STATE_OFFSET = 10,
    STF_IN_USE_BYTE = 0, /* of the index: a running job holds a lock on it */
    STF_CHUNK_HEADER_SIZE = 96,
    STF_V1_CHUNK_HEADER_SIZE = 80,
    STF_LIVE_HEADER_SIZE = 512,
    STF_LIVE_POLLS = 8,
    STF_DEFINITIONS_STREAM = 0, /* thread t writes stream t + 1 */
    STF_MAX_COLUMN = 1 << 26,
    STF_MAX_KEYS = 16,
    STF_MAX_VALUES = 16,
    STF_MAX_TEXT = 8192
};

/* Bits of the index's state byte. */
enum {
    STF_STATE_INCOMPLETE = 1,
    STF_STATE_WARNED = 2
};

/* Codes in the shape column. */
enum {
    STF_CODE_LITERAL, /* a shape follows and is used once */
    STF_CODE_DEFINE,  /* a shape follows, is used, and gets the next free code */
    STF_CODE_FIRST_SHAPE
};

enum stf_codec {
    STF_CODEC_NONE,
    STF_CODEC_ZLIB,
    STF_CODEC_ZSTD
};

enum stf_status {
    STF_OK,
    STF_FOREIGN, /* the magic is not ours */
    STF_NEWER,   /* written by a later release */
    STF_DAMAGED,
    STF_UNSUPPORTED, /* this build lacks the codec */
    STF_NO_MEMORY
};

/* The start of the file that users name. */
struct stf_index {
    uint64_t run;
    uint32_t world_size;
    bool incomplete; /* some process could not write */
};

/* Says which block a frame holds and where its decoding starts. */
struct stf_block_id {
    uint64_t run;
    uint32_t rank;
    uint32_t stream;
    uint32_t number;     /* counts from 0 in each stream */
    uint64_t start;      /* ticks that the first time difference is added to */
    uint64_t operations; /* operations of the stream before this block */
};

/* A live block has two halves, and in each a column grows from either end. Those that grow
 * downwards are stored last byte first, in chunks too. Version 1 lacks them. */
enum {
    STF_SHAPES,
    STF_VALUES,
    STF_SIZES,
    STF_DIFFERENCES,
    STF_COLUMNS,
    STF_HALVES = 2
};

static inline bool stf_grows_downwards(int column)
{
    return column >= STF_HALVES;
}

/* Where a column of `length` bytes begins in its half. */
static inline size_t stf_column_offset(int column, size_t capacity, size_t length)
{
    return stf_grows_downwards(column) ? capacity - length : 0;
}

/* Of all columns together. */
static inline size_t stf_total_size(const uint32_t sizes[STF_COLUMNS])
{
    size_t total = 0;
    for (int column = 0; column < STF_COLUMNS; column++)
        total += sizes[column];
    return total;
}

/* The column of sizes holds a number of units, which is at least -1, plus this; or 0 to repeat. */
enum {
    STF_SIZE_BIAS = 2,
    STF_MAX_SIZE_SHIFT = 7
};

struct stf_chunk_header {
    struct stf_block_id id;
    uint64_t end; /* ticks of the last timed record */
    enum stf_codec codec;
    uint32_t raw_size[STF_COLUMNS];
    uint32_t stored_size[STF_COLUMNS]; /* equal to raw_size if the column is not compressed */
    uint32_t payload_crc;
    uint32_t size; /* of the header as it was decoded; the columns follow it */
};

/* Failed polls of one function from one place. */
struct stf_poll_run {
    uint32_t function, site;
    uint64_t count;
    uint64_t first, last; /* ticks at the first entry and the last return */
    uint64_t busy;        /* ticks inside the calls */
};

/* The head of a live block, which is written in place in a mapped file. So this struct alone is
 * also a layout on disk; stf/format.c pins its offsets and its byte order.
 *
 *   | header: 512 bytes | shapes ->         <- sizes | values ->   <- differences |
 *                       |----- `capacity` bytes -----|----- `capacity` bytes -----|
 */
struct stf_live_header {
    char magic[4];
    uint16_t version, unused;
    uint64_t run;
    uint32_t rank, stream, number, capacity;
    uint64_t start, operations;
    uint32_t length;     /* of the shape column; stored last, so it covers whole records only */
    uint32_t polls_at;   /* the fields below count only while this equals `length` */
    uint32_t poll_count; /* entries of `polls` in use */
    uint32_t polling;    /* 1 + the entry whose function is being called now, or 0 */
    uint64_t polling_since;
    struct stf_poll_run polls[STF_LIVE_POLLS];
    uint32_t closed; /* its process has written all to the data file; readers ignore this */
};

/* The end of a live block's header, through which the ranks of a node answer a question; see
 * stf/question.h. Readers of traces ignore it. */
struct stf_live_footer {
    uint32_t pid;      /* of the block's process */
    uint32_t answered; /* the id of the question that it has last answered */

    /* Only in the first block of the file. */
    uint32_t question;
    uint32_t looked_at; /* the monotonic time in ms at which a rank last looked for one */
};

#define STF_LIVE_FOOTER_OFFSET (STF_LIVE_HEADER_SIZE - sizeof(struct stf_live_footer))
#define STF_ANSWERS_NO_MORE UINT32_MAX

void stf_index_encode(const struct stf_index *index, uint8_t out[STF_INDEX_SIZE]);
enum stf_status stf_index_decode(const uint8_t in[STF_INDEX_SIZE], struct stf_index *index);

/* The index of an ASCII trace is its first line. */
void stf_index_encode_text(const struct stf_index *index, char out[STF_TEXT_INDEX_SIZE + 1]);
enum stf_status stf_index_decode_text(const char in[STF_TEXT_INDEX_SIZE], struct stf_index *index);

/* Always in the current version, which holds the columns of an older one unchanged. */
void stf_chunk_header_encode(const struct stf_chunk_header *header,
                             uint8_t out[STF_CHUNK_HEADER_SIZE]);

/* `available` is the number of bytes at `in`. */
enum stf_status stf_chunk_header_decode(const uint8_t *in, size_t available,
                                        struct stf_chunk_header *header);

uint32_t stf_crc(const void *data, size_t size);

/* Continues a CRC with more bytes. */
uint32_t stf_crc_add(uint32_t crc, const void *data, size_t size);

#endif
