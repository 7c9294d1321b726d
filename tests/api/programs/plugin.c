#include <VT.h>

static __attribute__((constructor)) void announce(void)
{
    int state;
    VT_funcdef("Plugin:loaded", VT_NOCLASS, &state);
    VT_begin(state);
    VT_end(state);
}
