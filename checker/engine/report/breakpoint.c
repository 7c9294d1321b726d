#include "checker/engine/report/breakpoint.h"

__attribute__((noinline, visibility("default"))) void
MessageCheckingBreakpoint(const char *check, const char *severity, int rank,
                          const char *description)
{
    /* Keeps the arguments alive for the debugger. */
    __asm__ volatile("" : : "r"(check), "r"(severity), "r"(rank), "r"(description) : "memory");
}
