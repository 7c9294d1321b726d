/* Each rank has a ring of slots. A sender takes a turn by counting up `taken`, fills that turn's
 * slot and then stamps it. The owner reads the slots in turn, and tells now and then how far it has
 * got. */
#include "checker/engine/transport/mailbox.h"

#include "checker/engine/job.h"
#include "checker/engine/transport/host.h"
#include "util/clock.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

/* How many seconds a sender waits for an owner that takes nothing. One that is polling only lacks
 * a core. */
#define STALL_IF_AWAY 0.001
#define STALL_IF_POLLING 0.2

enum {
    SLOTS = 128,
    READS_PER_NOTICE = 16,
    CACHE_LINE = 64
};

struct slot {
    _Alignas(CACHE_LINE) _Atomic uint64_t stamp; /* the turn plus 1 */
    struct checker_frame_head head;
    char bytes[CHECKER_FRAME_BYTES];
};

struct checker_mailbox {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t taken;
    _Atomic uint64_t stalled_at; /* `read` plus 1, once a sender has waited in vain */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t read;
    _Alignas(2 * CACHE_LINE) _Atomic int pollers;
    _Atomic int64_t lacking; /* INT64_MAX less the room that is shown */
    _Alignas(2 * CACHE_LINE) struct slot slots[SLOTS];
};

static struct checker_mailbox *boxes, *own;
static uint64_t frames_read, last_turn;
static bool must_confirm;

void checker_mailboxes_open(void)
{
    boxes = checker_host_share((size_t)checker_host.size * sizeof *boxes);
    own = boxes ? &boxes[checker_host.place] : NULL;
}

void checker_mailboxes_close(void)
{
    own = NULL;
}

struct checker_mailbox *checker_mailbox_of(int rank)
{
    int place = own ? checker_host_place_of(rank) : -1;
    return place >= 0 ? &boxes[place] : NULL;
}

void checker_mailbox_attend(int change)
{
    if (own && checker_job.threaded)
        own->pollers += change;
    else if (own)
        atomic_store_explicit(&own->pollers, own->pollers + change, memory_order_relaxed);
}

static VT_COLD bool await_room(struct checker_mailbox *box, uint64_t read)
{
    double since = vt_clock_seconds();
    int pollers = own->pollers;
    own->pollers -= pollers;
    while (box != own && box->read == read && box->stalled_at != read + 1) {
        sched_yield();
        if (vt_clock_seconds() - since > (box->pollers > 0 ? STALL_IF_POLLING : STALL_IF_AWAY))
            box->stalled_at = read + 1;
    }
    own->pollers += pollers;
    return box->read != read;
}

bool checker_mailbox_put(struct checker_mailbox *box, const struct checker_frame_head *head,
                         const void *bytes)
{
    uint64_t turn = 0;
    for (;;) {
        uint64_t read = box->read;
        turn = box->taken;
        if (VT_UNLIKELY(turn - read >= SLOTS)) {
            if (!await_room(box, read))
                return false;
        } else if (atomic_compare_exchange_weak(&box->taken, &turn, turn + 1)) {
            break;
        }
    }
    struct slot *slot = &box->slots[turn % SLOTS];
    if (head->size > 0)
        memcpy(slot->bytes, bytes, head->size);
    slot->head = *head;
    atomic_store_explicit(&slot->stamp, turn + 1, memory_order_release);
    last_turn = turn;
    return true;
}

const struct checker_frame_head *checker_mailbox_peek(void)
{
    if (!own)
        return NULL;
    const struct slot *slot = &own->slots[frames_read % SLOTS];
    /* Most frames have two more lines, which should not travel only after the first. */
    __builtin_prefetch((const char *)slot + CACHE_LINE);
    __builtin_prefetch((const char *)slot + 2 * CACHE_LINE);
    bool is_filled = atomic_load_explicit(&slot->stamp, memory_order_acquire) == frames_read + 1;
    return is_filled ? &slot->head : NULL;
}

void checker_mailbox_drop(void)
{
    if (++frames_read % READS_PER_NOTICE == 0 || must_confirm)
        atomic_store_explicit(&own->read, frames_read, memory_order_release);
    must_confirm = false;
}

void checker_mailbox_confirm(void)
{
    must_confirm = true;
}

void checker_mailbox_show_room(int64_t room)
{
    if (own && room == INT64_MAX)
        atomic_store_explicit(&own->lacking, 0, memory_order_release);
    else if (own)
        own->lacking = INT64_MAX - room;
}

int64_t checker_mailbox_room(const struct checker_mailbox *box)
{
    atomic_thread_fence(memory_order_seq_cst);
    return INT64_MAX - box->lacking;
}

uint64_t checker_mailbox_last_turn(void)
{
    return last_turn;
}

bool checker_mailbox_is_unread(const struct checker_mailbox *box, uint64_t turn)
{
    uint64_t read = box->read;
    return read <= turn && box->stalled_at != read + 1;
}

void checker_mailbox_give_up(struct checker_mailbox *box)
{
    box->stalled_at = box->read + 1;
}

bool checker_mailbox_is_polled(const struct checker_mailbox *box)
{
    return box->pollers > 0;
}
