#include "checker/checks/params/files.h"

#include "checker/engine/handles/handles.h"
#include "checker/engine/lock.h"

#include <stdio.h>

/* The last MPI_File_open that failed. */
static struct {
    int code; /* MPI_SUCCESS if none has */
    struct checker_origin origin;
} failed_open;

void checker_files_note_failed_open(const struct pmpi_call *call, int code)
{
    CHECKER_LOCK_BLOCK();
    failed_open.code = code;
    checker_origin_capture(&failed_open.origin, call);
    checker_handles_note_unopened(call);
}

void checker_files_show_failed_open(struct checker_report *report)
{
    CHECKER_LOCK_BLOCK();
    if (failed_open.code == MPI_SUCCESS)
        return;
    char cause[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    PMPI_REAL(Error_string)(failed_open.code, cause, &length);
    cause[strcspn(cause, ",\n")] = '\0'; /* MPICH goes on with its own stack */
    checker_report_origin(report, &failed_open.origin,
                          "An MPI_File_open has failed (%s) at:", cause);
}

void checker_files_report_closed(const struct pmpi_call *call, const struct checker_fault *fault)
{
    struct checker_report *report = checker_report_new(CHECK_IO_ILLEGAL_CALL);
    checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report, "%s The call does nothing but return an error.", fault->text);
    checker_report_call(report, call, "Error occurred at:");
    if (fault->history)
        checker_report_origin(report, &fault->earlier, "%s", fault->history);
    else
        checker_files_show_failed_open(report);
    checker_report_emit(report);
}

#define MODE(name)                         \
    {                                      \
        MPI_MODE_##name, "MPI_MODE_" #name \
    }

const char *checker_files_mode_terms(int mode, char *terms, size_t size)
{
    static const struct {
        int bit;
        const char *name;
    } modes[] = {MODE(RDONLY), MODE(RDWR),        MODE(WRONLY),
                 MODE(CREATE), MODE(EXCL),        MODE(DELETE_ON_CLOSE),
                 MODE(APPEND), MODE(UNIQUE_OPEN), MODE(SEQUENTIAL)};
    int length = snprintf(terms, size, "The access mode is");
    const char *separator = " ";
    for (size_t i = 0; i < VT_COUNT_OF(modes); i++) {
        if (!(mode & modes[i].bit))
            continue;
        length += snprintf(terms + length, size - (size_t)length, "%s%s", separator, modes[i].name);
        separator = " | ";
        mode &= ~modes[i].bit;
    }
    if (mode != 0 || separator[1] == '\0')
        snprintf(terms + length, size - (size_t)length, "%s%d", separator, mode);
    return terms;
}
