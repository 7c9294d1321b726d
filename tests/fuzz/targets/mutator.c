/* Changes to a trace in one file. Blind ones would stop at the checksums, so most are made inside a
 * chunk, which is then sealed again. */
#include "stf/chunk.h"
#include "tests/fuzz/targets/fuzz.h"

enum {
    LARGEST_COLUMN = 1 << 16,
    MOST_RANKS = 16 /* more would only take time */
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static size_t stored_size(const struct stf_chunk_header *header)
{
    return (size_t)header->stored_size[STF_SHAPES] + header->stored_size[STF_VALUES];
}

/* The offset of a chunk that is all there, or 0. */
static size_t choose_chunk(const uint8_t *data, size_t size, unsigned *seed,
                           struct stf_chunk_header *chosen)
{
    size_t offset = 0;
    int seen = 0;
    for (size_t at = STF_INDEX_SIZE; at + STF_CHUNK_HEADER_SIZE <= size; at++) {
        struct stf_chunk_header header;
        if (data[at] == STF_CHUNK_MAGIC[0] &&
            stf_chunk_header_decode(data + at, &header) == STF_OK &&
            stored_size(&header) <= size - at - STF_CHUNK_HEADER_SIZE &&
            (size_t)header.raw_size[STF_SHAPES] + header.raw_size[STF_VALUES] < LARGEST_COLUMN &&
            rand_r(seed) % ++seen == 0) {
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
    static uint8_t raw[2 * LARGEST_COLUMN], values[LARGEST_COLUMN];
    struct stf_chunk_header header;
    size_t at = choose_chunk(data, size, seed, &header);
    uint8_t *payload = data + at + STF_CHUNK_HEADER_SIZE;
    if (at == 0 || stf_unpack(&unpacker, &header, payload, raw) != STF_OK)
        return 0;
    size_t old_size = stored_size(&header);
    uint32_t *sizes = header.raw_size;
    memcpy(values, raw + sizes[STF_SHAPES], sizes[STF_VALUES]);
    int part = rand_r(seed) % 16;
    if (part == 0)
        LLVMFuzzerMutate((uint8_t *)&header.id, sizeof header.id, sizeof header.id);
    else if (part < 5)
        sizes[STF_VALUES] = (uint32_t)LLVMFuzzerMutate(values, sizes[STF_VALUES], sizeof values);
    else
        sizes[STF_SHAPES] = (uint32_t)LLVMFuzzerMutate(raw, sizes[STF_SHAPES], LARGEST_COLUMN);
    if (header.id.rank < STF_MAX_RANKS)
        header.id.rank %= MOST_RANKS;
    memcpy(raw + sizes[STF_SHAPES], values, sizes[STF_VALUES]);
    memcpy(header.stored_size, sizes, sizeof header.stored_size);
    size_t new_size = stored_size(&header);
    if (size - old_size + new_size > room)
        return 0;
    memmove(payload + new_size, payload + old_size, (size_t)(data + size - payload) - old_size);
    memcpy(payload, raw, new_size);
    header.payload_crc = stf_crc(payload, new_size);
    stf_chunk_header_encode(&header, data + at);
    return size - old_size + new_size;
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
    return mutated > 0 ? mutated : LLVMFuzzerMutate(data, size, room);
}
