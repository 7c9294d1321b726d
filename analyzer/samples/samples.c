#include "analyzer/samples/samples.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

#include <fnmatch.h>

/* Follows a sampled thread's own events, to tell what it was in. */
struct follower {
    struct cursor cursor;
    const struct event *next;
    uint32_t function; /* the innermost before `next` */
    bool in_mpi;
    const struct selection *contexts; /* set it to get `context`, of the items that this shows */
    uint64_t context;
    uint32_t poll; /* the function of the latest failed polls */
    int64_t polls_end, overhead_end;
};

/* Equal samples, counted by the process of the team that reads them. */
struct tally {
    struct party party;
    uint32_t instruction, state, label;
    bool in_mpi;
    int64_t count;
};

struct pass {
    struct trace *trace;
    const struct selection *selection;
    const struct sample_query *query;
    bool *wanted; /* by instruction */
    struct stf_scratch scratch;
    struct vt_map followers; /* of one track, by tid */
    VT_ARRAY(struct tally) tallies;
    struct hot_spots spots;
    struct vt_map positions;
};

bool samples_exist(const struct trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (trace->threads.items[i].role == STF_ROLE_SAMPLES)
            return true;
    }
    return false;
}

static struct follower *follower_of(struct pass *pass, uint32_t rank, int64_t tid)
{
    struct follower *follower = vt_map_get(&pass->followers, (uint64_t)tid);
    if (follower != NULL)
        return follower;
    follower = must_allocate(1, sizeof *follower);
    follower->function = FUNCTION_USER_CODE;
    must(vt_map_put(&pass->followers, (uint64_t)tid, follower));
    const struct process *process = &pass->trace->processes.items[rank];
    for (uint32_t i = 0; i < process->thread_count && tid != 0; i++) {
        if (process->threads[i].role == STF_ROLE_THREAD && process->threads[i].tid == tid) {
            cursor_open(&follower->cursor, pass->trace, &process->threads[i], &pass->scratch);
            cursor_narrow(&follower->cursor, pass->selection->start, INT64_MAX);
            follower->next = cursor_next(&follower->cursor);
            break;
        }
    }
    return follower;
}

static uint64_t context_of(const struct cursor *cursor, const struct selection *selection)
{
    uint64_t context = 0;
    for (size_t i = 0; i < cursor->open.count; i++) {
        const struct item *item = &cursor->open.items[i];
        if (selection_shows_call(selection, cursor->trace, cursor->thread->rank, item->function,
                                 item->start))
            context = samples_context(context, item->function, item->site);
    }
    return context;
}

static void follow(struct follower *follower, int64_t time)
{
    const struct cursor *cursor = &follower->cursor;
    for (; follower->next != NULL && follower->next->time <= time;
         follower->next = cursor_next(&follower->cursor)) {
        const struct event *event = follower->next;
        if (event->kind == STF_POLLS) {
            if (function_reads_clock(&cursor->trace->functions.items[event->keys->item.function]))
                continue;
            follower->poll = (uint32_t)event->keys->item.function;
            follower->polls_end = MAX(follower->polls_end, event->time + event->values[POLLS_SPAN]);
        } else if (event->kind == STF_OVERHEAD) {
            follower->overhead_end = event->time + event->values[0];
        } else if (event->item != NULL) {
            size_t depth = cursor->open.count;
            const struct function *functions = cursor->trace->functions.items;
            follower->function =
                depth > 0 ? cursor->open.items[depth - 1].function : FUNCTION_USER_CODE;
            while (depth > 0 && !functions[cursor->open.items[depth - 1].function].is_mpi)
                depth--;
            follower->in_mpi = depth > 0;
            if (follower->contexts != NULL && !follower->in_mpi)
                follower->context = context_of(cursor, follower->contexts);
        }
    }
}

static void release_followers(struct pass *pass)
{
    for (size_t i = 0; i < pass->followers.capacity; i++) {
        struct follower *follower = pass->followers.entries[i].pointer;
        if (follower != NULL && follower->cursor.thread != NULL)
            cursor_close(&follower->cursor);
    }
    must_free_values(&pass->followers);
}

/* Failed polls have no times of their own. Between them runs the program, and in them MPI. */
static bool is_in_poll(const struct follower *follower, const struct instruction *at, int64_t time)
{
    static const char *const libraries[] = {"libmpi", "libopen-", "mca_",      "libuc",
                                            "libVT",  "libpsm",   "libfabric", "libpmix"};
    if (time >= follower->polls_end)
        return false;
    for (size_t i = 0; i < VT_COUNT_OF(libraries); i++) {
        if (strncmp(basename(at->module), libraries[i], strlen(libraries[i])) == 0)
            return true;
    }
    return strstr(at->module, "/lib/veritrace/") != NULL;
}

