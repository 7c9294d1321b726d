/* The page: viewer/web/ as one HTML file that needs no other. */
#ifndef VT_VIEWER_PAGE_H
#define VT_VIEWER_PAGE_H

#include <stdio.h>

/* viewer/embed.sh makes the table, which ends with a NULL name. */
struct page_file {
    const char *name;
    const unsigned char *bytes;
    size_t size;
};

extern const struct page_file page_files[];

/* With `data`, which is compressed JSON, the page is a report; without, it asks its server. */
void page_write(FILE *out, const void *data, size_t size);

#endif
