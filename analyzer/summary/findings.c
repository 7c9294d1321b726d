#include "analyzer/summary/findings.h"

#include "analyzer/model/ending.h"
#include "analyzer/model/rank_set.h"
#include "analyzer/model/site_text.h"
#include "analyzer/summary/finding_text.h"
#include "util/must.h"

#include <inttypes.h>

enum {
    SMALLEST_LOSS_NS = 1000000,
    SMALLEST_SHARE = 100, /* one part in this many */
    OVERHEAD_SHARE = 20,  /* likewise */
    MANY_CALLS = 1000,    /* of one rank */
    SMALL_BYTES = 1024,
    LARGE_BYTES = 65536,
    LARGE_FILE_BYTES = 16 << 20
};

/* What a loss is, unless it is a kind of wait. */
enum {
    IN_CALL = WAIT_KIND_COUNT,
    IDLE_AT_END,
    OWN_OVERHEAD
};

/* A loss on all paths whose own level is one line, over all ranks. */
struct loss {
    int kind;
    uint32_t function, site;
    int64_t time, count, bytes, ranks;
    size_t number;
};

/* What one rank adds to a loss on one path. */
struct part {
    size_t loss;
    uint32_t site;
    int64_t time;
};

struct search {
    const struct trace *trace;
    const struct selection *selection;
    const struct waits *waits;
    VT_ARRAY(struct loss) losses;
    VT_ARRAY(struct part) parts;
    struct vt_map positions, ranks;
};

static uint32_t own_place(const struct trace *trace, uint32_t site)
{
    return trace->sites.items[trace->sites.items[site].own].place;
}

static void add_loss(struct search *search, struct loss loss, uint32_t rank)
{
    struct loss fresh = {loss.kind, loss.function, own_place(search->trace, loss.site),
                         .number = search->losses.count};
    uint64_t key = vt_hash_add((uint64_t)fresh.function << 32 | fresh.site, (uint64_t)fresh.kind);
    struct loss *sum = MUST_FIND(&search->losses, &search->positions, key, fresh);
    sum->time += loss.time;
    sum->count += loss.count;
    sum->bytes += loss.bytes;
    size_t known = search->ranks.count;
    sum->ranks += must_index(&search->ranks, (uint64_t)sum->number << 32 | rank, known) == known;
    MUST_PUSH(&search->parts, (struct part){sum->number, loss.site, loss.time});
}

/* Follows a loss into wrappers and libraries, while one routine has a large part of it. `times` has
 * it by site. Sets `path`, and `path_share` to the time there. */
static void follow_callees(const struct trace *trace, const int64_t *times, struct finding *finding)
{
    const struct site *sites = trace->sites.items;
    uint32_t *depths = must_allocate(trace->sites.count, sizeof *depths);
    uint32_t best = finding->site;
    int64_t most = times[best];
    const char *routine = NULL;
    depths[best] = 1;
    for (uint32_t depth = 1; best != 0 && most > times[finding->site] / 5 * 2; depth++) {
        finding->path = best;
        finding->path_share = (double)most;
        struct vt_map sums = {0};
        const char *caller = routine;
        most = 0;
        for (uint32_t id = finding->site + 1; id < trace->sites.count; id++) {
            if (times[id] <= 0 || depths[sites[id].caller] != depth ||
                (caller != NULL && sites[sites[id].caller].routine != caller))
                continue;
            depths[id] = depth + 1;
            uint64_t sum =
                vt_map_get_number(&sums, (uintptr_t)sites[id].routine) + (uint64_t)times[id];
            must(vt_map_put_number(&sums, (uintptr_t)sites[id].routine, sum));
            if ((int64_t)sum > most) {
                bool is_lighter =
                    most > 0 && routine == sites[id].routine && times[id] <= times[best];
                best = is_lighter ? best : id;
                routine = sites[id].routine;
                most = (int64_t)sum;
            }
        }
        vt_map_clear(&sums);
    }
    free(depths);
}

/* Chooses the heaviest of the paths that lead to the loss's line. */
static void place_on_paths(const struct search *search, const struct loss *loss,
                           struct finding *finding)
{
    const struct site *sites = search->trace->sites.items;
    int64_t *times = must_allocate(search->trace->sites.count, sizeof *times);
    int64_t most = 0;
    finding->site = loss->site;
    for (size_t i = 0; i < search->parts.count; i++) {
        const struct part *part = &search->parts.items[i];
        if (part->loss != loss->number)
            continue;
        uint32_t own = sites[part->site].own;
        for (uint32_t id = part->site; id != own; id = sites[id].caller)
            times[id] += part->time;
        times[own] += part->time;
        finding->worst.site = part->time > most ? part->site : finding->worst.site;
        most = MAX(most, part->time);
        finding->site = times[own] > times[finding->site] ? own : finding->site;
    }
    follow_callees(search->trace, times, finding);
    finding->path_share /= (double)loss->time;
    free(times);
}

