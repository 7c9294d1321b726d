/* The steps of trace_open() that have files of their own. */
#ifndef VT_ANALYZER_MODEL_DEFINITIONS_H
#define VT_ANALYZER_MODEL_DEFINITIONS_H

#include "analyzer/model/trace.h"
#include "stf/reader.h"

/* Reads and unifies the definitions of all processes. */
void definitions_read(struct trace *trace, struct trace_opening how);

/* Sets process->whole, and writes the notes on what is damaged or missing. */
void integrity_assess(struct trace *trace, bool is_running);

/* Notes that the rest of the reader's block could not be decoded. */
void integrity_note_block(struct trace *trace, const struct stf_reader *reader);

#endif