static uint64_t key_of(const struct pass *pass, uint32_t instruction)
{
    const struct instruction *at = &pass->trace->instructions.items[instruction];
    if (pass->query->grouping == SAMPLES_BY_INSTRUCTION)
        return instruction;
    if (pass->query->grouping == SAMPLES_BY_LINE && at->line > 0)
        return vt_hash_add((uintptr_t)at->file, (uint64_t)at->line);
    return vt_hash_add(vt_hash_add(at->on_gpu, (uintptr_t)at->function),
                       at->on_gpu ? 0 : (uintptr_t)at->module);
}

static void keep_common(struct instruction *kept, const struct instruction *other, const char *none)
{
    kept->function = kept->function == other->function ? kept->function : none;
    kept->inlined = kept->inlined == other->inlined ? kept->inlined : none;
    kept->module = kept->module == other->module ? kept->module : none;
    kept->text = kept->text == other->text ? kept->text : none;
    kept->line = kept->line == other->line && kept->file == other->file ? kept->line : 0;
    kept->file = kept->file == other->file ? kept->file : none;
    kept->offset = kept->offset == other->offset ? kept->offset : -1;
}

static void add_stall(struct hot_spot *spot, const char *reason, int64_t count)
{
    size_t i = 0;
    while (i < spot->stalls.count && spot->stalls.items[i].reason != reason)
        i++;
    if (i == spot->stalls.count)
        MUST_PUSH(&spot->stalls, (struct stall_count){reason, 0});
    spot->stalls.items[i].count += count;
    spot->stalled += count;
}

static void add_sample(struct pass *pass, const struct thread *track, const struct event *event)
{
    const struct trace *trace = pass->trace;
    uint32_t id = (uint32_t)event->keys->sample.instruction;
    const struct instruction *at = &trace->instructions.items[id];
    if (!pass->wanted[id] || !selection_has_time(pass->selection, event->time))
        return;
    struct follower *follower = follower_of(pass, track->rank, event->keys->sample.tid);
    follow(follower, event->time);
    bool polls = is_in_poll(follower, at, event->time);
    bool in_mpi = follower->in_mpi || polls;
    bool is_user_code = !in_mpi && event->time >= follower->overhead_end;
    if ((!is_user_code && pass->query->only_user_code) ||
        !selection_shows_call(pass->selection, trace, track->rank,
                              polls ? follower->poll : follower->function, event->time))
        return;

    const struct thread *thread = follower->cursor.thread ? follower->cursor.thread : track;
    struct party party =
        selection_party(trace, pass->query->processes, (int32_t)track->rank, thread->number);
    struct tally tally = {
        party,  id, (uint32_t)event->keys->sample.state, (uint32_t)event->keys->sample.label,
        in_mpi, 0};
    uint64_t key = vt_hash_add(vt_hash_add(id, (uint64_t)selection_party_key(party)),
                               (uint64_t)tally.label << 32 | tally.state << 1 | in_mpi);
    MUST_FIND(&pass->tallies, &pass->positions, key, tally)->count++;
}

static void add_tally(struct pass *pass, const struct tally *tally)
{
    const struct trace *trace = pass->trace;
    const struct instruction *at = &trace->instructions.items[tally->instruction];
    uint64_t key =
        vt_hash_add(key_of(pass, tally->instruction), (uint64_t)selection_party_key(tally->party));
    struct hot_spot *spot = MUST_FIND(&pass->spots.rows, &pass->positions, key,
                                      (struct hot_spot){tally->party, .at = *at});
    spot->in_several_functions |= spot->at.function != at->function;
    keep_common(&spot->at, at, trace->instructions.items[0].text);
    pass->spots.total += tally->count;
    spot->count += tally->count;
    spot->in_mpi += tally->in_mpi ? tally->count : 0;
    spot->issued += tally->state == STF_SAMPLE_ISSUED ? tally->count : 0;
    if (tally->state == STF_SAMPLE_STALLED)
        add_stall(spot, trace->labels.items[tally->label], tally->count);
}

static int compare_stalls(const void *left, const void *right)
{
    const struct stall_count *a = left;
    const struct stall_count *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->reason, b->reason);
}

static int compare_spots(const void *left, const void *right)
{
    const struct hot_spot *a = left;
    const struct hot_spot *b = right;
    return FIRST_DIFFERENCE(COMPARE(selection_party_key(a->party), selection_party_key(b->party)),
                            COMPARE(b->count, a->count), strcmp(a->at.file, b->at.file),
                            COMPARE(a->at.line, b->at.line), strcmp(a->at.function, b->at.function),
                            COMPARE(a->at.offset, b->at.offset), strcmp(a->at.text, b->at.text));
}

static bool matches(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);
    return fnmatch(pattern, name, 0) == 0 ||
           (strncmp(name, pattern, length) == 0 && (name[length] == '\0' || name[length] == '('));
}

