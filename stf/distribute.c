#include "stf/distribute.h"

#include "util/must.h"

/* Heads the blocks or flaws of one file. The path and they follow, each padded to eight bytes. */
struct parcel {
    uint64_t file_size;
    uint32_t path_size, count;
    bool ours, has_flaws;
};

static void add_parcel(vt_bytes *out, const struct stf_file *file, bool has_flaws,
                       const void *items, size_t count)
{
    size_t length = strlen(file->path);
    struct parcel parcel = {file->size, (uint32_t)roundup(length + 1, 8), (uint32_t)count,
                            file->ours, has_flaws};
    vt_bytes_add(out, &parcel, sizeof parcel);
    strncpy(vt_bytes_extend(out, parcel.path_size), file->path, parcel.path_size);
    vt_bytes_add(out, items,
                 count * (has_flaws ? sizeof(struct stf_flaw) : sizeof(struct stf_block)));
}

static size_t reader_of(const struct stf_archive *archive, const struct vt_team *team,
                        const struct stf_block *block)
{
    uint32_t rank = block->header.id.rank;
    return rank < archive->ranks ? vt_team_owner(rank, team->size, archive->ranks) : team->size - 1;
}

static int compare_places(const void *left, const void *right)
{
    const struct stf_block *a = left;
    const struct stf_block *b = right;
    return a->file != b->file ? COMPARE(a->file, b->file)
                              : COMPARE(a->header.id.rank, b->header.id.rank);
}

static void pack(struct stf_archive *archive, const struct vt_team *team, vt_bytes *out)
{
    SORT_ARRAY(&archive->blocks, compare_places);
    const struct stf_block *blocks = archive->blocks.items;
    for (size_t first = 0, end = 0; first < archive->blocks.count; first = end) {
        size_t reader = reader_of(archive, team, &blocks[first]);
        while (end < archive->blocks.count && blocks[end].file == blocks[first].file &&
               reader_of(archive, team, &blocks[end]) == reader)
            end++;
        add_parcel(&out[reader], &archive->files.items[blocks[first].file], false, &blocks[first],
                   end - first);
    }
    for (size_t i = 0; i < archive->flaws.count; i++) {
        const struct stf_flaw *flaw = &archive->flaws.items[i];
        for (uint32_t process = 0; process < team->size; process++)
            add_parcel(&out[process], &archive->files.items[flaw->file], true, flaw, 1);
    }
    archive->blocks.count = archive->flaws.count = 0;
}

static void unpack(struct stf_archive *archive, const vt_bytes *in)
{
    struct vt_map files = {0};
    for (size_t i = 0; i < archive->files.count; i++)
        must_index(&files, vt_hash_text(0, archive->files.items[i].path), i);
    for (const uint8_t *at = in->items; at < in->items + in->count;) {
        const struct parcel *parcel = (const struct parcel *)at;
        const char *path = (const char *)(parcel + 1);
        struct stf_file *file =
            MUST_FIND(&archive->files, &files, vt_hash_text(0, path),
                      (struct stf_file){must_format("%s", path), -1, .size = parcel->file_size});
        file->ours |= parcel->ours;
        uint32_t position = (uint32_t)(file - archive->files.items);
        at += sizeof *parcel + parcel->path_size;
        for (uint32_t i = 0; i < parcel->count && parcel->has_flaws; i++) {
            MUST_PUSH(&archive->flaws, *(const struct stf_flaw *)at);
            archive->flaws.items[archive->flaws.count - 1].file = position;
            at += sizeof(struct stf_flaw);
        }
        for (uint32_t i = 0; i < parcel->count && !parcel->has_flaws; i++) {
            MUST_PUSH(&archive->blocks, *(const struct stf_block *)at);
            archive->blocks.items[archive->blocks.count - 1].file = position;
            at += sizeof(struct stf_block);
        }
    }
    vt_map_clear(&files);
}

void stf_distribute(struct stf_archive *archive, const struct vt_team *team)
{
    if (team->size == 1)
        return;
    vt_bytes *out = must_allocate(team->size, sizeof *out);
    pack(archive, team, out);
    vt_bytes in = vt_team_deal(team, out);
    unpack(archive, &in);
    VT_TEAM_GATHER_ALL(team, &archive->live_ranks);
    free(in.items);
}
