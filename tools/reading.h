/* What the subcommands that read a trace share: opening it, selecting a part, showing progress,
 * warning of damage, and the table cells that name things in it. */
#ifndef VT_TOOLS_READING_H
#define VT_TOOLS_READING_H

#include "analyzer/model/selection.h"
#include "tools/parallel.h"
#include "tools/table.h"

/* For a command's flag table. */
/* clang-format off */
#define INTERVAL_FLAGS \
    {"start", 0, "TIME", "Leave out what is before this time: seconds, or with ms, us or ns"}, \
    {"end", 0, "TIME", "Leave out what is at or after this time"}
#define WINDOW_FLAGS \
    INTERVAL_FLAGS, \
    {"ranks", 0, "LIST", "Only these ranks: 0-3,8, or the name of a group"}
#define SELECTION_FLAGS \
    WINDOW_FLAGS, \
    {"filter", 0, "EXPRESSION", "Only what passes: 'funcfilter(fg(MPI)) # p2pfilter(tag(1:9))'"}
#define DEBUG_FLAG \
    {"debug-dir", 0, "FOLDER", "Look here for the debug files of a stripped program; may repeat"}
#define PATH_FLAGS \
    {"skip", 0, "PATTERN", "Pass over this function, file or module on call paths; may repeat"}, \
    DEBUG_FLAG
#define REGION_FLAG \
    {"region", 0, "NAME", "Take each instance of this region, range or function for a step"}
#define GROUPING_FLAGS \
    {"by-rank", 0, NULL, "Keep ranks apart"}, \
    {"by-node", 0, NULL, "Keep hosts apart"}, \
    {"by-thread", 0, NULL, "Keep threads apart"}
/* clang-format on */

struct reading {
    const struct arguments *arguments;
    const struct vt_team *team;
    struct trace *trace;
    struct selection selection;
    enum table_format format;
    bool notes_shown; /* set it if the output has the trace's notes, to spare the warnings */
};

/* Opens the trace `name` and applies the selection flags that the command has. Returns 0, or an
 * exit status after printing an error. */
int reading_open(struct reading *reading, const struct arguments *arguments, const char *name);

/* The same trace once more, with all its ranks, for this process alone and for it to close. */
struct trace *reading_open_alone(const struct reading *reading, char **error);

/* Prints the trace's notes as warnings, and closes it. */
void reading_close(struct reading *reading);

/* Opens the first operand, runs `work` and closes. Returns the exit status. */
int reading_run(const struct arguments *arguments, int (*work)(struct reading *reading));

/* True, after printing an error, if writing to `path` would destroy a file of the trace. */
bool reading_refuses_output(const struct reading *reading, const char *path);

/* For messages that quote names from a trace, which must not reach a terminal raw. */
void reading_print_message(const char *prefix, const char *text);

/* Prints and frees `error`, which may be NULL. Returns the exit status. */
int reading_conclude(char *error);

/* The value of --output as the name of a trace, for the caller to free. NULL, after printing an
 * error, if it is missing. */
char *reading_output_trace(const struct arguments *arguments);

/* The values of all uses of a flag, and then NULL. The caller frees the list. */
const char **reading_values_of(const struct arguments *arguments, const char *name);

/* Prepares for long work. Returns what shows its progress, or NULL without a terminal. */
progress_report *reading_begin_work(void);

/* Takes the progress line off the terminal. */
void reading_end_progress(void);

/* Begins a table on standard output; `columns` is a format for printf. */
struct table *reading_table(const struct reading *reading, const char *columns, ...)
    VT_PRINTF(2, 3);

enum process_grouping reading_grouping(const struct reading *reading,
                                       enum process_grouping fallback);

/* The columns that name a party, with a space at the end unless there are none, and its cells. */
const char *reading_party_columns(enum process_grouping grouping);
void reading_put_party(const struct reading *reading, struct table *table,
                       enum process_grouping grouping, struct party party);

/* Text tables leave out the folders. */
/* Blank unless the site has callers. */
void reading_put_stack(const struct reading *reading, struct table *table, uint32_t site);
void reading_put_location(const struct reading *reading, struct table *table, uint32_t site);
/* The call path, outermost level first, and the program's own level of it. Blank if the site is
 * only a line. */
void reading_put_path(const struct reading *reading, struct table *table, uint32_t site);
void reading_put_routine(const struct reading *reading, struct table *table, uint32_t site);
void reading_put_line(const struct reading *reading, struct table *table,
                      const struct instruction *at);

#endif
