/* The formats that `veritrace import` reads. tools/import.c lists them. */
#ifndef VT_ANALYZER_IMPORT_IMPORT_H
#define VT_ANALYZER_IMPORT_IMPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct import_request {
    char *const *paths; /* all of one source */
    size_t path_count;
    const char *output;
    bool only_mpi; /* leave out other functions */

    /* For rocprofv3. */
    const char *into; /* a trace to add to, or NULL */
    int64_t rank;     /* of that trace; -1 to go by process ids */
    bool aligns_starts;
    const char **code_objects;
    size_t code_object_count;

    void (*note)(const char *text);
    void (*report_progress)(const char *pass, double fraction); /* or NULL */
};

struct import_source {
    const char *description; /* for an error: "an OTF2 anchor file (NAME.otf2)" */
    bool (*recognises)(const char *path);
    /* If it fails, nothing was written. */
    bool (*run)(const struct import_request *request, char **error);
};

/* Only in a build with HAVE_OTF2. */
bool import_otf2(const struct import_request *request, char **error);

bool import_is_rocprof(const char *path);
bool import_rocprof(const struct import_request *request, char **error);

#endif
