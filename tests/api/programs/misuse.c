/* Every kind of misuse, on one rank. Only the regions "outer" and "inner" reach the trace. */
#include "expect.h"

#include <VT.h>
#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <pthread.h>

static int out;

static void call_outside(void)
{
    const int error = VT_ERR_NOTINITIALIZED;
    EXPECT(VT_classdef("Early", &out), error);
    EXPECT(VT_funcdef("early", VT_NOCLASS, &out), error);
    EXPECT(VT_symdef(1, "early", "Early"), error);
    EXPECT(VT_scldef("a.c", 1, &out), error);
    EXPECT(VT_sclstack(NULL, NULL, 0, 1, &out), error);
    EXPECT(VT_thisloc(VT_NOSCL), error);
    EXPECT(VT_begin(1), error);
    EXPECT(VT_end(1), error);
    EXPECT(VT_leave(VT_NOSCL), error);
    EXPECT(VT_enterstate("a", &out, &out), error);
    EXPECT(VT_wakeup(), error);
    EXPECT(VT_scopedef("a", VT_NOCLASS, 0, 0, &out), error);
    EXPECT(VT_scopebegin(1, VT_NOSCL, NULL), error);
    EXPECT(VT_scopeend(1, 0, VT_NOSCL), error);
    EXPECT(VT_getrank(&out), error);
    EXPECT(VT_getthrank(&out), error);
    EXPECT(VT_registerthread(0), error);
    EXPECT(VT_tracestate(&out), error);
    EXPECT(VT_symstate(1, &out), error);
    EXPECT(VT_flush(), error);
    EXPECT(VT_timesync(), error);
    EXPECT(VT_setfinalizecallback(NULL), error);
    EXPECT(VT_getprocid(0, &out), error);
    EXPECT(VT_groupdef("a", 0, NULL, &out), error);
    EXPECT(VT_countdef("a", VT_NOCLASS, 0, VT_ME, NULL, "", &out), error);
    EXPECT(VT_countval(0, NULL, NULL), error);
    EXPECT(VT_log_sendmsg(0, 0, 0, VT_COMM_WORLD, VT_NOSCL), error);
    EXPECT(VT_log_op(VT_OP_BARRIER, VT_COMM_WORLD, 0, 0, 0, VT_NOSCL), error);
    EXPECT(VT_log_data("", 1, VT_NOSCL), error);
    EXPECT(VT_begin_unordered(), error);
}

static void pass_null(void)
{
    const int error = VT_ERR_BADARG;
    out = 1;
    EXPECT(VT_classdef(NULL, &out), error);
    EXPECT(out, 0);
    EXPECT(VT_classdef("::", &out), error);
    EXPECT(VT_classdef("a", NULL), error);
    EXPECT(VT_funcdef(NULL, VT_NOCLASS, &out), error);
    EXPECT(VT_funcdef("", VT_NOCLASS, &out), error);
    EXPECT(VT_funcdef("a", VT_NOCLASS, NULL), error);
    EXPECT(VT_symdef(1, NULL, NULL), error);
    EXPECT(VT_scldef(NULL, 1, &out), error);
    EXPECT(VT_sclstack(NULL, NULL, 0, 1, NULL), error);
    EXPECT(VT_enterstate(NULL, NULL, NULL), error);
    EXPECT(VT_scopedef(NULL, VT_NOCLASS, 0, 0, &out), error);
    EXPECT(VT_getrank(NULL), error);
    EXPECT(VT_getthrank(NULL), error);
    EXPECT(VT_tracestate(NULL), error);
    EXPECT(VT_groupdef("a", 1, NULL, &out), error);
    EXPECT(VT_groupdef(NULL, 0, NULL, &out), error);
    EXPECT(VT_countdef(NULL, VT_NOCLASS, 0, VT_ME, NULL, NULL, &out), error);
    EXPECT(VT_countval(1, NULL, NULL), error);
    EXPECT(VT_log_opevent(VT_OP_SCAN, VT_COMM_SELF, 0, 1, NULL, NULL, NULL, 0), error);
    EXPECT(VT_log_data(NULL, 1, VT_NOSCL), error);
}

