#include "analyzer/export/otf2_common.h"

#include "util/compiler.h"

#include <stdio.h>

static const OTF2_CollectiveOp operations[] = {
    [STF_BARRIER] = OTF2_COLLECTIVE_OP_BARRIER,
    [STF_BCAST] = OTF2_COLLECTIVE_OP_BCAST,
    [STF_GATHER] = OTF2_COLLECTIVE_OP_GATHER,
    [STF_GATHERV] = OTF2_COLLECTIVE_OP_GATHERV,
    [STF_SCATTER] = OTF2_COLLECTIVE_OP_SCATTER,
    [STF_SCATTERV] = OTF2_COLLECTIVE_OP_SCATTERV,
    [STF_ALLGATHER] = OTF2_COLLECTIVE_OP_ALLGATHER,
    [STF_ALLGATHERV] = OTF2_COLLECTIVE_OP_ALLGATHERV,
    [STF_ALLTOALL] = OTF2_COLLECTIVE_OP_ALLTOALL,
    [STF_ALLTOALLV] = OTF2_COLLECTIVE_OP_ALLTOALLV,
    [STF_ALLTOALLW] = OTF2_COLLECTIVE_OP_ALLTOALLW,
    [STF_REDUCE] = OTF2_COLLECTIVE_OP_REDUCE,
    [STF_ALLREDUCE] = OTF2_COLLECTIVE_OP_ALLREDUCE,
    [STF_REDUCE_SCATTER] = OTF2_COLLECTIVE_OP_REDUCE_SCATTER,
    [STF_REDUCE_SCATTER_BLOCK] = OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK,
    [STF_SCAN] = OTF2_COLLECTIVE_OP_SCAN,
    [STF_EXSCAN] = OTF2_COLLECTIVE_OP_EXSCAN,
    [STF_NEIGHBOR_ALLGATHER] = OTF2_COLLECTIVE_OP_ALLGATHER,
    [STF_NEIGHBOR_ALLGATHERV] = OTF2_COLLECTIVE_OP_ALLGATHERV,
    [STF_NEIGHBOR_ALLTOALL] = OTF2_COLLECTIVE_OP_ALLTOALL,
    [STF_NEIGHBOR_ALLTOALLV] = OTF2_COLLECTIVE_OP_ALLTOALLV,
    [STF_NEIGHBOR_ALLTOALLW] = OTF2_COLLECTIVE_OP_ALLTOALLW,
    [STF_CREATE] = OTF2_COLLECTIVE_OP_CREATE_HANDLE,
};

OTF2_CollectiveOp otf2_operation_of(int64_t pattern)
{
    return operations[(uint64_t)pattern < VT_COUNT_OF(operations) ? pattern : STF_CREATE];
}

enum stf_pattern otf2_pattern_of(OTF2_CollectiveOp operation, bool among_neighbours)
{
    enum stf_pattern pattern = among_neighbours ? STF_NEIGHBOR_ALLGATHER : STF_BARRIER;
    while (pattern < STF_CREATE && operations[pattern] != operation)
        pattern++;
    return pattern;
}

static char first_error[512];

static VT_PRINTF(6, 0) OTF2_ErrorCode
    keep_error(void *context, const char *file, uint64_t line, const char *function,
               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)context, (void)file, (void)line, (void)function;
    if (first_error[0] != '\0' || code <= OTF2_SUCCESS)
        return code;
    int used =
        snprintf(first_error, sizeof first_error, "%.200s: ", OTF2_Error_GetDescription(code));
    if (format != NULL)
        vsnprintf(first_error + used, sizeof first_error - (size_t)used, format, arguments);
    return code;
}

void otf2_catch_errors(void)
{
    first_error[0] = '\0';
    OTF2_Error_RegisterCallback(keep_error, NULL);
}

const char *otf2_first_error(void)
{
    return first_error[0] != '\0' ? first_error : NULL;
}

bool otf2_check(OTF2_ErrorCode code)
{
    if (code != OTF2_SUCCESS && first_error[0] == '\0')
        snprintf(first_error, sizeof first_error, "%s", OTF2_Error_GetDescription(code));
    return code == OTF2_SUCCESS;
}
