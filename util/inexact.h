/* Nearly every floating-point operation is inexact, and the program may trap that exception or test
 * its flag. Code that computes on one of the program's threads hides it from there. */
#ifndef VT_UTIL_INEXACT_H
#define VT_UTIL_INEXACT_H

#include "util/compiler.h"

#include <fenv.h>
#include <stdbool.h>

/* Hides the exception until the end of the enclosing block. */
#define VT_HIDE_INEXACT()                     \
    const struct vt_inexact vt_hidden_inexact \
        __attribute__((cleanup(vt_inexact_restore), unused)) = vt_inexact_hide()

#ifdef __x86_64__
/* <fenv.h> would also save the x87 unit, which we do not use, at many times the cost. */
enum {
    VT_MXCSR_INEXACT_FLAG = 1 << 5,
    VT_MXCSR_INEXACT_MASK = 1 << 12
};

struct vt_inexact {
    unsigned mxcsr;
};

VT_INLINE struct vt_inexact vt_inexact_hide(void)
{
    unsigned mxcsr = __builtin_ia32_stmxcsr();
    if (VT_UNLIKELY(!(mxcsr & VT_MXCSR_INEXACT_MASK)))
        __builtin_ia32_ldmxcsr(mxcsr | VT_MXCSR_INEXACT_MASK);
    return (struct vt_inexact){mxcsr};
}

VT_INLINE void vt_inexact_restore(const struct vt_inexact *before)
{
    const unsigned both = VT_MXCSR_INEXACT_FLAG | VT_MXCSR_INEXACT_MASK;
    if ((before->mxcsr & both) == both)
        return;
    unsigned now = __builtin_ia32_stmxcsr();
    if ((now ^ before->mxcsr) & both)
        __builtin_ia32_ldmxcsr((now & ~both) | (before->mxcsr & both));
}
#else
struct vt_inexact {
    bool trapped, raised;
};

VT_INLINE struct vt_inexact vt_inexact_hide(void)
{
    struct vt_inexact before = {(fegetexcept() & FE_INEXACT) != 0, fetestexcept(FE_INEXACT) != 0};
    if (before.trapped)
        fedisableexcept(FE_INEXACT);
    return before;
}

VT_INLINE void vt_inexact_restore(const struct vt_inexact *before)
{
    if (!before->raised)
        feclearexcept(FE_INEXACT);
    if (before->trapped)
        feenableexcept(FE_INEXACT);
}
#endif

#endif
