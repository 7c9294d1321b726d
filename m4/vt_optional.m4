# VT_SUMMARY(TEXT): adds a line to what configure prints last.
AC_DEFUN([VT_SUMMARY], [vt_summary="$vt_summary
  $1"])

# VT_OPTIONAL(name, NAME, HEADER, FUNCTION, LIBS, WHAT-IS-LOST)
# Looks for a library unless --without-name was given. Where it is found, HAVE_NAME is defined,
# as a macro and as an Automake conditional, and NAME_LIBS holds LIBS.
AC_DEFUN([VT_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [do not use $1: $6])])
vt_found=no
AS_IF([test "x$with_$1" != xno], [
    AC_CHECK_HEADER([$3], [
        vt_saved_libs=$LIBS
        LIBS="$5 $LIBS"
        AC_CHECK_FUNC([$4], [vt_found=yes])
        LIBS=$vt_saved_libs])])
AS_IF([test $vt_found = yes], [
    AC_DEFINE([HAVE_$2], [1], [Define if $1 is used.])
    AC_SUBST([$2_LIBS], ["$5"])
    VT_SUMMARY([$1: yes])
], [test "x$with_$1" = xyes], [AC_MSG_ERROR([--with-$1 was given, but $3 or $5 is missing])],
    [VT_SUMMARY([$1: no ($6)])])
AM_CONDITIONAL([HAVE_$2], [test $vt_found = yes])
])
