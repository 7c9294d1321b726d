#include "collector/cs/tree.h"

#include "collector/core/files/index_file.h"
#include "collector/core/monitor.h"
#include "collector/core/timesync.h"
#include "collector/cs/link.h"
#include "config/config.h"
#include "stf/archive.h"
#include "util/array.h"
#include "util/descriptors.h"
#include "util/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum question {
    ASK_READY, /* for questions about the time */
    ASK_TIME,
    ASK_RANKS,
    ASK_NOTHING_MORE /* has no answer */
};

struct request {
    int32_t question, count;
};

struct branch {
    int link, rank;
};

static struct cs_assignment own;

static struct {
    pthread_mutex_t lock;
    int link;
    _Atomic int64_t offset; /* the server's clock minus ours */
    int rank_count;         /* in the server */
} up = {.lock = PTHREAD_MUTEX_INITIALIZER, .link = -1};

static struct {
    pthread_mutex_t lock;
    VT_ARRAY(struct branch) branches;
    size_t open_count, lost_count;
    int poller;
    int emptied; /* an event counter, raised whenever `open_count` falls to 0 */
} down = {.lock = PTHREAD_MUTEX_INITIALIZER, .poller = -1, .emptied = -1};

void cs_tree_join(int link, const struct cs_assignment *assignment)
{
    own = *assignment;
    up.link = link;
    up.rank_count = assignment->world_size;
}

/* Hold up.lock. */
static bool ask(struct request request, int64_t *answer)
{
    if (up.link < 0)
        return false;
    if (cs_send(up.link, &request, sizeof request) &&
        (answer == NULL || cs_receive(up.link, answer, sizeof *answer, CS_BRIEFLY)))
        return true;
    vt_log_warn("lost the connection to the %s: %s; this process still writes its trace",
                own.family_size > 0 ? "parent" : "server", strerror(errno));
    cs_close(&up.link);
    return false;
}

static bool ask_time(void *unused, bool is_last, int64_t *answer)
{
    (void)unused, (void)is_last;
    return ask((struct request){.question = ASK_TIME}, answer);
}

static bool has_clock_of_server(void)
{
    return own.root_clock == vt_timer_identity();
}

void cs_tree_synchronize(void)
{
    const struct vt_config *config = vt_config();
    if (has_clock_of_server() || config->synced_cluster)
        return;
    int64_t offset = 0;
    pthread_mutex_lock(&up.lock);
    bool measured = ask((struct request){.question = ASK_READY}, &offset) &&
                    vt_timesync_measure(ask_time, NULL, config->sync_max_messages,
                                        config->sync_max_duration, &offset);
    if (measured)
        up.offset = offset;
    pthread_mutex_unlock(&up.lock);
}

bool cs_tree_grow(int count, int *first)
{
    int64_t answer = -ENOTCONN;
    pthread_mutex_lock(&up.lock);
    if (own.rank != 0) {
        if (!ask((struct request){ASK_RANKS, count}, &answer))
            answer = -ENOTCONN;
    } else if (count < 0 || count > STF_MAX_RANKS - up.rank_count) {
        answer = -ERANGE;
    } else {
        answer = up.rank_count;
        up.rank_count += count;
        vt_index_grow(&own.plan, up.rank_count);
    }
    pthread_mutex_unlock(&up.lock);
    *first = (int)answer;
    errno = (int)MAX(-answer, 0);
    return answer >= 0;
}

static int64_t answer_to(struct request request)
{
    if (request.question == ASK_RANKS) {
        int first;
        cs_tree_grow(request.count, &first);
        return first;
    }
    if (request.question == ASK_READY && has_clock_of_server())
        vt_timesync_record(vt_clock_sample(), 0);
    else if (request.question == ASK_READY)
        cs_tree_synchronize();
    return vt_clock_ns(CLOCK_MONOTONIC) + up.offset;
}

