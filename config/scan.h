/* Reading and writing the words of the configuration syntax, whatever the program's locale. */
#ifndef VT_CONFIG_SCAN_H
#define VT_CONFIG_SCAN_H

#include "config/rules.h"

#include <stdio.h>

/* Equality without regard to ASCII case or to the difference between '-' and '_'. */
bool vt_same_word(const char *a, const char *b);

/* These read a prefix of `*text` and move it past that. */
bool vt_scan_bytes(const char **text, double *bytes);
bool vt_scan_time(const char **text, double *seconds);

/* These read all of `text`, and store nothing if that fails. */
bool vt_scan_switch(const char *text, bool *on);
bool vt_scan_levels(const char *text, struct vt_levels *levels);

/* Splits `line` in place at white space, undoing quotes and dropping a comment. `fields` needs room
 * for strlen(line) / 2 + 1 entries. Returns their number, or -1 if a quote is not closed. */
int vt_split_fields(char *line, char **fields);

/* Writes `field` so that vt_split_fields() reads it back unchanged, on one line. */
void vt_write_field(FILE *out, const char *field);

#endif
