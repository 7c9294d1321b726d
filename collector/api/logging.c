/* Communication that the program reports itself. It has communicators of its own, so it can never
 * be matched with MPI's. */
#include "collector/api/names.h"
#include "collector/core/events/control.h"
#include "collector/core/streams/definitions.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    MOST_COMMS = 1 << 16,
    FIRST_COMM_ID = 1 << 30,          /* beyond those of MPI */
    DATA_PIECE = VT_STREAM_MARGIN / 4 /* bytes a record; each takes two digits */
};

#define OPERATION(name, has_root) [VT_OP_##name] = {"VT_OP_" #name, STF_##name, has_root}
static const struct {
    const char *name;
    enum stf_pattern pattern;
    bool has_root;
} operations[] = {
    OPERATION(BARRIER, false),        OPERATION(BCAST, true),       OPERATION(GATHER, true),
    OPERATION(GATHERV, true),         OPERATION(SCATTER, true),     OPERATION(SCATTERV, true),
    OPERATION(ALLGATHER, false),      OPERATION(ALLGATHERV, false), OPERATION(ALLTOALL, false),
    OPERATION(ALLTOALLV, false),      OPERATION(REDUCE, true),      OPERATION(ALLREDUCE, false),
    OPERATION(REDUCE_SCATTER, false), OPERATION(SCAN, false)};

/* The fields of a LOGGED record, with the program's number for the communicator. */
struct part {
    enum stf_kind record;
    int comm, member, peer, tag; /* a collective has its pattern as tag */
    uint32_t function, site;
    bool for_all;
    int sent, received;
    int64_t age_ns;
};

/* By the program's number. Entries never change once `comm_count` includes them. */
static struct {
    int rank, size;
} added[MOST_COMMS];
static int comm_count = VT_COMM_SELF + 1;

int vt_api_add_comm(const char *name, uint64_t identity, int rank, int size)
{
    vt_lock();
    int comm = comm_count < MOST_COMMS ? comm_count : VT_COMM_INVALID;
    if (comm != VT_COMM_INVALID) {
        added[comm].rank = rank;
        added[comm].size = size;
        VT_DEFINE(STF_COMM, name, FIRST_COMM_ID + comm, (int64_t)identity, rank, size, 0, 0);
        __atomic_store_n(&comm_count, comm + 1, __ATOMIC_RELEASE);
    }
    vt_unlock();
    return comm;
}

static int size_of(int comm)
{
    if (comm > VT_COMM_SELF)
        return added[comm].size;
    return comm == VT_COMM_WORLD ? vt_api_process.world_size : 1;
}

static int own_rank(int comm)
{
    return comm == VT_COMM_WORLD ? vt_api_process.rank : added[comm].rank;
}

static bool is_rank(int comm, int rank)
{
    return rank >= 0 && rank < size_of(comm);
}

static int check(int comm, int location, uint32_t *site)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (comm <= VT_COMM_INVALID || comm >= __atomic_load_n(&comm_count, __ATOMIC_ACQUIRE))
        return VT_ERR_COMM;
    return vt_api_site(location, site) ? VT_OK : VT_ERR_BADSCLID;
}

/* NULL if the filters hide VT_API:VT_log, as those of libVTim do. */
static struct vt_thread *recorder(void)
{
    static int shown = -1;
    if (__atomic_load_n(&shown, __ATOMIC_RELAXED) < 0)
        __atomic_store_n(&shown,
                         vt_trace_shows(vt_define_function("VT_API", NULL, STF_LOGGING_FUNCTION)),
                         __ATOMIC_RELAXED);
    return __atomic_load_n(&shown, __ATOMIC_RELAXED) ? vt_thread() : NULL;
}

static uint32_t comm_id(int comm)
{
    static bool defined[VT_COMM_SELF + 1];
    bool world = comm == VT_COMM_WORLD;
    if (comm <= VT_COMM_SELF && !__atomic_load_n(&defined[comm], __ATOMIC_ACQUIRE)) {
        char self[32];
        snprintf(self, sizeof self, "VT_COMM_SELF_#%d", vt_api_process.rank);
        VT_DEFINE(STF_COMM, world ? "VT_COMM_WORLD" : self, FIRST_COMM_ID + comm,
                  world ? STF_LOGGED_WORLD : STF_LOGGED_SELF, own_rank(comm), size_of(comm), 0, 0);
        __atomic_store_n(&defined[comm], true, __ATOMIC_RELEASE);
    }
    return FIRST_COMM_ID + comm;
}

/* Takes any number: it comes from the program. */
static int64_t age_of(double time, double now)
{
    return time > 0 && time < now ? (int64_t)((now - time) * 1e9) : 0;
}

static void record(struct vt_thread *thread, uint64_t ticks, const struct part *part)
{
    VT_RECORD_AT(thread, STF_LOGGED, ticks, comm_id(part->comm), part->record, part->member,
                 part->peer, part->tag, part->function, part->site, part->for_all, part->sent,
                 part->received, part->age_ns);
}

static int record_own(struct part part, const void *caller)
{
    struct vt_thread *thread = recorder();
    if (thread != NULL) {
        part.member = own_rank(part.comm);
        part.site = vt_api_event_site(thread, part.site, caller);
        record(thread, VT_NOW, &part);
    }
    return VT_OK;
}

int vt_api_log_end(bool sends, int peer, int bytes, int tag, int comm, int location,
                   const void *caller)
{
    struct part part = {.record = sends ? STF_SEND : STF_POST, .comm = comm, .peer = peer};
    int error = check(comm, location, &part.site);
    if (error != VT_OK)
        return error;
    if (!is_rank(comm, peer) || bytes < 0 || tag < 0)
        return VT_ERR_BADARG;
    part.tag = tag;
    *(sends ? &part.sent : &part.received) = bytes;
    return record_own(part, caller);
}

