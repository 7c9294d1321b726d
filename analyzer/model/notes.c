/* A trace's notes. Passes add them from any thread of any process, so their order and the choice
 * among too many go by their texts. */
#include "analyzer/model/trace.h"

#include "util/must.h"

enum {
    MOST_DAMAGE_NOTES = 40
};

static const char more_damage[] = "there is more damage than is listed here";

static bool lists_damage(const struct note *note)
{
    return note->level == NOTE_DAMAGE && strcmp(note->text, more_damage) != 0;
}

static void add_note(struct trace *trace, enum note_level level, const char *text)
{
    size_t listed = 0;
    struct note *last = NULL;
    for (size_t i = 0; i < trace->notes.count; i++) {
        struct note *note = &trace->notes.items[i];
        if (strcmp(note->text, text) == 0)
            return;
        listed += lists_damage(note);
        if (i >= trace->settled_notes && lists_damage(note) &&
            (last == NULL || strcmp(note->text, last->text) > 0))
            last = note;
    }
    if (listed < MOST_DAMAGE_NOTES || !lists_damage(&(struct note){level, text})) {
        MUST_PUSH(&trace->notes, (struct note){level, trace_intern(trace, text)});
        return;
    }
    if (last != NULL && strcmp(text, last->text) < 0)
        last->text = trace_intern(trace, text);
    add_note(trace, NOTE_DAMAGE, more_damage);
}

void trace_note(struct trace *trace, enum note_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = must_vformat(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&trace->lock);
    add_note(trace, level, text);
    pthread_mutex_unlock(&trace->lock);
    free(text);
}

bool trace_has_note(const struct trace *trace, enum note_level level)
{
    for (size_t i = 0; i < trace->notes.count; i++) {
        if (trace->notes.items[i].level == level)
            return true;
    }
    return false;
}

static int compare_notes(const void *left, const void *right)
{
    const struct note *a = left;
    const struct note *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->level, a->level), COMPARE(lists_damage(b), lists_damage(a)),
                            strcmp(a->text, b->text));
}

static void share_notes(struct trace *trace)
{
    vt_bytes all = {0};
    for (size_t i = trace->settled_notes; i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        vt_bytes_add(&all, &(uint8_t){(uint8_t)note->level}, 1);
        vt_bytes_add(&all, note->text, strlen(note->text) + 1);
    }
    VT_TEAM_GATHER_ALL(trace->team, &all);
    for (size_t at = 0; at < all.count; at += 2 + strlen((char *)all.items + at + 1))
        add_note(trace, all.items[at], (char *)all.items + at + 1);
    free(all.items);
}

static void share_losses(struct trace *trace)
{
    id_list ranks = {0};
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++) {
        if (!trace->processes.items[rank].whole)
            MUST_PUSH(&ranks, rank);
    }
    VT_TEAM_GATHER_ALL(trace->team, &ranks);
    for (size_t i = 0; i < ranks.count; i++)
        trace->processes.items[ranks.items[i]].whole = false;
    free(ranks.items);
}

void trace_share_notes(struct trace *trace)
{
    pthread_mutex_lock(&trace->lock);
    if (trace->team->size > 1) {
        share_notes(trace);
        share_losses(trace);
    }
    if (trace->notes.count > trace->settled_notes)
        qsort(trace->notes.items + trace->settled_notes, trace->notes.count - trace->settled_notes,
              sizeof *trace->notes.items, compare_notes);
    trace->settled_notes = trace->notes.count;
    pthread_mutex_unlock(&trace->lock);
}