char *findings_path_text(const struct trace *trace, const struct finding *finding)
{
    if (trace->sites.items[finding->path].caller == 0)
        return NULL;
    char *outline = site_text_path(trace, finding->path, PATH_OUTLINE);
    char *text = NULL;
    if (strstr(outline, " > ") != NULL && finding->path_share < 0.95)
        text = must_format("%s (%.0f%% of it)", outline, 100 * finding->path_share);
    else if (strstr(outline, " > ") != NULL)
        text = must_format("%s", outline);
    free(outline);
    return text;
}

static void add_place(struct search *search, const struct place *place)
{
    struct loss loss = {IN_CALL,     place->function, place->site,
                        place->time, place->calls,    .bytes = place->bytes};
    if (place->function == PLACE_OVERHEAD)
        return;
    const struct function *function = &search->trace->functions.items[place->function];
    enum call_role role = causality_role_of(function);
    if (role == ROLE_NETWORK || role == ROLE_IO || function->flags & STF_WAITS_FOR_GPU)
        add_loss(search, loss, place->rank);
}

/* The ranks that are done early wait in MPI_Finalize, if they get there. */
static void add_idle_time(struct search *search)
{
    const struct waits *waits = search->waits;
    struct loss loss = {.kind = IDLE_AT_END};
    bool *got_there = must_allocate(search->trace->processes.count, sizeof *got_there);
    for (size_t i = 1; i < waits->places.count; i++) {
        const struct place *place = &waits->places.items[i];
        if (place->function == PLACE_OVERHEAD ||
            causality_role_of(&search->trace->functions.items[place->function]) != ROLE_FINALIZE)
            continue;
        got_there[place->rank] = true;
        if (loss.function == 0 || place->rank == waits->efficiency.last) {
            loss.function = place->function;
            loss.site = place->site;
        }
    }
    for (size_t i = 0; i < waits->efficiency.ranks.count; i++) {
        const struct rank_split *split = &waits->efficiency.ranks.items[i];
        loss.time += got_there[split->rank] ? split->idle : 0;
    }
    free(got_there);
    if (loss.function != 0)
        add_loss(search, loss, 0);
}

/* It is no fault of the program, so it is worth a word only where it distorts the rest. */
static void add_overhead(struct search *search)
{
    const struct efficiency *efficiency = &search->waits->efficiency;
    struct loss loss = {.kind = OWN_OVERHEAD};
    for (size_t i = 0; i < efficiency->ranks.count; i++)
        loss.time += efficiency->ranks.items[i].overhead;
    if (loss.time / (int64_t)MAX(efficiency->ranks.count, 1) > efficiency->runtime / OVERHEAD_SHARE)
        add_loss(search, loss, 0);
}

static struct rank_text describe_ranks(const struct trace *trace, const bool *flags)
{
    struct rank_set set = {0};
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        if (flags[rank])
            rank_set_add(&set, rank);
    }
    return rank_set_text(&set);
}

static const char *advice_for_wait(enum wait_kind kind)
{
    static const char *const advice[WAIT_KIND_COUNT] = {
        [LATE_SENDER] = "Send earlier, give the sender less work, or do other work between "
                        "MPI_Irecv and its wait.",
        [LATE_RECEIVER] = "Post the receive earlier with MPI_Irecv, or send with MPI_Isend and "
                          "work on.",
        [WAIT_AT_BARRIER] = "Spread the work before the barrier more evenly, or drop the barrier "
                            "if nothing depends on it.",
        [EARLY_REDUCE] = "Spread the work more evenly, or let the root work on during a "
                         "nonblocking form of the call.",
        [LATE_BROADCAST] = "Share out the root's work, or let it send before doing that work.",
        [EARLY_SCAN] = "Give the lower ranks less work before the scan.",
        [WAIT_AT_FENCE] = "Spread the work more evenly, or synchronise only with the neighbours, "
                          "through MPI_Win_post and MPI_Win_start.",
        [NEVER_RETURNED] = "The call never returned. See above where each rank stood.",
        [LATE_POST] = "Let the target call MPI_Win_post earlier.",
        [EARLY_WAIT] = "Let the origins call MPI_Win_complete earlier, or work on between calls "
                       "of MPI_Win_test.",
        [LOCK_CONTENTION] = "Hold the lock for less time, or use shared locks with atomic "
                            "operations."};
    return advice[kind] ? advice[kind] : "Spread the work before this call more evenly.";
}

