/* The Fortran subroutines, named as gfortran, flang and ifx name them. The lengths of texts follow
 * the other arguments; whether they have 32 or 64 bits, the low 32 are in the same place. */
#include "collector/api/exports/exports.h"

#include <string.h>

enum {
    TEXT_SIZE = 4096
};

/* Fortran pads a text with blanks and does not terminate it. */
static const char *to_c(char copy[TEXT_SIZE], const char *text, int length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    size_t kept = length < 0 ? 0 : length < TEXT_SIZE ? (size_t)length : TEXT_SIZE - 1;
    memcpy(copy, text, kept);
    copy[kept] = '\0';
    return copy;
}

#define TEXT(name) to_c(name##_copy, name, name##_length)

/* Programs call these two with and without `ierr`, so they cannot set it. */
void vttraceon_(void)
{
    VT_traceon();
}

void vttraceoff_(void)
{
    VT_traceoff();
}

double vtstamp_(void)
{
    return VT_timestamp();
}

double vttimestart_(void)
{
    return VT_timestart();
}

void vtinit_(int *ierr)
{
    *ierr = VT_initialize(NULL, NULL);
}

void vtfini_(int *ierr)
{
    *ierr = VT_finalize();
}

void vtsetfinalizecallback_(VT_Callback_t callback, int *ierr)
{
    *ierr = VT_setfinalizecallback(callback);
}

void vtversion_(int *version, int *ierr)
{
    *ierr = give(version, VT_version());
}

void vtgetdescription_(const int *type, char *text, int *ierr, int text_length)
{
    const char *description = VT_getdescription(*type);
    for (int i = 0; i < text_length; i++)
        text[i] = (char)(*description != '\0' ? *description++ : ' ');
    *ierr = VT_OK;
}

void vtgetrank_(int *rank, int *ierr)
{
    *ierr = VT_getrank(rank);
}

void vtflush_(int *ierr)
{
    *ierr = VT_flush();
}

void vttimesync_(int *ierr)
{
    *ierr = VT_timesync();
}

void vttracestate_(int *state, int *ierr)
{
    *ierr = VT_tracestate(state);
}

void vtsymstate_(const int *state, int *on, int *ierr)
{
    *ierr = VT_symstate(*state, on);
}

void vtregisterthread_(const int *index, int *ierr)
{
    *ierr = VT_registerthread(*index);
}

void vtregisternamed_(const char *name, const int *index, int *ierr, int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = VT_registernamed(TEXT(name), *index);
}

void vtregisterprefixed_(const char *name, const int *index, int *ierr, int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = VT_registerprefixed(TEXT(name), *index);
}

void vtgetthrank_(int *index, int *ierr)
{
    *ierr = VT_getthrank(index);
}

void vtscldef_(const char *file, const int *line, int *scl, int *ierr, int file_length)
{
    char file_copy[TEXT_SIZE];
    *ierr = VT_scldef(TEXT(file), *line, scl);
}

void vtsclstack_(const int *skip, const int *trace, int *scl, int *ierr)
{
    *ierr = VT_sclstack(CALLER, NULL, *skip, *trace, scl);
}

void vtthisl_(const int *scl, int *ierr)
{
    *ierr = VT_thisloc(*scl);
}

void vtthisloc_(const int *scl, int *ierr)
{
    *ierr = VT_thisloc(*scl);
}

void vtclassdef_(const char *name, int *class, int *ierr, int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = VT_classdef(TEXT(name), class);
}

void vtfuncdef_(const char *name, const int *class, int *state, int *ierr, int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = VT_funcdef(TEXT(name), *class, state);
}

void vtsymdef_(const int *state, const char *name, const char *activity, int *ierr, int name_length,
               int activity_length)
{
    char name_copy[TEXT_SIZE];
    char activity_copy[TEXT_SIZE];
    *ierr = VT_symdef(*state, TEXT(name), TEXT(activity));
}

void vtbegin_(const int *state, int *ierr)
{
    *ierr = RUN(vt_api_begin(*state, VT_NOSCL, CALLER));
}

void vtend_(const int *state, int *ierr)
{
    *ierr = RUN(vt_api_end(*state, VT_NOSCL));
}

void vtbeginl_(const int *state, const int *scl, int *ierr)
{
    *ierr = RUN(vt_api_begin(*state, *scl, CALLER));
}

void vtendl_(const int *state, const int *scl, int *ierr)
{
    *ierr = VT_endl(*state, *scl);
}

