/* Changes to a trace in one file. Blind ones would stop at the checksums, so most are made inside a
 * chunk or a block index, which is then sealed again. */
#include "stf/block_index.h"
#include "stf/chunk.h"
#include "tests/fuzz/targets/fuzz.h"

enum {
    LARGEST_COLUMN = 1 << 16,
    MOST_RANKS = 16 /* more would only take time */
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* The offset of a chunk that is all there, or 0. */
static size_t choose_chunk(const uint8_t *data, size_t size, unsigned *seed,
                           struct stf_chunk_header *chosen)
{
    size_t offset = 0;
    int seen = 0;
    for (size_t at = STF_INDEX_SIZE; at + STF_CHUNK_HEADER_SIZE <= size; at++) {
        struct stf_chunk_header header;
        if (data[at] == STF_CHUNK_MAGIC[0] &&
            stf_chunk_header_decode(data + at, size - at, &header) == STF_OK &&
            stf_total_size(header.stored_size) <= size - at - header.size &&
            stf_total_size(header.raw_size) < LARGEST_COLUMN && rand_r(seed) % ++seen == 0) {
            offset = at;
            *chosen = header;
        }
    }
    return offset;
}

/* Returns the new size of the input, or 0. */
static size_t mutate_chunk(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    static struct stf_unpacker unpacker;
    static uint8_t raw[2 * LARGEST_COLUMN], later[LARGEST_COLUMN];
    struct stf_chunk_header header;
    size_t at = choose_chunk(data, size, seed, &header);
    uint8_t *payload = data + at + STF_CHUNK_HEADER_SIZE;
    if (at == 0 || stf_unpack(&unpacker, &header, data + at + header.size, raw) != STF_OK)
        return 0;
    size_t old_size = header.size + stf_total_size(header.stored_size);
    uint32_t *sizes = header.raw_size;
    int part = rand_r(seed) % 16;
    int column = part < 9 ? part % STF_COLUMNS : STF_SHAPES;
    uint8_t *start = raw;
    for (int i = 0; i < column; i++)
        start += sizes[i];
    size_t later_size = (size_t)(raw + stf_total_size(sizes) - start) - sizes[column];
    memcpy(later, start + sizes[column], later_size);
    if (part == 0)
        LLVMFuzzerMutate((uint8_t *)&header.id, sizeof header.id, sizeof header.id);
    else
        sizes[column] = (uint32_t)LLVMFuzzerMutate(start, sizes[column], LARGEST_COLUMN);
    if (header.id.rank < STF_MAX_RANKS)
        header.id.rank %= MOST_RANKS;
    memcpy(start + sizes[column], later, later_size);
    memcpy(header.stored_size, sizes, sizeof header.stored_size);
    size_t new_size = stf_total_size(header.stored_size);
    if (size - old_size + STF_CHUNK_HEADER_SIZE + new_size > room)
        return 0;
    memmove(payload + new_size, data + at + old_size, size - at - old_size);
    memcpy(payload, raw, new_size);
    header.payload_crc = stf_crc(payload, new_size);
    stf_chunk_header_encode(&header, data + at);
    return size - old_size + STF_CHUNK_HEADER_SIZE + new_size;
}

/* Lists a chunk, now and then with another offset or header than it has. */
static void list_chunk(struct stf_block_index *index, uint64_t offset,
                       struct stf_chunk_header header, unsigned *seed)
{
    int lie = rand_r(seed) % 32;
    if (lie == 0)
        LLVMFuzzerMutate((uint8_t *)&offset, sizeof offset, sizeof offset);
    else if (lie == 1)
        LLVMFuzzerMutate((uint8_t *)&header, sizeof header, sizeof header);
    if (header.id.rank < STF_MAX_RANKS)
        header.id.rank %= MOST_RANKS;
    uint8_t frame[STF_CHUNK_HEADER_SIZE];
    stf_chunk_header_encode(&header, frame);
    if (lie != 2 && !stf_block_index_is_full(index))
        stf_block_index_add(index, offset, frame);
}

/* A reader passes over block indexes that no longer fit, so this replaces them with one at the end.
 * Returns the new size. */
static size_t list_chunks(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    static struct stf_block_index index;
    for (size_t at = STF_INDEX_SIZE; at + STF_BLOCK_INDEX_HEAD <= size;) {
        struct stf_chunk_header header;
        size_t old = stf_block_index_size_by_head(data + at);
        if (old > 0 && old <= size - at) {
            size -= old;
            memmove(data + at, data + at + old, size - at);
        } else if (stf_chunk_header_decode(data + at, size - at, &header) == STF_OK) {
            list_chunk(&index, at, header, seed);
            at += header.size + stf_total_size(header.stored_size);
        } else {
            at++;
        }
    }
    size_t added = stf_block_index_finish(&index);
    if (added > room - size)
        return size;
    memcpy(data + size, index.frame, added);
    return size + added;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct stf_index index;
    if (size >= STF_INDEX_SIZE && rand_r(&seed) % 4 == 0 &&
        stf_index_decode(data, &index) == STF_OK) {
        data[FUZZ_SPARE_OFFSET] = (uint8_t)rand_r(&seed);
        data[STF_INDEX_STATE_OFFSET] = 0;
        uint32_t crc = stf_crc(data, STF_INDEX_SIZE - sizeof crc);
        memcpy(data + STF_INDEX_SIZE - sizeof crc, &crc, sizeof crc);
    }
    size_t mutated = rand_r(&seed) % 8 != 0 ? mutate_chunk(data, size, room, &seed) : 0;
    if (mutated == 0)
        return LLVMFuzzerMutate(data, size, room);
    size_t last = fuzz_last_trace(data, mutated);
    return rand_r(&seed) % 2 == 0
               ? mutated
               : last + list_chunks(data + last, mutated - last, room - last, &seed);
}
