#include "pmpi/tracer.h"

#include "collector/core/collector.h"
#include "collector/core/failure/signals.h"
#include "pmpi/clocks.h"

bool pmpi_tracer_start(void)
{
    pmpi_clocks_may_wait = true;
    return true;
}

static void note_signal(const siginfo_t *info)
{
    vt_collector_note_signal(info->si_signo);
}

void pmpi_tracer_opened(void)
{
    vt_signals_catch(note_signal);
}
