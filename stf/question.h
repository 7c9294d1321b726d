/* How a command asks a running job for its newest events. All they share is the trace's folder.
 *
 * 1. The command makes the symbolic link QUESTION, whose text is an id.
 * 2. A rank of each node reads the link twice a second, and posts the id in the live file.
 * 3. Each rank of the node writes STATUS records, and posts the id in its own blocks.
 * 4. Once all have, the rank that read the link copies the live file to ANSWER.
 * 5. The command reads and removes the ANSWER files, and then the link.
 *
 * So only somebody who may write the folder can ask, and an answer comes by ordinary writes, which
 * other nodes see where they might not see a mapped file. docs/format.md names the files. */
#ifndef VT_STF_QUESTION_H
#define VT_STF_QUESTION_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    STF_ASKS_FOR_STACKS = 1 /* a bit of the id, which is never 0 */
};

/* Both are false if the name is too long. `index` is the path of the trace's index, and `node` the
 * number that ends the name of a live file. */
bool stf_question_path(const char *index, uint64_t run, char path[PATH_MAX]);
bool stf_answer_path(const char *index, uint64_t run, uint32_t id, uint32_t node,
                     char path[PATH_MAX]);

/* The id that the link holds, or 0. */
uint32_t stf_question_read(const char *path);

#endif
