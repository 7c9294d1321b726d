/* The lines without a time, and the parts that all lines are made of. */
#include "analyzer/export/ascii.h"
#include "analyzer/export/fields.h"
#include "stf/reader.h"
#include "util/must.h"

#include <inttypes.h>

#define GROUP_BIT ((uint32_t)1 << 31)

void ascii_put_escaped(const struct ascii *ascii, const char *text, const char *also)
{
    FILE *out = ascii->out;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == 0x7f || (*also && strchr(also, *at)))
            fprintf(out, "\\x%02x", *at);
        else if (*at == '"' || *at == '\\')
            fprintf(out, "\\%c", *at);
        else
            fputc_unlocked(*at, out);
    }
}

void ascii_put_text(const struct ascii *ascii, const char *text)
{
    fputs_unlocked(" \"", ascii->out);
    ascii_put_escaped(ascii, text, "");
    fputc_unlocked('"', ascii->out);
}

/* What does not fit into the low 16 bits of a process goes above the thread. */
uint64_t ascii_cpu(int64_t rank, uint32_t thread)
{
    uint64_t process = rank < 0 ? 0 : (uint64_t)rank + 1;
    return (process >> 16) << 48 | (uint64_t)thread << 16 | (process & 0xffff);
}

void ascii_put_cpu(const struct ascii *ascii, int64_t rank, uint32_t thread)
{
    if (!ascii->names)
        fprintf(ascii->out, " %" PRIu64, ascii_cpu(rank, thread));
    else if (rank < 0)
        fputs(" -", ascii->out);
    else
        fprintf(ascii->out, " %u:%" PRId64, thread, rank);
}

void ascii_put_id(const struct ascii *ascii, enum stf_kind kind, int64_t id)
{
    if (ascii->names && kind == STF_COUNTER) {
        const struct counter *counter = &ascii->trace->counters.items[id];
        char *both = must_format("%s:%s", counter->class_name, counter->name);
        ascii_put_text(ascii, both);
        free(both);
        return;
    }
    bool is_text = kind == STF_LABEL || kind == STF_STRING;
    const char *name = ascii->names || is_text ? fields_object_name(ascii->trace, kind, id) : NULL;
    if (name != NULL)
        ascii_put_text(ascii, name);
    else
        fprintf(ascii->out, " %" PRId64, id);
}

void ascii_put_fields(const struct ascii *ascii, enum stf_kind kind, const int64_t *keys,
                      const int64_t *values, const struct process *local)
{
    const struct stf_layout layout = stf_layout_of(kind);
    for (unsigned i = 0; i < layout.keys + (values ? layout.values : 0U); i++) {
        const struct field *field = fields_at(kind, i);
        int64_t value = i < layout.keys ? keys[i] : values[i - layout.keys];
        fprintf(ascii->out, " %s", field->name);
        if (field->refers_to != 0 && local != NULL)
            value = trace_global_id(local, field->refers_to, value);
        ascii_put_id(ascii, field->refers_to, value);
    }
}

static void write_processes(const struct ascii *ascii)
{
    const struct trace *trace = ascii->trace;
    FILE *out = ascii->out;
    size_t ranks = trace->processes.count;
    fprintf(out, "NCPUS %zu\nCPUNAMES", ranks);
    for (size_t rank = 0; rank < ranks; rank++)
        fprintf(out, " \"Process_%zu\"", rank);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        char *name = fields_thread_name(thread);
        fputs("\nCPUSYM", out);
        ascii_put_cpu(ascii, thread->rank, thread->number);
        ascii_put_text(ascii, name);
        free(name);
    }
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const struct process *process = &trace->processes.items[rank];
        if (ascii->names)
            fprintf(out, "\nDEFGROUP Process_%u", rank);
        else
            fprintf(out, "\nDEFGROUP %u \"Process_%u\"", GROUP_BIT + rank + 1, rank);
        fprintf(out, " NMEMBS %u", process->thread_count);
        for (uint32_t i = 0; i < process->thread_count; i++)
            ascii_put_cpu(ascii, rank, process->threads[i].number);
    }
    if (ascii->names)
        fprintf(out, "\nDEFGROUP All_Processes NMEMBS %zu", ranks);
    else
        fprintf(out, "\nDEFGROUP %zu \"All_Processes\" NMEMBS %zu", GROUP_BIT + ranks + 1, ranks);
    for (uint32_t rank = 0; rank < ranks; rank++)
        fprintf(out, ascii->names ? " \"Process_%u\"" : " %u",
                ascii->names ? rank : GROUP_BIT + rank + 1);
    fputc('\n', out);
}

void ascii_write_symbol(const struct ascii *ascii, size_t id)
{
    const struct function *function = &ascii->trace->functions.items[id];
    fputs("SYMBOL", ascii->out);
    ascii_put_text(ascii, function->class_name);
    fprintf(ascii->out, " %zu", id);
    ascii_put_text(ascii, function->name);
    if (ascii->extended && *function->domain != '\0') {
        fputs(" DOMAIN", ascii->out);
        ascii_put_text(ascii, function->domain);
    }
    fputc('\n', ascii->out);
}

