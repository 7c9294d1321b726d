/* GCC's AddressSanitizer ends a program at its start if another library was loaded first, as a
 * preloaded front is, since that library might hide the functions that it replaces. A front passes
 * on the few that it has too. A program that defines this function itself keeps its own. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, no_sanitize("address"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
