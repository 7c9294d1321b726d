/* A file that holds nothing but live blocks. */
#ifndef VT_STF_LIVE_FILE_H
#define VT_STF_LIVE_FILE_H

#include "stf/format.h"

#include <sys/types.h>

/* A block that has been begun. All zeros stands before the first one. */
struct stf_live_place {
    off_t next;
    struct stf_live_header header;
    struct stf_live_footer footer;
};

/* Goes to the next such block. False after the last. */
bool stf_live_file_next(int descriptor, struct stf_live_place *place);

/* Whether the process of every block has written all to its data file, so that this one may go. */
bool stf_live_file_is_closed(int descriptor);

#endif
