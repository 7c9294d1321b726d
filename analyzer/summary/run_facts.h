/* The sections of a summary on the main loop and on the machine. Only facts.c needs this. */
#ifndef VT_ANALYZER_SUMMARY_RUN_FACTS_H
#define VT_ANALYZER_SUMMARY_RUN_FACTS_H

#include "analyzer/summary/facts.h"

/* Takes a fact whose `detail` it frees. */
typedef void fact_sink(void *context, struct fact fact);

void run_facts_of_loop(const struct trace *trace, const struct selection *selection,
                       const struct main_loop *loop, fact_sink *take, void *context);
void run_facts_of_machine(const struct trace *trace, const struct machine *machine, fact_sink *take,
                          void *context);

#endif
