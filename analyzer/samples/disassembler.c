#include "analyzer/samples/disassembler.h"

#include "util/must.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

typedef VT_ARRAY(char *) programs;

static int compare_newest_first(const void *left, const void *right)
{
    return strverscmp(basename(*(char *const *)right), basename(*(char *const *)left));
}

/* Adds what matches `name` in each of the `folders`, which colons separate. */
static void search(programs *found, const char *folders, const char *name)
{
    char *copy = must_format("%s", folders ? folders : "");
    size_t first = found->count;
    for (char *rest = copy, *folder; (folder = strsep(&rest, ":")) != NULL;) {
        char *pattern = must_format("%s/%s", folder, name);
        glob_t matches = {0};
        if (*folder != '\0' && glob(pattern, 0, NULL, &matches) == 0) {
            for (size_t i = 0; i < matches.gl_pathc; i++)
                MUST_PUSH(found, must_format("%s", matches.gl_pathv[i]));
        }
        globfree(&matches);
        free(pattern);
    }
    if (found->count > first + 1 && strchr(name, '*') != NULL)
        qsort(found->items + first, found->count - first, sizeof(char *), compare_newest_first);
    free(copy);
}

const char *disassembler_program(size_t index)
{
    static programs found;
    const char *chosen = getenv("LLVM_OBJDUMP");
    if (chosen != NULL && *chosen != '\0')
        return index == 0 ? chosen : NULL;
    if (found.count == 0) {
        const char *rocm = getenv("ROCM_PATH");
        search(&found, rocm ? rocm : "/opt/rocm", "llvm/bin/llvm-objdump");
        search(&found, getenv("PATH"), "llvm-objdump");
        search(&found, getenv("PATH"), "llvm-objdump-[0-9]*");
        search(&found, getenv("PATH"), "objdump");
    }
    return index < found.count ? found.items[index] : NULL;
}

/* One space between words, and none at the ends. */
static char *tidy(const char *text, size_t length)
{
    char *out = must_allocate(length + 1, 1);
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (isspace((unsigned char)text[i]))
            continue;
        if (used > 0 && isspace((unsigned char)text[i - 1]))
            out[used++] = ' ';
        out[used++] = text[i];
    }
    return out;
}

/* A CPU's instruction is "  1139: push %rbp", and a GPU's "\ts_endpgm // 000000001658: BF810000".
 */
static void take_line(disassembly *lines, const char *line)
{
    const char *comment = *line == '\t' ? strstr(line, "// ") : NULL;
    const char *number = comment ? comment + strlen("// ") : line;
    char *after = NULL;
    int64_t address = (int64_t)strtoull(number, &after, 16);
    if (after == number || *after != ':' ||
        (lines->count > 0 && address <= lines->items[lines->count - 1].address))
        return;
    char *text =
        comment ? tidy(line, (size_t)(comment - line)) : tidy(after + 1, strlen(after + 1));
    MUST_PUSH(lines, (struct code_line){address, text});
}

static FILE *start_reading(char *const *words, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawnp(child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) {
        close(ends[0]);
        return NULL;
    }
    FILE *in = fdopen(ends[0], "r");
    must(in != NULL);
    return in;
}

disassembly disassembler_run(const char *program, const char *path, int64_t start, int64_t end)
{
    char from[48];
    char to[48];
    snprintf(from, sizeof from, "--start-address=0x%" PRIx64, start);
    snprintf(to, sizeof to, "--stop-address=0x%" PRIx64, end);
    const char *words[] = {program, "-d", "-z", "-C", "--no-show-raw-insn", from, to, path, NULL};
    disassembly lines = {0};
    pid_t child = 0;
    FILE *in = start_reading((char *const *)words, &child);
    if (in == NULL)
        return lines;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, in) > 0;)
        take_line(&lines, line);
    free(line);
    fclose(in);
    int status = 0;
    waitpid(child, &status, 0);
    while (status != 0 && lines.count > 0)
        free(lines.items[--lines.count].text);
    return lines;
}
