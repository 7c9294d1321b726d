#include "front/fortran.h"

#include <string.h>

#define WORDS_6(X) X(a0), X(a1), X(a2), X(a3), X(a4), X(a5)
#define WORDS_7(X) WORDS_6(X), X(a6)
#define WORDS_8(X) WORDS_7(X), X(a7)
#define WORDS_9(X) WORDS_8(X), X(a8)
#define WORDS_10(X) WORDS_9(X), X(a9)
#define WORDS_11(X) WORDS_10(X), X(a10)
#define WORDS_12(X) WORDS_11(X), X(a11)
#define WORDS_13(X) WORDS_12(X), X(a12)
#define WORDS_14(X) WORDS_13(X), X(a13)

#define PARAMETER(name) void *name /* NOLINT(bugprone-macro-parentheses) */
#define ARGUMENT(name) name

static const struct pmpi_backend *_Atomic serving;

/* front_fortran_wrapper_<name> in stubs.S leads to front_call_fortran_<name>. */
#define DEFINE_WRAPPER(suffix, type, WORDS)                                   \
    void front_fortran_wrapper_##suffix(void);                                \
    type front_call_fortran_##suffix(WORDS(PARAMETER), double index_bits)     \
    {                                                                         \
        uint64_t index;                                                       \
        memcpy(&index, &index_bits, sizeof index);                            \
        const struct front_binding *called = &front_bindings[index];          \
        pmpi_target function = called->function;                              \
        struct pmpi_binding binding;                                          \
        binding.id = called->id;                                              \
        binding.name = called->c_name;                                        \
        binding.caller = __builtin_return_address(0);                         \
        binding.frame = __builtin_dwarf_cfa();                                \
        void *const arguments[] = {WORDS(ARGUMENT)};                          \
        binding.arguments = arguments;                                        \
        serving->fortran_begin(&binding);                                     \
        type result = ((type(*)(WORDS(PARAMETER)))function)(WORDS(ARGUMENT)); \
        serving->fortran_end(&binding);                                       \
        return result;                                                        \
    }

#pragma GCC visibility push(hidden)
#define DEFINE_COUNTED_WRAPPER(count) DEFINE_WRAPPER(count, intptr_t, WORDS_##count)
FRONT_FORTRAN_COUNTS(DEFINE_COUNTED_WRAPPER)
DEFINE_WRAPPER(real, double, WORDS_6)
#pragma GCC visibility pop

pmpi_target front_fortran_wrapper(const struct pmpi_backend *backend, unsigned words,
                                  bool returns_real)
{
#define NAME_WRAPPER(count) [count] = front_fortran_wrapper_##count,
    static const pmpi_target wrappers[] = {FRONT_FORTRAN_COUNTS(NAME_WRAPPER)};
    serving = backend;
    if (returns_real)
        return front_fortran_wrapper_real;
    return wrappers[words > FRONT_FEWEST_WORDS ? words : FRONT_FEWEST_WORDS];
}
