#include "checker/engine/handles/errors.h"

#include "checker/engine/frame.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/handles/handles.h"
#include "checker/engine/job.h"
#include "checker/engine/report/print.h"
#include "checker/engine/report/report.h"
#include "checker/engine/report/stack.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/transport/control.h"
#include "pmpi/comms.h"

#include <string.h>

/* The object whose handler MPI runs when a call fails. */
struct owner {
    enum owner_kind {
        COMM,
        WINDOW,
        OPEN_FILE,
        KIND_COUNT
    } kind;
    MPI_Comm comm;
    MPI_Win win;
    MPI_File file;
};

bool (*checker_errors_is_explained)(void);

static MPI_Errhandler stand_ins[KIND_COUNT];
static bool installed, has_world;
static _Atomic bool self_has_handler; /* the program has set one on MPI_COMM_SELF */

/* Keeps MPI_ERRORS_ARE_FATAL, so that we can hand out counted references to it. */
static MPI_Comm keeper;

static VT_THREAD_LOCAL struct {
    int code;
    MPI_Comm comm; /* MPI_COMM_NULL for another kind of object */
    bool is_fresh; /* checker_errors_code() has not seen it */
} raised;

/* Ends the job if the report does not. The program counts on never seeing this error. */
static void report_failure(const struct pmpi_call *call, int code)
{
    char message[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    PMPI_REAL(Error_string)(code, message, &length);
    struct checker_report *report = checker_report_new(CHECK_CALL_FAILED);
    checker_report_text(report, "The call failed with error code %d: %s", code, message);
    if (call)
        checker_report_call(report, call, "Error occurred at:");
    else
        checker_report_stack(report, checker_stack_of_program(), "Error occurred at:");
    if (call && checker_job.size > 1 && checker_is_collective(call->function)) {
        checker_report_text(report, "Other ranks may be stuck in it, so the job has to end.");
        checker_report_set_severity(report, CHECKER_FATAL);
    }
    if (!checker_report_emit(report)) {
        message[strcspn(message, "\n")] = '\0';
        checker_print_line(checker_job.rank, "INFO", "%s failed under MPI_ERRORS_ARE_FATAL: %s",
                           call ? call->function->name : "an MPI call", message);
        checker_stop(NULL);
    }
}

static void stand_in(MPI_Comm comm, int code)
{
    if (!checker_frame.call) { /* a Fortran binding that does not go through the C function */
        report_failure(NULL, code);
        return;
    }
    raised.code = code;
    raised.comm = comm;
    raised.is_fresh = true;
    checker_frame.raised = true;
}

int checker_errors_recover_code(int code)
{
    bool is_lost = code == MPI_SUCCESS && checker_frame.raised && raised.is_fresh;
    raised.is_fresh = false;
    return is_lost ? raised.code : code;
}

static void comm_stand_in(MPI_Comm *comm, int *code, ...)
{
    stand_in(*comm, *code);
}

static void window_stand_in(MPI_Win *win, int *code, ...)
{
    (void)win;
    stand_in(MPI_COMM_NULL, *code);
}

static void file_stand_in(MPI_File *file, int *code, ...)
{
    (void)file;
    stand_in(MPI_COMM_NULL, *code);
}

/* An error with no valid object of its own belongs to MPI_COMM_WORLD, or to MPI_FILE_NULL. MPI 4
 * gives it to MPI_COMM_SELF, and so does MPICH 5 once a handler has been set there. */
static struct owner owner_of(const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    struct owner owner = {COMM, MPI_COMM_WORLD, MPI_WIN_NULL, MPI_FILE_NULL};
    if (PMPI_MAY_BE_MPICH_5 && self_has_handler)
        owner.comm = MPI_COMM_SELF;
    if (function->family == PMPI_FAMILY_file_open || function->does == PMPI_DOES_delete_file) {
        owner.kind = OPEN_FILE;
        return owner;
    }
    for (int i = 0; i < function->param_count; i++) {
        uint64_t key = 0;
        enum pmpi_meaning meaning = function->params[i].meaning;
        if (meaning != PMPI_IS_COMM && meaning != PMPI_IS_WIN && meaning != PMPI_IS_FILE)
            continue;
        bool valid = checker_handles_read(call, i, &key) && checker_handles_usable(meaning, key);
        if (meaning == PMPI_IS_FILE)
            return (struct owner){OPEN_FILE, .file = valid ? (MPI_File)key : MPI_FILE_NULL};
        if (valid && meaning == PMPI_IS_WIN)
            return (struct owner){WINDOW, .win = (MPI_Win)key};
        if (valid && pmpi_comm_get((MPI_Comm)key))
            owner.comm = (MPI_Comm)key;
        break;
    }
    return owner;
}

/* The result is only good for comparing. */
static MPI_Errhandler handler_of(const struct owner *owner)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (owner->kind == COMM)
        PMPI_REAL(Comm_get_errhandler)(owner->comm, &handler);
    else if (owner->kind == WINDOW)
        PMPI_REAL(Win_get_errhandler)(owner->win, &handler);
    else
        PMPI_REAL(File_get_errhandler)(owner->file, &handler);
    MPI_Errhandler reference = handler;
    if (reference != MPI_ERRHANDLER_NULL)
        PMPI_REAL(Errhandler_free)(&reference);
    return handler;
}

