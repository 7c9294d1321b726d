#ifndef EXPECT_H
#define EXPECT_H

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(condition, __LINE__, #condition)

static inline void expect(int holds, int line, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: expected %s\n", line, condition);
    exit(1);
}

#endif
