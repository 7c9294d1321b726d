/* The places in which ranks spend time. Each share numbers those that it meets, its own and
 * others', so only their keys mean something elsewhere. */
#ifndef VT_ANALYZER_WAITS_PLACES_H
#define VT_ANALYZER_WAITS_PLACES_H

#include "analyzer/model/trace.h"

#define PLACE_OVERHEAD UINT32_MAX /* as a function: VeriTrace's own work */

struct place_key {
    uint32_t rank, function, site;
};

/* Somewhere a rank spends time: a region, an MPI call, or the User_Code before the call at `site`.
 */
struct place {
    uint32_t rank, function, site;
    bool never_returned;  /* the last call there */
    int64_t calls, bytes; /* of an MPI call; `bytes` counts the operations that it ends */
    int64_t time;         /* spent there, without waits */
    struct longest_call {
        int64_t time, start; /* again without its wait, and from the end of that */
        uint32_t thread;
    } longest;
    int64_t direct;   /* waits for this rank that it is to blame for */
    int64_t indirect; /* waits that those led to */
    int64_t critical; /* time on the critical path */
};

typedef VT_ARRAY(struct place) place_list;

/* Place 0 stands for none, and has a key of zeros. */
struct places {
    place_list all;
    struct vt_map numbers;
    size_t sorted; /* the first few are in the order of their keys, and not in `numbers` */
};

void places_begin(struct places *places);

/* Adds the place if it is new. */
uint32_t places_find(struct places *places, struct place_key key);

static inline struct place_key places_key(const struct places *places, uint32_t number)
{
    const struct place *place = &places->all.items[number];
    return (struct place_key){place->rank, place->function, place->site};
}

/* Adds a share's places to those of its process: to `own` if they are of its ranks. */
void places_split(const struct places *places, struct index_range ranks, place_list *own,
                  place_list *others);

/* The whole team calls it. Frees the lists, and gives process 0 their sum, by key. */
struct places places_merge(const struct vt_team *team, place_list own, place_list others);

#endif
