/* Stands in for ROCm's library, and prints the calls that reach it. */
#include "roctx.h"

#include <stdio.h>

static int depth;

void roctxMarkA(const char *name)
{
    printf("mark %s\n", name);
}

int roctxRangePushA(const char *name)
{
    printf("push %s\n", name);
    return depth++;
}

int roctxRangePop(void)
{
    fputs("pop\n", stdout);
    return --depth;
}

uint64_t roctxRangeStartA(const char *name)
{
    printf("start %s\n", name);
    return 77;
}

void roctxRangeStop(uint64_t id)
{
    printf("stop %d\n", (int)id);
}
