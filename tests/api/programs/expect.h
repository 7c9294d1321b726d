/* Programs check the result of every call, and exit with the number of surprises. */
#ifndef VT_TESTS_API_EXPECT_H
#define VT_TESTS_API_EXPECT_H

#include <stdio.h>

static int surprises;

static inline void expect(long got, long wanted, int line)
{
    if (got != wanted) {
        printf("line %d: %ld, not %ld\n", line, got, wanted);
        __atomic_add_fetch(&surprises, 1, __ATOMIC_RELAXED);
    }
}

#define EXPECT(value, wanted) expect(value, wanted, __LINE__)
#define OK(call) EXPECT(call, 0)

#endif