static bool ends_the_job(MPI_Errhandler handler)
{
#ifdef MPI_ERRORS_ABORT
    if (handler == MPI_ERRORS_ABORT)
        return true;
#endif
    return handler == MPI_ERRORS_ARE_FATAL;
}

static bool exists(const struct owner *owner)
{
    return has_world || owner->kind != COMM || owner->comm != MPI_COMM_WORLD;
}

bool checker_errors_are_fatal(const struct pmpi_call *call)
{
    struct owner owner = owner_of(call);
    if (!exists(&owner))
        return false;
    MPI_Errhandler handler = handler_of(&owner);
    return ends_the_job(handler) || (installed && handler == stand_ins[owner.kind]);
}

int checker_fail(const struct pmpi_call *call, int code)
{
    struct owner owner = owner_of(call);
    if (!exists(&owner) || ends_the_job(handler_of(&owner)))
        return code;
    if (owner.kind == COMM)
        PMPI_REAL(Comm_call_errhandler)(owner.comm, code);
    else if (owner.kind == WINDOW)
        PMPI_REAL(Win_call_errhandler)(owner.win, code);
    else if (owner.file != MPI_FILE_NULL || handler_of(&owner) != MPI_ERRORS_RETURN)
        PMPI_REAL(File_call_errhandler)(owner.file, code);
    return code;
}

int checker_refuse(const struct pmpi_call *call, int code)
{
    for (int i = 0; i < call->function->param_count; i++) {
        const struct pmpi_param *param = &call->function->params[i];
        void *handle = param->passing == PMPI_OUT ? pmpi_argument(call, i).pointer : NULL;
        if (handle && param->meaning == PMPI_IS_REQUEST)
            *(MPI_Request *)handle = MPI_REQUEST_NULL;
        else if (handle && param->meaning == PMPI_IS_COMM)
            *(MPI_Comm *)handle = MPI_COMM_NULL;
    }
    checker_errors_covered();
    return checker_fail(call, code);
}

bool checker_errors_object(const struct pmpi_call *call, struct checker_report **report)
{
    if (VT_LIKELY(!*report) || !checker_errors_are_fatal(call))
        return false;
    struct checker_report *taken = *report;
    *report = NULL;
    return checker_report_emit(taken);
}

void checker_errors_conclude(struct checker_report *report, int code)
{
    if (code == MPI_SUCCESS)
        checker_report_emit(report);
    else
        checker_report_drop(report);
}

void checker_errors_covered(void)
{
    checker_frame.covered = true;
}

/* MPICH blames MPI_COMM_WORLD for a failed request, and our blocking calls are made of requests.
 * MPICH 5 takes our stand-in on MPI_COMM_SELF for a handler that the program has set. */
static bool blamed_wrongly(const struct pmpi_call *call)
{
    if (PMPI_MAY_BE_MPICH_5 && raised.comm == MPI_COMM_SELF && !self_has_handler)
        return !checker_errors_are_fatal(call);
    return PMPI_HAS(call->function, comm) && raised.comm == MPI_COMM_WORLD &&
           call->function->family != PMPI_FAMILY_plain && !checker_errors_are_fatal(call);
}

void checker_errors_raised(const struct pmpi_call *call, int code)
{
    if (checker_frame.covered ||
        (code == MPI_SUCCESS && call->function->does != PMPI_DOES_call_errhandler))
        return;
    if (call->function->family == PMPI_FAMILY_completion && checker_errors_is_explained &&
        checker_errors_is_explained())
        return;
    if (blamed_wrongly(call))
        checker_fail(call, code);
    else
        report_failure(call, raised.code);
}

