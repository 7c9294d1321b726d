/* What `veritrace record`, `veritrace check` and `VTserver` share. */
#ifndef VT_TOOLS_LAUNCH_H
#define VT_TOOLS_LAUNCH_H

#include "tools/job_error.h"
#include "tools/option_flags.h"

/* The members of `struct command` for a command that starts a program. */
#define LAUNCH_COMMAND                                                                           \
    .operands = "PROGRAM [ARGUMENT...]", .min_operands = 1, .max_operands = OPERANDS_UNLIMITED,  \
    .take_flag = option_flags_take, .list_flags = option_flags_list, .operands_end_flags = true, \
    .print_error = job_error_print

/* Becomes the program `argv`, with the option flags in its environment and the installed `library`
 * ("libVT.so") preloaded. Returns only on failure, with the status that a shell would give. */
int launch(const char *library, char **argv);

/* Gives this process and its descendants a shared file, named in `variable`, through which our
 * library learns whether any of them used MPI. Without it, only the notice that none did is lost.
 */
void launch_share_mark(const char *variable);

/* Whether the program has MPI and the C library linked statically. It then loads none of our code,
 * which would otherwise say at its exit that no call was seen. */
bool launch_is_wholly_static(const char *program);

/* Where `library` is if it is installed, for the caller to free. NULL after printing an error. */
char *launch_library_path(const char *library);

/* Loads the installed `library` into this process instead. NULL after printing an error. */
void *load_with_options(const char *library);

#endif
