/* VeriTrace's interface for instrumenting programs, source-compatible with that of Intel Trace
 * Collector. The manual's page api.md has the details.
 *
 * An int result is VT_OK or a VT_ERR_* code unless stated. Functions work from MPI_Init to
 * MPI_Finalize, are thread-safe and keep errno. A call that fails records nothing.
 *
 * VT.inc is made from the decimal constants in this file. */
#ifndef VERITRACE_VT_H
#define VERITRACE_VT_H

#define VT_VERSION 4200
#define VT_VERSION_COMPATIBILITY 3000

#define VT_NOSCL 0
#define VT_NOCLASS 0

/* The numbers for VT_symdef() go from 0 to this. VeriTrace's own handles lie above. */
#define VT_MAX_USERCODE 16777215

enum VT_ErrorCode {
    VT_OK = 0,
    VT_ERR_NOLICENSE = 1000,
    VT_ERR_NOTIMPLEMENTED = 1001,
    VT_ERR_NOTINITIALIZED = 1002,
    VT_ERR_BADREQUEST = 1003,
    VT_ERR_BADSYMBOLID = 1004,
    VT_ERR_BADSCLID = 1005,
    VT_ERR_BADSCL = 1006,
    VT_ERR_BADFORMAT = 1007,
    VT_ERR_BADKIND = 1008,
    VT_ERR_NOMEMORY = 1009,
    VT_ERR_BADFILE = 1010,
    VT_ERR_FLUSH = 1011,
    VT_ERR_BADARG = 1012,
    VT_ERR_NOTHREADS = 1013,
    VT_ERR_BADINDEX = 1014,
    VT_ERR_COMM = 1015,
    VT_ERR_INVT = 1016,
    VT_ERR_IGNORE = 1017
};

enum VT_Group {
    VT_ME = 0,
    VT_GROUP_THREAD = 1,
    VT_GROUP_PROCESS = 2,
    VT_GROUP_CLUSTER = 3
};

enum _VT_CommIDs {
    VT_COMM_INVALID = 0,
    VT_COMM_WORLD = 1,
    VT_COMM_SELF = 2
};

/* A counter's genre is one value of each of the next three, joined with |. The last is a mask. */
enum VT_CountData {
    VT_COUNT_INTEGER = 0, /* two 32-bit words, the high one first */
    VT_COUNT_FLOAT = 1,   /* a double */
    VT_COUNT_INTEGER64 = 2,
    VT_COUNT_DATA = 15
};

enum VT_CountDisplay {
    VT_COUNT_ABSVAL = 0,
    VT_COUNT_RATE = 16,
    VT_COUNT_DISPLAY = 240
};

enum VT_CountScope {
    VT_COUNT_VALID_BEFORE = 0,
    VT_COUNT_VALID_POINT = 256,
    VT_COUNT_VALID_AFTER = 512,
    VT_COUNT_VALID_SAMPLE = 768,
    VT_COUNT_SCOPE = 3840
};

enum VT_OpTypes {
    VT_OP_BARRIER = 1,
    VT_OP_BCAST = 2,
    VT_OP_GATHER = 3,
    VT_OP_GATHERV = 4,
    VT_OP_SCATTER = 5,
    VT_OP_SCATTERV = 6,
    VT_OP_ALLGATHER = 7,
    VT_OP_ALLGATHERV = 8,
    VT_OP_ALLTOALL = 9,
    VT_OP_ALLTOALLV = 10,
    VT_OP_REDUCE = 11,
    VT_OP_ALLREDUCE = 12,
    VT_OP_REDUCE_SCATTER = 13,
    VT_OP_SCAN = 14
};

