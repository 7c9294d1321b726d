#include "collector/timesync.h"

#include <stddef.h>

static bool (*provided)(void);

void vt_timesync_provide(bool (*synchronize)(void))
{
    provided = synchronize;
}

bool vt_timesync(void)
{
    return provided != NULL && provided();
}
