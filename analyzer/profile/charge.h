/* The one place where a thread's time is charged to what it ran. Profiles and timelines keep the
 * accounts, and this says how much each gets.
 *
 * Time goes to the most recently opened item that is still open and passes the filter, so ranges
 * may cross. Failed polls take their time evenly out of their span. VeriTrace's own work has an
 * account of its own, and nobody gets the time of a gap or a pause. On a track of ranges, those of
 * different lanes are not each other's callers. */
#ifndef VT_ANALYZER_PROFILE_CHARGE_H
#define VT_ANALYZER_PROFILE_CHARGE_H

#include "analyzer/model/cursor.h"
#include "analyzer/model/selection.h"

/* The accounts that always exist. Their keeper numbers the others, from CHARGE_FIRST_FREE on. */
enum {
    CHARGE_NOBODY, /* also the caller of what is outermost */
    CHARGE_USER_CODE,
    CHARGE_OVERHEAD,
    CHARGE_FIRST_FREE
};

struct charge;

/* Make it a static constant, so that the calls are inlined. */
struct charge_accounts {
    /* The account of a call, range, poll or mark under the account `caller`. */
    uint32_t (*find)(struct charge *charge, uint32_t caller, const struct item *what);
    /* Only time in the selection's interval is added. Where a loop polls in several places, their
     * shares may not fit until the loop ends; a negative time then takes the rest from its caller.
     */
    void (*add)(struct charge *charge, uint32_t account, int64_t time, bool of_polls);
};

/* It has user[0] of the cursor's items. Put it first in a struct, to find that in the callbacks. */
struct charge {
    const struct cursor *cursor;
    const struct selection *selection;
    int64_t time;     /* up to which all is charged */
    uint32_t current; /* gets the time that follows */
    uint32_t base;    /* is current outside all items: User_Code, or nobody */

    /* Private. */
    bool filtered;
    size_t shown_items;
    int64_t plain_until; /* before this, all time goes to `current` */
    int64_t overhead_due;
    uint32_t poller;
    int64_t between_polls; /* what that account has got since the polls began */
    size_t poll_count;
    struct charge_polls {
        uint32_t account;
        int64_t until;
        int64_t left, late; /* to come, and what did not fit */
    } polls[2 * STF_LIVE_POLLS];
};

void charge_begin(struct charge *charge, const struct cursor *cursor,
                  const struct selection *selection);

/* Private. */
void charge_advance_slowly(struct charge *charge, const struct charge_accounts *accounts,
                           int64_t time);
void charge_close_slowly(struct charge *charge, const struct charge_accounts *accounts,
                         const struct event *event);
uint32_t charge_other(struct charge *charge, const struct charge_accounts *accounts,
                      const struct event *event);

/* Charges the time up to `time`, which must not be after the next event. After the last, advance to
 * the thread's end. */
VT_INLINE void charge_advance(struct charge *charge, const struct charge_accounts *accounts,
                              int64_t time)
{
    if (VT_UNLIKELY(time >= charge->plain_until)) {
        charge_advance_slowly(charge, accounts, time);
    } else if (VT_LIKELY(time > charge->time)) {
        accounts->add(charge, charge->current, time - charge->time, false);
        charge->time = time;
    }
}

/* Whether nobody knows what ran before this event, since the one before. To charge that time piece
 * by piece, set `current` to CHARGE_NOBODY meanwhile. */
VT_INLINE bool charge_ends_gap(const struct charge *charge, const struct event *event)
{
    return event->kind == EVENT_GAP ||
           (event->kind == STF_PAUSE && event->keys->at[0] == 0 && charge->shown_items == 0);
}

VT_INLINE bool charge_shows(const struct charge *charge, uint32_t function, int64_t time)
{
    const struct cursor *cursor = charge->cursor;
    return !charge->filtered || selection_shows_call(charge->selection, cursor->trace,
                                                     cursor->thread->rank, function, time);
}

/* CHARGE_NOBODY if the filter hides the item. */
VT_INLINE uint32_t charge_account_of(const struct item *item)
{
    return (uint32_t)item->user[0];
}

/* The account under which `what` goes, if it has that many open items below it. */
VT_INLINE uint32_t charge_caller_of(const struct charge *charge, const struct item *what,
                                    size_t position)
{
    if (position == 0)
        return CHARGE_NOBODY;
    const struct item *below = &charge->cursor->open.items[position - 1];
    if (VT_UNLIKELY(what->is_range) && below->is_range && below->lane != what->lane &&
        charge->cursor->thread->role == STF_ROLE_RANGES)
        return CHARGE_NOBODY;
    return (uint32_t)((uint64_t)below->user[0] >> 32);
}

/* `callees` is the account under which those go. */
VT_INLINE void charge_set_accounts(struct item *item, uint32_t own, uint32_t callees)
{
    item->user[0] = (int64_t)((uint64_t)callees << 32 | own);
}

/* Takes each timed event of the cursor. Returns the account of the item that it opens or closes, of
 * its polls or mark, or CHARGE_OVERHEAD; CHARGE_NOBODY for what is hidden and for other events. */
VT_INLINE uint32_t charge_event(struct charge *charge, const struct charge_accounts *accounts,
                                const struct event *event)
{
    struct item *item = event->item;
    if (event->kind == STF_ENTER || event->kind == STF_PUSH) {
        charge_advance(charge, accounts, event->time);
        uint32_t caller = charge_caller_of(charge, item, event->position);
        if (VT_UNLIKELY(!charge_shows(charge, item->function, event->time))) {
            charge_set_accounts(item, CHARGE_NOBODY, caller);
            return CHARGE_NOBODY;
        }
        charge->current = accounts->find(charge, caller, item);
        charge->shown_items++;
        charge_set_accounts(item, charge->current, charge->current);
        return charge->current;
    }
    if (event->kind != STF_LEAVE && event->kind != STF_POP)
        return charge_other(charge, accounts, event);
    charge_advance(charge, accounts, event->time);
    if (VT_UNLIKELY(charge_account_of(item) == CHARGE_NOBODY))
        return CHARGE_NOBODY;
    if (--charge->shown_items == 0 && VT_LIKELY(event->position == charge->cursor->open.count))
        charge->current = charge->base;
    else
        charge_close_slowly(charge, accounts, event);
    return charge_account_of(item);
}

/* Instead of its two events, for a leaf that gets all its time. Returns its account, or else does
 * nothing and returns CHARGE_NOBODY. */
VT_INLINE uint32_t charge_leaf(struct charge *charge, const struct charge_accounts *accounts,
                               const struct leaf *leaf)
{
    if (VT_UNLIKELY(leaf->end >= charge->plain_until || leaf->start < charge->time ||
                    charge->filtered))
        return CHARGE_NOBODY;
    const struct item what = {.function = leaf->function, .site = leaf->site};
    uint32_t account =
        accounts->find(charge, charge_caller_of(charge, &what, charge->cursor->open.count), &what);
    accounts->add(charge, charge->current, leaf->start - charge->time, false);
    accounts->add(charge, account, leaf->end - leaf->start, false);
    charge->time = leaf->end;
    return account;
}

#endif
