/* The program is made one action at a time, each for all ranks that take part in it, so it cannot
 * deadlock. Times are small numbers, so that many are equal. */
#include "tests/analyzer/random_run.h"

#include "stf/writer.h"
#include "util/must.h"

#include <check.h>

enum {
    MOST_RANKS = 9,
    ACTIONS = 900,
    MOST_PENDING = 12,
    START = 1000,
    WORLD = 1,
    HALF = 2,
    LARGE = 1 << 16
};

enum {
    INIT = 1,
    FINALIZE,
    SEND,
    RECV,
    WAIT,
    TEST,
    COLLECTIVE,
    WINDOW,
    WORK
};

static const char *const names[] = {
    [INIT] = "MPI_Init", [FINALIZE] = "MPI_Finalize",  [SEND] = "MPI_Send",
    [RECV] = "MPI_Recv", [WAIT] = "MPI_Wait",          [TEST] = "MPI_Test",
    [WORK] = "work",     [COLLECTIVE] = "MPI_Barrier", [WINDOW] = "MPI_Win_lock"};

struct request {
    enum {
        SENDS,
        RECEIVES,
        IS_CANCELLED
    } kind;
    int64_t number, peer, tag, bytes;
    int64_t other_start;
};

struct actor {
    uint32_t rank, stream;
    int64_t time, operations;
    size_t pending_count;
    struct request pending[MOST_PENDING];
};

struct program {
    struct stf_writer *writer;
    uint64_t state;
    unsigned features;
    uint32_t ranks;
    struct actor actors[MOST_RANKS][2];
    struct random_run facts;
};

#define PUT(program, actor, kind, ...)                                                          \
    STF_WRITE((program)->writer, (actor)->rank, (actor)->stream, kind, (uint64_t)(actor)->time, \
              NULL, __VA_ARGS__)

static int64_t draw(struct program *program, int64_t limit)
{
    program->state = vt_hash_add(program->state, 0);
    return (int64_t)(program->state % (uint64_t)MAX(limit, 1));
}

static bool has(struct program *program, unsigned feature, int64_t one_in)
{
    return program->features & feature && draw(program, one_in) == 0;
}

/* Returns when it was entered. */
static int64_t enter(struct program *program, struct actor *actor, int function)
{
    actor->time += draw(program, 4);
    PUT(program, actor, STF_ENTER, function, 1 + draw(program, 3));
    return actor->time;
}

static void leave(struct program *program, struct actor *actor, int64_t not_before)
{
    if (has(program, RANDOM_EVERYTHING, 40)) {
        PUT(program, actor, STF_OVERHEAD, 0, 5);
        actor->time += 5;
    }
    actor->time = MAX(actor->time, not_before) + draw(program, 3);
    PUT(program, actor, STF_LEAVE, 0);
}

static void note_wait(struct program *program, enum wait_kind kind, int64_t entered,
                      const struct actor *actor, int64_t cause)
{
    if (cause > entered && cause <= actor->time)
        program->facts.waited[kind] += cause - entered;
}

static void complete(struct program *program, struct actor *actor, size_t index)
{
    struct request request = actor->pending[index];
    actor->pending[index] = actor->pending[--actor->pending_count];
    bool polls = request.kind == RECEIVES && request.other_start > actor->time &&
                 has(program, RANDOM_EVERYTHING, 3);
    if (polls) {
        int64_t span = request.other_start - actor->time;
        PUT(program, actor, STF_POLLS, TEST, 1, 7, (span + 1) / 2, span);
        actor->time += span;
    }
    int64_t entered = enter(program, actor, polls ? TEST : WAIT);
    int64_t back = actor->operations + 1 - request.number;
    if (request.kind == RECEIVES)
        PUT(program, actor, STF_RECV, 0, back, WORLD, request.peer, request.tag, request.bytes);
    else
        PUT(program, actor, STF_DONE, 0, back,
            request.kind == SENDS ? STF_COMPLETED : STF_CANCELLED);
    bool needs_other = request.kind == RECEIVES || request.bytes >= LARGE;
    leave(program, actor, needs_other ? request.other_start : 0);
    note_wait(program, request.kind == SENDS ? LATE_RECEIVER : LATE_SENDER, entered, actor,
              request.other_start);
}

