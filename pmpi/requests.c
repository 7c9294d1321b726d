#include "pmpi/requests.h"

#include <stdlib.h>

enum {
    SEARCH_LIMIT = 16 /* keeps the cost flat when thousands of requests share a handle */
};

void *pmpi_requests_add(struct pmpi_requests *table, uint64_t key, const void *variable)
{
    struct pmpi_request *request = table->spare;
    if (request != NULL)
        table->spare = request->older;
    else if ((request = malloc(table->record_size)) == NULL)
        return NULL;
    *request = (struct pmpi_request){key, variable, table->stamp + 1, request, request};
    __atomic_store_n(&table->stamp, request->stamp, __ATOMIC_RELAXED);

    struct vt_map_entry *entry = vt_map_find(&table->newest, key);
    if (entry != NULL) {
        request->older = entry->pointer;
        request->newer = request->older->newer;
        request->older->newer = request->newer->older = request;
        entry->pointer = request;
    } else if (!vt_map_put(&table->newest, key, request)) {
        free(request);
        return NULL;
    }
    return request;
}

void *pmpi_requests_find(const struct pmpi_requests *table, uint64_t key, const void *variable,
                         uint64_t stamp)
{
    struct pmpi_request *newest = vt_map_get(&table->newest, key);
    if (newest == NULL)
        return NULL;
    struct pmpi_request *oldest = newest->newer;
    if (oldest->stamp > stamp)
        return NULL;
    while (newest->stamp > stamp)
        newest = newest->older;
    struct pmpi_request *request = newest;
    for (int tried = 0; tried < SEARCH_LIMIT && request != oldest; tried++) {
        if (request->variable == variable)
            return request;
        request = request->older;
    }
    return oldest->variable == variable ? oldest : newest;
}

void pmpi_requests_remove(struct pmpi_requests *table, struct pmpi_request *request)
{
    struct vt_map_entry *entry = vt_map_find(&table->newest, request->key);
    if (request->older == request) {
        vt_map_erase(&table->newest, entry);
    } else {
        request->older->newer = request->newer;
        request->newer->older = request->older;
        if (entry->pointer == request)
            entry->pointer = request->older;
    }
    request->older = table->spare;
    table->spare = request;
}
