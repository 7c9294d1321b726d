AC_PREREQ([2.69])
AC_INIT([VeriTrace], [0.1.0], [], [veritrace])
AC_CONFIG_AUX_DIR([autotools])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([stf/format.h])
AC_CONFIG_HEADERS([autoconfig.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
: ${AR_FLAGS=cr} ${ARFLAGS=cr}
AM_PROG_AR
AC_SUBST([ARFLAGS])
AC_PROG_RANLIB
AC_PROG_LN_S
AC_CHECK_TOOL([NM], [nm])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AC_CHECK_TOOL([OBJDUMP], [objdump])
AC_PATH_PROG([PYTHON], [python3], [false])
PKG_PROG_PKG_CONFIG
AC_ARG_VAR([FC], [Fortran compiler, for the module vt.mod])
AC_CHECK_PROGS([FC], [gfortran flang ifx])
AM_CONDITIONAL([HAVE_FORTRAN], [test -n "$FC"])

AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])
AC_ARG_ENABLE([assertions],
    [AS_HELP_STRING([--enable-assertions], [check internal invariants, for testing VeriTrace])])
AS_IF([test "x$enable_assertions" != xyes], [AC_SUBST([NO_ASSERTIONS], [-DNDEBUG])])

AC_CHECK_FUNC([gettid], [], [AC_SUBST([OLD_GLIBC], ['-include util/old_glibc.h'])])

VT_MPI
AC_CHECK_LIB([z], [deflate], [:], [AC_MSG_ERROR([zlib is required (Debian: zlib1g-dev)])])
VT_OPTIONAL([zstd], [ZSTD], [zstd.h], [ZSTD_compress2], [-lzstd], [traces use zlib, which is slower])
VT_OPTIONAL([libdw], [LIBDW], [elfutils/libdw.h], [dwarf_get_units], [-ldw -lelf],
    [call sites have no source lines])
VT_OPTIONAL([xxhash], [XXHASH], [xxhash.h], [XXH3_64bits], [-lxxhash],
    [the checker sums messages with CRC-32, which is slower])
VT_OPTIONAL([libsupcxx], [DEMANGLER], [stddef.h], [__cxa_demangle],
    [-u __cxa_demangle -lsupc++], [C++ names are demangled only where the program loads libstdc++])
VT_OPTIONAL([papi], [PAPI], [papi.h], [PAPI_library_init], [-lpapi], [no hardware counters])
VT_OPTIONAL([otf2], [OTF2], [otf2/otf2.h], [OTF2_GlobalDefWriter_WriteInterComm], [-lotf2 -lm],
    [no export to OTF2 and no import from it])
VT_OPTIONAL([microhttpd], [MICROHTTPD], [microhttpd.h], [MHD_start_daemon], [-lmicrohttpd],
    [no veritrace view])
VT_OPTIONAL([yajl], [YAJL], [yajl/yajl_parse.h], [yajl_complete_parse], [-lyajl],
    [no import of JSON from rocprofv3])
VT_OPTIONAL([sqlite], [SQLITE], [sqlite3.h], [sqlite3_filename_database], [-lsqlite3],
    [no import of rocpd databases from rocprofv3])
VT_NVTX
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([VeriTrace $PACKAGE_VERSION will be built with:$vt_summary])
