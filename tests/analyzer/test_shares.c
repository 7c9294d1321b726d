/* The replay in shares, on seeded random programs: it finds what the program did, pairs messages as
 * the ordered replay does, and gives the same results however the ranks are shared out. */
#include "analyzer/profile/listing.h"
#include "analyzer/profile/traffic.h"
#include "analyzer/replay/replay.h"
#include "analyzer/summary/summary.h"
#include "tests/analyzer/random_run.h"
#include "tests/harness/unit.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    SEEDS = 6,
    MOST_PROCESSES = 4
};

static char path[64];
static bool reads_all;
static struct selection selection = {.end = INT64_MAX};

static void use_sizes(size_t fewest_ranks, size_t cores, size_t batch)
{
    shares_sizes = (struct share_sizes){fewest_ranks, .least_batch = batch, .cores = cores,
                                        .most_history = 64, .most_pieces = 50};
}

static struct random_run write_trace(uint64_t seed, unsigned features)
{
    snprintf(path, sizeof path, "shares-%d.stf", (int)getpid());
    return random_run_write(path, seed, features);
}

static struct trace *open_trace(const struct vt_team *team)
{
    char *error = NULL;
    struct trace *trace =
        trace_open_as(path, (struct trace_opening){.with_paths = true, .team = team}, &error);
    ck_assert_msg(trace != NULL, "%s", error);
    return trace;
}

/* A team whose processes are threads. */
static pthread_barrier_t barrier;
static const void *offers[MOST_PROCESSES];

static void swap_headers(const struct vt_team *team, const struct vt_team_header *out,
                         struct vt_team_header *in)
{
    offers[team->index] = out;
    pthread_barrier_wait(&barrier);
    for (uint32_t i = 0; i < team->size; i++)
        in[i] = ((const struct vt_team_header *)offers[i])[team->index];
    pthread_barrier_wait(&barrier);
}

static void transfer(const struct vt_team *team, const struct iovec *out, const struct iovec *in)
{
    offers[team->index] = out;
    pthread_barrier_wait(&barrier);
    for (uint32_t i = 0; i < team->size; i++) {
        if (in[i].iov_len > 0)
            memcpy(in[i].iov_base, ((const struct iovec *)offers[i])[team->index].iov_base,
                   in[i].iov_len);
    }
    pthread_barrier_wait(&barrier);
}

#define PRINT(out, ...)                                \
    print_numbers(out, (const int64_t[]){__VA_ARGS__}, \
                  sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static void print_numbers(FILE *out, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%" PRId64 "%c", numbers[i], i + 1 < count ? ' ' : '\n');
}

static void print_waits(FILE *out, const struct trace *trace, const struct waits *waits)
{
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        PRINT(out, row->kind, row->rank, row->function, row->site, row->cause_rank, row->cause_site,
              row->count, row->time, row->longest_from);
        for (size_t j = 0; j < ROOT_CAUSES; j++) {
            const struct place *root = &waits->places.items[row->roots[j].place];
            PRINT(out, root->rank, root->function, root->site, row->roots[j].time);
        }
    }
    for (size_t i = 0; i < waits->places.count; i++) {
        const struct place *place = &waits->places.items[i];
        if (selection.start > 0 &&
            (place->calls | place->time | place->direct | place->indirect | place->critical) == 0)
            continue;
        PRINT(out, place->rank, place->function, place->site, place->calls, place->bytes,
              place->time, place->direct, place->indirect, place->critical, place->never_returned);
    }
    PRINT(out, waits->critical_time, waits->critical_thread, waits->efficiency.runtime,
          waits->efficiency.ideal_runtime);
    for (size_t i = 0; waits->last_calls.threads != NULL && i < trace->threads.count; i++) {
        char *text = last_call_describe(trace, &waits->last_calls.threads[i], true);
        fprintf(out, "%s\n", text);
        free(text);
    }
}

static void print_entry(void *out, const struct entry *entry)
{
    PRINT(out, entry->thread->index, *entry->kind, *entry->status, entry->function, entry->depth,
          entry->time, entry->duration, entry->peer, entry->tag, entry->bytes);
}

