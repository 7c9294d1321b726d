/* LOCAL:IO:ILLEGAL_CALL: access modes, views and split collectives. */
#include "checker/checks/io/file.h"

#include "checker/checks/params/params.h"

#include <stdio.h>
#include <string.h>

enum checker_positioning checker_io_positioning(const struct pmpi_function *function)
{
    if (PMPI_HAS(function, offset))
        return CHECKER_AT_OFFSET;
    return function->flags & PMPI_SHARED_POINTER ? CHECKER_AT_SHARED_POINTER
                                                 : CHECKER_AT_OWN_POINTER;
}

static struct checker_report *complain(const struct pmpi_call *call, const char *text)
{
    struct checker_report *report = checker_report_new(CHECK_IO_ILLEGAL_CALL);
    checker_report_text(report, "%s", text);
    checker_report_call(report, call, "Error occurred at:");
    return report;
}

static struct checker_report *complain_of_mode(const struct checker_file *file,
                                               const struct pmpi_call *call, const char *text)
{
    struct checker_report *report = complain(call, text);
    checker_report_origin(report, &file->opened_at, "It was opened at:");
    return report;
}

static struct checker_report *complain_of_split(const struct checker_file *file,
                                                const struct pmpi_call *call, const char *text)
{
    struct checker_report *report = complain(call, text);
    checker_report_origin(report, &file->split_at, "That was begun at:");
    return report;
}

