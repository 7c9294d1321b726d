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
    if (mover->reads)
        sketch->strip = (struct strip){0};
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

/* Each process lists its states in the order of their first use, and all enter all lists. */
static void agree_on_states(const struct trace *trace, struct sketch *sketches,
                            const struct states *own, struct states *common)
{
    struct states listed;
    states_begin(&listed, trace);
    renumber(own->all.items, own->all.count, &listed, sketches, trace->own_threads);
    VT_ARRAY(size_t) lengths = {0};
    MUST_PUSH(&lengths, listed.all.count);
    VT_TEAM_GATHER_ALL(trace->team, &lengths);
    VT_TEAM_GATHER_ALL(trace->team, &listed.all);
    const struct state *list = listed.all.items;
    for (size_t i = 0; i < lengths.count; list += lengths.items[i++]) {
        struct renumbering renumbering = {list, must_allocate(lengths.items[i], sizeof(uint32_t)),
                                          common};
        for (uint32_t number = 0; number < lengths.items[i]; number++)
            renumbered(&renumbering, number);
        free(renumbering.numbers);
        if (i == trace->team->index)
            renumber(list, lengths.items[i], common, sketches, trace->own_threads);
    }
    free(lengths.items);
    states_release(&listed);
}

static void move_part(struct mover *mover, struct index_range threads, struct sketch *sketches)
{
    move(mover, &threads, sizeof threads);
    for (uint32_t i = threads.first; i < threads.end; i++)
        move_sketch(mover, &sketches[i]);
}

/* One process after the other, so that process 0 needs room for only one part at a time. */
void sketch_team_gather(const struct trace *trace, struct sketch *sketches,
                        const struct states *own, struct states *common)
{
    const struct vt_team *team = trace->team;
    agree_on_states(trace, sketches, own, common);
    for (uint32_t sender = 1; sender < team->size; sender++) {
        struct mover mover = {.reads = team->index == 0};
        if (team->index == sender)
            move_part(&mover, trace->own_threads, sketches);
        VT_TEAM_GATHER(team, &mover.bytes);
        if (team->index == 0)
            move_part(&mover, trace->own_threads, sketches);
        free(mover.bytes.items);
    }
}

void sketch_team_gather_sums(const struct vt_team *team, bin_sums *sums, size_t bins)
{
    VT_TEAM_GATHER(team, sums);
    if (team->size == 1 || sums->count == 0)
        return;
    size_t *starts = must_allocate(bins + 1, sizeof *starts);
    for (size_t i = 0; i < sums->count; i++)
        starts[sums->items[i].bin + 1]++;
    for (size_t bin = 1; bin < bins; bin++)
        starts[bin] += starts[bin - 1];
    struct bin_sum *sorted = must_allocate(sums->count, sizeof *sorted);
    for (size_t i = 0; i < sums->count; i++)
        sorted[starts[sums->items[i].bin]++] = sums->items[i];
    free(starts);
    free(sums->items);
    *sums = (bin_sums){sorted, sums->count, sums->count};
}
