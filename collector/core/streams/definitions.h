/* Writes the definitions stream. A definition is as durable as an event by the time its function
 * returns, so no event can outlive what it refers to. All are thread-safe and keep errno. */
#ifndef VT_COLLECTOR_CORE_STREAMS_DEFINITIONS_H
#define VT_COLLECTOR_CORE_STREAMS_DEFINITIONS_H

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

/* As vt_define_function(), with the `flags` of stf/records.h. */
uint32_t vt_define_flagged_function(const char *class_name, const char *domain, const char *name,
                                    int flags);

/* An id that no other use of the text shares, so that a later record may describe or rename it. */
uint32_t vt_define_own_string(const char *text);
uint32_t vt_define_own_label(const char *text);

#endif
