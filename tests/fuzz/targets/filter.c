/* A filter expression, applied to the events of filtered.stf. */
#include "analyzer/model/filter.h"
#include "tests/fuzz/targets/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct trace *trace;
    char *message = NULL;
    if (trace == NULL && (trace = trace_open("filtered.stf", &message)) == NULL)
        abort();
    char *text = fuzz_text(data, size);
    struct filter_error error;
    struct filter *filter = filter_parse(text, &error);
    if (filter == NULL && (error.column < 1 || error.column > strlen(text) + 1))
        abort();
    const int64_t fields[FILTER_FIELDS] = {1, 9, 8, 3, 64, 64, 0, 1, 1, 1, 1};
    for (enum filter_class which = 0; filter != NULL && which < FILTER_CLASSES; which++)
        filter_passes(filter, which, trace, fields);
    if (filter != NULL)
        filter_free(filter);
    free(text);
    return 0;
}
