/* What the libFuzzer targets share. scripts/fuzz runs each in an empty folder of its own. */
#ifndef VT_TESTS_FUZZ_H
#define VT_TESTS_FUZZ_H

#include "analyzer/summary/verify.h"
#include "util/must.h"

#include <ftw.h>
#include <stdint.h>

enum {
    FUZZ_SPARE_OFFSET = 11 /* of a byte in a trace's index that readers pass over */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline size_t fuzz_choice(const uint8_t *data, size_t size)
{
    return size > FUZZ_SPARE_OFFSET ? data[FUZZ_SPARE_OFFSET] : 0;
}

/* Where the last of the traces in the input begins. */
static inline size_t fuzz_last_trace(const uint8_t *data, size_t size)
{
    size_t at = size < STF_INDEX_SIZE ? 0 : size - STF_INDEX_SIZE;
    while (at > 0 && memcmp(data + at, STF_INDEX_MAGIC, strlen(STF_INDEX_MAGIC)) != 0)
        at--;
    return at;
}

/* The input up to its first zero byte, in memory of just that size, for the caller to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    must(text != NULL);
    return text;
}

static inline void fuzz_write(const char *path, const uint8_t *data, size_t size)
{
    FILE *out = fopen(path, "we");
    if (out == NULL || fwrite(data, 1, size, out) != size || fclose(out) != 0)
        abort();
}

static inline int fuzz_remove_entry(const char *path, const struct stat *status, int type,
                                    struct FTW *walk)
{
    (void)status, (void)type;
    return walk->level > 0 ? remove(path) : 0;
}

static inline void fuzz_empty_folder(const char *path)
{
    if (mkdir(path, S_IRWXU) != 0)
        nftw(path, fuzz_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void fuzz_ignore_verdict(void *context, const char *check, enum verdict verdict,
                                       const char *detail)
{
    (void)context, (void)check, (void)verdict, (void)detail;
}

/* Reads every event of a trace, and matches its messages and collectives. False if it is damaged.
 */
static inline bool fuzz_replay(const char *path, bool by_index)
{
    char *error = NULL;
    struct trace *trace = trace_open_as(path, (struct trace_opening){.by_index = by_index}, &error);
    free(error);
    if (trace == NULL)
        return false;
    verify_run(trace, fuzz_ignore_verdict, NULL);
    bool is_whole = !trace_has_note(trace, NOTE_DAMAGE);
    trace_close(trace);
    return is_whole;
}

/* main() of `veritrace`, which fuzz.mk renames. */
int veritrace_main(int argc, char **argv);

/* Runs `veritrace` with the words of `line`, and returns its status. */
static inline int fuzz_run(const char *line)
{
    char *words[16] = {0};
    int count = 0;
    char *text = must_format("veritrace %s", line);
    for (char *rest = text; rest != NULL;)
        words[count++] = strsep(&rest, " ");
    int status = veritrace_main(count, words);
    free(text);
    return status;
}

/* What is imported must be a sound trace. The content decides on the format. */
static inline void fuzz_import(const uint8_t *data, size_t size)
{
    fuzz_write("in.csv", data, size);
    if (fuzz_run("import in.csv -o out.stf") == 0 && fuzz_run("verify out.stf") != 0)
        abort();
}

#endif