static void begin_definition(const struct ascii *ascii, const char *word, size_t id,
                             const char *name)
{
    fprintf(ascii->out, "%s %zu", word, id);
    ascii_put_text(ascii, name);
}

static void write_objects(const struct ascii *ascii)
{
    const struct trace *trace = ascii->trace;
    FILE *out = ascii->out;
    for (size_t id = 1; id < trace->functions.count; id++)
        ascii_write_symbol(ascii, id);
    for (size_t id = 1; id < trace->comms.count; id++) {
        const struct comm *comm = &trace->comms.items[id];
        begin_definition(ascii, "COMDEF", id, comm->name);
        fprintf(out, " NMEMBS %zu", comm->members.count);
        for (size_t i = 0; i < comm->members.count; i++)
            ascii_put_cpu(ascii, comm->members.items[i].world_rank, 0);
        fputc('\n', out);
    }
    for (size_t id = 1; id < trace->files.count; id++) {
        begin_definition(ascii, "FILETOKEN", id, trace->files.items[id].name);
        fputc('\n', out);
    }
    for (size_t id = 1; id < trace->counters.count; id++) {
        const struct counter *counter = &trace->counters.items[id];
        begin_definition(ascii, "DEFSAMP", id, counter->class_name);
        ascii_put_text(ascii, counter->name);
        ascii_put_text(ascii, counter->unit);
        fputc('\n', out);
    }
}

static void write_extended_objects(const struct ascii *ascii)
{
    const struct trace *trace = ascii->trace;
    FILE *out = ascii->out;
    for (size_t i = 0; i < trace->nvtx_scopes.count; i++) {
        const struct nvtx_scope *scope = &trace->nvtx_scopes.items[i];
        fputs("DEFNVTX_SCOPE CPU", out);
        ascii_put_cpu(ascii, scope->rank, 0);
        ascii_put_text(ascii, scope->domain);
        ascii_put_text(ascii, scope->path);
        ascii_put_text(ascii, scope->meaning);
        fputc('\n', out);
    }
    for (size_t id = 1; id < trace->windows.count; id++) {
        fprintf(out, "DEFWINDOW %zu comm", id);
        ascii_put_id(ascii, STF_COMM, trace->windows.items[id].comm);
        fputc('\n', out);
    }
    for (size_t id = 1; id < trace->sites.count; id++) {
        const struct site *site = &trace->sites.items[id];
        begin_definition(ascii, "DEFSITE", id, site->location);
        ascii_put_text(ascii, site->function);
        fprintf(out, " caller %u\n", site->caller);
    }
    for (size_t id = 1; id < trace->instructions.count; id++) {
        const struct instruction *at = &trace->instructions.items[id];
        begin_definition(ascii, "DEFINSTRUCTION", id, at->function);
        ascii_put_text(ascii, at->file);
        fprintf(out, " %" PRId64, at->line);
        ascii_put_text(ascii, at->module);
        fprintf(out, " %" PRId64, at->offset);
        ascii_put_text(ascii, at->text);
        fputc('\n', out);
    }
}

/* Any kind that the lines above do not stand for. */
static void write_other(const struct ascii *ascii, uint32_t rank, const struct stf_shape *shape)
{
    static const bool covered[256] = {
        [STF_CLOCK] = true,      [STF_SYNC] = true,       [STF_FUNCTION] = true,
        [STF_SITE] = true,       [STF_COMM] = true,       [STF_COMM_NAME] = true,
        [STF_FILE] = true,       [STF_WINDOW] = true,     [STF_STREAM_END] = true,
        [STF_STRING] = true,     [STF_LABEL] = true,      [STF_COUNTER] = true,
        [STF_NVTX_SCOPE] = true, [STF_INSTRUCTION] = true};
    if (covered[shape->kind] || *stf_kind_name(shape->kind) == '\0')
        return;
    fprintf(ascii->out, "DEF%s CPU", stf_kind_name(shape->kind));
    ascii_put_cpu(ascii, rank, 0);
    ascii_put_fields(ascii, shape->kind, shape->keys, NULL, &ascii->trace->processes.items[rank]);
    if (shape->traits & STF_TEXT)
        ascii_put_text(ascii, stf_shape_text(shape));
    fputc('\n', ascii->out);
}

static void write_others(const struct ascii *ascii)
{
    const struct trace *trace = ascii->trace;
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = trace->archive, .scratch = &scratch};
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        for (size_t i = 0; i < trace->processes.items[rank].block_count; i++) {
            stf_reader_load(&reader, &trace->processes.items[rank].blocks[i]);
            for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL;)
                write_other(ascii, rank, shape);
        }
    }
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
}

void ascii_write_definitions(const struct ascii *ascii)
{
    fputs("CLKPERIOD 1.0E-09\n", ascii->out);
    fprintf(ascii->out, "TIMEOFFSET %" PRId64 "\n", ascii->trace->realtime_ns);
    write_processes(ascii);
    write_objects(ascii);
    if (ascii->extended) {
        write_extended_objects(ascii);
        write_others(ascii);
    }
}
