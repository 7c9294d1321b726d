/* MPI-IO: LOCAL:IO:ILLEGAL_CALL and GLOBAL:IO:RACE, and what the checks of memory and collectives
 * need of files. */

#include "checker/checks/collective/collective.h"
#include "checker/checks/deadlock/watchdog.h"
#include "checker/checks/io/file.h"
#include "checker/checks/memory/memory.h"
#include "checker/checks/params/files.h"
#include "checker/checks/params/params.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/facts/memory/claims.h"
#include "checker/facts/order/clock.h"

#include <stdio.h>

static struct vt_map files;

static bool closes(const struct pmpi_call *call)
{
    return call->function->family == PMPI_FAMILY_file_close;
}

static struct checker_file *file_of(const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    return vt_map_get(&files, PMPI_KEY(closes(call) ? *call->args.newfile : call->args.file));
}

/* By default a file returns its errors, and the program may be ready for that. So a report is then
 * a warning, and MPI gets the call. Returns whether to refuse it. */
static bool object(const struct pmpi_call *call, struct checker_report *report)
{
    if (VT_LIKELY(!report))
        return false;
    bool is_fatal = checker_errors_are_fatal(call);
    if (!is_fatal)
        checker_report_set_severity(report, CHECKER_WARNING);
    return checker_report_emit(report) && is_fatal;
}

static bool is_collective(const struct pmpi_function *function)
{
    return function->flags & (PMPI_COLLECTIVE | PMPI_COLLECTIVE_IO);
}

/* The members of a file that reaches another job are not followed. */
static pmpi_interceptor *way_to_mpi(const struct checker_file *file, const struct pmpi_call *call)
{
    bool may_block = is_collective(call->function) || call->function->family == PMPI_FAMILY_io_end;
    return file && !file->members && may_block ? checker_watchdog_forward : pmpi_forward;
}

static const char *terms_of(const struct pmpi_call *call, char terms[CHECKER_TERMS_SIZE])
{
    const struct checker_type *etype = NULL;
    const struct pmpi_args *args = &call->args;
    switch (call->function->does) {
    case PMPI_DOES_resize_file:
        snprintf(terms, CHECKER_TERMS_SIZE, "The size is %lld", (long long)args->size);
        return terms;
    case PMPI_DOES_seek:
        snprintf(terms, CHECKER_TERMS_SIZE, "The offset is %lld and whence is %d",
                 (long long)args->offset, args->mode);
        return terms;
    case PMPI_DOES_set_atomicity:
        return args->mode ? "Atomic mode is set" : "Atomic mode is unset";
    case PMPI_DOES_set_view:
        etype = checker_type_of(args->etype);
        snprintf(terms, CHECKER_TERMS_SIZE, "The etype's extent is %lld and the representation %s",
                 etype ? (long long)etype->layout.extent : 0,
                 args->name && strcasecmp(args->name, "native") == 0 ? "native" : "not native");
        return terms;
    default:
        return NULL;
    }
}

/* Returns MPI_SUCCESS if the call is to run. `error` is that of a fault that has been reported. */
static int admit(const struct checker_file *file, struct pmpi_call *call, int error)
{
    char terms[CHECKER_TERMS_SIZE];
    const struct checker_fault fault = {.code = error};
    if (!is_collective(call->function))
        return error == MPI_SUCCESS ? error : checker_refuse(call, error);
    if (error == MPI_SUCCESS && PMPI_HAS(call->function, request))
        return error;
    return checker_collective_meet(
        call, file->members,
        &(struct checker_object_call){error == MPI_SUCCESS ? NULL : &fault,
                                      .terms = terms_of(call, terms)});
}

static int begin_access(const struct checker_file *file, struct pmpi_call *call,
                        struct checker_buffer *buffer)
{
    return checker_collective_begin(
        call, file && is_collective(call->function) ? file->members : NULL, buffer);
}

static int check_access(const struct checker_file *file, const struct pmpi_call *call,
                        const struct checker_buffer *buffer)
{
    if (buffer->written)
        checker_memory_check_room(call, buffer);
    else if (!checker_memory_check(call, buffer))
        return MPI_ERR_BUFFER;
    struct checker_report *report = NULL;
    if (file) {
        CHECKER_LOCK_BLOCK();
        report = checker_io_check_access(file, call, buffer);
    }
    return object(call, report) ? MPI_ERR_IO : MPI_SUCCESS;
}