static void make_room(struct program *program, struct actor *actor)
{
    if (actor->pending_count == MOST_PENDING)
        complete(program, actor, (size_t)draw(program, MOST_PENDING));
}

/* Each thread has tags of its own, or else the trace would not tell which message went where. */
static void exchange(struct program *program, struct actor *from, struct actor *to)
{
    bool shares_tags = program->features & RANDOM_EVERYTHING;
    int64_t tag = draw(program, 3) + (shares_tags ? 0 : 4 * from->stream + 16 * to->stream);
    int64_t bytes = draw(program, 4) == 0 ? LARGE : draw(program, 100);
    bool send_blocks = draw(program, 2);
    bool receive_blocks = draw(program, 2);
    make_room(program, from);
    make_room(program, to);
    int64_t sent = enter(program, from, SEND);
    PUT(program, from, STF_SEND, WORLD, to->rank, tag, bytes, send_blocks ? 0 : STF_NONBLOCKING);
    if (has(program, RANDOM_EVERYTHING, 8)) {
        enter(program, to, TEST);
        PUT(program, to, STF_PROBE, WORLD, STF_ANY, tag);
        leave(program, to, sent);
    }
    int64_t posted = enter(program, to, RECV);
    PUT(program, to, STF_POST, WORLD, draw(program, 3) ? (int64_t)from->rank : STF_ANY,
        draw(program, 3) ? tag : STF_ANY, receive_blocks ? 0 : STF_NONBLOCKING);
    struct request send = {SENDS, ++from->operations, to->rank, tag, bytes, posted};
    struct request receive = {RECEIVES, ++to->operations, from->rank, tag, bytes, sent};
    if (receive_blocks)
        PUT(program, to, STF_RECV, 0, 1, WORLD, from->rank, tag, bytes);
    leave(program, from, send_blocks && bytes >= LARGE ? posted : 0);
    leave(program, to, receive_blocks ? sent : 0);
    if (send_blocks)
        note_wait(program, LATE_RECEIVER, sent, from, posted);
    else
        from->pending[from->pending_count++] = send;
    if (receive_blocks)
        note_wait(program, LATE_SENDER, posted, to, sent);
    else
        to->pending[to->pending_count++] = receive;
    program->facts.messages++;
    program->facts.bytes += bytes;
}

static void post_in_vain(struct program *program, struct actor *actor)
{
    make_room(program, actor);
    enter(program, actor, RECV);
    PUT(program, actor, STF_POST, WORLD, draw(program, program->ranks), 20 + draw(program, 3),
        STF_NONBLOCKING);
    leave(program, actor, 0);
    actor->pending[actor->pending_count++] =
        (struct request){.kind = IS_CANCELLED, .number = ++actor->operations};
}

static void gather(struct program *program)
{
    static const struct {
        enum stf_pattern pattern;
        enum wait_kind kind;
    } all[] = {{STF_BARRIER, WAIT_AT_BARRIER}, {STF_ALLREDUCE, WAIT_AT_NXN},
               {STF_BCAST, LATE_BROADCAST},    {STF_REDUCE, EARLY_REDUCE},
               {STF_SCAN, EARLY_SCAN},         {STF_ALLTOALLV, WAIT_AT_NXN}};
    size_t which = (size_t)draw(program, VT_COUNT_OF(all));
    enum stf_pattern pattern = all[which].pattern;
    uint32_t stride = 1 + (uint32_t)draw(program, 2);
    uint32_t first = (uint32_t)draw(program, stride);
    uint32_t size = (program->ranks - first + stride - 1) / stride;
    int64_t root = pattern == STF_BCAST || pattern == STF_REDUCE ? draw(program, size) : STF_NONE;
    int64_t starts[MOST_RANKS];
    for (uint32_t i = 0; i < size; i++) {
        struct actor *actor = program->actors[first + i * stride];
        starts[i] = enter(program, actor, COLLECTIVE);
        PUT(program, actor, STF_COLLECTIVE, stride == 1 ? WORLD : HALF, pattern, COLLECTIVE, root,
            8, 8, 0, 0);
        actor->operations++;
    }
    for (uint32_t i = 0; i < size; i++) {
        struct actor *actor = program->actors[first + i * stride];
        int64_t needed = 0;
        for (uint32_t j = 0; j < size; j++) {
            bool needs = pattern == STF_BCAST       ? j == root
                         : pattern == STF_REDUCE    ? i == root
                         : pattern == STF_SCAN      ? j < i
                         : pattern == STF_ALLTOALLV ? j == (i + 1) % size
                                                    : true;
            needed = needs ? MAX(needed, starts[j]) : needed;
        }
        leave(program, actor, needed);
        for (uint32_t j = 0; pattern == STF_ALLTOALLV && j < size; j++)
            needed = starts[j] <= actor->time ? MAX(needed, starts[j]) : needed;
        note_wait(program, all[which].kind, starts[i], actor, needed);
    }
}

