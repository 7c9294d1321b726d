#include "analyzer/model/usage.h"
#include "analyzer/summary/machine.h"
#include "viewer/answers.h"

enum {
    MOST_CURVES = 48
};

struct size_sample {
    int64_t rank, time, size;
};

/* The first and last CPU of each run of them. */
static void put_cpus(struct vt_json *json, const cpu_set_t *cpus)
{
    char *text = machine_cpus_text(cpus);
    vt_json_text(json, "cpuText", text);
    free(text);
    vt_json_open(json, "cpus", '[');
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        size_t first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        VT_JSON_ROW(json, (int64_t)first, (int64_t)cpu);
    }
    vt_json_close(json, ']');
}

static void put_usage(struct vt_json *json, const struct rank_usage *usage)
{
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "rank", usage->rank);
    vt_json_integer(json, "elapsed", usage->elapsed);
    vt_json_integer(json, "cpu", usage->cpu);
    vt_json_integer(json, "queued", usage->queued);
    vt_json_integer(json, "switches", usage->switches);
    vt_json_integer(json, "peak", usage->peak_size);
    vt_json_integer(json, "last", usage->last_size);
    put_cpus(json, &usage->cpus);
    vt_json_close(json, '}');
}

/* The ranks are known on process 0, and their samples where each is read. */
static void put_curves(struct vt_json *json, const struct trace *trace, id_list *ranks)
{
    VT_ARRAY(struct size_sample) samples = {0};
    VT_TEAM_GATHER_ALL(trace->team, ranks);
    for (size_t i = 0; i < ranks->count; i++) {
        uint32_t rank = ranks->items[i];
        const struct usage *usage = trace->processes.items[rank].usage;
        bool is_own = rank >= trace->own_ranks.first && rank < trace->own_ranks.end;
        for (size_t j = 0; is_own && j < usage->samples.count; j++)
            MUST_PUSH(&samples, (struct size_sample){rank, usage->samples.items[j].time,
                                                     usage->samples.items[j].resident});
    }
    VT_TEAM_GATHER(trace->team, &samples);
    vt_json_open(json, "curves", '[');
    for (size_t i = 0; i < ranks->count; i++) {
        vt_json_open(json, NULL, '{');
        vt_json_integer(json, "rank", ranks->items[i]);
        vt_json_open(json, "points", '[');
        for (size_t j = 0; j < samples.count; j++) {
            if (samples.items[j].rank == ranks->items[i])
                VT_JSON_ROW(json, samples.items[j].time, samples.items[j].size);
        }
        vt_json_close(json, ']');
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    free(samples.items);
}

static int compare_waiting(const void *left, const void *right)
{
    const struct rank_usage *a = left;
    const struct rank_usage *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->queued, a->queued), COMPARE(a->rank, b->rank));
}

static int compare_memory(const void *left, const void *right)
{
    const struct rank_usage *a = left;
    const struct rank_usage *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->growth, a->growth), COMPARE(b->peak_size, a->peak_size),
                            COMPARE(a->rank, b->rank));
}

void answer_machine(struct vt_json *json, const char *key, const struct question *question)
{
    const struct trace *trace = question->model->trace;
    struct machine machine = machine_of(trace, &question->selection);
    vt_json_open(json, key, '{');
    vt_json_integer(json, "total", (int64_t)machine.ranks.count);
    SORT_ARRAY(&machine.ranks, compare_waiting);
    vt_json_open(json, "ranks", '[');
    for (size_t i = 0; i < MIN(machine.ranks.count, question->most_rows); i++)
        put_usage(json, &machine.ranks.items[i]);
    vt_json_close(json, ']');
    SORT_ARRAY(&machine.ranks, compare_memory);
    id_list drawn = {0};
    for (size_t i = 0; i < MIN(machine.ranks.count, MOST_CURVES); i++)
        MUST_PUSH(&drawn, machine.ranks.items[i].rank);
    put_curves(json, trace, &drawn);
    free(drawn.items);
    vt_json_close(json, '}');
    machine_release(&machine);
}
