/* Takes away all access to the whole pages of a buffer that neither MPI nor a correct program will
 * touch, and notes who does. The caller holds the engine's lock. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_PAGES_H
#define VT_CHECKER_FACTS_ACCESS_PAGES_H

#include "checker/facts/types/layout.h"

struct checker_pages;

/* The span must be readable and writable. NULL if it holds no whole page, or without room. */
struct checker_pages *checker_pages_close(struct checker_span span);

/* Opens them again. Returns a return address for the first access meanwhile, or NULL. */
const void *checker_pages_open(struct checker_pages *pages);

/* For the handler of SIGSEGV: whether the fault was in closed pages, which are open now. */
bool checker_pages_fault(const void *address, const void *context);

#endif