static int64_t synchronise(struct program *program, struct actor *actor, enum stf_rma_sync type,
                           int64_t target, int64_t not_before)
{
    int64_t entered = enter(program, actor, WINDOW);
    PUT(program, actor, STF_RMA_SYNC, 1, type, target);
    leave(program, actor, not_before);
    return entered;
}

static void use_window(struct program *program, struct actor *a, struct actor *b)
{
    if (draw(program, 2)) {
        synchronise(program, a, STF_WIN_LOCK, 0, 0);
        a->time += draw(program, 30);
        synchronise(program, b, STF_WIN_LOCK, 0, synchronise(program, a, STF_WIN_UNLOCK, 0, 0));
        synchronise(program, b, STF_WIN_UNLOCK, 0, 0);
    } else {
        synchronise(program, a, STF_WIN_START, b->rank,
                    synchronise(program, b, STF_WIN_POST, a->rank, 0));
        synchronise(program, b, STF_WIN_WAIT, STF_ANY,
                    synchronise(program, a, STF_WIN_COMPLETE, STF_ANY, 0));
    }
}

static void talk_nonsense(struct program *program, struct actor *actor)
{
    static const enum stf_kind kinds[] = {
        STF_SEND,    STF_POST,       STF_RECV, STF_DONE,   STF_PROBE, STF_RMA_SYNC,
        STF_SKIPPED, STF_COLLECTIVE, STF_RMA,  STF_LOGGED, STF_LEAVE, STF_COLLECTIVE_NUMBER};
    enum stf_kind kind = kinds[draw(program, VT_COUNT_OF(kinds))];
    int64_t fields[STF_MAX_KEYS + STF_MAX_VALUES] = {draw(program, 3)};
    for (size_t i = 1; i < VT_COUNT_OF(fields); i++)
        fields[i] = draw(program, 5) - 1;
    if (kind == STF_LOGGED)
        fields[1] = STF_SEND + draw(program, 2);
    enter(program, actor, RECV);
    stf_writer_put(program->writer, actor->rank, actor->stream, kind, (uint64_t)actor->time, fields,
                   NULL);
    actor->operations += (stf_layout_of(kind).traits & STF_OPERATION) != 0;
    leave(program, actor, 0);
}

static void act(struct program *program)
{
    uint32_t rank = (uint32_t)draw(program, program->ranks);
    uint32_t other = (rank + 1 + (uint32_t)draw(program, program->ranks - 1)) % program->ranks;
    struct actor *a = &program->actors[rank][rank % 3 == 1 && draw(program, 2)];
    struct actor *b = &program->actors[other][other % 3 == 1 && draw(program, 2)];
    int64_t choice = draw(program, 40);
    if (has(program, RANDOM_NONSENSE, 8)) {
        talk_nonsense(program, a);
    } else if (has(program, RANDOM_LOSS, 150)) {
        a->operations += draw(program, 2);
        stf_writer_skip(program->writer, a->rank, a->stream, (uint64_t)a->operations);
    } else if (has(program, RANDOM_REST, 5)) {
        while (a->pending_count > 0)
            complete(program, a, 0);
    } else if (has(program, RANDOM_EVERYTHING, 12)) {
        use_window(program, a, b);
    } else if (choice < 16) {
        exchange(program, a, b);
    } else if (choice < 28 && a->pending_count > 0) {
        complete(program, a, a->pending_count - 1);
    } else if (choice < 32) {
        gather(program);
    } else if (choice == 32) {
        post_in_vain(program, a);
    } else {
        enter(program, a, WORK);
        leave(program, a, a->time + draw(program, 60));
    }
}

