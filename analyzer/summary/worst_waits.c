#include "analyzer/summary/worst_waits.h"

#include "analyzer/samples/samples.h"
#include "analyzer/summary/finding_text.h"
#include "util/must.h"

#include <inttypes.h>

/* The innermost level that is in the program, whoever else calls it. */
static uint32_t program_level(const struct site *sites, uint32_t id)
{
    uint32_t level = id;
    while (level != 0 && sites[level].owner != SITE_PROGRAM)
        level = sites[level].caller;
    return level != 0 ? level : sites[id].own;
}

/* The busiest line of the routine that has most of the late rank's samples; or 0. */
static uint32_t sampled_cause(struct trace *trace, const struct finding_instance *wait)
{
    bool *ranks = must_allocate(trace->processes.count, sizeof *ranks);
    ranks[wait->late_rank] = true;
    sampled_paths paths =
        samples_paths(trace, &(struct selection){wait->start, wait->end, .ranks = ranks}, BY_JOB);
    const struct site *sites = trace->sites.items;
    int64_t *by_place = must_allocate(trace->sites.count, sizeof *by_place);
    struct vt_map by_routine = {0};
    const char *routine = NULL;
    int64_t total = 0;
    for (size_t i = 0; i < paths.count; i++) {
        const struct site *level = &sites[program_level(sites, paths.items[i].site)];
        uint64_t sum = vt_map_get_number(&by_routine, (uintptr_t)level->routine) +
                       (uint64_t)MAX(paths.items[i].cpu, 1);
        must(vt_map_put_number(&by_routine, (uintptr_t)level->routine, sum));
        if (sum > vt_map_get_number(&by_routine, (uintptr_t)routine))
            routine = level->routine;
        by_place[level->place] += paths.items[i].cpu;
        total += paths.items[i].cpu;
    }
    int64_t most = (int64_t)vt_map_get_number(&by_routine, (uintptr_t)routine);
    bool explains = routine != NULL && *routine != '\0' && most > total / 2 &&
                    most >= (wait->end - wait->start) / 16;
    uint32_t best = 0;
    for (uint32_t id = 1; id < trace->sites.count && explains; id++)
        best = sites[id].routine == routine && by_place[id] > by_place[best] ? id : best;
    vt_map_clear(&by_routine);
    free(by_place);
    free(paths.items);
    free(ranks);
    return best;
}

static void put_moment(FILE *out, const struct finding_instance *instance,
                       const struct main_loop *loop)
{
    int64_t step = main_loop_step_at(loop, instance->end - 1);
    if (step >= 0)
        fprintf(out, "In step %" PRId64 ", at %.3f s, ", step, (double)instance->start * 1e-9);
    else
        fprintf(out, "At %.3f s, ", (double)instance->start * 1e-9);
}

static void tell_wait(struct finding *finding, const struct trace *trace,
                      const struct main_loop *loop, uint32_t sampled)
{
    const struct finding_instance *wait = &finding->worst;
    struct must_text text;
    must_text_begin(&text);
    put_moment(text.out, wait, loop);
    if (sampled != 0) {
        fprintf(text.out, "%s on ", trace->sites.items[sampled].short_level);
    } else if (wait->late_function != 0 &&
               (wait->late_function != FUNCTION_USER_CODE || wait->late_site != 0)) {
        char *code = finding_text_of_code(trace, wait->late_function, wait->late_site);
        fprintf(text.out, "%s on ", code);
        free(code);
    }
    fprintf(text.out, "rank %d kept %u rank%s waiting for %s. %s", wait->late_rank,
            wait->waiting_ranks, wait->waiting_ranks == 1 ? "" : "s",
            finding_text_of_time(wait->length).text, finding->what);
    free(finding->what);
    finding->what = must_text_end(&text);
}

static void tell_call(struct finding *finding, const struct trace *trace,
                      const struct main_loop *loop)
{
    const struct finding_instance *call = &finding->worst;
    struct must_text text;
    must_text_begin(&text);
    fprintf(text.out, "%s ", finding->what);
    put_moment(text.out, call, loop);
    fprintf(text.out, "the longest took %s on rank %u.", finding_text_of_time(call->length).text,
            trace->threads.items[call->thread].rank);
    free(finding->what);
    finding->what = must_text_end(&text);
}

void worst_waits_tell(findings *list, struct trace *trace, const struct main_loop *loop)
{
    VT_ARRAY(struct finding_instance) waits = {0};
    for (size_t i = 0; i < list->count; i++)
        MUST_PUSH(&waits, list->items[i].worst);
    VT_TEAM_GATHER_ALL(trace->team, &waits);
    for (size_t i = 0; i < waits.count; i++) {
        const struct finding_instance *wait = &waits.items[i];
        if (i < list->count && wait->is_call && wait->length < list->items[i].time)
            tell_call(&list->items[i], trace, loop);
        if (wait->waiting_ranks == 0)
            continue;
        bool in_user_code = wait->late_function == FUNCTION_USER_CODE;
        uint32_t sampled = in_user_code && samples_exist(trace) ? sampled_cause(trace, wait) : 0;
        if (i < list->count)
            tell_wait(&list->items[i], trace, loop, sampled);
    }
    free(waits.items);
}
