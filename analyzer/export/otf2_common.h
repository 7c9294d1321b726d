/* What the export to OTF2 and the import from it agree on. */
#ifndef VT_ANALYZER_EXPORT_OTF2_COMMON_H
#define VT_ANALYZER_EXPORT_OTF2_COMMON_H

#include "stf/records.h"

#include <otf2/otf2.h>

#define VT_OTF2_CREATOR "VeriTrace"
#define VT_OTF2_RANGES "VERITRACE::RANGES" /* a property of locations that are no threads */

/* OTF2 3.0's Python reader fails on any InterComm definition, so an intercommunicator is written as
 * a Comm of both sides. Its group has this name, and follows the groups of the two sides. */
#define VT_OTF2_BOTH_SIDES "Both sides of an intercommunicator"

/* OTF2 has no neighbourhood collectives: they get the operation of their plain form. */
OTF2_CollectiveOp otf2_operation_of(int64_t pattern);
enum stf_pattern otf2_pattern_of(OTF2_CollectiveOp operation, bool among_neighbours);

/* From now on libotf2 prints nothing, and its first complaint is kept. */
void otf2_catch_errors(void);

/* That complaint, or NULL. */
const char *otf2_first_error(void);

/* Counts a failure even if libotf2 did not complain. */
bool otf2_check(OTF2_ErrorCode code);

#endif