void vtenter_(const int *state, const int *scl, int *ierr)
{
    *ierr = RUN(vt_api_begin(*state, *scl, CALLER));
}

void vtleave_(const int *scl, int *ierr)
{
    *ierr = VT_leave(*scl);
}

void vtenterstate_(const char *name, int *state, int *truncated, int *ierr, int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = RUN_OR(VT_ERR_IGNORE, vt_api_begin_detail(TEXT(name), state, truncated, CALLER));
}

void vtleavestate_(const int *scl, int *ierr)
{
    *ierr = VT_leavestate(*scl);
}

void vtwakeup_(int *ierr)
{
    *ierr = RUN(vt_api_wake_up(CALLER));
}

void vtscopedef_(const char *name, const int *class, const int *scl1, const int *scl2, int *scope,
                 int *ierr, int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = VT_scopedef(TEXT(name), *class, *scl1, *scl2, scope);
}

void vtscopebegin_(const int *scope, const int *scl, int *number, int *ierr)
{
    *ierr = give(number, RUN_OR(1, vt_api_begin_scope(*scope, *scl, CALLER)));
}

void vtscopeend_(const int *scope, const int *number, const int *scl, int *ierr)
{
    *ierr = VT_scopeend(*scope, *number, *scl);
}

void vtgetprocid_(const int *rank, int *id, int *ierr)
{
    *ierr = VT_getprocid(*rank, id);
}

void vtgetthreadid_(const int *rank, const int *index, int *id, int *ierr)
{
    *ierr = VT_getthreadid(*rank, *index, id);
}

void vtgroupdef_(const char *name, const int *count, const int *ids, int *group, int *ierr,
                 int name_length)
{
    char name_copy[TEXT_SIZE];
    *ierr = VT_groupdef(TEXT(name), *count, ids, group);
}

void vtcountdef_(const char *name, const int *class, const int *genre, const int *target,
                 const void *bounds, const char *unit, int *counter, int *ierr, int name_length,
                 int unit_length)
{
    char name_copy[TEXT_SIZE];
    char unit_copy[TEXT_SIZE];
    *ierr = VT_countdef(TEXT(name), *class, *genre, *target, bounds, TEXT(unit), counter);
}

void vtcountval_(const int *count, const int *counters, const void *values, int *ierr)
{
    *ierr = VT_countval(*count, counters, values);
}

/* Fortran has no null procedure to pass, so no counters means no callback. */
void vtcountsetcallback_(VT_CountCallback_t callback, void *custom, const int *count, int *ierr)
{
    *ierr = VT_countsetcallback(*count != 0 ? callback : NULL, custom, *count);
}

void vtlogsendmsg_(const int *peer, const int *bytes, const int *tag, const int *comm,
                   const int *scl, int *ierr)
{
    *ierr = RUN(vt_api_log_end(true, *peer, *bytes, *tag, *comm, *scl, CALLER));
}

void vtlogrecvmsg_(const int *peer, const int *bytes, const int *tag, const int *comm,
                   const int *scl, int *ierr)
{
    *ierr = RUN(vt_api_log_end(false, *peer, *bytes, *tag, *comm, *scl, CALLER));
}

void vtlogmsgevent_(const int *sender, const int *receiver, const int *bytes, const int *tag,
                    const int *comm, const double *time, const int *send_scl,
                    const int *receive_scl, int *ierr)
{
    struct vt_api_message message = {*sender, *receiver, *bytes, *tag, *comm};
    *ierr = RUN(vt_api_log_message(message, *time, *send_scl, *receive_scl, CALLER));
}

void vtlogop_(const int *operation, const int *comm, const int *root, const int *sent,
              const int *received, const int *scl, int *ierr)
{
    struct vt_api_collective collective = {*operation, *comm, *root};
    *ierr = RUN(vt_api_log_part(collective, *sent, *received, *scl, CALLER));
}

void vtlogopevent_(const int *operation, const int *comm, const int *root, const int *count,
                   const int *sent, const int *received, const double *times, const int *scl,
                   int *ierr)
{
    struct vt_api_collective collective = {*operation, *comm, *root};
    *ierr = RUN(vt_api_log_collective(collective, *count, sent, received, times, *scl, CALLER));
}

void vtlogdata_(const void *data, const int *size, const int *scl, int *ierr)
{
    *ierr = RUN(vt_api_log_data(data, *size, *scl, CALLER));
}

void vtbeginunordered_(int *ierr)
{
    *ierr = VT_begin_unordered();
}

void vtendunordered_(int *ierr)
{
    *ierr = VT_end_unordered();
}
