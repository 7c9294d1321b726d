/* Text files as people save them: with any kind of line ends, and with byte order marks. */
#ifndef VT_UTIL_TEXT_FILE_H
#define VT_UTIL_TEXT_FILE_H

#include <stddef.h>

/* All of a file of up to 64 MiB and a NUL, for the caller to free. Sets errno on failure. */
char *vt_file_read(const char *path, size_t *size);

/* The same for text. On failure `*why` is a static text that names the cause, which may be that
 * the file is binary or UTF-16. */
char *vt_text_file_read(const char *path, const char **why);

/* Cuts the next line off `*text` and returns it without its end. NULL after the last. */
char *vt_text_next_line(char **text);

#endif
