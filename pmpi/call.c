#include "pmpi/call.h"

#include <string.h>

union pmpi_value pmpi_argument(const struct pmpi_call *call, int position)
{
    const struct pmpi_param *param = &call->function->params[position];
    const char *place = (const char *)&call->args + param->offset;
    union pmpi_value value;
    if (param->size == sizeof(int)) {
        int narrow;
        memcpy(&narrow, place, sizeof narrow);
        value.integer = narrow;
    } else {
        memcpy(&value, place, sizeof value);
    }
    return value;
}