struct hot_spots samples_compute(struct trace *trace, const struct selection *selection,
                                 const struct sample_query *query)
{
    struct pass pass = {trace, selection, query,
                        .wanted = must_allocate(trace->instructions.count, sizeof(bool))};
    for (size_t i = 0; i < trace->instructions.count; i++)
        pass.wanted[i] = query->function == NULL ||
                         matches(query->function, trace->instructions.items[i].function);
    cursors_begin_pass(trace, "reading samples");
    for (size_t i = trace->own_threads.first; i < trace->own_threads.end; i++) {
        const struct thread *track = &trace->threads.items[i];
        if (track->role != STF_ROLE_SAMPLES || !selection_has_rank(selection, track->rank))
            continue;
        struct cursor cursor;
        cursor_open(&cursor, trace, track, &pass.scratch);
        cursor_narrow(&cursor, 0, selection->end);
        for (const struct event *event; (event = cursor_next(&cursor)) != NULL;) {
            if (event->kind == STF_SAMPLE)
                add_sample(&pass, track, event);
        }
        cursor_close(&cursor);
        release_followers(&pass);
    }
    VT_TEAM_GATHER(trace->team, &pass.tallies);
    vt_map_clear(&pass.positions);
    for (size_t i = 0; i < pass.tallies.count; i++)
        add_tally(&pass, &pass.tallies.items[i]);
    free(pass.tallies.items);
    for (size_t i = 0; i < pass.spots.rows.count; i++)
        SORT_ARRAY(&pass.spots.rows.items[i].stalls, compare_stalls);
    SORT_ARRAY(&pass.spots.rows, compare_spots);
    vt_map_clear(&pass.positions);
    stf_scratch_release(&pass.scratch);
    free(pass.wanted);
    return pass.spots;
}

void samples_release(struct hot_spots *spots)
{
    for (size_t i = 0; i < spots->rows.count; i++)
        free(spots->rows.items[i].stalls.items);
    free(spots->rows.items);
}

static void add_path(sampled_paths *paths, struct vt_map *positions, struct sampled_path path)
{
    uint64_t key = vt_hash_add(vt_hash_add(path.context, path.site),
                               (uint64_t)selection_party_key(path.party));
    size_t position = must_index(positions, key, paths->count);
    if (position < paths->count)
        paths->items[position].cpu += path.cpu;
    else
        MUST_PUSH(paths, path);
}

static void read_paths(struct pass *pass, const struct thread *track, sampled_paths *paths)
{
    enum {
        LONGEST_PERIOD_S = 1000
    };
    struct cursor cursor;
    cursor_open(&cursor, pass->trace, track, &pass->scratch);
    cursor_narrow(&cursor, 0, pass->selection->end);
    for (const struct event *event; (event = cursor_next(&cursor)) != NULL;) {
        if (event->kind != STF_SAMPLE_PATH || !selection_has_time(pass->selection, event->time))
            continue;
        struct follower *follower = follower_of(pass, track->rank, event->keys->sample_path.tid);
        follower->contexts = pass->selection;
        follow(follower, event->time);
        if (follower->in_mpi || event->time < follower->overhead_end ||
            follower->cursor.thread == NULL)
            continue;
        add_path(
            paths, &pass->positions,
            (struct sampled_path){
                selection_party(pass->trace, pass->query->processes, (int32_t)track->rank,
                                follower->cursor.thread->number),
                follower->context, (uint32_t)event->keys->sample_path.site,
                MIN(MAX(event->keys->sample_path.cpu_ns, 0), LONGEST_PERIOD_S * 1000000000LL)});
    }
    cursor_close(&cursor);
    release_followers(pass);
}

static int compare_paths(const void *left, const void *right)
{
    const struct sampled_path *a = left;
    const struct sampled_path *b = right;
    return FIRST_DIFFERENCE(COMPARE(selection_party_key(a->party), selection_party_key(b->party)),
                            COMPARE(a->context, b->context), COMPARE(a->site, b->site));
}

sampled_paths samples_paths(struct trace *trace, const struct selection *selection,
                            enum process_grouping processes)
{
    struct pass pass = {trace, selection, .query = &(struct sample_query){.processes = processes}};
    sampled_paths own = {0};
    for (size_t i = trace->own_threads.first; i < trace->own_threads.end; i++) {
        const struct thread *track = &trace->threads.items[i];
        if (track->role == STF_ROLE_SAMPLES && selection_has_rank(selection, track->rank))
            read_paths(&pass, track, &own);
    }
    VT_TEAM_GATHER(trace->team, &own);
    vt_map_clear(&pass.positions);
    sampled_paths all = {0};
    for (size_t i = 0; i < own.count; i++)
        add_path(&all, &pass.positions, own.items[i]);
    SORT_ARRAY(&all, compare_paths);
    free(own.items);
    vt_map_clear(&pass.positions);
    stf_scratch_release(&pass.scratch);
    return all;
}