static int access_file(struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    struct checker_buffer buffer =
        PMPI_HAS(call->function, recvbuf)
            ? checker_buffer_of(args->recvbuf, args->recvcount, args->recvtype, true)
            : checker_buffer_of(args->sendbuf, args->sendcount, args->sendtype, false);
    bool has_request = PMPI_HAS(call->function, request);
    struct checker_file *file = file_of(call);
    int code = check_access(file, call, &buffer);
    code = file ? admit(file, call, code) : code == MPI_SUCCESS ? code : checker_refuse(call, code);
    if (code != MPI_SUCCESS)
        return code;
    struct checker_text record = {0};
    if (!has_request)
        checker_memory_check_overlap(call, &buffer, 1);
    if (file) {
        CHECKER_LOCK_BLOCK();
        checker_io_races_note(file, call, &buffer, &record);
    }
    code = has_request ? begin_access(file, call, &buffer) : way_to_mpi(file, call)(call);
    if (code == MPI_SUCCESS && file) {
        CHECKER_LOCK_BLOCK();
        checker_io_races_send(file, &record);
        if (!has_request && !PMPI_HAS(call->function, status)) {
            file->split = call->function;
            checker_origin_capture(&file->split_at, call);
        }
    }
    checker_text_free(&record);
    return code;
}

static void set_types(struct checker_file *file, struct checker_type *etype,
                      struct checker_type *filetype)
{
    checker_type_hold(etype);
    checker_type_hold(filetype);
    checker_type_release(file->etype);
    checker_type_release(file->filetype);
    file->etype = etype;
    file->filetype = filetype;
}

static void follow(struct checker_file *file, const struct pmpi_call *call)
{
    if (call->function->family == PMPI_FAMILY_io_end) {
        file->split = NULL;
    } else if (call->function->does == PMPI_DOES_set_atomicity) {
        file->is_atomic = call->args.mode != 0;
    } else if (call->function->does == PMPI_DOES_set_view) {
        file->displacement = call->args.offset;
        file->is_native = strcasecmp(call->args.name, "native") == 0;
        set_types(file, checker_type_of(call->args.etype), checker_type_of(call->args.filetype));
        checker_origin_capture(&file->viewed_at, call);
    }
}

/* Before MPI can give the handle to another thread. */
static void forget(struct checker_file *file, MPI_File handle)
{
    CHECKER_LOCK_BLOCK();
    vt_map_remove(&files, PMPI_KEY(handle));
    checker_log_close(&file->log);
    set_types(file, NULL, NULL);
    if (file->members)
        checker_comm_release(file->members);
    free(file);
}

static int manage_file(struct pmpi_call *call)
{
    struct checker_file *file = file_of(call);
    if (!file)
        return pmpi_forward(call);
    struct checker_report *report = NULL;
    {
        CHECKER_LOCK_BLOCK();
        report = checker_io_check_other(file, call);
    }
    int code = admit(file, call, object(call, report) ? MPI_ERR_IO : MPI_SUCCESS);
    if (code != MPI_SUCCESS)
        return code;
    pmpi_interceptor *forward = way_to_mpi(file, call);
    if (closes(call)) {
        forget(file, *call->args.newfile);
        return forward(call);
    }
    code = forward(call);
    CHECKER_LOCK_BLOCK();
    if (code == MPI_SUCCESS)
        follow(file, call);
    return code;
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (function->family == PMPI_FAMILY_io)
        return checker_needs(NEED_FILES) ? access_file : NULL;
    return (is_collective(function) || function->family == PMPI_FAMILY_io_end ||
            function->does == PMPI_DOES_seek) &&
                   checker_needs(NEED_FILES)
               ? manage_file
               : NULL;
}

static bool watches(const struct pmpi_function *function)
{
    return function->family == PMPI_FAMILY_file_open && checker_needs(NEED_FILES);
}

/* The other ranks are on their way into the call, so it is not refused. */
static int before(struct pmpi_call *call)
{
    object(call, checker_io_check_open(call));
    return MPI_SUCCESS;
}

static void after(struct pmpi_call *call, int code)
{
    struct checker_comm *comm = checker_comm_of(call->args.comm);
    if (code != MPI_SUCCESS)
        checker_files_note_failed_open(call, code);
    if (code != MPI_SUCCESS || !comm)
        return;
    struct checker_file *file = checker_insist(sizeof *file);
    {
        CHECKER_LOCK_BLOCK();
        *file = (struct checker_file){.members = checker_comm_for_object(comm, "file"),
                                      .mode = call->args.mode,
                                      .is_native = true};
        checker_origin_capture(&file->opened_at, call);
        set_types(file, checker_type_of(MPI_BYTE), checker_type_of(MPI_BYTE));
        checker_io_races_begin(file);
        checker_insist_put(&files, PMPI_KEY(*call->args.newfile), file);
    }
    if (file->log.check) /* no record may arrive before the log is open */
        PMPI_REAL(Barrier)(call->args.comm);
}

const struct checker_family checker_io_family = {
    .handler_for = handler_for, .watches = watches, .before = before, .after = after};
