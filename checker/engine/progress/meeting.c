#include "checker/engine/progress/meeting.h"

#include "checker/engine/lock.h"

struct checker_sync_counter *checker_sync_counters;

void checker_sync_counter_open(struct checker_sync_counter *counter, uint64_t identity)
{
    CHECKER_LOCK_BLOCK();
    counter->identity = identity;
    counter->next = checker_sync_counters;
    counter->link = &checker_sync_counters;
    if (checker_sync_counters)
        checker_sync_counters->link = &counter->next;
    checker_sync_counters = counter;
}

void checker_sync_counter_close(struct checker_sync_counter *counter)
{
    CHECKER_LOCK_BLOCK();
    if (!counter->link)
        return;
    *counter->link = counter->next;
    if (counter->next)
        counter->next->link = counter->link;
    counter->link = NULL;
}
