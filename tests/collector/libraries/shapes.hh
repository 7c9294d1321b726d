/* Functions that use every way of passing arguments and results, and of leaving. */
#ifndef SHAPES_H
#define SHAPES_H

#include <immintrin.h>

struct big {
    long words[500];
};

struct pair {
    long low, high;
};

extern "C" {
double shape_many(int a, int b, int c, int d, int e, int f, int g, double x, ...);
big shape_big(big given);
pair shape_pair(void);
long double shape_long(long double x);
__attribute__((target("avx"))) __m256d shape_wide(__m256d x);
int shape_errno(void);
int shape_outer(void);
int shape_inner(void);
void shape_call(void (*callback)(void));
void shape_compared(void);
void (*shape_address(void))(void);
}

void shape_throw(int value);

#endif
