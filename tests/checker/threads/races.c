/* Pairs of deeds that race unless something orders them: races LEVEL ORDER,... KIND...
 * Kinds that begin with ok_ are legal in no order too. */
#include "pairs.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE

enum {
    LENGTH = 64
};

static int rank, row[LENGTH], other_row[LENGTH], *memory;
static const int source[LENGTH] = {1, 2, 3};
static volatile int sink;
static MPI_Comm comm;
static MPI_Datatype type;
static MPI_Group groups[2];
static MPI_Request request, sends[2];
static MPI_Win win;

static struct kind {
    const char *name;
    void (*before)(void), (*first)(void), (*second)(void), (*after)(void);
    const struct kind *next;
} const *kinds;

#define DEED(name, ...)                              \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        __VA_ARGS__;                                 \
        __asm__ volatile("" ::: "memory");           \
    }

#define KIND(name, before, first, second, after)                                \
    DEED(name##_before, before)                                                 \
    DEED(name##_first, first)                                                   \
    DEED(name##_second, second)                                                 \
    DEED(name##_after, after)                                                   \
    __attribute__((constructor)) static void enter_##name(void)                 \
    {                                                                           \
        static struct kind entry = {#name,         name##_before, name##_first, \
                                    name##_second, name##_after,  NULL};        \
        entry.next = kinds;                                                     \
        kinds = &entry;                                                         \
    }

#define ON(which, ...) (rank == (which) ? (void)(__VA_ARGS__) : (void)0)

/* Messages of a rank to itself. */
static void offer(int count, int second_tag)
{
    MPI_Isend(source, count, MPI_INT, 0, 0, SELF, &sends[0]);
    MPI_Isend(source, count, MPI_INT, 0, second_tag, SELF, &sends[1]);
}

static void take(int *buffer, int tag)
{
    MPI_Recv(buffer, LENGTH, MPI_INT, 0, tag, SELF, IGNORE);
}

static void probe_and_take(int *buffer, int tag)
{
    MPI_Probe(MPI_ANY_SOURCE, tag, SELF, IGNORE);
    take(buffer, tag);
}

static void match_and_take(int *buffer)
{
    MPI_Message message;
    MPI_Mprobe(0, 0, SELF, &message, IGNORE);
    MPI_Mrecv(buffer, LENGTH, MPI_INT, &message, IGNORE);
}

static void end_offer(void)
{
    MPI_Wait(&sends[0], IGNORE);
    MPI_Wait(&sends[1], IGNORE);
}

static void take_rest(void)
{
    take(other_row, 1);
    end_offer();
}

static void post(void)
{
    offer(LENGTH, 1);
    MPI_Irecv(row, LENGTH, MPI_INT, 0, 0, SELF, &request);
}

/* Rank 0's message to itself comes too late for its receive from any source. */
static void take_in_order(void)
{
    if (rank == 1) {
        MPI_Ssend(source, 1, MPI_INT, 0, 0, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
        return;
    }
    MPI_Irecv(row, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Recv(NULL, 0, MPI_INT, 1, 1, WORLD, IGNORE);
    MPI_Isend(source, 2, MPI_INT, 0, 0, WORLD, &sends[0]);
    MPI_Wait(&request, IGNORE);
    MPI_Recv(row, 2, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Wait(&sends[0], IGNORE);
}

static void sum_row(void)
{
    MPI_Scan(row, other_row, LENGTH, MPI_INT, MPI_SUM, SELF);
}

static void use_type(void)
{
    MPI_Sendrecv(source, 1, type, 0, 0, row, 1, type, 0, 0, SELF, IGNORE);
}

static void make_type(void)
{
    MPI_Type_vector(LENGTH / 2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
}

static void store(int *place)
{
    *(volatile int *)place = 77 + sink++; /* the store */
}

static void load(const int *place)
{
    sink += *(const volatile int *)place; /* the load */
}

/* What GCC and Clang make of `flag ? *place : 0` and `flag && *place > 3`, while the flag is 0. */
static void load_in_vain(const int *place)
{
#ifdef __x86_64__
    __asm__ volatile("xor %%eax, %%eax; cmovne %0, %%eax; .nops 16" ::"m"(place[0]) : "eax", "cc");
    __asm__ volatile(
        "mov %0, %%ecx; xor %%eax, %%eax; cmovne %%ecx, %%eax; .nops 16" ::"m"(place[LENGTH - 1])
        : "eax", "ecx", "cc");
    __asm__ volatile("xor %%eax, %%eax; cmpl $4, %0; setge %%cl; and %%al, %%cl" ::"m"(
                         place[2 * (LENGTH - 1) / 3])
                     : "eax", "ecx", "cc");
#else
    (void)place;
#endif
}

/* What they make of a loop over the odd elements. */
static void load_odd_items(const int *items)
{
#ifdef __x86_64__
    __asm__ volatile("shufps $0xdd, %0, %%xmm0; unpckhps %1, %%xmm0" ::"m"(items[0]),
                     "m"(items[LENGTH - 4])
                     : "xmm0");
#else
    (void)items;
#endif
}

static void ask_size(void)
{
    int size;
    MPI_Comm_size(comm, &size);
}

static void ask_group_size(void)
{
    int size;
    MPI_Group_size(groups[0], &size);
}

KIND(two_collectives, , MPI_Barrier(SELF), sum_row(), )
KIND(two_calls, , MPI_Barrier(WORLD), sum_row(), )
KIND(two_queries, comm = WORLD, ask_size(), ask_size(), )
KIND(query_and_call, comm = WORLD, ask_size(), sum_row(), )
KIND(call_and_query, comm = WORLD, sum_row(), ask_size(), )
KIND(two_waits, post(), MPI_Wait(&request, IGNORE), MPI_Wait(&request, IGNORE), take_rest())
KIND(freed_comm, MPI_Comm_dup(SELF, &comm), ask_size(), MPI_Comm_free(&comm),
     if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm))
KIND(freed_type, make_type(), use_type(), MPI_Type_free(&type),
     if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type))
KIND(two_probes, offer(1, 0), probe_and_take(row, 0), probe_and_take(other_row, 0), end_offer())
KIND(probe_and_receive, offer(1, 0), take(row, 0), probe_and_take(other_row, 0), end_offer())
KIND(ok_other_tags, offer(1, 1), probe_and_take(row, 0), probe_and_take(other_row, 1), end_offer())
KIND(ok_matched_probes, offer(1, 0), match_and_take(row), match_and_take(other_row), end_offer())
KIND(ok_two_references, MPI_Comm_group(WORLD, &groups[0]);
     MPI_Comm_group(WORLD, &groups[1]), ask_group_size(), MPI_Group_free(&groups[1]),
     MPI_Group_free(&groups[0]))
KIND(ok_after_a_match, , take_in_order(), , )
KIND(ok_cancelled_wait, MPI_Irecv(row, 1, MPI_INT, 0, 0, SELF, &request);
     sends[0] = request, MPI_Wait(&request, IGNORE), MPI_Cancel(&sends[0]), )

KIND(sent_and_stored, , sum_row(), store(&row[LENGTH - 1]), )
KIND(sent_and_stored_inside, , sum_row(), store(&row[5]), )
KIND(received_and_loaded, offer(LENGTH, 1), take(row, 0), load(&row[0]), take_rest())
KIND(received_and_stored, offer(LENGTH, 1), take(row, 0), store(&row[9]), take_rest())
KIND(received_and_sent, offer(LENGTH, 1), take(row, 0), sum_row(), take_rest())
KIND(awaited_and_loaded, post(), MPI_Wait(&request, IGNORE), load(&row[0]), take_rest())
KIND(started_and_stored, MPI_Send_init(row, LENGTH, MPI_INT, 0, 0, SELF, &request),
     MPI_Start(&request);
     take(other_row, 0); MPI_Wait(&request, IGNORE), store(&row[0]), MPI_Request_free(&request))
KIND(ok_loaded_in_vain, offer(LENGTH, 1), take(row, 0), load_in_vain(&row[0]), take_rest())
KIND(ok_sent_and_loaded, , sum_row(), load(&row[0]); load(&row[LENGTH - 1]), )
KIND(ok_beyond_the_message, offer(2, 1), take(row, 0), store(&row[LENGTH - 1]), take_rest())
KIND(ok_between_the_items, make_type(), use_type(), store(&row[1]); load_odd_items(row);
     load(&row[LENGTH - 1]), MPI_Type_free(&type))

static void expose(void)
{
    MPI_Win_allocate(sizeof row, sizeof *memory, MPI_INFO_NULL, WORLD, &memory, &win);
}

static void lock_all(void)
{
    expose();
    MPI_Win_lock_all(0, win);
}

static void unlock_all(void)
{
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void fence(void)
{
    MPI_Win_fence(0, win);
}

/* Each is a macro so that each kind has lines of its own. */
#define PUT MPI_Put(&source[1], 1, MPI_INT, 0, 1, 1, MPI_INT, win)
#define GET MPI_Get(row, 1, MPI_INT, 0, 1, 1, MPI_INT, win)
#define FLUSH MPI_Win_flush(0, win)
#define TELL MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD)
#define HEAR MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, IGNORE)

KIND(put_and_told, lock_all(), ON(1, PUT, FLUSH), ON(1, TELL), ON(0, HEAR, GET); unlock_all())
KIND(heard_and_got, lock_all(); ON(1, PUT, FLUSH, TELL), ON(0, HEAR), ON(0, GET), unlock_all())
KIND(put_and_unlocked, lock_all(), ON(1, PUT), sink = MPI_Win_unlock_all(win),
     if (sink != MPI_SUCCESS) MPI_Win_unlock_all(win);
     MPI_Win_free(&win))
KIND(fenced_and_loaded, expose(); fence();
     ON(1, PUT), fence(), ON(0, load(&memory[1])), MPI_Win_free(&win))
KIND(fenced_and_stored, expose(); fence();
     ON(1, GET), fence(), ON(0, store(&memory[1])), MPI_Win_free(&win))
KIND(fetched_and_loaded, expose(); fence(); GET, fence(), load(&row[0]), MPI_Win_free(&win))
KIND(cleared_too_late, expose(), fence(), ON(0, store(&memory[1])), ON(1, PUT); fence();
     MPI_Win_free(&win))
KIND(ok_told_by_a_probe, lock_all(), ON(1, PUT, FLUSH, TELL),
     ON(0, MPI_Probe(1, 0, WORLD, IGNORE), GET, FLUSH), ON(0, HEAR);
     unlock_all())
KIND(ok_next_element, expose(); fence(); ON(1, PUT), fence(), store(&memory[0]);
     load(&memory[2]), MPI_Win_free(&win))

static void forbid_watchpoints(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0)
        abort();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } orders[] = {{"nothing", by_nothing}, {"barrier", by_barrier}, {"mutex", by_mutex},
                  {"join", by_join},       {"task", by_task},       {"flag", by_flag}};
    if (getenv("NO_WATCHPOINTS"))
        forbid_watchpoints();
    int level = *argv[1] == 'f'   ? MPI_THREAD_FUNNELED
                : *argv[1] == 's' ? MPI_THREAD_SERIALIZED
                                  : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(NULL, NULL, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    for (int i = 3; i < argc; i++) {
        const struct kind *kind = kinds;
        while (strcmp(kind->name, argv[i]) != 0)
            kind = kind->next;
        first = kind->first;
        second = kind->second;
        for (size_t k = 0; k < sizeof orders / sizeof *orders; k++) {
            if (!strstr(argv[2], orders[k].name))
                continue;
            kind->before();
            orders[k].run();
            kind->after();
        }
    }
    MPI_Finalize();
    puts("finished");
    return 0;
}
