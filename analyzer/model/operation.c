#include "analyzer/model/operation.h"

#include <sys/param.h>

int64_t operation_payload(const struct operation *operation)
{
    if (operation->kind != STF_COLLECTIVE)
        return MAX(operation->sent, operation->received);
    return stf_collective_bytes(operation->type, operation->sent, operation->received);
}

const char *operation_access_name(enum stf_kind kind, int32_t type)
{
    static const char *const transfers[] = {"put", "get", "accumulate", "fetch_and_accumulate",
                                            "compare_and_swap"};
    if (kind == STF_IO && type == STF_NO_DATA)
        return "file_collective";
    if (kind == STF_IO)
        return type == STF_WRITE ? "write" : "read";
    return type >= 0 && (size_t)type < VT_COUNT_OF(transfers) ? transfers[type] : "unknown";
}

enum collective_need operation_collective_need(const struct operation *member)
{
    if (member->kind != STF_COLLECTIVE)
        return NEEDS_ALL;
    bool is_root = member->peer == (int32_t)member->rank;
    switch (member->type) {
    case STF_BCAST:
    case STF_SCATTER:
    case STF_SCATTERV:
        return is_root || member->peer == STF_NONE ? NEEDS_NOBODY : NEEDS_ROOT;
    case STF_GATHER:
    case STF_GATHERV:
    case STF_REDUCE:
        return is_root ? NEEDS_ALL : NEEDS_NOBODY;
    case STF_SCAN:
    case STF_EXSCAN:
        return NEEDS_LOWER_RANKS;
    default:
        return NEEDS_ALL;
    }
}
