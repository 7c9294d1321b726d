#include "stf/live_file.h"

#include "stf/encoder.h"

#include <unistd.h>

bool stf_live_file_next(int descriptor, struct stf_live_place *place)
{
    uint8_t bytes[STF_LIVE_HEADER_SIZE];
    while (pread(descriptor, bytes, sizeof bytes, place->next) == sizeof bytes) {
        memcpy(&place->header, bytes, sizeof place->header);
        memcpy(&place->footer, bytes + STF_LIVE_FOOTER_OFFSET, sizeof place->footer);
        bool is_begun = memcmp(bytes, STF_LIVE_MAGIC, sizeof place->header.magic) == 0;
        place->next += is_begun ? (off_t)stf_live_size(&place->header) : (off_t)sizeof bytes;
        if (is_begun)
            return true;
    }
    return false;
}

bool stf_live_file_is_closed(int descriptor)
{
    struct stf_live_header block;
    ssize_t got;
    for (off_t at = 0; (got = pread(descriptor, &block, sizeof block, at)) == sizeof block;
         at += (off_t)stf_live_size(&block)) {
        if (!block.closed)
            return false;
    }
    return got >= 0;
}