int vt_api_log_message(struct vt_api_message message, double sent_at, int send_location,
                       int receive_location, const void *caller)
{
    uint32_t send_site;
    uint32_t receive_site;
    int error = check(message.comm, send_location, &send_site);
    if (error != VT_OK || (error = check(message.comm, receive_location, &receive_site)) != VT_OK)
        return error;
    if (!is_rank(message.comm, message.sender) || !is_rank(message.comm, message.receiver) ||
        message.bytes < 0 || message.tag < 0)
        return VT_ERR_BADARG;
    struct vt_thread *thread = recorder();
    if (thread == NULL)
        return VT_OK;
    receive_site = vt_api_event_site(thread, receive_site, caller);
    uint64_t ticks = vt_clock_ticks();
    record(thread, ticks,
           &(struct part){STF_SEND, message.comm, message.sender, message.receiver, message.tag,
                          .site = send_site, .for_all = true, .sent = message.bytes,
                          .age_ns = age_of(sent_at, vt_clock_seconds())});
    record(thread, ticks,
           &(struct part){STF_POST, message.comm, message.receiver, message.sender, message.tag,
                          .site = receive_site, .for_all = true, .received = message.bytes});
    return VT_OK;
}

static int describe(struct vt_api_collective collective, int location, struct part *part)
{
    static uint32_t functions[VT_COUNT_OF(operations)];
    *part = (struct part){.record = STF_COLLECTIVE, .comm = collective.comm, .peer = STF_NONE};
    int error = check(collective.comm, location, &part->site);
    if (error != VT_OK)
        return error;
    unsigned index = (unsigned)collective.operation;
    if (index >= VT_COUNT_OF(operations) || operations[index].name == NULL ||
        (operations[index].has_root && !is_rank(collective.comm, collective.root)))
        return VT_ERR_BADARG;
    if (operations[index].has_root)
        part->peer = collective.root;
    part->tag = operations[index].pattern;
    part->function = __atomic_load_n(&functions[index], __ATOMIC_RELAXED);
    if (part->function == 0) {
        part->function = vt_define_function("VT_API", NULL, operations[index].name);
        __atomic_store_n(&functions[index], part->function, __ATOMIC_RELAXED);
    }
    return VT_OK;
}

int vt_api_log_part(struct vt_api_collective collective, int sent, int received, int location,
                    const void *caller)
{
    struct part part;
    int error = describe(collective, location, &part);
    if (error != VT_OK)
        return error;
    part.sent = sent;
    part.received = received;
    return sent < 0 || received < 0 ? VT_ERR_BADARG : record_own(part, caller);
}

int vt_api_log_collective(struct vt_api_collective collective, int count, const int *sent,
                          const int *received, const double *started_at, int location,
                          const void *caller)
{
    struct part part;
    int error = describe(collective, location, &part);
    if (error != VT_OK)
        return error;
    if (count != size_of(collective.comm) || !sent || !received || !started_at)
        return VT_ERR_BADARG;
    for (int i = 0; i < count; i++) {
        if (sent[i] < 0 || received[i] < 0)
            return VT_ERR_BADARG;
    }
    struct vt_thread *thread = recorder();
    if (thread == NULL)
        return VT_OK;
    part.site = vt_api_event_site(thread, part.site, caller);
    part.for_all = true;
    uint64_t ticks = vt_clock_ticks();
    double now = vt_clock_seconds();
    for (; part.member < count; part.member++) {
        part.sent = sent[part.member];
        part.received = received[part.member];
        part.age_ns = age_of(started_at[part.member], now);
        record(thread, ticks, &part);
    }
    return VT_OK;
}

/* Goes past the filter, which takes no texts. */
int vt_api_log_data(const void *data, int size, int location, const void *caller)
{
    uint32_t site;
    int error = check(VT_COMM_SELF, location, &site);
    if (error != VT_OK)
        return error;
    if (size < 0 || (size > 0 && data == NULL))
        return VT_ERR_BADARG;
    struct vt_thread *thread = recorder();
    if (thread == NULL || vt_trace_state() != VT_TRACE_RECORDING || !vt_trace_is_in_window())
        return VT_OK;
    site = vt_api_event_site(thread, site, caller);
    struct stf_encoder *encoder = &thread->stream.encoder;
    for (int64_t at = 0; at < size; at += DATA_PIECE) {
        char digits[2 * DATA_PIECE];
        size_t length = 0;
        for (int64_t i = at; i < MIN(size, at + DATA_PIECE); i++) {
            digits[length++] = "0123456789abcdef"[((const uint8_t *)data)[i] >> 4];
            digits[length++] = "0123456789abcdef"[((const uint8_t *)data)[i] & 15];
        }
        vt_reserve(thread);
        stf_encoder_literal(encoder, STF_DATA, (const int64_t[]){site, at}, digits, length);
        stf_encoder_put_values(encoder, STF_DATA, vt_clock_ticks(), NULL);
        stf_encoder_publish(encoder);
    }
    return VT_OK;
}

/* Times in the past are always allowed, so only the pairing is checked. */
int vt_api_bracket_unordered(bool begins)
{
    static VT_THREAD_LOCAL size_t depth;
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (!begins && depth == 0)
        return VT_ERR_BADREQUEST;
    depth = begins ? depth + 1 : depth - 1;
    return VT_OK;
}
