/* The processes of a run form a tree: the server, its clients, and the children that any of them
 * attaches. Each writes its own events. Over the links they only ask the process above for the time
 * and for ranks, which a thread there answers. A function that fails sets errno. */
#ifndef VT_COLLECTOR_CS_TREE_H
#define VT_COLLECTOR_CS_TREE_H

#include "collector/core/files/plan.h"

/* What a process is told as it joins. */
struct cs_assignment {
    struct vt_trace_plan plan;
    uint64_t root_clock; /* the server's vt_timer_identity() */
    int32_t rank, world_size;
    int32_t family_rank, family_size; /* in the communicator of VT_attach(); else 0 */
};

/* `link` leads to the process above, or is -1 in the server. The tree owns its links. */
void cs_tree_join(int link, const struct cs_assignment *assignment);

/* Sends `assignment` over `link`, and serves it from now on. */
bool cs_tree_adopt(int link, const struct cs_assignment *assignment);

/* Makes the trace `count` ranks larger, and stores the first of them. */
bool cs_tree_grow(int count, int *first);

/* Measures this process's clock against the server's, if they may differ. */
void cs_tree_synchronize(void);

/* Waits until the processes below have left, and then leaves. False if one of them ended
 * without leaving. */
bool cs_tree_leave(void);

/* In a forked child: closes the links without a word. */
void cs_tree_abandon(void);

#endif
