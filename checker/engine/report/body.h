/* The body of a report, in a form that can be sent to another rank and rendered in any format.
 *
 * It is a string of lines. Each starts with a letter for its kind, and tabs separate its fields:
 *
 *   T text
 *   C ranks <tab> function <tab> call with arguments
 *   F function <tab> source file <tab> line <tab> module <tab> offset    (any of them may be empty)
 */
#ifndef VT_CHECKER_ENGINE_REPORT_BODY_H
#define VT_CHECKER_ENGINE_REPORT_BODY_H

#include "checker/engine/text.h"

enum checker_line_kind {
    CHECKER_LINE_TEXT = 'T',
    CHECKER_LINE_CALL = 'C',
    CHECKER_LINE_FRAME = 'F'
};

enum {
    CHECKER_CALL_RANKS,
    CHECKER_CALL_FUNCTION,
    CHECKER_CALL_TEXT
};

enum {
    CHECKER_FRAME_FUNCTION,
    CHECKER_FRAME_FILE,
    CHECKER_FRAME_LINE,
    CHECKER_FRAME_MODULE,
    CHECKER_FRAME_OFFSET, /* "0x11d3", as the module's file has it */
    CHECKER_LINE_FIELDS
};

/* Appends a line of `count` fields. A NULL field is empty. */
void checker_body_add(struct checker_text *body, enum checker_line_kind kind, int count,
                      const char *const fields[]);

/* Appends one text line for each line of `text`. */
void checker_body_add_text(struct checker_text *body, const char *text);

/* Walks a body:
 *
 *   for (struct checker_line line = {.rest = body}; checker_body_next(&line);)
 *
 * A loop that ends early frees `storage`. */
struct checker_line {
    enum checker_line_kind kind;
    const char *fields[CHECKER_LINE_FIELDS]; /* never NULL */
    const char *rest;
    struct checker_text storage;
};

bool checker_body_next(struct checker_line *line);

/* Appends a frame line as "func (file:line)", "func (module+offset)" or "(module+offset)". */
void checker_body_print_frame(const struct checker_line *frame, struct checker_text *text);

/* Appends the whole body as people read it, with `prefix` before each line. */
void checker_body_print(const char *body, const char *prefix, struct checker_text *text);

/* Appends the innermost frame of the first call. False if there is none. */
bool checker_body_print_location(const char *body, struct checker_text *text);

#endif
