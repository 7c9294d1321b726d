/* What the libFuzzer targets share. scripts/fuzz runs each in an empty folder of its own. */
#ifndef VT_TESTS_FUZZ_H
#define VT_TESTS_FUZZ_H

#include "util/must.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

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

#endif
