/* Happens-before, by vector clocks. They run only while a check for races is on.
 *
 * A clock may know too much, which hides a race, but never too little. So a process that may have
 * heard of others in a way that carries no clock becomes "blind": it counts as being after all that
 * is complete. Whoever hears of it becomes blind too, until the next meeting of all ranks.
 * The threads of a process share one clock. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_ORDER_CLOCK_H
#define VT_CHECKER_FACTS_ORDER_CLOCK_H

#include "checker/engine/family.h"

/* Start it before the families that use clocks. Sees to the calls that make a process blind. */
extern const struct checker_family checker_order_family;

/* The size of a clock, a multiple of 8; or 0 if they do not run. */
extern size_t checker_clock_bytes;

/* Valid until the next function here is called. */
const uint64_t *checker_clock_now(void);

/* Marks the end of something, and returns the time for checker_clock_is_after(). */
uint64_t checker_clock_tick(void);

/* Whether `clock` surely is after that time of that world rank. */
static inline bool checker_clock_is_after(const uint64_t *clock, int rank, uint64_t time)
{
    return clock[rank] >= time;
}

bool checker_clock_is_blind(const uint64_t *clock);

/* A receive gets its time only when it ends, but a synchronous send hears of the match before. */
bool checker_clock_may_know_of_matches(const uint64_t *clock);

void checker_clock_merge(uint64_t *clock, const uint64_t *other);

/* Also puts the logical time in doubt. */
void checker_clock_blind(void);

/* The same, if all that this process may have heard of has happened by now. With threads nothing
 * ends blindness, so on one host their process learns the present time of every rank instead. */
void checker_clock_catch_up(void);

/* The rest do nothing unless clocks run. */

void checker_clock_learn(const uint64_t *other);

/* Counts the reasons for being blind all the time. */
void checker_clock_keep_blind(int change);

/* This process has learnt the clocks of all ranks in a blocking call. */
void checker_clock_met_all(void);

/* Clocks go along with data in windows, and with locks. The channel of the first is the world rank
 * that has the memory. Locks with close numbers never share theirs. */
int checker_clock_lock_channel(uint64_t number);

/* Before others can see the effect, and after this process may have seen theirs. */
void checker_clock_release(int channel);
void checker_clock_acquire(int channel);

/* From now on this process may read at any time what others release to its memory. */
void checker_clock_expose(void);

#endif