#ifdef __cplusplus
extern "C" {
#endif

/* Its result is ignored. */
typedef int (*VT_Callback_t)(void);

/* Fills `counterhandles` and `values` as for VT_countval(), and returns their number. */
typedef int (*VT_CountCallback_t)(int *counterhandles, void *values, void *custom);

/* Control. VT_initialize() starts MPI unless it runs already; its arguments may be NULL. */
int VT_initialize(int *argc, char ***argv);
int VT_finalize(void);
int VT_setfinalizecallback(VT_Callback_t callback);
int VT_getrank(int *rank);
int VT_flush(void);
int VT_timesync(void); /* collective over all ranks */

/* For libVTcs, which traces without MPI from VT_initialize() to VT_finalize(). A run of several
 * processes has one server; each calls one of the first two beforehand, and gets its own contact
 * string in `*contact`. A client passes there NULL, "S" and the server's string, or the string of
 * the parent that will attach it. The manual's page without-mpi.md has the details. */
int VT_clientinit(int procid, const char *clientname, const char **contact);
int VT_serverinit(const char *servername, int numcontacts, const char *contacts[],
                  const char **contact);
int VT_attach(int root, int comm, int numchildren, int *childcomm);
int VT_get_parent(int *parentcomm);
int VT_abort(void); /* ends the wait of VT_initialize(), VT_attach() or VT_finalize() */

/* These work at any time. */
void VT_traceon(void);
void VT_traceoff(void);
double VT_timestamp(void);
double VT_timestart(void);
int VT_version(void); /* returns VT_VERSION */
const char *VT_getdescription(int type);

/* `*state` becomes 0 if the calling thread records, 1 if it is paused, 2 if it never will. */
int VT_tracestate(int *state);
int VT_symstate(int statehandle, int *on);

/* Threads. A negative index stands for any. */
int VT_registerthread(int thindex);
int VT_registernamed(const char *threadname, int thindex);
int VT_registerprefixed(const char *threadname, int thindex);
int VT_getthrank(int *thrank);

/* Source locations. A negative `skip` or `trace` stands for that of the option PCTRACE. */
int VT_scldef(const char *file, int line_nr, int *sclhandle);
int VT_sclstack(void *pc, void *stackframe, int skip, int trace, int *sclhandle);
int VT_thisloc(int sclhandle);

/* Regions, which nest. Defining a name again is cheap and gives the same handle. */
int VT_classdef(const char *classname, int *classhandle);
int VT_funcdef(const char *symname, int classhandle, int *statehandle);
int VT_symdef(int statehandle, const char *symname, const char *activity);
int VT_begin(int statehandle);
int VT_end(int statehandle);
int VT_beginl(int statehandle, int sclhandle);
int VT_endl(int statehandle, int sclhandle);
int VT_enter(int statehandle, int sclhandle);
int VT_leave(int sclhandle);
int VT_wakeup(void);

/* Call VT_leavestate() only if VT_enterstate() has returned VT_OK. */
int VT_enterstate(const char *name, int *statehandle, int *truncated);
int VT_leavestate(int sclhandle);

/* Scopes, which may overlap. `seqnr` may be NULL; 0 ends the newest instance. */
int VT_scopedef(const char *scopename, int classhandle, int scl1, int scl2, int *scopehandle);
int VT_scopebegin(int scopehandle, int scl, int *seqnr);
int VT_scopeend(int scopehandle, int seqnr, int scl);

/* Groups. */
int VT_getprocid(int procindex, int *procid);
int VT_getthreadid(int procindex, int thindex, int *threadid);
int VT_groupdef(const char *name, int n_members, const int *ids, int *grouphandle);

/* Counters. `bounds` is never read. `values` holds 8 bytes for each counter. */
int VT_countdef(const char *name, int classhandle, int genre, int target, const void *bounds,
                const char *unit, int *counterhandle);
int VT_countval(int ncounters, const int *handles, const void *values);
int VT_countsetcallback(VT_CountCallback_t callback, void *custom, int ncounters);

/* Communication that does not go through MPI. Sizes are bytes; times come from VT_timestamp(). */
int VT_log_sendmsg(int other_rank, int count, int tag, int commid, int sclhandle);
int VT_log_recvmsg(int other_rank, int count, int tag, int commid, int sclhandle);
int VT_log_msgevent(int sender, int receiver, int count, int tag, int commid, double sendts,
                    int sendscl, int recvscl);
int VT_log_op(int opid, int commid, int root, int bsend, int brecv, int sclhandle);
int VT_log_opevent(int opid, int commid, int root, int numprocs, const int *bsend, const int *brecv,
                   const double *startts, int sclhandle);
int VT_log_data(const void *data, int size, int sclhandle);
int VT_begin_unordered(void);
int VT_end_unordered(void);

#ifdef __cplusplus
}

