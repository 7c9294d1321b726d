/* Happens-before for the receives of buffered messages, in one word that travels with each header
 * and with the notes of collectives. It is a Lamport clock that ticks only when a buffered message
 * is sent or received, so it follows from the order of calls and never from their speed. A process
 * that has heard no time as late as that of a receive cannot know of that receive.
 *
 * A process that may have heard of others in a way that carries no time is in doubt, and so is
 * whoever hears of it, until the next meeting of all ranks. The threads of a process share one
 * time. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_ORDER_LOGICAL_TIME_H
#define VT_CHECKER_FACTS_ORDER_LOGICAL_TIME_H

#include "util/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* Twice the number of ticks, plus 1 in doubt. */
typedef uint64_t checker_time;

enum {
    CHECKER_TIME_IN_DOUBT = 1
};

/* What this process tells others. */
VT_HIDDEN_VARIABLE checker_time checker_time_now;

static inline checker_time checker_time_merge(checker_time one, checker_time other)
{
    return (one > other ? one : other) | ((one | other) & CHECKER_TIME_IN_DOUBT);
}

/* Returns the new time, without its doubt. */
checker_time checker_time_tick(void);

void checker_time_learn(checker_time time);
void checker_time_doubt(void);

/* This process has learnt the times of all ranks in a blocking call. */
void checker_time_met_all(void);

struct checker_knowledge {
    checker_time latest; /* that it has heard, without its doubt */
    uint64_t doubts;     /* changes whenever it may have heard more than that */
};

struct checker_knowledge checker_time_knowledge(void);

#endif
