# VT_MPI: asks $MPICC where mpi.h is and which binary interface it describes.
# Sets MPI_CPPFLAGS and MPI_ABI (openmpi, mpich or standard). Nothing is linked against the MPI
# library: the preloaded front finds it in the running process.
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
#elif defined MPI_ABI_VERSION
vt_abi_is standard
#endif
_END
    AS_IF([$MPICC -E conftest.c >conftest.i 2>&AS_MESSAGE_LOG_FD], [],
        [AC_MSG_ERROR([$MPICC cannot find mpi.h; set MPICC to an MPI compiler wrapper])])
    MPI_ABI=`sed -n 's/^vt_abi_is //p' conftest.i`
    vt_mpi_include=`sed -n 's|^# [[0-9]]* "\(.*\)/mpi\.h".*|\1|p' conftest.i | sed 1q`
    rm -f conftest.c conftest.i
    AS_IF([test -z "$MPI_ABI"],
        [AC_MSG_ERROR([$MPICC has the binary interface of neither Open MPI, MPICH nor MPI 5])])
    AC_MSG_RESULT([$MPI_ABI])
    AC_SUBST([MPI_ABI])
    AC_SUBST([MPI_CPPFLAGS], ["-isystem $vt_mpi_include"])
    AS_IF([test "$vt_mpi_include" = /usr/include], [MPI_CPPFLAGS=])
    # With this, MPICH's mpi.h describes the standard interface in place of its own.
    AS_IF([test "$MPI_ABI" = standard], [MPI_CPPFLAGS="$MPI_CPPFLAGS -DMPI_ABI"])
    VT_SUMMARY([MPI: $MPI_ABI ($MPICC)])])
AM_CONDITIONAL([HAVE_MPI], [test "x$with_mpi" != xno])
])
