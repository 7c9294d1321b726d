#include "analyzer/summary/compare.h"

#include "analyzer/model/ending.h"
#include "analyzer/profile/profile.h"
#include "analyzer/profile/traffic.h"
#include "analyzer/waits/ideal.h"
#include "util/must.h"

#include <inttypes.h>

static void add(struct comparison *comparison, int side, const char *group, const char *name,
                struct measure measure)
{
    struct comparison_row *row = MUST_FIND(
        &comparison->rows, &comparison->positions, vt_hash_text(vt_hash_text(0, group), name),
        (struct comparison_row){.group = must_format("%s", group),
                                .name = must_format("%s", name)});
    size_t ranks = MAX(comparison->sides[side].ranks, 1);
    row->sides[side].count += measure.count / (double)ranks;
    row->sides[side].bytes += measure.bytes / (double)ranks;
    row->sides[side].time += measure.time / (int64_t)ranks;
}

static void add_functions(struct comparison *comparison, int side, struct trace *trace,
                          const struct selection *selection, enum function_grouping grouping)
{
    struct profile profile = profile_compute(trace, selection);
    profile_rows rows = profile_flat(&profile, BY_JOB, grouping);
    for (size_t i = 0; i < rows.count; i++) {
        const struct function *function = &trace->functions.items[rows.items[i].function];
        add(comparison, side, function->class_name,
            grouping == BY_CLASS ? function->class_name : function->name,
            (struct measure){(double)rows.items[i].calls, 0, rows.items[i].self});
    }
    free(rows.items);
    profile_release(&profile);
}

static void add_traffic(struct comparison *comparison, int side, struct trace *trace,
                        const struct selection *selection, bool messages)
{
    traffic_rows rows =
        traffic_compute(trace, selection,
                        messages ? (struct traffic_query){STF_SEND, BY_JOB, SPLIT_SIZE}
                                 : (struct traffic_query){STF_COLLECTIVE, BY_JOB, SPLIT_TYPE});
    for (size_t i = 0; i < rows.count; i++) {
        const struct traffic_row *row = &rows.items[i];
        const struct function *function = &trace->functions.items[row->function];
        char *sizes =
            must_format("%" PRId64 " to %" PRId64 " bytes", row->smallest_size, row->largest_size);
        add(comparison, side, messages ? "Messages" : function->class_name,
            messages ? sizes : function->name,
            (struct measure){(double)row->count, (double)row->bytes.total, row->time.total});
        free(sizes);
    }
    free(rows.items);
}

static int compare_differences(const void *left, const void *right)
{
    const struct comparison_row *a = left;
    const struct comparison_row *b = right;
    int64_t in_a = llabs(a->sides[1].time - a->sides[0].time);
    int64_t in_b = llabs(b->sides[1].time - b->sides[0].time);
    return FIRST_DIFFERENCE(COMPARE(in_b, in_a), strcmp(a->group, b->group),
                            strcmp(a->name, b->name));
}

void compare_add(struct comparison *comparison, int side, struct trace *trace,
                 const struct selection *selection, enum compared what)
{
    struct efficiency efficiency = ideal_run(trace, selection, NULL);
    comparison->sides[side].ranks = efficiency.ranks.count;
    comparison->sides[side].runtime = efficiency.runtime;
    free(efficiency.ranks.items);
    if (what == COMPARED_FUNCTIONS || what == COMPARED_CLASSES)
        add_functions(comparison, side, trace, selection,
                      what == COMPARED_CLASSES ? BY_CLASS : BY_FUNCTION);
    else
        add_traffic(comparison, side, trace, selection, what == COMPARED_MESSAGES);
    comparison->sides[side].complete = ending_all_normal(trace) &&
                                       !trace_has_note(trace, NOTE_INCOMPLETE) &&
                                       !trace_has_note(trace, NOTE_DAMAGE);
    if (side == 1)
        SORT_ARRAY(&comparison->rows, compare_differences);
}

char *compare_verdict(const struct comparison *comparison)
{
    const __typeof__(comparison->sides[0]) *sides = comparison->sides;
    if (sides[0].runtime == 0 || sides[1].runtime == 0)
        return NULL;
    double speedup = (double)sides[0].runtime / (double)sides[1].runtime;
    struct must_text text;
    must_text_begin(&text);
    if (speedup >= 1)
        fprintf(text.out, "B is %.2f times as fast as A", speedup);
    else
        fprintf(text.out, "B takes %.2f times as long as A", 1 / speedup);
    if (sides[0].ranks != sides[1].ranks)
        fprintf(text.out, ", on %zu rank%s against %zu: a strong-scaling efficiency of %.1f%%",
                sides[1].ranks, sides[1].ranks == 1 ? "" : "s", sides[0].ranks,
                100 * speedup * (double)sides[0].ranks / (double)sides[1].ranks);
    fputc('.', text.out);
    return must_text_end(&text);
}

void compare_release(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->rows.count; i++) {
        free(comparison->rows.items[i].group);
        free(comparison->rows.items[i].name);
    }
    free(comparison->rows.items);
    vt_map_clear(&comparison->positions);
}
