#include "util/payload_digest.h"

#include "util/compiler.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    LANES = 4,
    WAYS = 4,
    STRIDE = LANES * WAYS,
    USED_OF_LONG_DOUBLE = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double) /* x87's have padding */
};

typedef double doubles __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t words __attribute__((vector_size(LANES * sizeof(double))));
typedef float floats __attribute__((vector_size(LANES * sizeof(float))));

#ifdef __SIZEOF_FLOAT128__
__extension__ typedef __float128 quad;
#else
typedef long double quad;
#endif

struct sums {
    double sum, magnitude;
};

VT_INLINE double weight_of(size_t index)
{
    return 1 + (double)(index % STRIDE) / STRIDE;
}

VT_INLINE double number_at(const char *bytes, size_t index, size_t width)
{
    union {
        float single;
        double plain;
        long double extended;
    } number;
    memcpy(&number, bytes + index * width, width);
    if (width == sizeof(float))
        return number.single;
    if (width == sizeof(double))
        return number.plain;
    return isfinite(number.extended) ? (double)fminl(fmaxl(number.extended, -DBL_MAX), DBL_MAX)
                                     : (double)number.extended;
}

static double quad_at(const char *bytes, size_t index)
{
    quad number;
    memcpy(&number, bytes + index * sizeof number, sizeof number);
    long double extended = (long double)number;
    return number_at((const char *)&extended, 0, sizeof extended);
}

VT_INLINE struct sums add_up(const char *bytes, size_t count, size_t width)
{
    struct sums total = {0};
    size_t done = 0;
    if (count >= STRIDE && width != sizeof(long double)) {
        doubles sums[WAYS] = {0}, magnitudes[WAYS] = {0};
        for (; done + STRIDE <= count; done += STRIDE) {
#pragma GCC unroll 4
            for (size_t way = 0; way < WAYS; way++) {
                doubles values;
                floats singles;
                memcpy(width == sizeof(float) ? (void *)&singles : (void *)&values,
                       bytes + (done + way * LANES) * width, LANES * width);
                if (width == sizeof(float))
                    values = __builtin_convertvector(singles, doubles);
                sums[way] += values;
                magnitudes[way] += (doubles)((words)values & INT64_MAX);
            }
        }
        for (size_t i = 0; i < STRIDE; i++) {
            volatile double weighted = sums[i / LANES][i % LANES] * weight_of(i); /* never fused */
            total.sum += weighted;
            total.magnitude += magnitudes[i / LANES][i % LANES];
        }
    }
    for (; done < count; done++) {
        double value = number_at(bytes, done, width);
        volatile double weighted = value * weight_of(done);
        total.sum += weighted;
        total.magnitude += fabs(value);
    }
    return total;
}

#ifdef __x86_64__
static __attribute__((target("avx2"))) struct sums add_up_avx2(const char *bytes, size_t count,
                                                               size_t width)
{
    return width == sizeof(float) ? add_up(bytes, count, sizeof(float))
                                  : add_up(bytes, count, sizeof(double));
}
#endif

static struct sums add_up_any(const char *bytes, size_t count, size_t width)
{
    if (width == sizeof(long double))
        return add_up(bytes, count, sizeof(long double));
#ifdef __x86_64__
    if (count >= STRIDE && __builtin_cpu_supports("avx2"))
        return add_up_avx2(bytes, count, width);
#endif
    return width == sizeof(float) ? add_up(bytes, count, sizeof(float))
                                  : add_up(bytes, count, sizeof(double));
}

static void note_not_finite(struct vt_digest *digest, bool is_nan, size_t offset)
{
    int64_t element =
        digest->first_element + (int64_t)((digest->position + offset) / digest->element_bytes);
    bool is_first = digest->nans == 0 && (is_nan || digest->infinities == 0);
    if (is_first) {
        digest->first = element;
        digest->positions = 0;
    }
    if (is_nan || digest->nans == 0) {
        digest->last = element;
        digest->positions += element;
    }
    digest->nans += is_nan;
    digest->infinities += !is_nan;
}

static VT_COLD struct sums add_up_finite(struct vt_digest *digest, const char *bytes, size_t count,
                                         size_t width)
{
    struct sums total = {0};
    for (size_t i = 0; i < count; i++) {
        double value = digest->has_quads ? quad_at(bytes, i) : number_at(bytes, i, width);
        if (isfinite(value)) {
            volatile double weighted = value * weight_of(i);
            total.sum += weighted;
            total.magnitude += fabs(value);
        } else {
            note_not_finite(digest, isnan(value), i * width);
        }
    }
    return total;
}

/* A block is added up just after it has been hashed, while it is in the cache. */
static VT_NOINLINE void add_reals(struct vt_digest *digest, const char *bytes, size_t size,
                                  size_t width)
{
    for (size_t done = 0, part; done < size; done += part, digest->position += part) {
        part = MIN(size - done, VT_CHECKSUM_BLOCK);
        bool has_padding = width == sizeof(long double) && !digest->has_quads;
        if (!has_padding)
            digest->hash = vt_checksum(digest->hash, bytes + done, part);
        for (size_t at = 0; has_padding && at + width <= part; at += width)
            digest->hash = vt_checksum(digest->hash, bytes + done + at, USED_OF_LONG_DOUBLE);
        struct sums sums = add_up_any(bytes + done, part / width, width);
        if (VT_UNLIKELY(!isfinite(sums.magnitude) || digest->has_quads))
            sums = add_up_finite(digest, bytes + done, part / width, width);
        digest->sum += sums.sum;
        digest->magnitude += sums.magnitude;
    }
}

void vt_digest_add(struct vt_digest *digest, const char *bytes, size_t size, size_t width)
{
    if (width == 0) {
        digest->hash = vt_checksum(digest->hash, bytes, size);
        digest->position += size;
        return;
    }
#ifdef __x86_64__
    enum {
        MODES = 0xffc0,
        NO_TRAPS = 0x1f80
    };
    if (width !=
        sizeof(long double)) { /* <fenv.h> would also save the x87 unit, at many times the cost */
        unsigned before = __builtin_ia32_stmxcsr();
        if ((before & MODES) != NO_TRAPS)
            __builtin_ia32_ldmxcsr(NO_TRAPS);
        add_reals(digest, bytes, size, width);
        if (__builtin_ia32_stmxcsr() != before)
            __builtin_ia32_ldmxcsr(before);
        return;
    }
#endif
    fenv_t before;
    fegetenv(&before);
    fesetenv(FE_DFL_ENV);
    add_reals(digest, bytes, size, width);
    fesetenv(&before);
}