static bool is_in_transfer(const struct trace *trace, const struct place *place)
{
    return place->function != PLACE_OVERHEAD && !place->never_returned &&
           causality_role_of(&trace->functions.items[place->function]) == ROLE_NETWORK;
}

/* The usual advice does not help where the cause is not the program's code. */
static const char *advice_for_cause(const struct trace *trace, const struct place *root,
                                    enum wait_kind kind)
{
    if (root->function == PLACE_OVERHEAD)
        return "An untraced run does not lose this time.";
    if (root->never_returned)
        return "That call never returned. See above where each rank stood, and run the program "
               "under 'veritrace check'.";
    switch (causality_role_of(&trace->functions.items[root->function])) {
    case ROLE_OTHER:
        return advice_for_wait(kind);
    case ROLE_INIT:
        return "That rank was the last to start up. This happens once, so it matters only in a "
               "short run.";
    case ROLE_IO:
        return "That rank was busy with a file. Share out the reading and writing, or overlap it "
               "with work.";
    default:
        return "That rank was held up inside MPI: look at what that call transfers.";
    }
}

static bool is_of_loss(const struct trace *trace, const struct wait_row *row,
                       const struct loss *loss)
{
    return (int)row->kind == loss->kind && row->function == loss->function &&
           own_place(trace, row->site) == loss->site;
}

/* The place that the loss's rows blame most, and for how much. `waiting` gets their ranks, and
 * `in_transfers` all that they blame on MPI calls. */
static struct root_cause find_root(const struct search *search, const struct loss *loss,
                                   bool *waiting, int64_t *in_transfers)
{
    const struct waits *waits = search->waits;
    int64_t *blame = must_allocate(waits->places.count, sizeof *blame);
    uint32_t root = 0;
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        if (!is_of_loss(search->trace, row, loss))
            continue;
        waiting[row->rank] = true;
        for (size_t j = 0; j < ROOT_CAUSES; j++) {
            if (is_in_transfer(search->trace, &waits->places.items[row->roots[j].place]))
                *in_transfers += row->roots[j].time;
            blame[row->roots[j].place] += row->roots[j].time;
            root = blame[row->roots[j].place] > blame[root] ? row->roots[j].place : root;
        }
    }
    struct root_cause cause = {root, blame[root]};
    free(blame);
    return cause;
}

/* A row keeps the causes of all its waits together. The first is that of the longest wait for
 * certain if the others could not explain half of it. */
static const struct place *cause_of_longest(const struct waits *waits, const struct wait_row *row)
{
    bool is_certain =
        row->roots[0].place != 0 && row->time - row->roots[0].time <= row->longest / 2;
    return is_certain ? &waits->places.items[row->roots[0].place] : NULL;
}

static int32_t late_rank_of(const struct waits *waits, const struct wait_row *row)
{
    const struct place *cause = cause_of_longest(waits, row);
    return cause != NULL ? (int32_t)cause->rank : row->cause_rank;
}

static struct finding_instance find_worst(const struct search *search, const struct loss *loss)
{
    const struct waits *waits = search->waits;
    const struct wait_row *worst = NULL;
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        if (is_of_loss(search->trace, row, loss) && (!worst || row->longest > worst->longest))
            worst = row;
    }
    if (worst == NULL)
        return (struct finding_instance){.late_rank = SEVERAL_RANKS};
    const struct place *cause = cause_of_longest(waits, worst);
    struct finding_instance instance = {.thread = worst->longest_thread,
                                        .site = worst->site,
                                        .start = worst->longest_from,
                                        .end = worst->longest_to,
                                        .length = worst->longest,
                                        .late_rank = late_rank_of(waits, worst),
                                        .late_function = cause ? cause->function : 0,
                                        .late_site = cause ? cause->site : 0};
    if (instance.late_rank < 0 || loss->kind == NEVER_RETURNED)
        return instance;
    struct vt_map ranks = {0};
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        int64_t overlap =
            MIN(row->longest_to, instance.end) - MAX(row->longest_from, instance.start);
        if (row == worst || (overlap > (instance.end - instance.start) / 2 &&
                             (late_rank_of(waits, row) == instance.late_rank ||
                              row->cause_rank == instance.late_rank)))
            must_index(&ranks, row->rank, 0);
    }
    instance.waiting_ranks = (uint32_t)ranks.count;
    vt_map_clear(&ranks);
    return instance;
}

