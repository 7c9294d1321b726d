/* The functions of VT.h that only record. */
#include "collector/api/exports/exports.h"

int VT_setfinalizecallback(VT_Callback_t callback)
{
    return RUN(vt_api_set_finalize_callback(callback));
}

int VT_flush(void)
{
    return RUN(vt_api_flush());
}

int VT_timesync(void)
{
    return RUN(vt_api_timesync());
}

int VT_symstate(int statehandle, int *on)
{
    return GIVE_OR(0, on, vt_api_state_is_shown(statehandle));
}

int VT_scldef(const char *file, int line_nr, int *sclhandle)
{
    return GIVE_HANDLE(sclhandle, vt_api_location(file, line_nr));
}

int VT_sclstack(void *pc, void *stackframe, int skip, int trace, int *sclhandle)
{
    (void)stackframe; /* the unwinder crosses signal frames by itself */
    return GIVE_HANDLE(sclhandle, vt_api_stack_location(pc ? pc : CALLER, skip, trace));
}

int VT_thisloc(int sclhandle)
{
    return RUN(vt_api_next_location(sclhandle));
}

int VT_classdef(const char *classname, int *classhandle)
{
    return GIVE_HANDLE(classhandle, vt_api_class(classname));
}

int VT_funcdef(const char *symname, int classhandle, int *statehandle)
{
    return GIVE_HANDLE(statehandle, vt_api_state(symname, classhandle));
}

int VT_symdef(int statehandle, const char *symname, const char *activity)
{
    return RUN(vt_api_number_state(statehandle, symname, activity));
}

int VT_begin(int statehandle)
{
    return RUN(vt_api_begin(statehandle, VT_NOSCL, CALLER));
}

int VT_end(int statehandle)
{
    return RUN(vt_api_end(statehandle, VT_NOSCL));
}

int VT_beginl(int statehandle, int sclhandle)
{
    return RUN(vt_api_begin(statehandle, sclhandle, CALLER));
}

int VT_endl(int statehandle, int sclhandle)
{
    return RUN(vt_api_end(statehandle, sclhandle));
}

int VT_enter(int statehandle, int sclhandle)
{
    return RUN(vt_api_begin(statehandle, sclhandle, CALLER));
}

int VT_leave(int sclhandle)
{
    return RUN(vt_api_end(0, sclhandle));
}

int VT_wakeup(void)
{
    return RUN(vt_api_wake_up(CALLER));
}

int VT_enterstate(const char *name, int *statehandle, int *truncated)
{
    return RUN_OR(VT_ERR_IGNORE, vt_api_begin_detail(name, statehandle, truncated, CALLER));
}

int VT_leavestate(int sclhandle)
{
    return RUN(vt_api_end(0, sclhandle));
}

int VT_scopedef(const char *scopename, int classhandle, int scl1, int scl2, int *scopehandle)
{
    return GIVE_HANDLE(scopehandle, vt_api_scope(scopename, classhandle, scl1, scl2));
}

int VT_scopebegin(int scopehandle, int scl, int *seqnr)
{
    int unwanted;
    return give(seqnr ? seqnr : &unwanted, RUN_OR(1, vt_api_begin_scope(scopehandle, scl, CALLER)));
}

int VT_scopeend(int scopehandle, int seqnr, int scl)
{
    return RUN(vt_api_end_scope(scopehandle, seqnr, scl));
}

int VT_getprocid(int procindex, int *procid)
{
    return GIVE_HANDLE(procid, vt_api_process_id(procindex));
}

int VT_getthreadid(int procindex, int thindex, int *threadid)
{
    return GIVE_HANDLE(threadid, vt_api_thread_id(procindex, thindex));
}

int VT_groupdef(const char *name, int n_members, const int *ids, int *grouphandle)
{
    return GIVE_HANDLE(grouphandle, vt_api_group(name, n_members, ids));
}

int VT_countdef(const char *name, int classhandle, int genre, int target, const void *bounds,
                const char *unit, int *counterhandle)
{
    (void)bounds; /* programs pass arrays that are too short */
    return GIVE_HANDLE(counterhandle, vt_api_counter(name, classhandle, genre, target, unit));
}

int VT_countval(int ncounters, const int *handles, const void *values)
{
    return RUN(vt_api_count(ncounters, handles, values));
}

int VT_countsetcallback(VT_CountCallback_t callback, void *custom, int ncounters)
{
    return RUN(vt_api_set_count_callback(callback, custom, ncounters));
}

int VT_log_sendmsg(int other_rank, int count, int tag, int commid, int sclhandle)
{
    return RUN(vt_api_log_end(true, other_rank, count, tag, commid, sclhandle, CALLER));
}

int VT_log_recvmsg(int other_rank, int count, int tag, int commid, int sclhandle)
{
    return RUN(vt_api_log_end(false, other_rank, count, tag, commid, sclhandle, CALLER));
}

int VT_log_msgevent(int sender, int receiver, int count, int tag, int commid, double sendts,
                    int sendscl, int recvscl)
{
    struct vt_api_message message = {sender, receiver, count, tag, commid};
    return RUN(vt_api_log_message(message, sendts, sendscl, recvscl, CALLER));
}

int VT_log_op(int opid, int commid, int root, int bsend, int brecv, int sclhandle)
{
    struct vt_api_collective collective = {opid, commid, root};
    return RUN(vt_api_log_part(collective, bsend, brecv, sclhandle, CALLER));
}

int VT_log_opevent(int opid, int commid, int root, int numprocs, const int *bsend, const int *brecv,
                   const double *startts, int sclhandle)
{
    struct vt_api_collective collective = {opid, commid, root};
    return RUN(
        vt_api_log_collective(collective, numprocs, bsend, brecv, startts, sclhandle, CALLER));
}

int VT_log_data(const void *data, int size, int sclhandle)
{
    return RUN(vt_api_log_data(data, size, sclhandle, CALLER));
}

int VT_begin_unordered(void)
{
    return RUN(vt_api_bracket_unordered(true));
}

int VT_end_unordered(void)
{
    return RUN(vt_api_bracket_unordered(false));
}
