#include "shapes.hh"

#include <cerrno>
#include <cstdarg>

double shape_many(int a, int b, int c, int d, int e, int f, int g, double x, ...)
{
    va_list rest;
    va_start(rest, x);
    for (int i = 0; i < 9; i++)
        x += va_arg(rest, double);
    va_end(rest);
    return a + b + c + d + e + f + g + x;
}

big shape_big(big given)
{
    given.words[0] = given.words[499];
    return given;
}

pair shape_pair(void)
{
    return {3, 4};
}

long double shape_long(long double x)
{
    return x / 3;
}

__attribute__((target("avx"))) __m256d shape_wide(__m256d x)
{
    return x + x;
}

int shape_errno(void)
{
    int before = errno;
    errno = ERANGE;
    return before;
}

int shape_inner(void)
{
    return 7;
}

int shape_outer(void)
{
    return shape_inner();
}

void shape_call(void (*callback)(void))
{
    callback();
}

void shape_compared(void)
{
}

void (*shape_address(void))(void)
{
    return shape_compared;
}

void shape_throw(int value)
{
    throw value;
}