static void pass_handle(int bad, int state, int scope)
{
    EXPECT(VT_begin(bad), VT_ERR_BADSYMBOLID);
    EXPECT(VT_end(bad), VT_ERR_BADSYMBOLID);
    EXPECT(VT_end(bad), VT_ERR_BADSYMBOLID);
    EXPECT(VT_enter(bad, VT_NOSCL), VT_ERR_BADSYMBOLID);
    EXPECT(VT_leave(VT_NOSCL), VT_ERR_BADREQUEST);
    EXPECT(VT_leave(bad), VT_ERR_BADSCLID);
    EXPECT(VT_beginl(state, bad), VT_ERR_BADSCLID);
    EXPECT(VT_end(state), VT_ERR_BADREQUEST);
    EXPECT(VT_thisloc(bad), VT_ERR_BADSCLID);
    EXPECT(VT_symstate(bad, &out), VT_ERR_BADSYMBOLID);
    EXPECT(VT_funcdef("a", bad, &out), VT_ERR_BADARG);
    EXPECT(VT_scopedef("a", VT_NOCLASS, bad, 0, &out), VT_ERR_BADSCLID);
    EXPECT(VT_scopebegin(bad, VT_NOSCL, &out), VT_ERR_BADSYMBOLID);
    EXPECT(VT_scopebegin(scope, bad, &out), VT_ERR_BADSCLID);
    EXPECT(VT_scopeend(bad, 0, VT_NOSCL), VT_ERR_BADSYMBOLID);
    EXPECT(VT_scopeend(scope, bad, VT_NOSCL), VT_ERR_BADREQUEST);
    EXPECT(VT_groupdef("a", 1, &bad, &out), VT_ERR_BADARG);
    EXPECT(VT_getprocid(bad, &out), VT_ERR_BADINDEX);
    EXPECT(VT_countdef("a", VT_NOCLASS, 0, bad, NULL, "", &out), VT_ERR_BADARG);
    EXPECT(VT_countdef("a", VT_NOCLASS, bad, VT_ME, NULL, "", &out), VT_ERR_BADARG);
    EXPECT(VT_countval(1, &bad, &(double){0}), VT_ERR_BADARG);
    EXPECT(VT_log_sendmsg(bad, 0, 0, VT_COMM_WORLD, VT_NOSCL), VT_ERR_BADARG);
    EXPECT(VT_log_recvmsg(0, 0, 0, bad, VT_NOSCL), VT_ERR_COMM);
    EXPECT(VT_log_msgevent(0, 0, 0, 0, VT_COMM_WORLD, NAN, 0, bad), VT_ERR_BADSCLID);
    EXPECT(VT_log_op(bad, VT_COMM_WORLD, 0, 0, 0, VT_NOSCL), VT_ERR_BADARG);
    EXPECT(VT_log_op(VT_OP_BCAST, VT_COMM_WORLD, bad, 0, 0, VT_NOSCL), VT_ERR_BADARG);
}

static void *clash(void *state)
{
    EXPECT(VT_registerthread(0), VT_ERR_BADINDEX);
    EXPECT(VT_registerthread(INT_MAX), VT_ERR_BADINDEX);
    OK(VT_registerthread(2));
    OK(VT_registerthread(2));
    EXPECT(VT_registerthread(3), VT_ERR_BADARG);
    EXPECT(VT_end(*(int *)state), VT_ERR_BADREQUEST);
    return NULL;
}

int main(int argc, char **argv)
{
    call_outside();
    EXPECT(VT_finalize(), VT_ERR_NOTINITIALIZED);
    MPI_Init(&argc, &argv);
    int outer;
    int inner;
    int scope;
    int process;
    OK(VT_funcdef("outer", VT_NOCLASS, &outer));
    OK(VT_funcdef("inner", VT_NOCLASS, &inner));
    OK(VT_scopedef("unused", VT_NOCLASS, VT_NOSCL, VT_NOSCL, &scope));
    OK(VT_getprocid(0, &process));
    EXPECT(VT_end(outer), VT_ERR_BADREQUEST);
    EXPECT(VT_leave(VT_NOSCL), VT_ERR_BADREQUEST);
    EXPECT(VT_end_unordered(), VT_ERR_BADREQUEST);
    EXPECT(VT_symdef(-1, "a", "b"), VT_ERR_BADSYMBOLID);
    EXPECT(VT_symdef(outer, "a", "b"), VT_ERR_BADSYMBOLID);
    EXPECT(VT_begin(process), VT_ERR_BADSYMBOLID);

    OK(VT_begin(outer));
    pass_null();
    const int bad[] = {-1, 99, process + 1000, INT_MAX, INT_MIN};
    for (int i = 0; i < 5; i++)
        pass_handle(bad[i], inner, scope);
    pthread_t thread;
    pthread_create(&thread, NULL, clash, &outer);
    pthread_join(thread, NULL);
    OK(VT_begin(inner));
    EXPECT(VT_begin(scope), VT_ERR_BADSYMBOLID); /* and no end */
    OK(VT_end(inner));
    OK(VT_end(outer));

    MPI_Finalize();
    call_outside();
    OK(VT_finalize());
    return surprises;
}
