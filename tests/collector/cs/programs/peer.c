/* One process of a run without MPI. The first argument says how it joins:
 *   alone
 *   client NUMBER [CONTACT]   prints its contact string
 *   server COUNT              forks the clients, which call at the server
 *   child NUMBER CONTACT      is started by a process that has CHILDREN=<count> set
 * Pairs of processes pass a token through FIFOs, and log that as a message. */
#include <VT.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MUST(call) expect(call, VT_OK, #call)

static void expect(int result, int wanted, const char *call)
{
    if (result != wanted) {
        printf("%s gave %d\n", call, result);
        exit(3);
    }
}

static int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

/* Past a library that skews the clocks. */
static long long true_ns(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void pass(int sends, int channel, int peer, int comm)
{
    char name[32];
    snprintf(name, sizeof name, "fifo%d", channel);
    mkfifo(name, S_IRUSR | S_IWUSR);
    char token = 0;
    long long before = true_ns();
    if (sends) {
        MUST(VT_log_sendmsg(peer, channel, channel, comm, VT_NOSCL));
        printf("sent %d %lld %lld\n", channel, before, true_ns());
    }
    int fifo = open(name, sends ? O_WRONLY : O_RDONLY);
    expect((int)(sends ? write(fifo, &token, 1) : read(fifo, &token, 1)), 1, name);
    close(fifo);
    if (!sends)
        MUST(VT_log_recvmsg(peer, channel, channel, comm, VT_NOSCL));
}

/* The clients, from 1 to RING, form a ring. */
static void pass_in_ring(int rank)
{
    int size = setting("RING");
    for (int sender = 1; sender <= size; sender++) {
        int receiver = sender % size + 1;
        if (rank == sender || rank == receiver)
            pass(rank == sender, sender, rank == sender ? receiver : sender, VT_COMM_WORLD);
    }
}

/* CHILDREN has a digit for each generation. Child 10 * n is to have rank n in the family. */
static void attach_children(char *program, const char *contact)
{
    char generations[8];
    snprintf(generations, sizeof generations, "%s", getenv("CHILDREN") ? getenv("CHILDREN") : "0");
    int count = generations[0] - '0';
    if (count <= 0)
        return;
    for (int child = count; child > 0; child--) {
        char number[16];
        snprintf(number, sizeof number, "%d", 10 * child);
        setenv("CHILDREN", child == 1 ? generations + 1 : "", 1);
        if (fork() == 0) {
            execl(program, program, "child", number, contact, (char *)NULL);
            _exit(4);
        }
    }
    int family;
    MUST(VT_attach(0, VT_COMM_SELF, count, &family));
    for (int child = 1; child <= count; child++)
        pass(1, getpid() * 10 + child, child, family);
    MUST(VT_log_op(VT_OP_BARRIER, family, 0, 0, 0, VT_NOSCL));
}

static void hear_parent(int number)
{
    int family;
    MUST(VT_get_parent(&family));
    if (family == VT_COMM_INVALID)
        return;
    pass(0, getppid() * 10 + number / 10, 0, family);
    MUST(VT_log_op(VT_OP_BARRIER, family, 0, 0, 0, VT_NOSCL));
}

static void *cancel(void *unused)
{
    usleep(100000);
    VT_abort();
    return unused;
}

static const char *join(const char *way, int number, const char *contact)
{
    static char for_clients[512];
    if (strcmp(way, "server") == 0) {
        MUST(VT_serverinit("the server", number, NULL, &contact));
        snprintf(for_clients, sizeof for_clients, "S%s", contact);
        while (number > 0 && fork() != 0)
            number--;
        if (number == 0)
            return contact;
        contact = for_clients;
    }
    if (strcmp(way, "alone") != 0) {
        MUST(VT_clientinit(number, way, &contact));
        printf("contact %s\n", contact);
    }
    return contact;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    const char *contact = join(argv[1], number, argc > 3 ? argv[3] : NULL);
    if (setting("CANCEL")) {
        pthread_t thread;
        pthread_create(&thread, NULL, cancel, NULL);
        expect(VT_initialize(&argc, &argv), VT_ERR_COMM, "the cancelled VT_initialize");
        pthread_join(thread, NULL);
    }
    errno = EDOM;
    MUST(VT_initialize(&argc, &argv));
    expect(errno, EDOM, "errno");
    int rank;
    int state;
    MUST(VT_getrank(&rank));
    MUST(VT_funcdef("work", VT_NOCLASS, &state));
    MUST(VT_begin(state));
    if (rank > 0 && rank == setting("STOP_RANK") && puts("stopping") >= 0)
        raise(SIGSTOP);
    pass_in_ring(rank);
    hear_parent(number);
    attach_children(argv[0], contact);
    MUST(VT_timesync());
    MUST(VT_end(state));
    if (rank > 0 && rank == setting("KILL_RANK"))
        raise(SIGKILL);
    MUST(VT_finalize());
    for (int status; wait(&status) > 0;)
        expect(status, 0, "a child");
    return 0;
}