static void define(struct program *program, uint32_t rank)
{
    struct stf_writer *writer = program->writer;
    bool is_far = program->features & RANDOM_SKEW && rank % 2 == 1;
    STF_WRITE(writer, rank, 0, STF_PROCESS, 0, is_far ? "far" : "near", 100 + rank, program->ranks,
              1 + is_far);
    for (int64_t ticks = 0; ticks <= START; ticks += START)
        STF_WRITE(writer, rank, 0, STF_CLOCK, 0, NULL, ticks, ticks, ticks + (is_far ? 25 : 0));
    STF_WRITE(writer, rank, 0, STF_STRING, 0, "MPI", 1);
    STF_WRITE(writer, rank, 0, STF_STRING, 0, rank == 2 ? "other.c" : "app.c", 2);
    for (int function = INIT; function <= WORK; function++)
        STF_WRITE(writer, rank, 0, STF_FUNCTION, 0, names[function], function, function != WORK);
    for (int site = 1; site <= 3; site++)
        STF_WRITE(writer, rank, 0, STF_SITE, 0, NULL, site, site - 1, 0, 2, 10 * site + rank / 4);
    STF_WRITE(writer, rank, 0, STF_COMM, 0, "world", WORLD, 7, rank, program->ranks);
    STF_WRITE(writer, rank, 0, STF_COMM, 0, "half", HALF, 8 + rank % 2, rank / 2,
              (program->ranks + 1 - rank % 2) / 2);
    STF_WRITE(writer, rank, 0, STF_WINDOW, 0, NULL, 1, 10, WORLD);
}

static void end(struct program *program, uint32_t rank)
{
    struct actor *actors = program->actors[rank];
    bool dies = program->features & RANDOM_DEATH;
    for (int thread = 0; thread < 2 && !dies; thread++) {
        while (actors[thread].pending_count > 0)
            complete(program, &actors[thread], 0);
    }
    int64_t choice = draw(program, 3);
    if (!dies) {
        actors->time = MAX(actors[0].time, actors[1].time);
        enter(program, actors, FINALIZE);
        leave(program, actors, 0);
    } else if (choice == 0) {
        enter(program, actors, RECV);
        PUT(program, actors, STF_POST, WORLD, draw(program, program->ranks), 99, 0);
    } else if (choice == 1) {
        enter(program, actors, COLLECTIVE);
        PUT(program, actors, STF_COLLECTIVE, WORLD, STF_BARRIER, COLLECTIVE, STF_NONE);
    }
    STF_WRITE(program->writer, rank, 0, STF_END, 0, NULL,
              dies ? STF_END_SIGNALLED : STF_END_FINALIZED, dies ? 15 : 0,
              MAX(actors[0].time, actors[1].time) + (dies ? 500 : 0));
}

struct random_run random_run_write(const char *path, uint64_t seed, unsigned features)
{
    struct program program = {.state = seed, .features = features};
    program.ranks = 3 + (uint32_t)draw(&program, MOST_RANKS - 2);
    program.writer = stf_writer_open(path, program.ranks, STF_CODEC_NONE);
    ck_assert_ptr_nonnull(program.writer);
    for (uint32_t rank = 0; rank < program.ranks; rank++) {
        define(&program, rank);
        for (uint32_t thread = 0; thread < 2; thread++)
            program.actors[rank][thread] = (struct actor){rank, thread + 1, .time = START + 20};
        program.actors[rank]->time = START;
        enter(&program, program.actors[rank], INIT);
        leave(&program, program.actors[rank], START + 10);
    }
    for (int i = 0; i < ACTIONS; i++)
        act(&program);
    for (uint32_t rank = 0; rank < program.ranks; rank++)
        end(&program, rank);
    ck_assert(stf_writer_close(program.writer));
    return program.facts;
}
