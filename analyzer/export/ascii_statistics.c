/* What STATISTICS has counted, in Intel's colon-separated fields. */
#include "analyzer/export/ascii.h"
#include "util/must.h"

#include <inttypes.h>

static void put_spread(const struct ascii *ascii, const struct stf_spread *spread)
{
    const int64_t times[] = {spread->min, spread->max, spread->sum};
    for (size_t i = 0; i < VT_COUNT_OF(times); i++) {
        if (ascii->ticks)
            fprintf(ascii->out, ":%" PRId64, times[i]);
        else
            fprintf(ascii->out, ":%.9f", (double)times[i] / 1e9);
    }
}

static void write_row(const struct ascii *ascii, const struct statistic *row)
{
    const union stf_statistic *is = &row->is;
    FILE *out = ascii->out;
    fprintf(out, "%" PRIu64 ":", ascii_cpu(row->thread->rank, row->thread->number));
    if (ascii->names)
        ascii_put_escaped(ascii, ascii->trace->functions.items[is->function].name, ":");
    else
        fprintf(out, "%" PRId64, is->function);
    if (is->record == STF_SEND)
        fprintf(out, ":%" PRIu64 ":%" PRId64 ":2", ascii_cpu(is->peer, 0), is->profile.bytes);
    else if (is->record == STF_COLLECTIVE)
        fprintf(out, ":0xfffffffe:%" PRId64 ":%" PRId64, is->profile.bytes,
                ascii->trace->comms.items[is->comm].size);
    else if (is->record == STF_IO)
        fprintf(out, ":0xffffffff:%" PRId64 ":1", is->profile.bytes);
    else
        fputs(":::", out);
    fprintf(out, ":%" PRId64, is->count);
    put_spread(ascii, &is->profile.self);
    put_spread(ascii, &is->profile.total);
    fputc('\n', out);
}

bool ascii_write_statistics(const struct ascii *ascii)
{
    const struct trace *trace = ascii->trace;
    bool any = false;
    for (size_t rank = 0; rank < trace->processes.count; rank++)
        any |= trace->processes.items[rank].statistics.count > 0;
    for (size_t id = 1; any && !ascii->names && id < trace->functions.count; id++)
        ascii_write_symbol(ascii, id);
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        const struct process *process = &trace->processes.items[rank];
        for (size_t i = 0; i < process->statistics.count; i++) {
            if (process->statistics.items[i].kind == STF_PROFILE)
                write_row(ascii, &process->statistics.items[i]);
        }
    }
    return any;
}
