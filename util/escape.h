/* Writes users' text so that it stays text wherever it lands. */
#ifndef VT_UTIL_ESCAPE_H
#define VT_UTIL_ESCAPE_H

#include <stddef.h>
#include <stdio.h>

/* A quoted JSON string, safe inside an HTML <script> too. Invalid UTF-8 becomes U+FFFD. */
void vt_escape_json(FILE *out, const char *text);

/* XML text or the value of an attribute. Invalid UTF-8 and what XML forbids become \xNN. */
void vt_escape_xml(FILE *out, const char *text);

/* A CSV field in valid UTF-8. Text that a spreadsheet would run as a formula gets a leading
 * apostrophe, and control characters other than line ends and tabs become \xNN. */
void vt_escape_csv(FILE *out, const char *text);

/* Text for a terminal: control characters and invalid UTF-8 become \xNN. Returns the number of
 * characters, and only counts them if `out` is NULL. */
size_t vt_escape_terminal(FILE *out, const char *text);

#endif
