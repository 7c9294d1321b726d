/* The subcommands of `veritrace`, in the order of its help.
 * X(name) stands for `const struct command name_command`, which tools/name.c defines. */
#ifndef VT_TOOLS_COMMANDS_H
#define VT_TOOLS_COMMANDS_H

#include "tools/command.h"

/* clang-format off */
#define COMMANDS(X) \
    X(record) \
    X(check) \
    X(summary) \
    X(functions) \
    X(messages) \
    X(collectives) \
    X(rma) \
    X(io) \
    X(events) \
    X(verify) \
    X(options) \
    X(version)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct command name##_command;
COMMANDS(DECLARE_COMMAND)
#undef DECLARE_COMMAND

#endif