static void cut(size_t index, bool lost)
{
    pthread_mutex_lock(&down.lock);
    struct branch *branch = &down.branches.items[index];
    if (lost)
        vt_log_warn("process %d went away without VT_finalize; the trace has what it recorded",
                    branch->rank);
    epoll_ctl(down.poller, EPOLL_CTL_DEL, branch->link, NULL);
    cs_close(&branch->link);
    down.lost_count += lost;
    if (--down.open_count == 0)
        eventfd_write(down.emptied, 1);
    pthread_mutex_unlock(&down.lock);
}

static void *serve(void *unused)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(down.poller, &event, 1, -1) < 0) {
            if (errno == EINTR)
                continue;
            return unused;
        }
        pthread_mutex_lock(&down.lock);
        int link = down.branches.items[event.data.u64].link;
        pthread_mutex_unlock(&down.lock);
        struct request request;
        bool is_lost = !cs_receive(link, &request, sizeof request, CS_BRIEFLY) ||
                       (request.question != ASK_NOTHING_MORE &&
                        !cs_send(link, &(int64_t){answer_to(request)}, sizeof(int64_t)));
        if (is_lost || request.question == ASK_NOTHING_MORE)
            cut(event.data.u64, is_lost);
    }
}

static bool start_serving(void)
{
    down.poller = vt_descriptor_set_aside(epoll_create1(EPOLL_CLOEXEC));
    down.emptied =
        down.poller < 0 ? -1 : vt_descriptor_set_aside(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    pthread_t thread = 0;
    int error = down.emptied < 0 ? errno : vt_start_own_thread(&thread, serve);
    if (error == 0)
        return pthread_detach(thread) == 0;
    cs_close(&down.poller);
    cs_close(&down.emptied);
    errno = error;
    return false;
}

static bool add_branch(struct branch branch)
{
    if (!VT_ARRAY_RESERVE(&down.branches, down.branches.count + 1))
        return false;
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = down.branches.count};
    if (epoll_ctl(down.poller, EPOLL_CTL_ADD, branch.link, &event) != 0)
        return false;
    down.branches.items[down.branches.count++] = branch;
    down.open_count++;
    return true;
}

bool cs_tree_adopt(int link, const struct cs_assignment *assignment)
{
    cs_send(link, assignment, sizeof *assignment); /* if it is gone, serve() says so */
    pthread_mutex_lock(&down.lock);
    bool is_served = (down.poller >= 0 || start_serving()) &&
                     add_branch((struct branch){link, assignment->rank});
    pthread_mutex_unlock(&down.lock);
    if (!is_served)
        cs_close(&link);
    return is_served;
}

static bool wait_for_branches(void)
{
    for (;;) {
        pthread_mutex_lock(&down.lock);
        bool are_gone = down.open_count == 0;
        bool none_lost = down.lost_count == 0;
        pthread_mutex_unlock(&down.lock);
        if (are_gone)
            return none_lost;
        if (!cs_wait(&(struct pollfd){down.emptied, POLLIN, 0}, 1, CS_UNTIL_CANCELLED) ||
            eventfd_read(down.emptied, &(eventfd_t){0}) != 0)
            return false;
    }
}

bool cs_tree_leave(void)
{
    bool all_left = wait_for_branches();
    cs_tree_synchronize();
    pthread_mutex_lock(&up.lock);
    ask((struct request){.question = ASK_NOTHING_MORE}, NULL);
    cs_close(&up.link);
    pthread_mutex_unlock(&up.lock);
    return all_left;
}

void cs_tree_abandon(void)
{
    cs_close(&up.link);
    /* If the thread that held the lock was moving the array, the links stay open instead. */
    if (pthread_mutex_trylock(&down.lock) != 0)
        return;
    for (size_t i = 0; i < down.branches.count; i++)
        cs_close(&down.branches.items[i].link);
    cs_close(&down.poller);
    cs_close(&down.emptied);
    pthread_mutex_unlock(&down.lock);
}
