#include "analyzer/export/spool.h"

#include "util/failure.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    PAGE_ITEMS = 1024,
    PAGES = 127
};

struct spool {
    size_t item_size;
    int file; /* -1 until it is needed */
    int error;
    uint64_t numbers[PAGES]; /* 1 + the page in each slot */
    char *pages;
};

struct spool *spool_open(size_t item_size)
{
    struct spool *spool = must_allocate(1, sizeof *spool);
    spool->item_size = item_size;
    spool->file = -1;
    spool->pages = must_allocate(PAGES * PAGE_ITEMS, item_size);
    return spool;
}

static const char *folder(void)
{
    const char *given = getenv("TMPDIR");
    return given && *given ? given : P_tmpdir;
}

static void create_file(struct spool *spool)
{
    char *path = must_format("%s/veritrace-XXXXXX", folder());
    spool->file = mkostemp(path, O_CLOEXEC);
    if (spool->file < 0)
        spool->error = errno;
    else
        unlink(path);
    free(path);
}

static void swap(struct spool *spool, char *page, uint64_t leaving, uint64_t coming)
{
    size_t size = PAGE_ITEMS * spool->item_size;
    if (spool->file < 0 && spool->error == 0)
        create_file(spool);
    errno = ENOSPC;
    if (spool->error == 0 &&
        pwrite(spool->file, page, size, (off_t)(leaving * size)) != (ssize_t)size)
        spool->error = errno;
    memset(page, 0, size);
    if (spool->error == 0 && pread(spool->file, page, size, (off_t)(coming * size)) < 0)
        spool->error = errno;
}

void *spool_at(struct spool *spool, uint64_t index)
{
    uint64_t number = index / PAGE_ITEMS;
    size_t slot = number % PAGES;
    char *page = spool->pages + slot * PAGE_ITEMS * spool->item_size;
    if (spool->numbers[slot] != 0 && spool->numbers[slot] != number + 1)
        swap(spool, page, spool->numbers[slot] - 1, number);
    spool->numbers[slot] = number + 1;
    return page + index % PAGE_ITEMS * spool->item_size;
}

bool spool_close(struct spool *spool, char **error)
{
    if (spool->error != 0)
        vt_fail(error, "cannot use a temporary file in %s: %s; set TMPDIR to another folder",
                folder(), strerror(spool->error));
    if (spool->file >= 0)
        close(spool->file);
    free(spool->pages);
    free(spool);
    return *error == NULL;
}
