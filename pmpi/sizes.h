/* Byte counts of buffers and of received messages. */
#ifndef VT_PMPI_SIZES_H
#define VT_PMPI_SIZES_H

#include "pmpi/real.h"
#include "util/compiler.h"

/* A null datatype counts as empty and never reaches MPI, which would raise the error in the wrong
 * call. */
VT_INLINE int64_t pmpi_bytes(MPI_Count count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL && PMPI_KEY(type) != 0)
        PMPI_REAL(Type_size_x)(type, &size);
    return (int64_t)((uint64_t)count * (uint64_t)size);
}

/* Reads fields that each binary interface fixes. MPI_Get_elements_x costs more than a record. */
VT_INLINE int64_t pmpi_status_bytes(const MPI_Status *status)
{
#ifdef OPEN_MPI
    return (int64_t)status->_ucount;
#elif !defined MPICH /* the standard interface keeps the count to itself */
    MPI_Count bytes = 0;
    PMPI_REAL(Get_count_c)(status, MPI_BYTE, &bytes);
    return bytes;
#else
    return (int64_t)((uint64_t)((uint32_t)status->count_hi_and_cancelled >> 1) << 32 |
                     (uint32_t)status->count_lo);
#endif
}

#endif
