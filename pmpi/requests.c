#include "pmpi/requests.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SEARCH_LIMIT = 16 /* keeps the cost flat when thousands of requests share a handle */
};

/* Without memory for more buckets, the old ones go on, only slower. */
static void double_buckets(struct pmpi_requests *table, size_t count)
{
    struct pmpi_request **old = table->buckets;
    struct pmpi_request **buckets = calloc(2 * count, sizeof(struct pmpi_request *));
    if (buckets == NULL)
        return;
    table->buckets = buckets;
    table->shift--;
    for (size_t i = 0; i < count; i++) {
        for (struct pmpi_request *request = old[i], *next; request != NULL; request = next) {
            next = request->next_handle;
            request->next_handle = NULL;
            *pmpi_requests_slot(table, request->key) = request;
        }
    }
    if (count > 1 << PMPI_FIRST_BUCKET_BITS)
        free(old);
}

bool pmpi_requests_grow(struct pmpi_requests *table)
{
    int saved_errno = errno;
    size_t buckets = (size_t)1 << (64 - table->shift);
    if (++table->records > buckets / 2)
        double_buckets(table, buckets);
    table->spare = calloc(1, table->record_size);
    errno = saved_errno;
    return table->spare != NULL;
}

void *pmpi_requests_choose(struct pmpi_request *newest, const void *variable, uint64_t stamp)
{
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
