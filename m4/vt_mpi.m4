# VT_MPI: asks $MPICC where mpi.h is and which binary interface it describes.
# Sets MPI_CPPFLAGS and MPI_ABI (openmpi or mpich). Nothing is linked against the MPI library:
# the preloaded front finds it in the running process.
AC_DEFUN([VT_MPI], [
AC_ARG_VAR([MPICC], [MPI compiler wrapper to build for (default: mpicc)])
AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [build only the tools that read traces])])
AS_IF([test "x$with_mpi" = xno], [VT_SUMMARY([MPI: no (tools only)])], [
    : ${MPICC:=mpicc}
    AC_MSG_CHECKING([which MPI $MPICC compiles for])
    cat >conftest.c <<_END
#include <mpi.h>
#if defined OPEN_MPI
vt_abi_is openmpi
#elif defined MPICH
vt_abi_is mpich
#endif
_END
    AS_IF([$MPICC -E conftest.c >conftest.i 2>&AS_MESSAGE_LOG_FD], [],
        [AC_MSG_ERROR([$MPICC cannot find mpi.h; set MPICC to an MPI compiler wrapper])])
    MPI_ABI=`sed -n 's/^vt_abi_is //p' conftest.i`
    vt_mpi_include=`sed -n 's|^# [[0-9]]* "\(.*\)/mpi\.h".*|\1|p' conftest.i | sed 1q`
    rm -f conftest.c conftest.i
    AS_IF([test -z "$MPI_ABI"],
        [AC_MSG_ERROR([$MPICC is neither Open MPI nor compatible with MPICH])])
    AC_MSG_RESULT([$MPI_ABI])
    AC_SUBST([MPI_ABI])
    AC_SUBST([MPI_CPPFLAGS], ["-isystem $vt_mpi_include"])
    AS_IF([test "$vt_mpi_include" = /usr/include], [MPI_CPPFLAGS=])
    VT_SUMMARY([MPI: $MPI_ABI ($MPICC)])])
AM_CONDITIONAL([HAVE_MPI], [test "x$with_mpi" != xno])
])
