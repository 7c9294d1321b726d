/* Stands in for a libcupti that is too new for the driver. */
#include "collector/sources/cupti/abi.h"

enum {
    NOT_INITIALIZED = 15
};

#define REFUSE(name, parameters) \
    int cupti##name(void);       \
    int cupti##name(void)        \
    {                            \
        return NOT_INITIALIZED;  \
    }
CUPTI_FUNCTIONS(REFUSE)
