/* Where an interval has too many links, each stretch of it keeps its longest, its largest and its
 * fastest. Tagged links are thinned apart from the others, so a few of them all stay. */
#include "viewer/answers.h"

enum {
    MOST_PAGES_READ = 24 /* beyond this their samples stand in, unless that would mislead */
};

/* The bits of a row's last column. */
enum {
    TAGGED = 1,
    UNRECEIVED = 2
};

/* Some links, or once they are too many, those that stand out. */
struct sieve {
    int64_t offered;
    link_list kept; /* when thinning, by stretch and measure; `end` is -1 in an empty place */
    bool thinning;
};

struct choice {
    const struct question *question;
    int64_t start, end;
    bool only_starts; /* a link must start in the interval */
    size_t stretches;
    double stretches_per_ns;
    bool estimated;
    struct sieve plain, tagged;
};

VT_INLINE void keep_outstanding(const struct choice *choice, struct sieve *sieve,
                                const union link *link)
{
    size_t stretch =
        (size_t)((double)MAX(link->start - choice->start, 0) * choice->stretches_per_ns);
    union link *kept = &sieve->kept.items[MIN(stretch, choice->stretches - 1) * LINK_MEASURES];
    for (enum link_measure measure = 0; measure < LINK_MEASURES; measure++) {
        if (link_exceeds(link, &kept[measure], link->kind < LINK_STEP ? measure : LINK_DURATION))
            kept[measure] = *link;
    }
}

static void begin_thinning(const struct choice *choice, struct sieve *sieve)
{
    link_list all = sieve->kept;
    *sieve = (struct sieve){sieve->offered, .thinning = true};
    sieve->kept.count = choice->stretches * LINK_MEASURES;
    sieve->kept.items = must_allocate(sieve->kept.count, sizeof(union link));
    for (size_t i = 0; i < sieve->kept.count; i++)
        sieve->kept.items[i].end = -1;
    for (size_t i = 0; i < all.count; i++)
        keep_outstanding(choice, sieve, &all.items[i]);
    free(all.items);
}

static bool is_tagged(const struct question *question, const union link *link)
{
    enum filter_class which = link->kind == LINK_MESSAGE ? FILTER_MESSAGES : FILTER_COLLECTIVES;
    return question->tag != NULL && link->kind <= LINK_COLLECTIVE &&
           filter_restricts(question->tag, which) &&
           link_is_selected(link, &(struct selection){.filter = question->tag},
                            question->model->trace);
}

static void offer(struct choice *choice, const union link *link)
{
    const struct question *question = choice->question;
    if ((choice->only_starts ? link->start : link->end) < choice->start ||
        link->start >= choice->end || (question->thread >= 0 && link->thread != question->thread) ||
        !link_is_selected(link, &question->selection, question->model->trace))
        return;
    struct sieve *sieve = is_tagged(question, link) ? &choice->tagged : &choice->plain;
    sieve->offered++;
    if (!sieve->thinning && sieve->kept.count == question->most_links)
        begin_thinning(choice, sieve);
    if (sieve->thinning)
        keep_outstanding(choice, sieve, link);
    else
        MUST_PUSH(&sieve->kept, *link);
}

/* Whether a few links of each page tell as much as all of them would. */
static bool samples_suffice(const struct question *question)
{
    return !question->thorough && question->thread < 0 && question->selection.filter == NULL &&
           question->selection.ranks == NULL && !filter_restricts(question->tag, FILTER_MESSAGES) &&
           !filter_restricts(question->tag, FILTER_COLLECTIVES);
}

/* Whether the link at `position` is among those before it. */
static bool repeats(const union link *links, size_t position)
{
    for (size_t i = 0; i < position; i++) {
        if (memcmp(links[i].at, links[position].at, sizeof links->at) == 0)
            return true;
    }
    return false;
}

static void choose(struct choice *choice, const struct links *links)
{
    const struct question *question = choice->question;
    VT_ARRAY(size_t) pages = {0};
    int64_t in_pages = 0;
    for (size_t i = 0; i < links->pages.count; i++) {
        if (links->pages.items[i].end >= choice->start &&
            links->pages.items[i].start < choice->end) {
            MUST_PUSH(&pages, i);
            in_pages += links->pages.items[i].count;
        }
    }
    choice->estimated = pages.count > MOST_PAGES_READ && samples_suffice(question);
    link_list list = {0};
    for (size_t i = 0; i < pages.count; i++) {
        const struct link_page *page = &links->pages.items[pages.items[i]];
        for (size_t j = 0; choice->estimated && j < SAMPLES_IN_A_PAGE; j++) {
            if (!repeats(page->samples, j))
                offer(choice, &page->samples[j]);
        }
        if (!choice->estimated && !links_read(links, page, &list))
            trace_note(question->model->trace, NOTE_INCOMPLETE,
                       "some messages are missing from the charts: %s-view is damaged; remove it",
                       question->model->trace->path);
        for (size_t j = 0; j < list.count; j++)
            offer(choice, &list.items[j]);
    }
    if (choice->estimated)
        choice->plain.offered = in_pages;
    free(list.items);
    free(pages.items);
}

/* Frees the links, and returns the start of the last. */
static int64_t put_rows(struct vt_json *json, struct sieve *sieve, int flags, int64_t before)
{
    for (size_t i = 0; i < sieve->kept.count; i++) {
        const union link *link = &sieve->kept.items[i];
        size_t measure = sieve->thinning ? i % LINK_MEASURES : 0;
        if (link->end < 0 || repeats(link - measure, measure))
            continue;
        bool unreceived = link->kind == LINK_MESSAGE && link->received < 0;
        VT_JSON_ROW(json, link->start - before, link->end - link->start, link->kind, link->thread,
                    link->peer_thread, link->rank, link->peer, link->function, link->comm,
                    link->tag, link->bytes, flags | (unreceived ? UNRECEIVED : 0),
                    link->peer_function, link->site, link->peer_site, link->posted);
        before = link->start;
    }
    free(sieve->kept.items);
    return before;
}

static void put_links(struct vt_json *json, const char *key, const struct question *question,
                      const struct links *links, bool only_starts)
{
    model_await(question->model);
    struct choice choice = {question, question->selection.start, question_end(question),
                            only_starts, .stretches = question->most_links / LINK_MEASURES + 1};
    choice.stretches_per_ns = (double)choice.stretches / (double)(choice.end - choice.start);
    choose(&choice, links);
    vt_json_open(json, key, '{');
    vt_json_integer(json, "total", choice.plain.offered + choice.tagged.offered + links->left_out);
    vt_json_integer(json, "tagged", choice.tagged.offered);
    vt_json_flag(json, "estimated", choice.estimated);
    vt_json_open(json, "rows", '[');
    put_rows(json, &choice.tagged, TAGGED, put_rows(json, &choice.plain, 0, 0));
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

void answer_links(struct vt_json *json, const char *key, const struct question *question)
{
    vt_json_open(json, key, '{');
    put_links(json, "operations", question, &question->model->operations, false);
    put_links(json, "path", question, &question->model->path, false);
    vt_json_close(json, '}');
}

void answer_links_from(struct vt_json *json, const char *key, const struct question *question)
{
    put_links(json, key, question, &question->model->operations, true);
}

void answer_waits(struct vt_json *json, const char *key, const struct question *question)
{
    put_links(json, key, question, &question->model->waits, false);
}