struct checker_report *checker_io_check_open(const struct pmpi_call *call)
{
    int mode = call->args.mode;
    if (__builtin_popcount((unsigned)mode & (MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY)) !=
        1)
        return complain(call, "The access mode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR "
                              "and MPI_MODE_WRONLY.");
    if (mode & MPI_MODE_RDONLY && mode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        return complain(call, "MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL.");
    if (mode & MPI_MODE_RDWR && mode & MPI_MODE_SEQUENTIAL)
        return complain(call, "MPI_MODE_RDWR cannot go with MPI_MODE_SEQUENTIAL.");
    return NULL;
}

static bool is_bytes(const struct checker_type *type)
{
    const struct checker_signature *basic = type->signature;
    while (basic->part_count == 1)
        basic = basic->parts[0].signature;
    return type->signature->untyped || strcmp(basic->name, "MPI_BYTE") == 0;
}

static bool is_made_of(const struct checker_type *type, int64_t count,
                       const struct checker_type *etype)
{
    if (!type || !etype || etype->size == 0 || type == etype)
        return true;
    return type->size * count % etype->size == 0 &&
           (is_bytes(etype) || is_bytes(type) ||
            checker_signature_starts(type->signature, (uint64_t)count, etype->signature));
}

struct checker_report *checker_io_check_access(const struct checker_file *file,
                                               const struct pmpi_call *call,
                                               const struct checker_buffer *buffer)
{
    const struct pmpi_function *function = call->function;
    if (file->mode & (buffer->written ? MPI_MODE_WRONLY : MPI_MODE_RDONLY))
        return complain_of_mode(file, call,
                                buffer->written ? "The file is read, but has MPI_MODE_WRONLY."
                                                : "The file is written, but has MPI_MODE_RDONLY.");
    if (file->mode & MPI_MODE_SEQUENTIAL &&
        checker_io_positioning(function) != CHECKER_AT_SHARED_POINTER)
        return complain_of_mode(file, call,
                                "A file with MPI_MODE_SEQUENTIAL has only its shared pointer.");
    if (PMPI_HAS(function, offset) && call->args.offset < 0)
        return complain(call, "The offset is negative.");
    if (file->split && function->flags & PMPI_COLLECTIVE_IO)
        return complain_of_split(file, call,
                                 "A collective access is made before a split one has been ended.");
    if (is_made_of(buffer->type, buffer->count, file->etype))
        return NULL;
    char texts[2][CHECKER_SIGNATURE_TEXT_SIZE];
    struct checker_report *report = checker_report_new(CHECK_IO_ILLEGAL_CALL);
    checker_report_text(
        report, "The data, %s, is not a whole number of the view's etype, %s.",
        checker_signature_text(
            (struct checker_signature_part){buffer->type->signature, (uint64_t)buffer->count},
            texts[0]),
        checker_signature_text((struct checker_signature_part){file->etype->signature, 1},
                               texts[1]));
    checker_report_call(report, call, "Error occurred at:");
    checker_report_origin(report, &file->viewed_at, "The view was set at:");
    return report;
}

/* Only where a segment begins before the one ahead of it can we be sure that an element does. */
static const char *disorder_in(const struct checker_layout *layout, bool is_writable)
{
    int64_t start = 0;
    int64_t end = 0;
    for (size_t i = 0; i < layout->runs.count; i++) {
        const struct checker_run *run = &layout->runs.items[i];
        if (run->offset < start || (run->count > 1 && run->stride < 0))
            return "The displacements in a filetype must not be negative, nor decrease.";
        if (is_writable && (run->offset < end || (run->count > 1 && run->stride < run->length)))
            return "The filetype of a file that may be written must not cover a byte twice.";
        start = run->offset + (run->count - 1) * run->stride;
        end = start + run->length;
    }
    return NULL;
}

static struct checker_report *check_view(const struct checker_file *file,
                                         const struct pmpi_call *call)
{
    int64_t displacement = call->args.offset;
    MPI_Datatype handles[] = {call->args.etype, call->args.filetype};
    bool is_current = displacement == MPI_DISPLACEMENT_CURRENT;
    if (is_current != ((file->mode & MPI_MODE_SEQUENTIAL) != 0))
        return complain_of_mode(
            file, call, "MPI_DISPLACEMENT_CURRENT and MPI_MODE_SEQUENTIAL need each other.");
    if (displacement < 0 && !is_current)
        return complain(call, "The displacement is negative.");
    if (checker_type_state(handles[0]) == CHECKER_TYPE_UNCOMMITTED ||
        checker_type_state(handles[1]) == CHECKER_TYPE_UNCOMMITTED)
        return complain(call, "The etype and the filetype must have been committed.");
    const struct checker_type *filetype = checker_type_of(handles[1]);
    if (!is_made_of(filetype, 1, checker_type_of(handles[0])))
        return complain(call, "The filetype is not made of the etype.");
    const char *disorder =
        filetype ? disorder_in(&filetype->layout, !(file->mode & MPI_MODE_RDONLY)) : NULL;
    return disorder ? complain(call, disorder) : NULL;
}

static struct checker_report *check_end(const struct checker_file *file,
                                        const struct pmpi_call *call)
{
    if (!file->split)
        return complain(call, "No split collective access has been begun.");
    return call->function->related == file->split->base
               ? NULL
               : complain_of_split(file, call,
                                   "This is not the end of the split access that is under way.");
}

struct checker_report *checker_io_check_other(const struct checker_file *file,
                                              const struct pmpi_call *call)
{
    enum pmpi_action does = call->function->does;
    if (call->function->family == PMPI_FAMILY_io_end)
        return check_end(file, call);
    bool resizes = does == PMPI_DOES_resize_file;
    bool seeks = does == PMPI_DOES_seek;
    if (file->split && (resizes || call->function->family == PMPI_FAMILY_file_close ||
                        does == PMPI_DOES_sync_file || does == PMPI_DOES_set_view))
        return complain_of_split(file, call, "A split collective access has not been ended.");
    if ((resizes || seeks) && file->mode & MPI_MODE_SEQUENTIAL)
        return complain_of_mode(file, call, "MPI_MODE_SEQUENTIAL allows no seeking or resizing.");
    if (resizes && file->mode & MPI_MODE_RDONLY)
        return complain_of_mode(file, call, "The file is resized, but has MPI_MODE_RDONLY.");
    if ((resizes && call->args.size < 0) ||
        (seeks && call->args.mode == MPI_SEEK_SET && call->args.offset < 0))
        return complain(call, resizes ? "The size is negative." : "The offset is negative.");
    return does == PMPI_DOES_set_view ? check_view(file, call) : NULL;
}
