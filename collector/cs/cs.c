#include "collector/api/cs.h"

#include "collector/api/api.h"
#include "collector/core/collector.h"
#include "collector/core/failure/signals.h"
#include "collector/core/failure/stop.h"
#include "collector/core/monitor.h"
#include "collector/core/timesync.h"
#include "collector/cs/connect.h"
#include "config/config.h"
#include "stf/archive.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/own_stack.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static enum {
    UNSTARTED,
    RUNNING,
    ENDED,
    FORKED /* from a process that had started */
} stage;

/* What VT_clientinit() or VT_serverinit() said. */
static struct {
    pid_t process;
    struct cs_identity identity;
    char name[256];
    struct cs_contact *contacts; /* to call at: the clients, the server or the parent; or NULL */
    int client_count;
} intent;

static char own_contact[CS_CONTACT_SIZE];
static struct cs_assignment place;
static int parent_comm = VT_COMM_INVALID;

static int begin(void)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    return saved_errno;
}

static int end(int result, int saved_errno)
{
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return result;
}

static void forget_intent(void)
{
    cs_listener_close();
    free(intent.contacts);
    memset(&intent, 0, sizeof intent);
}

static int refuse_restart(void)
{
    if (stage == FORKED)
        vt_log_warn("a process that was forked after VT_initialize must exec before it can trace");
    return VT_ERR_BADREQUEST;
}

static int declare(struct cs_identity identity, const char *name, const char **texts, int count)
{
    if (stage != UNSTARTED || intent.process == getpid())
        return refuse_restart();
    forget_intent(); /* of the process that forked this one */
    if (texts != NULL && (intent.contacts = calloc(count + 1U, sizeof *intent.contacts)) == NULL)
        return VT_ERR_NOMEMORY;
    for (int i = 0; texts != NULL && i < count; i++) {
        if (!cs_contact_parse(texts[i], &intent.contacts[i])) {
            vt_log_warn("contact string %d is not one that VT_clientinit or VT_serverinit gave",
                        i + 1);
            forget_intent();
            return VT_ERR_BADARG;
        }
    }
    if (!cs_listener_open(identity, own_contact)) {
        const char *address = vt_config()->contact_address;
        vt_log_warn("cannot listen on %s: %s", address ? address : "a port", strerror(errno));
        forget_intent();
        return VT_ERR_COMM;
    }
    intent.process = getpid();
    intent.identity = identity;
    snprintf(intent.name, sizeof intent.name, "%s", name ? name : "");
    return VT_OK;
}

int cs_become_client(int number, const char *name, const char **contact)
{
    if (contact == NULL || number < 0)
        return VT_ERR_BADARG;
    bool to_server = *contact != NULL && **contact == 'S';
    const char *upward = to_server ? *contact + 1 : *contact;
    struct cs_identity identity = {upward == NULL || to_server ? CS_CLIENT : CS_CHILD, number};
    int saved_errno = begin();
    int result = declare(identity, name, upward ? &upward : NULL, 1);
    if (result == VT_OK)
        *contact = own_contact;
    return end(result, saved_errno);
}

int cs_become_server(const char *name, int count, const char **contacts, const char **contact)
{
    if (count < 0 || count >= STF_MAX_RANKS || (contacts == NULL && contact == NULL && count > 0))
        return VT_ERR_BADARG;
    int saved_errno = begin();
    int result = declare((struct cs_identity){CS_SERVER, 0}, name, contacts, count);
    if (result == VT_OK)
        intent.client_count = count;
    if (result == VT_OK && contact != NULL)
        *contact = own_contact;
    return end(result, saved_errno);
}

/* Gives `peers` the ranks from `first` on. */
static bool adopt(const struct cs_peer *peers, int count, int first, bool as_family)
{
    struct cs_assignment assignment = place;
    assignment.world_size = first + count;
    assignment.family_size = as_family ? 1 + count : 0;
    bool all = true;
    for (int i = 0; i < count; i++) {
        assignment.rank = first + i;
        assignment.family_rank = as_family ? 1 + i : 0;
        bool is_served = cs_tree_adopt(peers[i].link, &assignment);
        if (!is_served)
            vt_log_warn("cannot serve process %d: %s", assignment.rank, strerror(errno));
        all &= is_served;
    }
    return all;
}

static bool join_as_server(void)
{
    int count = intent.client_count;
    struct cs_peer *peers = calloc(count + 1U, sizeof *peers);
    bool connected = peers != NULL && cs_connect_clients(intent.contacts, count, peers);
    if (connected) {
        place = (struct cs_assignment){.root_clock = vt_timer_identity(), .world_size = 1 + count};
        vt_log_set_rank(0);
        vt_config_report();
        vt_timer_report();
        vt_plan_for_all(&place.plan, place.world_size, false);
        cs_tree_join(-1, &place);
        adopt(peers, count, 1, false);
    }
    free(peers);
    return connected;
}

static bool join_below(void)
{
    int link = cs_connect_upward(intent.contacts, intent.identity, &place);
    if (link < 0)
        return false;
    vt_log_set_rank(place.rank);
    cs_tree_join(link, &place);
    return true;
}

static bool synchronize(void)
{
    int saved_errno = errno;
    cs_tree_synchronize();
    errno = saved_errno;
    return true;
}