/* Whether most of the loss is one wait that lasted until the job was ended. */
static bool is_last_wait(const struct trace *trace, const struct finding *finding)
{
    const struct finding_instance *wait = &finding->worst;
    const struct thread *thread = &trace->threads.items[wait->thread];
    return !ending_is_normal(trace, &trace->processes.items[thread->rank]) &&
           wait->end >= thread->last &&
           wait->length > finding->time / 2 / MAX(wait->waiting_ranks, 1);
}

static void explain_wait(const struct search *search, const struct loss *loss, const char *code,
                         struct finding *finding)
{
    const struct trace *trace = search->trace;
    bool *waiting = must_allocate(trace->processes.count, sizeof *waiting);
    int64_t in_transfers = 0;
    struct root_cause blamed = find_root(search, loss, waiting, &in_transfers);
    const struct place *root = &search->waits->places.items[blamed.place];
    char *cause = finding_text_of_code(trace, root->function, root->site);
    finding->kind = causality_wait_name((enum wait_kind)loss->kind);
    finding->worst = find_worst(search, loss);
    bool is_main = blamed.time >= loss->time / 3;
    finding->what = must_format(
        "Waiting in %s on %s. %s is rank %u, in %s.", code, describe_ranks(trace, waiting).text,
        is_main ? "The main cause" : "Of many small causes, the largest", root->rank, cause);
    enum wait_kind kind =
        is_last_wait(trace, finding) ? NEVER_RETURNED : (enum wait_kind)loss->kind;
    finding->blames_mpi = is_main ? is_in_transfer(trace, root)
                                  : kind != NEVER_RETURNED && in_transfers > loss->time / 2;
    finding->advice = must_format("%s", is_main ? advice_for_cause(trace, root, kind)
                                        : finding->blames_mpi
                                            ? "The late ranks were mostly held up inside MPI: look "
                                              "at what their calls transfer."
                                            : advice_for_wait(kind));
    free(cause);
    free(waiting);
}

static bool lacks_events(const struct trace *trace)
{
    bool lacks = trace->filtered;
    for (size_t rank = 0; rank < trace->processes.count; rank++)
        lacks |= !trace->processes.items[rank].whole;
    return lacks;
}

static void find_longest_call(const struct search *search, const struct loss *loss,
                              struct finding_instance *worst)
{
    for (size_t i = 1; i < search->waits->places.count; i++) {
        const struct place *place = &search->waits->places.items[i];
        const struct longest_call *call = &place->longest;
        if (place->function == loss->function && call->time > worst->length &&
            own_place(search->trace, place->site) == loss->site &&
            selection_has_rank(search->selection, place->rank))
            *worst = (struct finding_instance){true,
                                               call->thread,
                                               place->site,
                                               call->start,
                                               call->start + call->time,
                                               .length = call->time};
    }
}

/* The advice is for whoever wrote the calls. */
static void point_out_library(const struct trace *trace, struct finding *finding)
{
    const struct site *site = &trace->sites.items[finding->path];
    if (site->owner != SITE_LIBRARY || *site->module == '\0' || site->line > 0)
        return;
    char *advice = must_format("%s Since %s makes these calls, try its options, or give each rank "
                               "more work.",
                               finding->advice, basename(site->module));
    free(finding->advice);
    finding->advice = advice;
}

/* The bytes of a nonblocking call count for the call that ends it. */
static const char *advice_for_file(const char *name, int64_t mean_bytes)
{
    if (strstr(name, "read") == NULL && strstr(name, "write") == NULL)
        return "These calls move no data. Keep files open, and change their views and synchronise "
               "them less often.";
    if (mean_bytes >= LARGE_FILE_BYTES)
        return "The calls are large already. Move less data, or overlap them with work.";
    return "Read and write in fewer, larger, collective calls, or overlap them with work.";
}

static void explain_call(const struct search *search, const struct loss *loss, const char *code,
                         struct finding *finding)
{
    const struct function *function = &search->trace->functions.items[loss->function];
    int64_t mean = (loss->bytes + loss->count / 2) / MAX(loss->count, 1);
    bool many = loss->count >= MANY_CALLS * loss->ranks;
    const char *advice =
        "No late partner explains this time. Make fewer such calls, or overlap them with work.";

