#ifndef ROCTX_H
#define ROCTX_H

#include <stdint.h>

void roctxMarkA(const char *name);
int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);

#endif
