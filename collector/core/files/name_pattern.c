#include "collector/core/files/name_pattern.h"

#include "util/compiler.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static char shared[16];

void vt_name_share(uint32_t launch)
{
    snprintf(shared, sizeof shared, "%08x", launch);
}

/* The first variable that is set, or 0. Its value does not lead into another folder. */
static void put_variable(const char *const *names, size_t count, FILE *out)
{
    const char *value = NULL;
    for (size_t i = 0; i < count && (value == NULL || *value == '\0'); i++)
        value = getenv(names[i]);
    for (value = value && *value ? value : "0"; *value != '\0'; value++)
        fputc(*value == '/' ? '_' : *value, out);
}

static void put_start(const char *format, FILE *out)
{
    static time_t start;
    if (start == 0)
        start = time(NULL);
    struct tm local;
    char text[32];
    if (localtime_r(&start, &local) != NULL && strftime(text, sizeof text, format, &local) > 0)
        fputs(text, out);
}

/* False if `letter` means nothing. */
static bool put_field(char letter, FILE *out)
{
    static const char *const jobs[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID",
                                       "JOB_ID"};
    static const char *const steps[] = {"SLURM_STEP_ID", "PALS_APID"};
    if (letter == 'j')
        put_variable(jobs, VT_COUNT_OF(jobs), out);
    else if (letter == 's')
        put_variable(steps, VT_COUNT_OF(steps), out);
    else if ((letter == 'p' || letter == 't') && shared[0] != '\0')
        fputs(shared, out);
    else if (letter == 'p')
        fprintf(out, "%d", (int)getpid());
    else if (letter == 'd')
        put_start("%Y-%m-%d", out);
    else if (letter == 't')
        put_start("%H%M%S", out);
    else if (letter == '%')
        fputc('%', out);
    else
        return false;
    return true;
}

char *vt_name_expand(const char *pattern)
{
    char *name = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&name, &size);
    if (out == NULL)
        return NULL;
    for (; *pattern != '\0'; pattern++) {
        if (*pattern == '%' && put_field(pattern[1], out))
            pattern++;
        else
            fputc(*pattern, out);
    }
    if (fclose(out) == 0)
        return name;
    free(name);
    return NULL;
}
