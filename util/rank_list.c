#include "util/rank_list.h"

#include <string.h>

static bool take(const char **text, char c)
{
    if (**text != c)
        return false;
    ++*text;
    return true;
}

static bool take_digits(const char **text, int64_t *value)
{
    const char *start = *text;
    for (*value = 0; **text >= '0' && **text <= '9' && *value <= INT32_MAX; ++*text)
        *value = *value * 10 + (**text - '0');
    return *text > start && *value <= INT32_MAX;
}

static bool take_bound(const char **text, int64_t n, int64_t *bound)
{
    if (!take(text, 'N') && !take(text, 'n'))
        return take_digits(text, bound);
    int64_t less = 0;
    bool valid = !take(text, '-') || take_digits(text, &less);
    *bound = n - less;
    return valid;
}

bool vt_triplet_read(const char **text, int64_t n, bool dashes, struct vt_triplet *triplet)
{
    *text += strspn(*text, " ");
    if (!take_bound(text, n, &triplet->start))
        return false;
    triplet->stop = triplet->start;
    triplet->step = 1;
    if (dashes && take(text, '-'))
        return take_digits(text, &triplet->stop);
    if (!take(text, ':'))
        return true;
    return take_bound(text, n, &triplet->stop) &&
           (!take(text, ':') || (take_digits(text, &triplet->step) && triplet->step > 0));
}

bool vt_triplets_valid(const char *text)
{
    const int64_t huge = INT64_C(1) << 40;
    struct vt_triplet triplet;
    do {
        if (!vt_triplet_read(&text, huge, false, &triplet) ||
            (triplet.start > triplet.stop && triplet.start <= INT32_MAX))
            return false;
    } while (take(&text, ','));
    return *text == '\0';
}

bool vt_triplets_contain(const char *text, int64_t value, int64_t n)
{
    struct vt_triplet triplet;
    while (vt_triplet_read(&text, n, false, &triplet)) {
        if (value >= triplet.start && value <= triplet.stop &&
            (value - triplet.start) % triplet.step == 0)
            return true;
        if (!take(&text, ','))
            break;
    }
    return false;
}
