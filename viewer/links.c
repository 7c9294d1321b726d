/* A page has two columns of varints. The first holds each link's start, as a difference, and its
 * length. The second holds a mask of the other fields that differ
 * from the link before, and those differences. */
#include "viewer/links.h"

#include "autoconfig.h"
#include "stf/reader.h"

#include <stdatomic.h>
#include <unistd.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

enum {
    FIRST_REST = 2,
    LONGEST_VARINT = 10,
    PAGE_ROOM = LINKS_IN_A_PAGE * (LINK_FIELDS + 1) * LONGEST_VARINT
};

static uint8_t *put_difference(uint8_t *out, int64_t value, int64_t before)
{
    uint64_t difference = (uint64_t)value - (uint64_t)before;
    uint64_t folded = difference << 1 ^ -(difference >> 63);
    for (; folded >= 0x80; folded >>= 7)
        *out++ = (uint8_t)(folded | 0x80);
    *out++ = (uint8_t)folded;
    return out;
}

static const uint8_t *add_difference(const uint8_t *in, int64_t *value)
{
    int64_t difference;
    in = stf_get_signed(in, &difference);
    *value = (int64_t)((uint64_t)*value + (uint64_t)difference);
    return in;
}

/* Leaves both columns at `times`; `rest` is room to work in. */
static void encode(const link_list *list, struct link_page *page, uint8_t *times, uint8_t *rest)
{
    uint8_t *time_at = times;
    uint8_t *rest_at = rest;
    const union link none = {0};
    for (size_t i = 0; i < list->count; i++) {
        const union link *link = &list->items[i];
        const union link *before = i > 0 ? link - 1 : &none;
        time_at = put_difference(time_at, link->start, before->start);
        time_at = put_difference(time_at, link->end, link->start);
        uint8_t *mask_at = rest_at;
        uint16_t mask = 0;
        rest_at += sizeof mask;
        for (unsigned field = FIRST_REST; field < LINK_FIELDS; field++) {
            if (link->at[field] == before->at[field])
                continue;
            mask |= 1U << (field - FIRST_REST);
            rest_at = put_difference(rest_at, link->at[field], before->at[field]);
        }
        memcpy(mask_at, &mask, sizeof mask);
    }
    page->time_size = (uint32_t)(time_at - times);
    page->size = page->time_size + (uint32_t)(rest_at - rest);
    memcpy(time_at, rest, (size_t)(rest_at - rest));
}

static void describe_page(const link_list *list, struct link_page *page)
{
    *page = (struct link_page){INT64_MAX, INT64_MIN, .count = (uint32_t)list->count};
    for (size_t i = 0; i < SAMPLES_IN_A_PAGE; i++)
        page->samples[i].end = -1;
    for (size_t i = 0; i < list->count; i++) {
        const union link *link = &list->items[i];
        union link *sample = &page->samples[i / (LINKS_IN_A_PAGE / STRETCHES_IN_A_PAGE)];
        page->start = MIN(page->start, link->start);
        page->end = MAX(page->end, link->end);
        for (enum link_measure measure = 0; measure < LINK_MEASURES; measure++) {
            if (link_exceeds(link, sample, measure))
                *sample = *link;
            sample = &page->samples[STRETCHES_IN_A_PAGE + measure];
        }
    }
}

/* Returns the page's bytes as they are stored, which may be `raw` itself. */
static const uint8_t *pack(struct link_page *page, const uint8_t *raw, uint8_t *room)
{
    page->stored_size = page->size;
#ifdef HAVE_ZSTD
    size_t packed = ZSTD_compress(room, page->size - 1, raw, page->size, 1);
    if (!ZSTD_isError(packed))
        page->stored_size = (uint32_t)packed;
#endif
    return page->stored_size < page->size ? room : raw;
}

void links_flush(struct links *links)
{
    struct link_file *file = links->file;
    if (links->pending.count > 0 && file->error == 0) {
        struct link_page page;
        uint8_t *raw = malloc(2 * PAGE_ROOM);
        must(raw != NULL);
        describe_page(&links->pending, &page);
        encode(&links->pending, &page, raw, raw + PAGE_ROOM);
        const uint8_t *stored = pack(&page, raw, raw + PAGE_ROOM);
        page.crc = stf_crc(stored, page.stored_size);
        page.offset = atomic_fetch_add(&file->size, page.stored_size);
        errno = ENOSPC;
        if (pwrite(file->descriptor, stored, page.stored_size, (off_t)page.offset) ==
            page.stored_size)
            MUST_PUSH(&links->pages, page);
        else
            file->error = errno;
        free(raw);
    }
    links->pending.count = 0;
}

void links_add(struct links *links, const union link *link)
{
    MUST_PUSH(&links->pending, *link);
    if (links->pending.count == LINKS_IN_A_PAGE)
        links_flush(links);
}

void links_release(struct links *links)
{
    free(links->pages.items);
    free(links->pending.items);
    *links = (struct links){.file = links->file};
}

static void decode(const uint8_t *times, const uint8_t *rest, size_t count, link_list *out)
{
    union link link = {0};
    MUST_RESERVE(out, count);
    for (out->count = 0; out->count < count; out->items[out->count++] = link) {
        times = add_difference(times, &link.start);
        link.end = link.start;
        times = add_difference(times, &link.end);
        uint16_t mask;
        memcpy(&mask, rest, sizeof mask);
        rest += sizeof mask;
        for (; mask != 0; mask &= mask - 1)
            rest = add_difference(rest, &link.at[FIRST_REST + __builtin_ctz(mask)]);
    }
}

bool links_read(const struct links *links, const struct link_page *page, link_list *out)
{
    size_t size = page->stored_size;
    uint8_t *stored = must_allocate(size + page->size, 1);
    const uint8_t *raw = size < page->size ? stored + size : stored;
    bool sound =
        pread(links->file->descriptor, stored, size, (off_t)page->offset) == (ssize_t)size &&
        stf_crc(stored, size) == page->crc;
#ifdef HAVE_ZSTD
    if (sound && raw != stored)
        sound = ZSTD_decompress(stored + size, page->size, stored, size) == page->size;
#endif
    decode(raw, raw + page->time_size, sound ? page->count : 0, out);
    free(stored);
    return sound;
}

bool link_is_selected(const union link *link, const struct selection *selection,
                      const struct trace *trace)
{
    bool is_message = link->kind == LINK_MESSAGE;
    if (!selection_has_rank(selection, link->rank) &&
        !(is_message && selection_has_rank(selection, link->peer)))
        return false;
    if (selection->filter == NULL || link->kind >= LINK_STEP)
        return true;
    if (link->kind == LINK_TRANSFER)
        return selection_shows_call(selection, trace, (uint32_t)link->rank,
                                    (uint32_t)link->function, link->start);
    const int64_t fields[FILTER_FIELDS] = {[FILTER_START] = link->start,
                                           [FILTER_END] = link->end,
                                           [FILTER_DURATION] = link->end - link->start,
                                           [FILTER_TAG] = link->tag,
                                           [FILTER_SENT] = link->sent,
                                           [FILTER_RECEIVED] = link->received,
                                           [FILTER_RANK] = link->rank,
                                           [FILTER_PEER] = link->peer,
                                           [FILTER_FUNCTION] = link->function,
                                           [FILTER_RECEIVING_FUNCTION] = link->peer_function,
                                           [FILTER_COMM] = link->comm};
    return filter_passes(selection->filter, is_message ? FILTER_MESSAGES : FILTER_COLLECTIVES,
                         trace, fields);
}
