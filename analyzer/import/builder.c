#include "analyzer/import/builder.h"

#include "analyzer/export/components.h"
#include "analyzer/export/outfile.h"
#include "stf/names.h"
#include "util/failure.h"

bool builder_open(struct builder *builder, const char *path, uint32_t world_size, char **error)
{
    *builder = (struct builder){.first_id = 1, .path = path, .world_size = world_size};
    if (world_size > STF_MAX_RANKS)
        return vt_fail(error, "there are more than %d processes, which is the limit",
                       STF_MAX_RANKS);
    if (!components_claim(path, error))
        return false;
    builder->writer = stf_writer_open(path, world_size, stf_best_codec());
    return builder->writer != NULL || outfile_failure(path, errno, error);
}

bool builder_close(struct builder *builder, char **error)
{
    vt_map_clear(&builder->ids);
    if (*error != NULL) {
        stf_writer_discard(builder->writer);
        return false;
    }
    if (!stf_writer_close(builder->writer))
        return outfile_failure(builder->path, errno, error);
    stf_remove_other_runs(builder->path, 0);
    return true;
}

void builder_process(struct builder *builder, uint32_t rank, const char *host, int64_t pid,
                     uint64_t clock, int64_t realtime_ns)
{
    const int64_t second = 1000000000;
    struct stf_writer *writer = builder->writer;
    STF_WRITE(writer, rank, 0, STF_PROCESS, 0, host, pid, builder->world_size, (int64_t)clock);
    STF_WRITE(writer, rank, 0, STF_CLOCK, 0, NULL, -second, -second, realtime_ns - second);
    STF_WRITE(writer, rank, 0, STF_CLOCK, 0, NULL, 0, 0, realtime_ns);
}

void builder_end_process(struct builder *builder, uint32_t rank, int64_t time)
{
    STF_WRITE(builder->writer, rank, 0, STF_END, 0, NULL, STF_END_FINALIZED, 0, time);
    STF_WRITE(builder->writer, rank, 0, STF_END, 0, NULL, STF_END_EXITED, 0, time);
}

bool builder_is_new(struct builder *builder, uint32_t rank, enum stf_kind kind, uint64_t key,
                    int64_t *id)
{
    size_t next = builder->ids.count + (size_t)builder->first_id;
    key = vt_hash_add(vt_hash_add(0, (uint64_t)rank << 8 | kind), key);
    *id = (int64_t)must_index(&builder->ids, key, next);
    return (size_t)*id == next;
}

int64_t builder_text(struct builder *builder, uint32_t rank, enum stf_kind kind, const char *text)
{
    int64_t id = 0;
    if (builder_is_new(builder, rank, kind, vt_hash_text(0, text), &id))
        STF_WRITE(builder->writer, rank, 0, kind, 0, text, id);
    return id;
}

int64_t builder_function(struct builder *builder, uint32_t rank, const char *name,
                         const char *class_name, const char *domain)
{
    int64_t class_id = builder_text(builder, rank, STF_STRING, class_name);
    int64_t domain_id = builder_text(builder, rank, STF_STRING, domain);
    uint64_t key =
        vt_hash_text(vt_hash_add(vt_hash_add(0, (uint64_t)class_id), (uint64_t)domain_id), name);
    int64_t id = 0;
    if (builder_is_new(builder, rank, STF_FUNCTION, key, &id))
        STF_WRITE(builder->writer, rank, 0, STF_FUNCTION, 0, name, id, class_id, domain_id);
    return id;
}

int64_t builder_site(struct builder *builder, uint32_t rank, const char *file, int64_t line)
{
    int64_t file_id = builder_text(builder, rank, STF_STRING, file);
    int64_t id = 0;
    if (builder_is_new(builder, rank, STF_SITE, (uint64_t)file_id << 32 | (uint32_t)line, &id))
        STF_WRITE(builder->writer, rank, 0, STF_SITE, 0, NULL, id, 0, 0, file_id, line);
    return id;
}
