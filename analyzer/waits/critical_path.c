#include "analyzer/waits/critical_path.h"

enum {
    SMALLEST_LIMIT = 1 << 15,
    JUNCTION = 2 /* a step that is held, or has several successors */
};

struct compaction {
    uint8_t *uses;
    uint32_t *images; /* of junctions */
    size_t holders;
};

void critical_path_begin(struct paths *paths)
{
    *paths = (struct paths){.limit = SMALLEST_LIMIT};
    critical_path_extend(paths, 0, 0, 0);
}

static void hold(void *context, uint32_t *step)
{
    struct compaction *compaction = context;
    compaction->uses[*step] = JUNCTION;
    compaction->holders++;
}

static void renumber(void *context, uint32_t *step)
{
    *step = ((const struct compaction *)context)->images[*step];
}

/* Copies the run of steps that ends in the junction `last`, with one step for each place.
 * `positions` holds each place's latest step in `kept`. */
static uint32_t copy_run(const struct step *steps, uint32_t last,
                         const struct compaction *compaction, uint32_t *positions,
                         struct paths *kept)
{
    uint32_t first = (uint32_t)kept->steps.count;
    uint32_t at = last;
    do {
        uint32_t place = steps[at].place;
        if (positions[place] < first)
            positions[place] =
                critical_path_extend(kept, (uint32_t)kept->steps.count - 1, place, 0);
        kept->steps.items[positions[place]].time += steps[at].time;
        at = steps[at].before;
    } while (compaction->uses[at] < JUNCTION);
    kept->steps.items[first].before = compaction->images[at];
    return (uint32_t)kept->steps.count - 1;
}

void critical_path_compact(struct paths *paths, size_t place_count, step_holders *visit_all,
                           void *holders)
{
    const struct step *steps = paths->steps.items;
    uint32_t count = (uint32_t)paths->steps.count;
    struct compaction compaction = {must_allocate(count, sizeof *compaction.uses),
                                    must_allocate(count, sizeof *compaction.images), 0};
    compaction.uses[0] = JUNCTION;
    visit_all(holders, hold, &compaction);
    for (uint32_t i = count - 1; i > 0; i--) {
        uint8_t *uses = &compaction.uses[steps[i].before];
        *uses += compaction.uses[i] > 0 && *uses < JUNCTION;
    }

    struct paths kept;
    critical_path_begin(&kept);
    uint32_t *positions = must_allocate(place_count, sizeof *positions);
    for (uint32_t i = 1; i < count; i++) {
        if (compaction.uses[i] == JUNCTION)
            compaction.images[i] = copy_run(steps, i, &compaction, positions, &kept);
    }
    visit_all(holders, renumber, &compaction);

    memcpy(paths->steps.items, kept.steps.items, kept.steps.count * sizeof *steps);
    paths->steps.count = kept.steps.count;
    paths->limit = SMALLEST_LIMIT + 2 * kept.steps.count + compaction.holders + place_count;
    free(kept.steps.items);
    free(positions);
    free(compaction.images);
    free(compaction.uses);
}
