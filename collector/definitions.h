/* Writes the definitions stream. A definition is as durable as an event by the time its function
 * returns, so no event can outlive what it refers to. All are thread-safe and keep errno. */
#ifndef VT_COLLECTOR_DEFINITIONS_H
#define VT_COLLECTOR_DEFINITIONS_H

#include "stf/records.h"

#include <stdint.h>

/* Writes one record. `text` may be NULL; one longer than STF_MAX_TEXT is cut. */
void vt_define(enum stf_kind kind, const char *text, const int64_t *keys);
#define VT_DEFINE(kind, text, ...) vt_define(kind, text, (const int64_t[]){__VA_ARGS__})

void vt_define_property(const char *name, const char *value);
void vt_define_clock_sample(void);

/* These return the id that the same arguments got before. To bound memory they forget after many
 * thousands of names, and then define one anew. A NULL or empty string has id 0. */
uint32_t vt_define_string(const char *text);
uint32_t vt_define_function(const char *class_name, const char *domain, const char *name);
uint32_t vt_define_label(const char *text);

/* A label that no other text shares, so that a later LABEL record may rename it. */
uint32_t vt_define_own_label(const char *text);

/* The site of a return address, with its function and source line; 0 for NULL. The first use of an
 * address can take milliseconds. Do not hold vt_lock(). */
uint32_t vt_define_site(const void *return_address);

/* The same for one level of a call stack: `caller` is the site one level up, or 0. */
uint32_t vt_define_site_below(const void *return_address, uint32_t caller);

/* The site of a source line that the program names. */
uint32_t vt_define_line(const char *file, int line);

/* As vt_define_site_below(), but 0 instead of a first use. */
uint32_t vt_known_site(const void *return_address, uint32_t caller);

#endif
