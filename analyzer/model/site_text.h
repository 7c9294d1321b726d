/* The texts by which users know a call site. Those that are returned are for the caller to free. */
#ifndef VT_ANALYZER_MODEL_SITE_TEXT_H
#define VT_ANALYZER_MODEL_SITE_TEXT_H

#include "analyzer/model/trace.h"

/* Sets `routine`, `location`, `short_location`, `level` and `short_level`. */
void site_text_write(struct trace *trace, struct site *site);

/* Sets `ambiguous` of every site. */
void site_text_mark_ambiguous(struct trace *trace);

/* "function (file:line) < its caller (file:line) < ...". */
char *site_text_stack(const struct trace *trace, uint32_t id);

enum path_form {
    PATH_WHOLE,  /* "main (app.c:25) > solver::step(int) (solver.cpp:15)" */
    PATH_BRIEF,  /* "main > solver::step:15", with lines only where they tell paths apart */
    PATH_OUTLINE /* "main > KSPSolve > ... > VecNorm": a few named levels, for a sentence */
};

/* The levels of a path, outermost first. Only outlines can be equal for different paths. */
char *site_text_path(const struct trace *trace, uint32_t id, enum path_form form);

#endif
