# VT_NVTX: finds the NVTX 3 headers. Defines HAVE_NVTX and sets NVTX_CPPFLAGS.
# With the headers of CUDA 13 it also defines HAVE_NVTX_EXTENSIONS.
AC_DEFUN([VT_NVTX], [
AC_ARG_WITH([nvtx], [AS_HELP_STRING([--with-nvtx=DIR],
    [folder that holds nvtx3/, or a CUDA or conda prefix (default: search)])])
AS_CASE([$with_nvtx],
    [no], [vt_roots=],
    [''|yes], [vt_roots="$CUDA_HOME $CUDA_PATH $CONDA_PREFIX /usr/local/cuda /usr/local /usr"],
    [vt_roots=$with_nvtx])
AC_MSG_CHECKING([for the NVTX headers])
vt_nvtx=no
for vt_root in $vt_roots; do
    for vt_dir in "$vt_root" "$vt_root/include" "$vt_root"/targets/*/include; do
        AS_IF([test -f "$vt_dir/nvtx3/nvToolsExt.h"], [vt_nvtx=`cd "$vt_dir" && pwd`; break 2])
    done
done
AC_MSG_RESULT([$vt_nvtx])
AS_IF([test "$vt_nvtx" != no], [
    AC_DEFINE([HAVE_NVTX], [1], [Define if NVTX ranges are recorded.])
    AC_SUBST([NVTX_CPPFLAGS], ["-idirafter $vt_nvtx"])
    AS_IF([test -f "$vt_nvtx/nvtx3/nvToolsExtCounters.h"], [
        AC_DEFINE([HAVE_NVTX_EXTENSIONS], [1], [Define if NVTX payloads and counters are recorded.])
        VT_SUMMARY([NVTX: yes ($vt_nvtx)])
    ], [VT_SUMMARY([NVTX: yes ($vt_nvtx); schemas, scopes and counters need CUDA 13's headers])])
], [test -n "$with_nvtx" && test "$with_nvtx" != no],
    [AC_MSG_ERROR([--with-nvtx was given, but nvtx3/nvToolsExt.h is not under: $vt_roots])],
    [VT_SUMMARY([NVTX: no (NVTX ranges are not recorded; see --with-nvtx)])])
AM_CONDITIONAL([HAVE_NVTX], [test "$vt_nvtx" != no])
AM_CONDITIONAL([HAVE_NVTX_EXTENSIONS], [test -f "$vt_nvtx/nvtx3/nvToolsExtCounters.h"])
])
