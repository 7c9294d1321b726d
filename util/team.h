/* The processes that analyse one trace together, and the data that they exchange. All of them call
 * the functions here in the same order, each from one thread. A process that is alone is a team of
 * one, for which the calls cost nothing. Running out of memory ends the process. */
#ifndef VT_UTIL_TEAM_H
#define VT_UTIL_TEAM_H

#include "util/array.h"

#include <stdint.h>
#include <sys/uio.h>

enum {
    VT_TEAM_VALUES = 6
};

/* What each process tells each other one at the start of an exchange. */
struct vt_team_header {
    uint64_t size; /* of the data that follows */
    uint64_t leaving;
    int64_t values[VT_TEAM_VALUES];
};

struct vt_team {
    uint32_t index, size;
    uint32_t neighbours; /* other processes on this host, with which it shares the cores */

    /* The transport. Both take one entry for each process, this one included. */
    void (*swap_headers)(const struct vt_team *team, const struct vt_team_header *out,
                         struct vt_team_header *in);
    void (*transfer)(const struct vt_team *team, const struct iovec *out, const struct iovec *in);

    /* Called instead of an exchange if another process has called vt_team_leave(). It must not
     * return. */
    void (*abandon)(void);
};

extern const struct vt_team vt_team_alone;

typedef VT_ARRAY(uint8_t) vt_bytes;

/* Returns room for `size` more bytes, which are not initialised. */
void *vt_bytes_extend(vt_bytes *bytes, size_t size);
void vt_bytes_add(vt_bytes *bytes, const void *data, size_t size);

/* Sends out[i] to process i, unless `out` is NULL, and sets `in` to what the processes sent to this
 * one, in their order. Each of `least`, unless NULL, becomes the least of all processes. */
void vt_team_exchange(const struct vt_team *team, const struct iovec *out, vt_bytes *in,
                      int64_t least[VT_TEAM_VALUES]);

/* Sends out[i] to process i, frees those and `out`, and returns what was sent to this one. */
vt_bytes vt_team_deal(const struct vt_team *team, vt_bytes *out);

int64_t vt_team_min(const struct vt_team *team, int64_t value);
int64_t vt_team_max(const struct vt_team *team, int64_t value);
int64_t vt_team_sum(const struct vt_team *team, int64_t value);

/* Joins the processes' VT_ARRAYs, in their order, on process 0; the others' become empty. The items
 * must hold no pointers. */
#define VT_TEAM_GATHER(team, array) VT_TEAM_JOIN(team, array, false)

/* The same, but every process gets the whole. */
#define VT_TEAM_GATHER_ALL(team, array) VT_TEAM_JOIN(team, array, true)

#define VT_TEAM_JOIN(team, array, for_all)                                   \
    vt_team_join(team, &(array)->items, &(array)->count, &(array)->capacity, \
                 sizeof(__typeof__(*(array)->items)), for_all)
void vt_team_join(const struct vt_team *team, void *items, size_t *count, size_t *capacity,
                  size_t item_size, bool for_all);

/* Takes a message that may be NULL, and frees it. Returns that of the first process that has one,
 * for the caller to free, or NULL. */
char *vt_team_first_error(const struct vt_team *team, char *error);

/* Returns once every process has called this too, or has been sent to `abandon` by it. After that
 * the team can exchange again. */
void vt_team_leave(const struct vt_team *team);

/* Process i takes the things from vt_team_first(i) up to that of i + 1, out of `count`. */
static inline size_t vt_team_first(size_t index, size_t size, size_t count)
{
    return (index * count + size - 1) / size;
}

static inline size_t vt_team_owner(size_t thing, size_t size, size_t count)
{
    return thing * size / count;
}

#endif
