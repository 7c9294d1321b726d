/* Compiler attributes used across the tree. */
#ifndef VT_UTIL_COMPILER_H
#define VT_UTIL_COMPILER_H

#define VT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define VT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define VT_INLINE static inline __attribute__((always_inline))
#define VT_NOINLINE __attribute__((noinline))
#define VT_COLD __attribute__((cold, noinline))
#define VT_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define VT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For a variable that only its own library uses, so that it is reached directly. */
#define VT_HIDDEN_VARIABLE extern __attribute__((visibility("hidden")))

/* Keeps a pointer in a register, where GCC would compute it anew for each member. */
#define VT_OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* Asks for memory that will be needed soon. Any address is safe. */
VT_INLINE void vt_prefetch(const void *start, unsigned size)
{
#pragma GCC unroll 8
    for (unsigned at = 0; at < size; at += 64)
        __builtin_prefetch((const char *)start + at);
}

/* Thread-local storage that costs one load and never allocates. */
#define VT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#endif
