# Makes VT.inc from the constants of VT.h. The result is valid in fixed and in free form.
1i\
! VeriTrace's interface for Fortran. The module VT also checks calls.\
      DOUBLE PRECISION VTSTAMP, VTTIMESTART\
      EXTERNAL VTSTAMP, VTTIMESTART
s/^#define \(VT_[A-Z_]*\) \([0-9][0-9]*\)$/    \1 = \2/
s/^    \(VT_[A-Z0-9_]*\) = \([0-9][0-9]*\).*/      INTEGER \1\
      PARAMETER (\1 = \2)/p
