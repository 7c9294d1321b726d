#include "viewer/cache.h"

#include "autoconfig.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Raise the number when what is stored changes its meaning. */
#define LAYOUT PACKAGE_VERSION " 5"

struct seal {
    uint64_t key, offset, crc;
};

/* The same code reads and writes. */
struct transfer {
    FILE *file;
    bool writes, failed;
    uint64_t left; /* bytes that may yet be read */
    uLong crc;
};

/* The summary's words depend on --region, and on the names and levels that the sites have got. */
static uint64_t key_of(const struct model *model)
{
    const struct trace *trace = model->trace;
    uint64_t key = vt_hash_text(sizeof(struct item) << 32 | sizeof(struct link_page), LAYOUT);
    key = vt_hash_add(key, stf_best_codec());
    key = vt_hash_add(key, (uint64_t)trace->duration);
    key = vt_hash_add(key, trace->functions.count << 32 | trace->sites.count);
    key = vt_hash_text(key, model->whole.step_region ? model->whole.step_region : "");
    for (size_t i = 0; i < trace->sites.count; i++)
        key = vt_hash_text(key + trace->sites.items[i].own, trace->sites.items[i].level);
    for (size_t i = 0; i < trace->archive->blocks.count; i++) {
        const struct stf_chunk_header *header = &trace->archive->blocks.items[i].header;
        key = vt_hash_add(key, header->id.run + header->id.start);
        key = vt_hash_add(key, (uint64_t)header->id.rank << 32 | header->id.stream);
        key = vt_hash_add(key, (uint64_t)header->payload_crc << 32 | header->raw_size[STF_SHAPES]);
    }
    return key;
}

static void move_bytes(struct transfer *transfer, void *data, size_t size)
{
    if (transfer->failed || size == 0)
        return;
    transfer->failed =
        size > transfer->left || (transfer->writes ? fwrite(data, size, 1, transfer->file)
                                                   : fread(data, size, 1, transfer->file)) != 1;
    transfer->left -= size;
    transfer->crc = crc32_z(transfer->crc, data, size);
}

/* Returns the count that is stored, or 0 if the rest of the file is too short for it. */
static size_t move_count(struct transfer *transfer, size_t count, size_t item_size)
{
    size_t stored = count;
    move_bytes(transfer, &stored, sizeof stored);
    transfer->failed |= stored > transfer->left / item_size;
    return transfer->writes ? count : transfer->failed ? 0 : stored;
}

#define MOVE(transfer, value) move_bytes(transfer, &(value), sizeof(value))

/* Gives an array its length. New items are zero. */
#define MOVE_LENGTH(transfer, array, least_item_size)                          \
    do {                                                                       \
        size_t length = move_count(transfer, (array)->count, least_item_size); \
        if (!(transfer)->writes) {                                             \
            MUST_RESERVE(array, length);                                       \
            (array)->count = length;                                           \
        }                                                                      \
    } while (0)

#define MOVE_ARRAY(transfer, array)                                                    \
    do {                                                                               \
        MOVE_LENGTH(transfer, array, sizeof *(array)->items);                          \
        move_bytes(transfer, (array)->items, (array)->count * sizeof *(array)->items); \
    } while (0)

static void move_strip(struct transfer *transfer, struct strip *strip)
{
    MOVE(transfer, strip->grid);
    MOVE_ARRAY(transfer, &strip->ends);
    MOVE_ARRAY(transfer, &strip->parts);
}

static void move_tiers(struct transfer *transfer, struct tiers *tiers)
{
    struct sketch *base = &tiers->base;
    move_strip(transfer, &base->strip);
    MOVE(transfer, base->levels);
    MOVE(transfer, base->unfinished);
    MOVE_ARRAY(transfer, &base->alarms);
    MOVE_LENGTH(transfer, &base->curves, sizeof(struct curve));
    for (size_t i = 0; i < base->curves.count; i++) {
        MOVE(transfer, base->curves.items[i].counter);
        MOVE(transfer, base->curves.items[i].thinned);
        MOVE_ARRAY(transfer, &base->curves.items[i].points);
    }
    MOVE_LENGTH(transfer, &tiers->coarser, sizeof(struct strip));
    for (size_t i = 0; i < tiers->coarser.count; i++)
        move_strip(transfer, &tiers->coarser.items[i]);
}

static void move_loop(struct transfer *transfer, struct main_loop *loop)
{
    pass_groups groups = loop->groups;
    MOVE_ARRAY(transfer, &groups);
    struct main_loop rest = *loop;
    rest.groups = (pass_groups){0};
    MOVE(transfer, rest);
    rest.groups = groups;
    if (!transfer->writes)
        *loop = rest;
}

static void move_model(struct transfer *transfer, struct model *model)
{
    pthread_mutex_lock(&model->states.lock);
    MOVE_ARRAY(transfer, &model->states.all);
    pthread_mutex_unlock(&model->states.lock);
    for (size_t i = 0; i < model->pyramid.thread_count; i++) {
        move_tiers(transfer, &model->pyramid.threads[i]);
        MOVE_ARRAY(transfer, &model->pyramid.bookmarks[i].blocks);
        MOVE_ARRAY(transfer, &model->pyramid.bookmarks[i].items);
    }
    MOVE_ARRAY(transfer, &model->operations.pages);
    MOVE_ARRAY(transfer, &model->waits.pages);
    MOVE_ARRAY(transfer, &model->path.pages);
    MOVE_ARRAY(transfer, &model->whole_waits.rows);
    move_loop(transfer, &model->loop);
    size_t length = move_count(transfer, transfer->writes ? strlen(model->summary) : 0, 1);
    if (!transfer->writes)
        model->summary = must_allocate(length + 1, 1);
    move_bytes(transfer, model->summary, length);
}

static FILE *open_at(int descriptor, uint64_t offset, const char *mode)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy >= 0 && lseek(copy, (off_t)offset, SEEK_SET) >= 0 ? fdopen(copy, mode) : NULL;
    if (file == NULL && copy >= 0)
        close(copy);
    return file;
}

bool cache_write(struct model *model)
{
    struct transfer transfer = {open_at(model->file.descriptor, model->file.size, "w"), true,
                                .left = UINT64_MAX};
    if (transfer.file == NULL)
        return false;
    move_model(&transfer, model);
    struct seal seal = {key_of(model), model->file.size, transfer.crc};
    MOVE(&transfer, seal);
    return fclose(transfer.file) == 0 && !transfer.failed;
}

bool cache_read(struct model *model, const char *path)
{
    int descriptor = model->file.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    struct seal seal;
    /* The checksum finds accidents only, so another user's file is not believed. */
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || status.st_uid != geteuid() ||
        pread(descriptor, &seal, sizeof seal, status.st_size - (off_t)sizeof seal) != sizeof seal ||
        seal.key != key_of(model) || seal.offset > (uint64_t)status.st_size)
        return false;
    struct transfer transfer = {open_at(descriptor, seal.offset, "r"),
                                .left = (uint64_t)status.st_size - seal.offset};
    if (transfer.file == NULL)
        return false;
    move_model(&transfer, model);
    fclose(transfer.file);
    for (size_t i = FIRST_FREE_STATE; i < model->states.all.count; i++)
        must_index(&model->states.positions, state_key(model->states.all.items[i]), i);
    return !transfer.failed && transfer.crc == seal.crc;
}
