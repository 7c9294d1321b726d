#include "viewer/sketch_team.h"

/* Goes through an array's items in a buffer, which is written or read. */
struct mover {
    vt_bytes bytes;
    size_t position;
    bool reads;
};

static void move(struct mover *mover, void *data, size_t size)
{
    if (mover->reads && size > 0)
        memcpy(data, mover->bytes.items + mover->position, size);
    else
        vt_bytes_add(&mover->bytes, data, size);
    mover->position += size;
}

/* The count has been moved with the struct that holds the array. */
static void move_items(struct mover *mover, void *items, size_t count, size_t *capacity,
                       size_t size)
{
    void *memory = NULL;
    if (mover->reads) {
        memory = count > 0 ? must_allocate(count, size) : NULL;
        memcpy(items, &memory, sizeof memory);
        *capacity = count;
    }
    memcpy(&memory, items, sizeof memory);
    move(mover, memory, count * size);
}

#define MOVE_ITEMS(mover, array)                                           \
    move_items(mover, &(array)->items, (array)->count, &(array)->capacity, \
               sizeof(__typeof__(*(array)->items)))

static void move_sketch(struct mover *mover, struct sketch *sketch)
{
    move(mover, sketch, sizeof *sketch);
    MOVE_ITEMS(mover, &sketch->strip.ends);
    MOVE_ITEMS(mover, &sketch->strip.parts);
    MOVE_ITEMS(mover, &sketch->spans);
    MOVE_ITEMS(mover, &sketch->pieces);
    MOVE_ITEMS(mover, &sketch->alarms);
    MOVE_ITEMS(mover, &sketch->curves);
    for (size_t i = 0; i < sketch->curves.count; i++)
        MOVE_ITEMS(mover, &sketch->curves.items[i].points);
}

struct renumbering {
    const struct state *states;
    uint32_t *numbers; /* by old number; 0 until it is known */
    struct states *common;
};

/* States are nested no deeper than the levels of a timeline. */
static uint32_t renumbered(struct renumbering *renumbering, uint32_t number)
{
    if (number < FIRST_FREE_STATE)
        return number;
    if (renumbering->numbers[number] == 0) {
        struct state state = renumbering->states[number];
        state.parent = renumbered(renumbering, state.parent);
        renumbering->numbers[number] = states_find(renumbering->common, state);
    }
    return renumbering->numbers[number];
}

static void renumber(const struct state *states, size_t count, struct states *common,
                     struct sketch *sketches, struct index_range threads)
{
    struct renumbering renumbering = {states, must_allocate(count, sizeof(uint32_t)), common};
    for (struct sketch *sketch = sketches + threads.first; sketch < sketches + threads.end;
         sketch++) {
        for (size_t i = 0; i < sketch->strip.parts.count; i++)
            sketch->strip.parts.items[i].state =
                renumbered(&renumbering, sketch->strip.parts.items[i].state);
        for (size_t i = 0; i < sketch->spans.count; i++)
            sketch->spans.items[i].state = renumbered(&renumbering, sketch->spans.items[i].state);
        for (size_t i = 0; i < sketch->pieces.count; i++)
            sketch->pieces.items[i].state = renumbered(&renumbering, sketch->pieces.items[i].state);
    }
    free(renumbering.numbers);
}

static void move_part(struct mover *mover, struct index_range *threads, struct states *states,
                      struct sketch *sketches)
{
    move(mover, threads, sizeof *threads);
    move(mover, &states->all.count, sizeof states->all.count);
    MOVE_ITEMS(mover, &states->all);
    for (uint32_t i = threads->first; i < threads->end; i++)
        move_sketch(mover, &sketches[i]);
}

/* One process after the other, so that process 0 needs room for only one part at a time. */
void sketch_team_gather(const struct trace *trace, struct sketch *sketches,
                        const struct states *own, struct states *common)
{
    const struct vt_team *team = trace->team;
    if (team->index == 0)
        renumber(own->all.items, own->all.count, common, sketches, trace->own_threads);
    for (uint32_t sender = 1; sender < team->size; sender++) {
        struct mover mover = {.reads = team->index == 0};
        struct index_range threads = trace->own_threads;
        struct states states = {.all = own->all};
        if (team->index == sender)
            move_part(&mover, &threads, &states, sketches);
        VT_TEAM_GATHER(team, &mover.bytes);
        if (team->index == 0) {
            move_part(&mover, &threads, &states, sketches);
            renumber(states.all.items, states.all.count, common, sketches, threads);
            free(states.all.items);
        }
        free(mover.bytes.items);
    }
}