static void note_signal(const siginfo_t *info)
{
    vt_collector_note_signal(info->si_signo);
}

static void after_fork_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    stage = FORKED;
    cs_listener_close();
    cs_tree_abandon();
}

static void open_trace(void)
{
    const struct vt_process process = {.rank = place.rank,
                                       .world_size = place.world_size,
                                       .is_first_on_node = place.rank == 0 ||
                                                           place.root_clock != vt_timer_identity(),
                                       .reports_counter_faults = place.rank == 0};
    vt_collector_open(&place.plan, (struct vt_node_position){place.rank, place.rank, getpid()},
                      &process);
    if (place.plan.path[0] == '\0')
        return;
    vt_timesync_provide(synchronize);
    cs_tree_synchronize();
    if (vt_config()->sync_period > 0)
        vt_monitor_add(cs_tree_synchronize, vt_config()->sync_period);
    vt_stop_watch_file(&place.plan, place.rank, place.world_size);
    if (vt_config_is_set("HANDLE-SIGNALS"))
        vt_signals_catch(note_signal);
    vt_monitor_start();
}

/* A family is known by the rank of its first child. */
static int define_family(int first_child, int own_rank, int size)
{
    char name[32];
    snprintf(name, sizeof name, "VT_attach_#%d", first_child);
    return vt_api_add_comm(name, vt_hash_text(0, name), own_rank, size);
}

static int start(void)
{
    vt_collector_start();
    bool is_below = intent.identity.role == CS_CLIENT || intent.identity.role == CS_CHILD;
    if (is_below ? !join_below() : !join_as_server()) {
        forget_intent();
        return VT_ERR_COMM;
    }
    stage = RUNNING;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    open_trace();
    if (place.family_size > 0)
        parent_comm =
            define_family(place.rank + 1 - place.family_rank, place.family_rank, place.family_size);
    return VT_OK;
}

static void start_into(void *result)
{
    *(int *)result = start();
}

int cs_initialize(int *argc, char ***argv)
{
    int saved_errno = begin();
    if (stage != UNSTARTED)
        return end(stage == RUNNING ? VT_OK : refuse_restart(), saved_errno);
    if (vt_config_has_arguments() && argc != NULL && argv != NULL && *argv != NULL)
        vt_config_remove_arguments(argc, *argv);
    int result;
    vt_on_own_stack(start_into, &result);
    cs_set_cancelled(false);
    if (end(result, saved_errno) != VT_OK)
        return result;
    vt_api_start(place.rank, place.world_size); /* runs plug-ins, which may call the API */
    vt_api_register_thread(intent.name[0] ? intent.name : NULL, false, -1);
    errno = saved_errno;
    return VT_OK;
}

int cs_finalize(void)
{
    vt_api_run_finalize_callback();
    int saved_errno = begin();
    if (stage != RUNNING)
        return end(stage == UNSTARTED ? VT_ERR_NOTINITIALIZED : VT_OK, saved_errno);
    stage = ENDED;
    cs_listener_close();
    vt_api_flush();
    bool all_left = cs_tree_leave();
    cs_set_cancelled(false);
    vt_api_stop();
    vt_monitor_stop();
    vt_stop_withdraw();
    vt_collector_end(STF_END_FINALIZED, 0);
    return end(!all_left                    ? VT_ERR_COMM
               : place.plan.path[0] == '\0' ? VT_ERR_BADFILE
                                            : VT_OK,
               saved_errno);
}

static int attach(int count, struct cs_peer *peers, int *family)
{
    if (!cs_connect_children(count, peers))
        return VT_ERR_COMM;
    int first;
    if (!cs_tree_grow(count, &first)) {
        vt_log_warn("cannot get ranks for %d children: %s", count, strerror(errno));
        for (int i = 0; i < count; i++)
            cs_close(&peers[i].link);
        return VT_ERR_COMM;
    }
    *family = define_family(first, 0, 1 + count);
    bool served = adopt(peers, count, first, true);
    return *family == VT_COMM_INVALID ? VT_ERR_NOMEMORY : served ? VT_OK : VT_ERR_COMM;
}

int cs_attach(int root, int comm, int count, int *family)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (comm == VT_COMM_WORLD && place.world_size > 1)
        return VT_ERR_NOTIMPLEMENTED;
    if (comm != VT_COMM_WORLD && comm != VT_COMM_SELF)
        return VT_ERR_COMM;
    if ((root != 0 && root != place.rank) || count < 1 || count >= STF_MAX_RANKS || family == NULL)
        return VT_ERR_BADARG;
    *family = VT_COMM_INVALID;
    int saved_errno = begin();
    struct cs_peer *peers = calloc((size_t)count, sizeof *peers);
    int result = !cs_listener_is_open() ? VT_ERR_BADREQUEST
                 : peers == NULL        ? VT_ERR_NOMEMORY
                                        : attach(count, peers, family);
    free(peers);
    cs_set_cancelled(false);
    return end(result, saved_errno);
}

int cs_get_parent(int *family)
{
    *family = parent_comm;
    return vt_api_is_running() ? VT_OK : VT_ERR_NOTINITIALIZED;
}

int cs_abort(void)
{
    cs_set_cancelled(true);
    return VT_OK;
}
