/* Readers match operations by counting them. This counts those that are left out, and writes
 * the count before the next one of the same sequence that is kept, so later ones still pair up. */
#ifndef VT_COLLECTOR_CORE_EVENTS_SKIPPED_H
#define VT_COLLECTOR_CORE_EVENTS_SKIPPED_H

#include "collector/core/events/record.h"

/* Takes every untimed record of a thread with a filter. It is written if it is `shown`, except that
 * the end of an operation is written exactly if its start was. `in_shown_call` says whether the
 * last ENTER in the trace is the record's own. */
void vt_skipped_record(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields,
                       bool shown, bool in_shown_call);

#endif
