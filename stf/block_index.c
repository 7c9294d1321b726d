#include "stf/block_index.h"

#include <assert.h>
#include <string.h>

/* Integers are copied as they are: stf/format.c makes sure of the byte order. An entry lacks the
 * chunk's magic, which a search through damaged bytes would stumble over. */
enum {
    MAGIC_SIZE = 4,
    FIRST_VERSION = 2,
    VERSION_OFFSET = 4,
    COUNT_OFFSET = 8,
    TAIL_CRC_OFFSET = 4,
    TAIL_MAGIC_OFFSET = 8
};

static uint32_t get32(const uint8_t *in)
{
    uint32_t value;
    memcpy(&value, in, sizeof value);
    return value;
}

static void put32(uint8_t *out, uint32_t value)
{
    memcpy(out, &value, sizeof value);
}

static size_t entry_offset(uint32_t number)
{
    return STF_BLOCK_INDEX_HEAD + (size_t)number * STF_BLOCK_INDEX_ENTRY;
}

static size_t size_for(uint32_t count)
{
    bool valid = count > 0 && count <= STF_BLOCK_INDEX_ENTRIES;
    return valid ? entry_offset(count) + STF_BLOCK_INDEX_TAIL : 0;
}

void stf_block_index_add(struct stf_block_index *index, uint64_t offset, const uint8_t *frame)
{
    if (memcmp(frame, STF_CHUNK_MAGIC, MAGIC_SIZE) != 0)
        return;
    assert(!stf_block_index_is_full(index));
    uint8_t *entry = index->frame + entry_offset(index->count++);
    memcpy(entry, &offset, sizeof offset);
    memcpy(entry + sizeof offset, frame + MAGIC_SIZE, STF_CHUNK_HEADER_SIZE - MAGIC_SIZE);
}

size_t stf_block_index_finish(struct stf_block_index *index)
{
    uint32_t count = index->count;
    index->count = 0;
    memcpy(index->frame, STF_BLOCK_INDEX_MAGIC, MAGIC_SIZE);
    put32(index->frame + VERSION_OFFSET, STF_VERSION);
    put32(index->frame + COUNT_OFFSET, count);
    uint8_t *tail = index->frame + entry_offset(count);
    put32(tail, count);
    put32(tail + TAIL_CRC_OFFSET, stf_crc(index->frame, entry_offset(count) + TAIL_CRC_OFFSET));
    memcpy(tail + TAIL_MAGIC_OFFSET, STF_BLOCK_INDEX_END, MAGIC_SIZE);
    return size_for(count);
}

size_t stf_block_index_size_by_head(const uint8_t head[STF_BLOCK_INDEX_HEAD])
{
    uint32_t version = get32(head + VERSION_OFFSET);
    bool known = memcmp(head, STF_BLOCK_INDEX_MAGIC, MAGIC_SIZE) == 0 && version >= FIRST_VERSION &&
                 version <= STF_VERSION;
    return known ? size_for(get32(head + COUNT_OFFSET)) : 0;
}

size_t stf_block_index_size_by_tail(const uint8_t tail[STF_BLOCK_INDEX_TAIL])
{
    bool known = memcmp(tail + TAIL_MAGIC_OFFSET, STF_BLOCK_INDEX_END, MAGIC_SIZE) == 0;
    return known ? size_for(get32(tail)) : 0;
}

uint32_t stf_block_index_check(const uint8_t *frame, size_t size)
{
    const uint8_t *tail = frame + size - STF_BLOCK_INDEX_TAIL;
    bool sound =
        stf_block_index_size_by_head(frame) == size && stf_block_index_size_by_tail(tail) == size &&
        stf_crc(frame, (size_t)(tail + TAIL_CRC_OFFSET - frame)) == get32(tail + TAIL_CRC_OFFSET);
    return sound ? get32(tail) : 0;
}

bool stf_block_index_entry(const uint8_t *frame, uint32_t number, uint64_t *offset,
                           struct stf_chunk_header *header)
{
    const uint8_t *entry = frame + entry_offset(number);
    uint8_t bytes[STF_CHUNK_HEADER_SIZE] = STF_CHUNK_MAGIC;
    memcpy(offset, entry, sizeof *offset);
    memcpy(bytes + MAGIC_SIZE, entry + sizeof *offset, sizeof bytes - MAGIC_SIZE);
    return stf_chunk_header_decode(bytes, sizeof bytes, header) == STF_OK;
}

bool stf_chunk_headers_agree(const struct stf_chunk_header *one,
                             const struct stf_chunk_header *other)
{
    uint8_t a[STF_CHUNK_HEADER_SIZE];
    uint8_t b[STF_CHUNK_HEADER_SIZE];
    stf_chunk_header_encode(one, a);
    stf_chunk_header_encode(other, b);
    return one->size == other->size && memcmp(a, b, sizeof a) == 0;
}
