/* The subcommands of `veritrace`, in the order of its help.
 * X(name) stands for `const struct command name_command`, which tools/name.c defines. */
#ifndef VT_TOOLS_COMMANDS_H
#define VT_TOOLS_COMMANDS_H

#include "tools/command.h"

/* clang-format off */
#define COMMANDS(X) \
    X(record) \
    X(check) \
    X(status) \
    X(summary) \
    X(report) \
    X(view) \
    X(functions) \
    X(messages) \
    X(collectives) \
    X(waits) \
    X(iterations) \
    X(rma) \
    X(io) \
    X(gpu) \
    X(scopes) \
    X(ranges) \
    X(samples) \
    X(counters) \
    X(events) \
    X(idealize) \
    X(compare) \
    X(diverge) \
    X(verify) \
    X(export) \
    X(import) \
    X(merge) \
    X(options) \
    X(manual) \
    X(completion) \
    X(version)

/* Programs of their own in bin/, which are links to `veritrace`. A front's `name` is that of its
 * link; FRONTS in tools/module.am installs it. */
#define FRONTS(X) \
    X(otf2_to_stf) \
    X(stftool) \
    X(traceanalyzer) \
    X(vtserver) \
    X(xstftool)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct command name##_command;
COMMANDS(DECLARE_COMMAND)
FRONTS(DECLARE_COMMAND)
#undef DECLARE_COMMAND

#define VERITRACE_SUMMARY "Trace MPI programs, check them for errors, and analyze their traces"

/* Both end with NULL. */
extern const struct command *const all_commands[];
extern const struct command *const all_fronts[];

#endif
