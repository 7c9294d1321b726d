#include "viewer/divergences.h"

#include "analyzer/diverge/not_finite.h"
#include "analyzer/diverge/words.h"
#include "util/json.h"
#include "util/must.h"

enum {
    MOST_RANKS = 1024, /* that get a mark */
    LONGEST_TEXT = 1024
};

static bool has_fingerprints(const struct trace *trace)
{
    return trace_property(trace, "fingerprints") != NULL;
}

bool divergences_wanted(struct trace *const *traces, size_t count, const char *const *ignored)
{
    return *ignored != NULL || has_fingerprints(traces[0]) ||
           (count > 1 && has_fingerprints(traces[1]));
}

/* Frees `words`. */
static void put_words(struct vt_json *json, const char *key, char *words)
{
    vt_json_text(json, key, words);
    free(words);
}

static void put_mark(struct vt_json *json, const struct divergence *divergence,
                     const struct divergence_row *row, int run, int side)
{
    const struct trace *trace = divergence->traces[run];
    const struct difference *difference = &row->difference;
    const struct fingerprint *seen = &difference->seen[run];
    struct counted_call call = difference->kind == DIFFERENT_ORDER ? seen->where : seen->call;
    if (call.function == 0)
        return;
    bool is_given = difference->kind != DIFFERENT_ORDER && seen->role == STF_GAVE;
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "side", side);
    vt_json_integer(json, "thread",
                    run == row->side ? difference->thread : difference->counterpart->index);
    vt_json_integer(json, "time", is_given ? call.time : seen->where.time);
    vt_json_integer(json, "site", call.site);
    put_words(json, "call", words_call(trace, call));
    if (run == 0 && difference->agreed.function != 0)
        vt_json_integer(json, "since", difference->agreed.time);
    vt_json_close(json, '}');
}

static void put_row(struct vt_json *json, const struct divergence *divergence,
                    const struct divergence_row *row, int side)
{
    struct counted_call agreed = row->difference.agreed;
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "rank", row->rank);
    vt_json_integer(json, "step", row->step);
    vt_json_flag(json, "received", row->cause == CAUSE_RECEIVED);
    put_words(json, "cause", words_cause(divergence, row));
    put_words(json, "size", words_size(divergence, row));
    put_words(json, "agreed", agreed.function ? words_call(divergence->traces[0], agreed) : NULL);
    vt_json_open(json, "marks", '[');
    for (int run = 0; run < 2 && divergence->traces[run] != NULL; run++)
        put_mark(json, divergence, row, run, side + run);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

/* The remarks of a search are about its verdict, so they leave the trace's own notes. */
static void move_remarks(struct vt_json *json, struct trace *trace, size_t first)
{
    size_t kept = first;
    vt_json_open(json, "notes", '[');
    for (size_t i = first; i < trace->notes.count; i++) {
        if (trace->notes.items[i].level == NOTE_REMARK)
            vt_json_text(json, NULL, trace->notes.items[i].text);
        else
            trace->notes.items[kept++] = trace->notes.items[i];
    }
    vt_json_close(json, ']');
    trace->notes.count = kept;
}

/* Without `other`, the search is for NaNs. */
static void put_search(struct vt_json *json, struct trace *trace, struct trace *other, int side,
                       const char *const *ignored)
{
    size_t earlier_notes = trace->notes.count;
    struct divergence divergence;
    char *error = NULL;
    bool has_answer = other ? divergence_compare(trace, other, NULL, ignored, &divergence, &error)
                            : not_finite_find(trace, ignored, &divergence, &error);
    vt_json_open(json, NULL, '{');
    vt_json_flag(json, "ofNans", other == NULL);
    vt_json_integer(json, "side", side);
    put_words(json, "verdict", has_answer ? words_verdict(&divergence) : error);
    vt_json_integer(json, "reached",
                    divergence.only_global_results ? 0 : (int64_t)divergence.rows.count);
    move_remarks(json, trace, earlier_notes);
    vt_json_open(json, "rows", '[');
    for (size_t i = 0; i < MIN(divergence.rows.count, MOST_RANKS); i++)
        put_row(json, &divergence, &divergence.rows.items[i], side);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    free(divergence.rows.items);
}

char *divergences_find(struct trace *const *traces, size_t count, const char *const *ignored)
{
    struct must_text text;
    must_text_begin(&text);
    struct vt_json json = {.out = text.out, .longest_text = LONGEST_TEXT};
    vt_json_open(&json, NULL, '[');
    if (count > 1)
        put_search(&json, traces[0], traces[1], 0, ignored);
    for (size_t side = 0; side < MIN(count, 2); side++) {
        if (count == 1 || has_fingerprints(traces[side]))
            put_search(&json, traces[side], NULL, (int)side, ignored);
    }
    vt_json_close(&json, ']');
    return must_text_end(&text);
}