static void adopt(const struct owner *owner)
{
    if (handler_of(owner) != MPI_ERRORS_ARE_FATAL)
        return;
    if (owner->kind == COMM)
        PMPI_REAL(Comm_set_errhandler)(owner->comm, stand_ins[COMM]);
    else
        PMPI_REAL(Win_set_errhandler)(owner->win, stand_ins[WINDOW]);
}

void checker_errors_adopt(const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    if (!installed || function->flags & PMPI_NONBLOCKING) /* MPI_Comm_idup inherits it */
        return;
    if (function->family == PMPI_FAMILY_comm_create && *call->args.newcomm != MPI_COMM_NULL)
        adopt(&(struct owner){COMM, .comm = *call->args.newcomm});
    else if (function->family == PMPI_FAMILY_win_create)
        adopt(&(struct owner){WINDOW, .win = *call->args.newwin});
}

static void start(void)
{
    PMPI_REAL(Comm_dup)
    (checker_job_comm == MPI_COMM_WORLD ? MPI_COMM_SELF : checker_job_comm, &keeper);
    PMPI_REAL(Comm_set_errhandler)(keeper, MPI_ERRORS_ARE_FATAL);
    PMPI_REAL(Comm_create_errhandler)(comm_stand_in, &stand_ins[COMM]);
    PMPI_REAL(Win_create_errhandler)(window_stand_in, &stand_ins[WINDOW]);
    PMPI_REAL(File_create_errhandler)(file_stand_in, &stand_ins[OPEN_FILE]);
    installed = true;
}

void checker_errors_adopt_world(void)
{
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_REAL(Comm_get_parent)(&parent);
    has_world = true;
    adopt(&(struct owner){COMM, .comm = MPI_COMM_WORLD});
    adopt(&(struct owner){COMM, .comm = MPI_COMM_SELF});
    if (parent != MPI_COMM_NULL)
        adopt(&(struct owner){COMM, .comm = parent});
}

/* From here on nobody would look at what the stand-in has noted. */
void checker_errors_release_world(void)
{
    MPI_Comm predefined[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    for (size_t i = 0; i < VT_COUNT_OF(predefined); i++) {
        if (handler_of(&(struct owner){COMM, .comm = predefined[i]}) == stand_ins[COMM])
            PMPI_REAL(Comm_set_errhandler)(predefined[i], MPI_ERRORS_ARE_FATAL);
    }
    has_world = false;
}

static void finish(void)
{
    if (has_world)
        checker_errors_release_world();
    PMPI_REAL(Comm_free)(&keeper);
}

static union pmpi_value *handler_argument(struct pmpi_call *call)
{
    return &call->args.other[pmpi_position_of(call->function, PMPI_IS_ERRHANDLER)];
}

static MPI_Errhandler stand_in_for(const struct pmpi_function *function)
{
    enum pmpi_meaning object = function->params[0].meaning;
    return stand_ins[object == PMPI_IS_COMM ? COMM : object == PMPI_IS_WIN ? WINDOW : OPEN_FILE];
}

static int set_handler(struct pmpi_call *call)
{
    void *argument = handler_argument(call);
    MPI_Errhandler handler;
    memcpy(&handler, argument, sizeof handler);
    if (handler == MPI_ERRORS_ARE_FATAL)
        handler = stand_in_for(call->function);
    memcpy(argument, &handler, sizeof handler);
    if (PMPI_HAS(call->function, comm) && call->args.comm == MPI_COMM_SELF)
        self_has_handler = true;
    return pmpi_forward(call);
}

static int get_handler(struct pmpi_call *call)
{
    MPI_Errhandler *handler = handler_argument(call)->pointer;
    int code = pmpi_forward(call);
    if (code == MPI_SUCCESS && *handler == stand_in_for(call->function)) {
        PMPI_REAL(Errhandler_free)(handler);
        PMPI_REAL(Comm_get_errhandler)(keeper, handler);
    }
    return code;
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (function->does == PMPI_DOES_set_errhandler)
        return set_handler;
    return function->does == PMPI_DOES_get_errhandler ? get_handler : NULL;
}

const struct checker_family checker_errors_family = {
    .start = start, .finish = finish, .handler_for = handler_for};