/* The classes ignore errors. Their texts must stay valid for as long as the objects do. */
extern "C++" {

#if defined __clang__ ? __clang_major__ >= 9 : defined __GNUC__ && __GNUC__ >= 5
#define VERITRACE_HERE const char *file = __builtin_FILE(), int line = __builtin_LINE()
#else
#define VERITRACE_HERE const char *file = 0, int line = 0
#endif

/* A state that is defined at its first use. */
class VT_FuncDef
{
  public:
    VT_FuncDef(const char *symname, const char *classname)
        : m_symname(symname), m_classname(classname), m_handle(0)
    {
    }

    /* 0 while nothing can be defined. */
    int GetHandle()
    {
        int handle = __atomic_load_n(&m_handle, __ATOMIC_ACQUIRE);
        int classhandle = VT_NOCLASS;
        if (handle == 0 &&
            (!m_classname || !*m_classname || VT_classdef(m_classname, &classhandle) == VT_OK) &&
            VT_funcdef(m_symname, classhandle, &handle) == VT_OK)
            __atomic_store_n(&m_handle, handle, __ATOMIC_RELEASE);
        return handle;
    }

  private:
    const char *m_symname, *m_classname;
    int m_handle;
};

/* The same for a source location. */
class VT_SclDef
{
  public:
    VT_SclDef(const char *file, int line) : m_file(file), m_line(line), m_handle(VT_NOSCL)
    {
    }

    int GetHandle()
    {
        int handle = __atomic_load_n(&m_handle, __ATOMIC_ACQUIRE);
        if (handle == VT_NOSCL && VT_scldef(m_file, m_line, &handle) == VT_OK)
            __atomic_store_n(&m_handle, handle, __ATOMIC_RELEASE);
        return handle;
    }

  private:
    const char *m_file;
    int m_line, m_handle;
};

#define VT_SCL_DEF_CXX(variable) static VT_SclDef variable(__FILE__, __LINE__)

/* A region that ends with end(), with the next begin() or with the object. Without a location it
 * gets that of the line that begins it. */
class VT_Region
{
  public:
    VT_Region() : m_state(0)
    {
    }
    VT_Region(const char *symname, const char *classname, VERITRACE_HERE) : m_state(0)
    {
        begin(symname, classname, file, line);
    }
    VT_Region(VT_FuncDef &funcdef, VERITRACE_HERE) : m_state(0)
    {
        begin(funcdef, file, line);
    }
    VT_Region(VT_FuncDef &funcdef, VT_SclDef &scldef) : m_state(0)
    {
        begin(funcdef, scldef);
    }
    ~VT_Region()
    {
        end();
    }

    void begin(const char *symname, const char *classname, VERITRACE_HERE)
    {
        VT_FuncDef funcdef(symname, classname);
        begin(funcdef, file, line);
    }
    void begin(VT_FuncDef &funcdef, VERITRACE_HERE)
    {
        VT_SclDef scldef(file, line);
        begin(funcdef, scldef);
    }
    void begin(VT_FuncDef &funcdef, VT_SclDef &scldef)
    {
        end();
        m_state = funcdef.GetHandle();
        if (m_state != 0)
            VT_beginl(m_state, scldef.GetHandle());
    }

    void end()
    {
        end_at(VT_NOSCL);
    }
    void end(const char *file, int line)
    {
        end_at(VT_SclDef(file, line).GetHandle());
    }
    void end(VT_SclDef &scldef)
    {
        end_at(scldef.GetHandle());
    }

  private:
    VT_Region(const VT_Region &); /* a copy would end the region twice */
    VT_Region &operator=(const VT_Region &);

    void end_at(int sclhandle)
    {
        if (m_state != 0)
            VT_endl(m_state, sclhandle);
        m_state = 0;
    }

    int m_state;
};

/* A region that lasts as long as the object. */
class VT_Function
{
  public:
    VT_Function(const char *symname, const char *classname, VERITRACE_HERE)
        : m_region(symname, classname, file, line)
    {
    }
    VT_Function(VT_FuncDef &funcdef, VERITRACE_HERE) : m_region(funcdef, file, line)
    {
    }
    VT_Function(VT_FuncDef &funcdef, VT_SclDef &scldef) : m_region(funcdef, scldef)
    {
    }

  private:
    VT_Region m_region;
};

#undef VERITRACE_HERE
}
#endif

#endif
