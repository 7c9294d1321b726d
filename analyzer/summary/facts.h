/* All that a summary says, as a list. `veritrace summary` and the viewer only lay it out, so what
 * is added here appears in both. */
#ifndef VT_ANALYZER_SUMMARY_FACTS_H
#define VT_ANALYZER_SUMMARY_FACTS_H

#include "analyzer/summary/summary.h"

enum fact_form {
    FACT_HEADING, /* `detail`, on a line above all sections */
    FACT_WORDS,   /* `detail` on one line, after `label` if there is one */
    FACT_ADVICE,  /* `detail`, as a paragraph */
    FACT_TIME,    /* `time`, `fraction` and `label` */
    FACT_COUNT,   /* `count`, `fraction` and `label` */
    FACT_RATIO,   /* `label` and `fraction` */
    FACT_FINDING  /* `finding` */
};

enum fact_readers {
    FACT_FOR_ALL,
    FACT_FOR_PEOPLE,  /* in text and on the page */
    FACT_FOR_PROGRAMS /* in CSV and JSON */
};

enum {
    FACT_NO_TIME = -1
};

/* A row of CSV has the section, name, time, fraction, site and detail. */
struct fact {
    const char *section, *title; /* the list sets both */
    enum fact_form form;
    enum fact_readers readers;
    const char *name, *label, *detail; /* the list has its own copies; each may be NULL */
    unsigned depth;                    /* above 0, it is a part of the fact before it */
    int64_t time, count;
    double fraction;
    uint32_t function, site;
    const struct finding *finding;
    const struct thread *thread; /* whose last call it tells of, or NULL */
};

typedef VT_ARRAY(struct fact) fact_list;

/* In the order of reading. The facts point into `summary`. */
fact_list facts_of(struct trace *trace, const struct selection *selection,
                   const struct summary *summary);
void facts_release(fact_list *facts);

#endif