/* Returns all results, as text. */
static void *analyse(void *team)
{
    struct trace *trace = open_trace(team);
    trace->processes.items->paused = reads_all; /* such a trace has no lead-ins */
    struct must_text text;
    must_text_begin(&text);
    struct summary summary =
        summary_observe(trace, &selection, (struct waits_extras){.critical_path = true}, NULL);
    print_waits(text.out, trace, &summary.waits);
    PRINT(text.out, summary.split.total, summary.split.mpi, (int64_t)summary.functions.count);
    summary_release(&summary);
    traffic_rows rows =
        traffic_compute(trace, &selection, (struct traffic_query){STF_SEND, BY_THREAD, SPLIT_SITE});
    for (size_t i = 0; i < rows.count; i++) {
        const struct traffic_row *row = &rows.items[i];
        PRINT(text.out, row->from.rank, row->to.rank, row->to.thread, row->site, row->count,
              row->bytes.total, row->time.total, row->time.least, row->longest_at);
    }
    free(rows.items);
    for (size_t i = 0; i < trace->notes.count; i++)
        fprintf(text.out, "%s\n", trace->notes.items[i].text);
    trace_close(trace);
    return must_text_end(&text);
}

static char *analyse_with(uint32_t size)
{
    struct vt_team teams[MOST_PROCESSES];
    pthread_t threads[MOST_PROCESSES];
    pthread_barrier_init(&barrier, NULL, size);
    for (uint32_t i = 0; i < size; i++) {
        teams[i] = (struct vt_team){i, size, 0, swap_headers, transfer, abort};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, analyse, &teams[i]), 0);
    }
    void *result = NULL;
    for (uint32_t i = size; i-- > 0;) {
        free(result);
        pthread_join(threads[i], &result);
    }
    pthread_barrier_destroy(&barrier);
    return result;
}

static void expect_same(const char *expected, char *found, const char *how, uint64_t seed)
{
    size_t line = 0;
    size_t at = 0;
    for (; expected[at] != '\0' && expected[at] == found[at]; at++)
        line = expected[at] == '\n' ? at + 1 : line;
    ck_assert_msg(expected[at] == found[at], "seed %d, %s:\n%.100s\ninstead of\n%.100s", (int)seed,
                  how, found + line, expected + line);
    free(found);
}

static void compare_layouts(unsigned features)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        size_t batch = seed % 2 ? 600 : 4000;
        write_trace(seed, features);
        use_sizes(100, 1, batch);
        char *expected = analyse_with(1);
        ck_assert_uint_gt(strlen(expected), 5000);
        use_sizes(1, 3, batch);
        expect_same(expected, analyse_with(1), "three threads", seed);
        use_sizes(seed % 3 + 1, 1, batch);
        expect_same(expected, analyse_with(2 + seed % 3), "several processes", seed);
        free(expected);
    }
    unlink(path);
}

START_TEST(any_shares_give_the_same)
{
    compare_layouts(RANDOM_EVERYTHING);
}

START_TEST(also_with_clocks_that_differ)
{
    compare_layouts(RANDOM_EVERYTHING | RANDOM_SKEW);
}

START_TEST(also_for_a_killed_job_with_lost_blocks)
{
    compare_layouts(RANDOM_EVERYTHING | RANDOM_LOSS | RANDOM_DEATH);
}

START_TEST(also_for_nonsense)
{
    compare_layouts(RANDOM_EVERYTHING | RANDOM_NONSENSE | RANDOM_SKEW);
}

/* With the smallest batches, the scout has to find the ends of many requests. */
START_TEST(finds_what_the_program_did)
{
    for (uint64_t seed = 0; seed < 4 * SEEDS; seed++) {
        struct random_run run = write_trace(seed, 0);
        use_sizes(1, seed % 4 == 0 ? 2 : 1, seed % 2 ? 100 : 1 << 20);
        struct trace *trace = open_trace(NULL);
        struct waits waits =
            waits_compute(trace, &SELECTION_ALL, &(struct waits_extras){.critical_path = true});
        int64_t blamed = 0;
        for (size_t i = 0; i < waits.places.count; i++)
            blamed += waits.places.items[i].direct + waits.places.items[i].indirect;
        for (size_t i = 0; i < waits.rows.count; i++) {
            run.waited[waits.rows.items[i].kind] -= waits.rows.items[i].time;
            blamed -= waits.rows.items[i].time;
        }
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            ck_assert_msg(run.waited[kind] == 0, "seed %d: %s lacks %d", (int)seed,
                          causality_wait_name(kind), (int)run.waited[kind]);
        ck_assert_int_eq(blamed, 0);
        ck_assert_int_le(waits.critical_time, waits.critical_end);
        ck_assert_int_gt(waits.critical_time, waits.critical_end / 2);
        waits_release(&waits);
        traffic_rows rows =
            traffic_compute(trace, &SELECTION_ALL, (struct traffic_query){.kind = STF_SEND});
        ck_assert_uint_eq(rows.count, 1);
        ck_assert_int_eq(rows.items->count, run.messages);
        ck_assert_int_eq(rows.items->bytes.total, run.bytes);
        free(rows.items);
        trace_close(trace);
    }
    unlink(path);
}

