#include "viewer/states.h"

#include "util/must.h"

void states_begin(struct states *states, const struct trace *trace)
{
    *states = (struct states){.lock = PTHREAD_MUTEX_INITIALIZER};
    uint32_t beyond = (uint32_t)trace->functions.count;
    const uint32_t functions[FIRST_FREE_STATE] = {0, FUNCTION_USER_CODE, beyond, beyond + 1};
    for (size_t i = 0; i < FIRST_FREE_STATE; i++)
        MUST_PUSH(&states->all, (struct state){.function = functions[i]});
}

void states_release(struct states *states)
{
    free(states->all.items);
    vt_map_clear(&states->positions);
}

uint32_t states_find(struct states *states, struct state state)
{
    pthread_mutex_lock(&states->lock);
    const struct state *found =
        MUST_FIND(&states->all, &states->positions, state_key(state), state);
    uint32_t number = (uint32_t)(found - states->all.items);
    pthread_mutex_unlock(&states->lock);
    return number;
}
