/* Ends ranges in constant time on a track of ranges, where thousands may be open and end in any
 * order. One that is not the newest leaves a hole among the cursor's open items: a range whose
 * function and user[0] are 0. The top item is never a hole. Only analyzer/model/cursor.c needs
 * this. */
#ifndef VT_ANALYZER_MODEL_OPEN_RANGES_H
#define VT_ANALYZER_MODEL_OPEN_RANGES_H

#include "analyzer/model/cursor.h"

/* While no call is open: moves the lane's innermost range to the top. False if it has none. */
bool open_ranges_lift(struct cursor *cursor, int64_t lane);

/* Removes the holes. Call it before items that are ranges move or end in any other way. */
void open_ranges_compact(struct cursor *cursor);

#endif
