/* Every option of the collector and the checker as a flag, for `struct command`. */
#ifndef VT_TOOLS_OPTION_FLAGS_H
#define VT_TOOLS_OPTION_FLAGS_H

#include "config/settings.h"
#include "tools/command.h"

int option_flags_take(char **words);
void option_flags_list(void (*visit)(const struct flag *flag, void *context), void *context);

/* Gives `settings` the flags taken so far. */
void option_flags_apply(struct vt_settings *settings);

/* Puts them into the environment instead. False without memory. */
bool option_flags_export(void);

#endif
