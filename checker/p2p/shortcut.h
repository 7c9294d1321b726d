/* A short way for a blocking call on a small message that repeats an earlier one, argument for
 * argument. What has been checked is not checked again, and no request is recorded. The header and
 * the checksum travel as ever. Whatever is out of the ordinary goes the long way. */
#ifndef VT_CHECKER_P2P_SHORTCUT_H
#define VT_CHECKER_P2P_SHORTCUT_H

#include "pmpi/call.h"

/* Both return whether they have run the call, and then set `*code`. Hold no lock. */
bool checker_shortcut_send(const struct pmpi_call *call, int *code);
bool checker_shortcut_receive(const struct pmpi_call *call, int *code);

/* A communicator is freed, and its handle may come to mean another. */
void checker_shortcuts_forget(void);

#endif