    finding->kind = function_is_shmem(function) ? "shmem_call" : "mpi_call";
    if (!function->is_mpi) {
        finding->kind = "gpu_wait";
        advice = "The host waits for the GPU here. Give it other work meanwhile, or shorten the "
                 "kernels.";
    } else if (causality_role_of(function) == ROLE_IO) {
        finding->kind = "file_io";
        advice = advice_for_file(function->name, mean);
    } else if (many && function->flags & STF_IS_POLL) {
        finding->kind = "polling";
        advice = "Poll less often, or block in a wait when there is nothing else to do.";
    } else if (mean >= LARGE_BYTES) {
        finding->kind = "large_transfers";
        advice = "Move less data, or overlap the transfer with work through nonblocking calls.";
    } else if (many && loss->bytes > 0 && mean < SMALL_BYTES) {
        finding->kind = "small_messages";
        advice = "Latency dominates. Combine the data into fewer, larger calls.";
    } else if (lacks_events(search->trace)) {
        advice = "The trace lacks some events, so this may be waiting for a partner that was not "
                 "recorded.";
    }
    char size[48] = "";
    finding->blames_mpi = causality_role_of(function) == ROLE_NETWORK;
    if (loss->bytes > 0 && !(function->flags & STF_IS_POLL))
        snprintf(size, sizeof size, " of %" PRId64 " bytes on average", mean);
    finding->what = function->is_mpi
                        ? must_format("%" PRId64 " call%s%s to %s, apart from waiting.",
                                      loss->count, loss->count == 1 ? "" : "s", size, code)
                        : must_format("Time in %s.", code);
    finding->advice = must_format("%s", advice);
}

static struct finding explain(const struct search *search, const struct loss *loss)
{
    struct finding finding = {.function = loss->function, .time = loss->time};
    place_on_paths(search, loss, &finding);
    char *code = finding_text_of_call(search->trace, loss->function, finding.site,
                                      search->trace->sites.items[finding.worst.site].own ==
                                          finding.worst.site);
    if (loss->kind == IN_CALL) {
        explain_call(search, loss, code, &finding);
        /* Polls that find nothing have no times of their own. */
        if (!(search->trace->functions.items[loss->function].flags & STF_IS_POLL))
            find_longest_call(search, loss, &finding.worst);
        point_out_library(search->trace, &finding);
    } else if (loss->kind == IDLE_AT_END) {
        finding.kind = "idle_at_end";
        finding.what = must_format("The other ranks are done before rank %u reaches %s.",
                                   search->waits->efficiency.last, code);
        finding.advice = must_format("Spread the last part of the work more evenly.");
    } else if (loss->kind == OWN_OVERHEAD) {
        finding.kind = "tracing_overhead";
        finding.what = must_format("VeriTrace wrote events or looked up source lines.");
        finding.advice = must_format("An untraced run does not lose this time.");
    } else {
        explain_wait(search, loss, code, &finding);
    }
    free(code);
    return finding;
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left;
    const struct loss *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->time, a->time), COMPARE(a->kind, b->kind),
                            COMPARE(a->site, b->site), COMPARE(a->function, b->function));
}

findings findings_of(const struct trace *trace, const struct selection *selection,
                     const struct waits *waits)
{
    struct search search = {.trace = trace, .selection = selection, .waits = waits};
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        add_loss(&search,
                 (struct loss){(int)row->kind, row->function, row->site, .time = row->time},
                 row->rank);
    }
    for (size_t i = 1; i < waits->places.count; i++) {
        if (selection_has_rank(selection, waits->places.items[i].rank))
            add_place(&search, &waits->places.items[i]);
    }
    add_idle_time(&search);
    add_overhead(&search);
    SORT_ARRAY(&search.losses, compare_losses);

    findings list = {0};
    double all = (double)waits->efficiency.runtime * (double)waits->efficiency.ranks.count;
    for (size_t i = 0; i < MIN(search.losses.count, MOST_FINDINGS); i++) {
        double time = (double)search.losses.items[i].time;
        if (time * SMALLEST_SHARE < all || time < SMALLEST_LOSS_NS || all <= 0)
            break;
        MUST_PUSH(&list, explain(&search, &search.losses.items[i]));
        list.items[i].share = time / all;
    }
    vt_map_clear(&search.positions);
    vt_map_clear(&search.ranks);
    free(search.parts.items);
    free(search.losses.items);
    return list;
}

void findings_release(findings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].what);
        free(list->items[i].advice);
    }
    free(list->items);
}
