#include "checker/facts/access/pages.h"

#include "checker/engine/cut_short.h"
#include "util/compiler.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

struct checker_pages {
    _Atomic int64_t low, high; /* `high` is 0 in a free entry */
    const void *_Atomic culprit;
};

static struct checker_pages table[64];

static bool protect(const struct checker_pages *pages, int rights)
{
    int saved_errno = errno;
    int status = mprotect(checker_pointer(pages->low), (size_t)(pages->high - pages->low), rights);
    errno = saved_errno;
    return status == 0;
}

/* The copy that a forked child has is not MPI's. */
static void open_all(void)
{
    for (size_t i = 0; i < VT_COUNT_OF(table); i++) {
        if (table[i].high != 0)
            checker_pages_open(&table[i]);
    }
}

struct checker_pages *checker_pages_close(struct checker_span span)
{
    static bool follows_forks;
    if (!follows_forks)
        follows_forks = pthread_atfork(NULL, NULL, open_all) == 0;
    int64_t page = getpagesize();
    span = (struct checker_span){(span.low + page - 1) / page * page, span.high / page * page};
    for (size_t i = 0; i < VT_COUNT_OF(table) && span.low < span.high; i++) {
        struct checker_pages *pages = &table[i];
        if (pages->high != 0)
            continue;
        pages->culprit = NULL;
        pages->low = span.low;
        pages->high = span.high;
        if (protect(pages, PROT_NONE))
            return pages;
        checker_pages_open(pages);
        return NULL;
    }
    if (span.low < span.high)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_ILLEGAL_ACCESS),
                          "reads are seen in the pages of only 64 pending receives at a time");
    return NULL;
}

const void *checker_pages_open(struct checker_pages *pages)
{
    protect(pages, PROT_READ | PROT_WRITE);
    pages->high = 0;
    return pages->culprit;
}

static const char *program_counter(const ucontext_t *context)
{
#ifdef __x86_64__
    return (const char *)context->uc_mcontext.gregs[REG_RIP];
#else
    return (const char *)context->uc_mcontext.pc;
#endif
}

bool checker_pages_fault(const void *address, const void *context)
{
    for (size_t i = 0; i < VT_COUNT_OF(table); i++) {
        struct checker_pages *pages = &table[i];
        if ((intptr_t)address < pages->high && (intptr_t)address >= pages->low) {
            pages->culprit = program_counter(context) + 1;
            return protect(pages, PROT_READ | PROT_WRITE);
        }
    }
    return false;
}
