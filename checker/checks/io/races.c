/* GLOBAL:IO:RACE. An access is taken to be complete when its call returns, even a nonblocking one.
 */
#include "checker/checks/io/file.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/job.h"
#include "checker/facts/order/clock.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_SEGMENTS = 1 << 16 /* of a view that one access is followed through */
};

static struct checker_report *check(const struct checker_log *log,
                                    const struct checker_race_side pair[2], int64_t place)
{
    const struct checker_file *file = (const struct checker_file *)log;
    bool write_the_same =
        pair[0].access->contents != 0 && pair[0].access->contents == pair[1].access->contents &&
        pair[0].span.low == pair[1].span.low && pair[0].span.high == pair[1].span.high;
    if (pair[0].rank == pair[1].rank || write_the_same)
        return NULL;
    struct checker_report *report = checker_report_new(CHECK_IO_RACE);
    checker_report_text(report,
                        "No synchronisation orders two accesses to byte %" PRId64 " of a file that "
                        "is not in atomic mode.",
                        place);
    for (int i = 0; i < 2; i++) {
        char words[48];
        snprintf(words, sizeof words, "Rank %d %s it", pair[i].rank,
                 pair[i].access->writes ? "writes" : "reads");
        checker_race_side_show(report, &pair[i], words);
    }
    checker_report_origin(report, &file->opened_at, "The file was opened at:");
    return report;
}

static bool is_followed(const struct checker_file *file)
{
    return checker_on(CHECK_IO_RACE) && file->members && file->members->size > 1 &&
           !(file->mode & MPI_MODE_RDONLY);
}

void checker_io_races_begin(struct checker_file *file)
{
    if (!is_followed(file))
        return;
    file->log.identity = file->members->identity;
    file->log.check = check;
    if (file->members->rank == 0)
        checker_log_open(&file->log);
}

struct slice {
    struct checker_layout layout;
    int64_t skipped;
};

static void add_segment(void *context, char *start, size_t length)
{
    struct slice *slice = context;
    int64_t skipped = slice->skipped < (int64_t)length ? slice->skipped : (int64_t)length;
    slice->skipped -= skipped;
    checker_layout_append_bytes(&slice->layout, (intptr_t)start + skipped,
                                (int64_t)length - skipped);
}

/* The bytes of the file that are `bytes` bytes of the view from `start` on, or the first of them.
 */
static struct checker_layout locate(const struct checker_file *file, int64_t start, int64_t bytes)
{
    const struct checker_layout *tile = &file->filetype->layout;
    int64_t size = file->filetype->size;
    struct slice slice = {.skipped = start % size};
    struct checker_region region = {tile, file->displacement + start / size * tile->extent,
                                    (slice.skipped + bytes + size - 1) / size};
    int64_t segments = 0;
    for (size_t i = 0; i < tile->runs.count; i++)
        segments += tile->runs.items[i].count;
    if (!checker_region_is_dense(&region) && region.count > MOST_SEGMENTS / segments) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_IO_RACE),
                          "an access covered more than 65,536 pieces of a file's view");
        region.count = MOST_SEGMENTS / segments;
    }
    checker_region_visit(&region, slice.skipped + bytes, add_segment, &slice);
    return slice.layout;
}

void checker_io_races_note(struct checker_file *file, const struct pmpi_call *call,
                           const struct checker_buffer *buffer, struct checker_text *record)
{
    const struct pmpi_function *function = call->function;
    bool is_collective =
        function->flags & PMPI_COLLECTIVE_IO && !(function->flags & PMPI_NONBLOCKING);
    file->collective_accesses += is_collective;
    if (!is_followed(file) || file->is_atomic || !file->is_native || !file->etype ||
        !file->filetype || file->filetype->layout.runs.count == 0)
        return;
    int64_t bytes = checker_buffer_bytes(buffer);
    enum checker_positioning positioning = checker_io_positioning(function);
    MPI_Offset offset = positioning == CHECKER_AT_OFFSET ? call->args.offset : -1;
    if (positioning == CHECKER_AT_OWN_POINTER && !checker_job.threaded &&
        !(file->mode & MPI_MODE_SEQUENTIAL))
        PMPI_REAL(File_get_position)(call->args.file, &offset);
    if (offset < 0 || bytes == 0)
        return;
    struct checker_layout place = locate(file, offset * file->etype->size, bytes);
    struct checker_access access = {.phase = is_collective ? file->collective_accesses : UINT64_MAX,
                                    .writes = !buffer->written,
                                    .ends_with_phase = is_collective};
    if (!access.writes || checker_memory_checksum(buffer, bytes, &access.contents) != CHECKER_READ)
        access.contents = 0;
    struct checker_origin origin;
    checker_origin_capture(&origin, call);
    if (place.runs.count > 0)
        checker_access_note(record, &access, &(struct checker_region){&place, 0, 1}, &origin, NULL);
    checker_layout_clear(&place);
}

void checker_io_races_send(const struct checker_file *file, struct checker_text *record)
{
    if (record->size > 0)
        checker_accesses_send(record, checker_comm_world_rank(file->members, 0), file->log.identity,
                              checker_clock_tick());
}
