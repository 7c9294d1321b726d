/* Where an interval has too many links, each stretch of it keeps its longest. */
#include "viewer/answers.h"

enum {
    MOST_PAGES_READ = 24 /* beyond this their samples stand in, unless that would mislead */
};

/* The bits of a row's last column. */
enum {
    TAGGED = 1,
    UNRECEIVED = 2
};

struct choice {
    const struct question *question;
    int64_t start, end;
    int64_t total;
    bool estimated;
    link_list all;       /* until they are too many */
    union link *longest; /* from then on, by stretch; `end` is -1 in an empty one */
    double stretches_per_ns;
};

static void keep_longest(struct choice *choice, const union link *link)
{
    size_t stretch =
        (size_t)((double)MAX(link->start - choice->start, 0) * choice->stretches_per_ns);
    union link *kept = &choice->longest[MIN(stretch, choice->question->most_links - 1)];
    if (link->end - link->start > kept->end - kept->start)
        *kept = *link;
}

static void begin_thinning(struct choice *choice)
{
    choice->longest = must_allocate(choice->question->most_links, sizeof *choice->longest);
    for (size_t i = 0; i < choice->question->most_links; i++)
        choice->longest[i].end = -1;
    for (size_t i = 0; i < choice->all.count; i++)
        keep_longest(choice, &choice->all.items[i]);
    choice->all.count = 0;
}

static void offer(struct choice *choice, const union link *link)
{
    const struct question *question = choice->question;
    if (link->end < choice->start || link->start >= choice->end ||
        !link_is_selected(link, &question->selection, question->model->trace))
        return;
    choice->total++;
    if (choice->longest == NULL && choice->all.count == question->most_links)
        begin_thinning(choice);
    if (choice->longest != NULL)
        keep_longest(choice, link);
    else
        MUST_PUSH(&choice->all, *link);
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
    choice->estimated = pages.count > MOST_PAGES_READ && !question->thorough &&
                        question->selection.filter == NULL && question->selection.ranks == NULL;
    link_list list = {0};
    for (size_t i = 0; i < pages.count; i++) {
        const struct link_page *page = &links->pages.items[pages.items[i]];
        for (size_t j = 0; choice->estimated && j < SAMPLES_IN_A_PAGE; j++)
            offer(choice, &page->samples[j]);
        if (!choice->estimated && !links_read(links, page, &list))
            trace_note(question->model->trace, NOTE_INCOMPLETE,
                       "some messages are missing from the charts: %s-view is damaged; remove it",
                       question->model->trace->path);
        for (size_t j = 0; j < list.count; j++)
            offer(choice, &list.items[j]);
    }
    if (choice->estimated)
        choice->total = in_pages;
    free(list.items);
    free(pages.items);
}

static bool is_tagged(const struct question *question, const union link *link)
{
    enum filter_class which = link->kind == LINK_MESSAGE ? FILTER_MESSAGES : FILTER_COLLECTIVES;
    return link->kind <= LINK_COLLECTIVE && filter_restricts(question->tag, which) &&
           link_is_selected(link, &(struct selection){.filter = question->tag},
                            question->model->trace);
}

static void put_links(struct vt_json *json, const char *key, const struct question *question,
                      const struct links *links)
{
    struct choice choice = {question, question->selection.start, question_end(question),
                            .total = 0};
    choice.stretches_per_ns = (double)question->most_links / (double)(choice.end - choice.start);
    choose(&choice, links);
    const union link *chosen = choice.longest ? choice.longest : choice.all.items;
    size_t count = choice.longest ? question->most_links : choice.all.count;
    int64_t before = 0;
    vt_json_open(json, key, '{');
    vt_json_integer(json, "total", choice.total);
    vt_json_flag(json, "estimated", choice.estimated);
    vt_json_open(json, "rows", '[');
    for (size_t i = 0; i < count; i++) {
        const union link *link = &chosen[i];
        if (link->end < 0)
            continue;
        int flags = (is_tagged(question, link) ? TAGGED : 0) |
                    (link->kind == LINK_MESSAGE && link->received < 0 ? UNRECEIVED : 0);
        VT_JSON_ROW(json, link->start - before, link->end - link->start, link->kind, link->thread,
                    link->peer_thread, link->rank, link->peer, link->function, link->comm,
                    link->tag, link->bytes, flags);
        before = link->start;
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    free(choice.longest);
    free(choice.all.items);
}

void answer_links(struct vt_json *json, const char *key, const struct question *question)
{
    model_await(question->model);
    vt_json_open(json, key, '{');
    put_links(json, "operations", question, &question->model->operations);
    put_links(json, "path", question, &question->model->path);
    vt_json_close(json, '}');
}