static void add_message(void *sum, struct operation *operation)
{
    if (!operation_is_message(operation))
        return;
    struct message message = operation_message(operation);
    ck_assert(message.send != NULL && message.receive != NULL);
    ck_assert_int_eq(message.send->sent, message.receive->received);
    *(uint64_t *)sum += vt_hash_add(vt_hash_add((uint64_t)message.start, (uint64_t)message.end),
                                    (uint64_t)message.receiver);
}

static void *pass_on(void *context, struct share *share)
{
    (void)share;
    return context;
}

static void add_shared_message(struct share *share, struct operation *operation)
{
    add_message(share->state, operation);
}

START_TEST(pairs_as_the_ordered_replay_does)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        write_trace(seed, 0);
        use_sizes(1, 1, 300);
        struct trace *trace = open_trace(NULL);
        uint64_t sums[2] = {0};
        replay_run(trace, NULL, &(struct replay_visitor){&sums[0], .retired = add_message}, 1);
        shares_run(trace, &(struct share_plan){
                              .visitor = {&sums[1], pass_on, .retired = add_shared_message}});
        ck_assert_uint_ne(sums[0], 0);
        ck_assert_uint_eq(sums[0], sums[1]);
        trace_close(trace);
    }
    unlink(path);
}

/* The two parts are read differently: the first stops early. */
START_TEST(two_intervals_make_the_whole)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random_run run = write_trace(seed, 0);
        use_sizes(1, 1, 300);
        struct trace *trace = open_trace(NULL);
        int64_t middle = trace->duration / (2 + (int64_t)seed);
        const struct selection parts[] = {{.end = middle}, {middle, .end = INT64_MAX}};
        for (size_t part = 0; part < VT_COUNT_OF(parts); part++) {
            struct waits waits = waits_compute(trace, &parts[part], NULL);
            for (size_t i = 0; i < waits.rows.count; i++)
                run.waited[waits.rows.items[i].kind] -= waits.rows.items[i].time;
            waits_release(&waits);
            traffic_rows rows =
                traffic_compute(trace, &parts[part], (struct traffic_query){.kind = STF_SEND});
            run.messages -= rows.items->count;
            free(rows.items);
        }
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            ck_assert_int_eq(run.waited[kind], 0);
        ck_assert_int_eq(run.messages, 0);
        trace_close(trace);
    }
    unlink(path);
}

static size_t count_lead_ins(struct trace *trace)
{
    struct portion portion = portion_find(trace, NULL, selection.start);
    size_t count = 0;
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct cursor cursor;
        cursor_open(&cursor, trace, &trace->threads.items[i], NULL);
        const struct lead_in *lead_in = portion_narrow(&portion, &cursor);
        count += lead_in != NULL && lead_in->end.time > selection.start / 2;
        cursor_close(&cursor);
    }
    portion_release(&portion);
    return count;
}

static char *list_events(struct trace *trace, bool has_lead_ins)
{
    struct must_text text;
    must_text_begin(&text);
    trace->processes.items->paused = !has_lead_ins;
    listing_run(trace, &selection, print_entry, text.out);
    return must_text_end(&text);
}

START_TEST(skipping_the_lead_ins_changes_nothing)
{
    size_t lead_ins = 0;
    for (uint64_t seed = 0; seed < 6 * SEEDS; seed++) {
        write_trace(seed, RANDOM_REST | (seed % 2 ? RANDOM_EVERYTHING : 0));
        use_sizes(1, 1, 600);
        shares_sizes.most_history = 1 << 20;
        struct trace *trace = open_trace(NULL);
        selection.start = trace->duration * (int64_t)(3 + seed % 7) / 10;
        lead_ins += count_lead_ins(trace);
        char *expected = list_events(trace, false);
        expect_same(expected, list_events(trace, true), "events", seed);
        free(expected);
        trace_close(trace);
        reads_all = true;
        expected = analyse_with(1);
        reads_all = false;
        expect_same(expected, analyse_with(1 + seed % 3), "results", seed);
        free(expected);
    }
    ck_assert_uint_gt(lead_ins, 12 * SEEDS);
    selection.start = 0;
    unlink(path);
}

int main(void)
{
    return UNIT_RUN("shares", finds_what_the_program_did, pairs_as_the_ordered_replay_does,
                    two_intervals_make_the_whole, skipping_the_lead_ins_changes_nothing,
                    any_shares_give_the_same, also_with_clocks_that_differ,
                    also_for_a_killed_job_with_lost_blocks, also_for_nonsense);
}
