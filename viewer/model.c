#include "viewer/model.h"

#include "analyzer/export/outfile.h"
#include "stf/names.h"
#include "viewer/answers.h"
#include "viewer/cache.h"
#include "viewer/relations.h"
#include "viewer/sketch_team.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

enum {
    WORTH_A_CACHE = 1 << 21 /* records */
};

static void begin_empty(struct model *model)
{
    states_begin(&model->states, model->trace);
    pyramid_begin(&model->pyramid, model->trace);
    model->file = (struct link_file){.descriptor = -1};
    model->operations.file = model->waits.file = model->path.file = &model->file;
    model->summary = NULL;
    model->whole_waits = (struct waits){0};
    model->loop = (struct main_loop){0};
}

static void release_content(struct model *model)
{
    states_release(&model->states);
    pyramid_release(&model->pyramid);
    links_release(&model->operations);
    links_release(&model->waits);
    links_release(&model->path);
    free(model->summary);
    free(model->whole_waits.rows.items);
    free(model->loop.groups.items);
    if (model->file.descriptor >= 0)
        close(model->file.descriptor);
}

static struct model *new_model(struct trace *trace, const char *step_region)
{
    struct model *model = must_allocate(1, sizeof *model);
    *model = (struct model){
        .trace = trace, .lock = PTHREAD_MUTEX_INITIALIZER, .completed = PTHREAD_COND_INITIALIZER};
    model->whole = SELECTION_ALL;
    model->whole.step_region = step_region;
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++)
        model->has_usage |= trace->processes.items[rank].usage != NULL;
    model->has_usage = vt_team_max(trace->team, model->has_usage);
    begin_empty(model);
    return model;
}

struct model *model_open(struct trace *trace, const char *step_region, bool with_cache)
{
    struct model *model = new_model(trace, step_region);
    const struct stf_archive *archive = trace->archive;
    if (with_cache && !trace->is_running &&
        pyramid_weight(archive->blocks.items, archive->blocks.count) >= WORTH_A_CACHE) {
        model->cache_path = must_format("%s" STF_CACHE_SUFFIX, trace->path);
        model->provisional_path = outfile_provisional_name(model->cache_path);
        model->complete = cache_read(model, model->cache_path);
    }
    if (!model->complete) {
        release_content(model);
        begin_empty(model);
        pyramid_build(&model->pyramid, trace, &model->states);
    }
    trace->bookmarks = model->pyramid.bookmarks;
    return model;
}

bool model_gather(struct model *model, struct sketch *sketches)
{
    if (model->excerpt != NULL)
        sketch_team_gather(model->trace, sketches, &model->own_states, &model->states);
    return model->trace->team->index == 0;
}

struct model *model_open_for_report(struct trace *trace, const struct selection *selection,
                                    int64_t bins)
{
    struct model *model = new_model(trace, selection->step_region);
    struct pyramid *pyramid = &model->pyramid;
    model->excerpt = must_allocate(1, sizeof *model->excerpt);
    model->excerpt->selection = *selection;
    states_begin(&model->own_states, trace);
    pyramid->grid = grid_covering(0, trace->duration + 1, bins, 0);
    struct sketch *bases = pyramid_sweep(pyramid, trace, &model->own_states);
    model_gather(model, bases);
    for (size_t i = 0; i < pyramid->thread_count; i++)
        pyramid->threads[i].base = bases[i];
    free(bases);
    trace->bookmarks = pyramid->bookmarks;
    return model;
}

/* Where the file system allows it, the file has no name until it is complete, so a server that is
 * killed leaves nothing. Elsewhere the next one removes what is left. Another server that is
 * writing such a file can still read it. */
static int create_cache(const struct model *model, bool *nameless)
{
    stf_remove_cache(model->trace->path);
    char *path = must_format("%s", model->cache_path);
    int descriptor = open(dirname(path), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    free(path);
    *nameless = descriptor >= 0;
    return *nameless ? descriptor
                     : open(model->provisional_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool publish_cache(const struct model *model, bool nameless)
{
    if (!nameless)
        return rename(model->provisional_path, model->cache_path) == 0;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", model->file.descriptor);
    return linkat(AT_FDCWD, link, AT_FDCWD, model->cache_path, AT_SYMLINK_FOLLOW) == 0;
}

void model_complete(struct model *model)
{
    if (model->complete)
        return;
    bool nameless = false;
    if (model->cache_path != NULL)
        model->file.descriptor = create_cache(model, &nameless);
    bool caches = model->file.descriptor >= 0;
    if (!caches)
        model->file = relations_temporary_file();

    struct summary summary = model->excerpt != NULL
                                 ? excerpt_find(model->excerpt, model->trace, &model->whole,
                                                &model->operations, &model->waits, &model->path)
                                 : relations_find(model->trace, &model->whole, &model->operations,
                                                  &model->waits, &model->path);
    struct must_text text;
    must_text_begin(&text);
    summary_put(&(struct vt_json){.out = text.out}, NULL, model, &model->whole, &summary);
    model->summary = must_text_end(&text);
    model->whole_waits.rows = summary.waits.rows;
    model->loop = summary.loop;
    summary.waits.rows.items = NULL;
    summary.loop.groups.items = NULL;
    summary_release(&summary);

    if (caches &&
        (model->file.error != 0 || !cache_write(model) || !publish_cache(model, nameless)))
        unlink(model->provisional_path);
    pthread_mutex_lock(&model->lock);
    model->complete = true;
    pthread_cond_broadcast(&model->completed);
    pthread_mutex_unlock(&model->lock);
}

void model_await(struct model *model)
{
    pthread_mutex_lock(&model->lock);
    while (!model->complete)
        pthread_cond_wait(&model->completed, &model->lock);
    pthread_mutex_unlock(&model->lock);
}

void model_abandon(const struct model *model)
{
    if (model->provisional_path != NULL)
        unlink(model->provisional_path);
}

void model_close(struct model *model)
{
    model->trace->bookmarks = NULL;
    if (model->excerpt != NULL) {
        excerpt_release(model->excerpt);
        states_release(&model->own_states);
    }
    free(model->excerpt);
    release_content(model);
    free(model->cache_path);
    free(model->provisional_path);
    free(model);
}
