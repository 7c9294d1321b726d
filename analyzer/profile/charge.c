#include "analyzer/profile/charge.h"

#include <assert.h>

void charge_begin(struct charge *charge, const struct cursor *cursor,
                  const struct selection *selection)
{
    const struct thread *thread = cursor->thread;
    *charge = (struct charge){.cursor = cursor,
                              .selection = selection,
                              .time = thread->first,
                              .filtered = filter_restricts(selection->filter, FILTER_FUNCTIONS)};
    if (thread->role == STF_ROLE_THREAD && !thread_is_openmp_worker(thread) &&
        charge_shows(charge, FUNCTION_USER_CODE, thread->first) &&
        trace_property(cursor->trace, "user-code") == NULL)
        charge->current = charge->base = CHARGE_USER_CODE;
}

/* Polls that end give what did not fit to their accounts. */
static void end_polls(struct charge *charge, const struct charge_accounts *accounts)
{
    size_t kept = 0;
    for (size_t i = 0; i < charge->poll_count; i++) {
        const struct charge_polls polls = charge->polls[i];
        int64_t late = MIN(polls.late, charge->between_polls);
        if (polls.until > charge->time) {
            charge->polls[kept++] = polls;
        } else if (late > 0) {
            accounts->add(charge, polls.account, late, true);
            accounts->add(charge, charge->current, -late, false);
            charge->between_polls -= late;
        }
    }
    charge->poll_count = kept;
    if (kept == 0)
        charge->between_polls = 0;
}

/* Up to `time`, the interval neither starts nor ends, and neither do polls or overhead. */
static void charge_evenly(struct charge *charge, const struct charge_accounts *accounts,
                          int64_t time)
{
    int64_t elapsed = time - charge->time;
    int64_t room = selection_has_time(charge->selection, charge->time) ? elapsed : 0;
    bool selected = room > 0;
    if (charge->overhead_due > 0) {
        assert(elapsed <= charge->overhead_due);
        charge->overhead_due -= elapsed;
        accounts->add(charge, CHARGE_OVERHEAD, room, false);
        room = 0;
    }
    for (size_t i = 0; i < charge->poll_count; i++) {
        struct charge_polls *polls = &charge->polls[i];
        int64_t share = (int64_t)((__int128)polls->left * elapsed / (polls->until - charge->time));
        int64_t taken = MIN(share, room);
        polls->left -= share;
        polls->late += selected ? share - taken : 0;
        room -= taken;
        accounts->add(charge, polls->account, taken, true);
    }
    accounts->add(charge, charge->current, room, false);
    charge->between_polls = room + (charge->poller == charge->current ? charge->between_polls : 0);
    charge->poller = charge->current;
    charge->time = time;
    end_polls(charge, accounts);
}

void charge_advance_slowly(struct charge *charge, const struct charge_accounts *accounts,
                           int64_t time)
{
    const struct selection *selection = charge->selection;
    /* A narrow interval has most of a block outside it, where nothing is to be charged. */
    if ((time < selection->start || charge->time >= selection->end) && charge->overhead_due == 0 &&
        charge->poll_count == 0) {
        charge->time = MAX(charge->time, time);
        return;
    }
    while (charge->time < time) {
        int64_t next = time;
        if (charge->time < selection->end)
            next = MIN(next, charge->time < selection->start ? selection->start : selection->end);
        if (charge->overhead_due > 0)
            next = MIN(next, charge->time + charge->overhead_due);
        for (size_t i = 0; i < charge->poll_count; i++)
            next = MIN(next, charge->polls[i].until);
        charge_evenly(charge, accounts, next);
    }
    bool plain =
        charge->time >= selection->start && charge->overhead_due == 0 && charge->poll_count == 0;
    charge->plain_until = plain ? selection->end : INT64_MIN;
}

void charge_close_slowly(struct charge *charge, const struct charge_accounts *accounts,
                         const struct event *event)
{
    struct item *open = charge->cursor->open.items;
    size_t top = charge->cursor->open.count;
    /* Items that crossed the closed one have lost a caller. */
    for (size_t i = event->position; i < top; i++) {
        uint32_t own = charge_account_of(&open[i]);
        uint32_t caller = charge_caller_of(charge, &open[i], i);
        charge_set_accounts(&open[i], own,
                            own == CHARGE_NOBODY ? caller
                                                 : accounts->find(charge, caller, &open[i]));
    }
    while (charge->shown_items > 0 && charge_account_of(&open[top - 1]) == CHARGE_NOBODY)
        top--;
    charge->current = charge->shown_items > 0 ? charge_account_of(&open[top - 1]) : charge->base;
}

uint32_t charge_other(struct charge *charge, const struct charge_accounts *accounts,
                      const struct event *event)
{
    if (charge_ends_gap(charge, event)) {
        charge->time = MAX(charge->time, event->time);
        charge->overhead_due = 0;
        charge->poll_count = 0;
        charge->between_polls = 0;
    }
    charge_advance(charge, accounts, event->time);
    if (event->kind != STF_OVERHEAD && event->kind != STF_POLLS && event->kind != STF_MARK)
        return CHARGE_NOBODY;
    if (event->kind == STF_OVERHEAD) {
        charge->overhead_due = MIN(charge->overhead_due + event->values[0], INT64_MAX / 4);
        charge->plain_until = INT64_MIN;
        return CHARGE_OVERHEAD;
    }
    struct item what = {.function = (uint32_t)event->keys->item.function,
                        .site = (uint32_t)event->keys->item.site,
                        .colour = event->kind == STF_MARK ? (uint32_t)event->keys->at[2] : 0};
    if (!charge_shows(charge, what.function, event->time))
        return CHARGE_NOBODY;
    uint32_t account =
        accounts->find(charge, charge_caller_of(charge, &what, charge->cursor->open.count), &what);
    int64_t until = event->kind == STF_POLLS ? event->time + event->values[POLLS_SPAN] : 0;
    if (until > charge->time && charge->poll_count < VT_COUNT_OF(charge->polls)) {
        charge->polls[charge->poll_count++] =
            (struct charge_polls){account, until, event->values[POLLS_BUSY], 0};
        charge->plain_until = INT64_MIN;
    }
    return account;
}
