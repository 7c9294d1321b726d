/* Every declaration that the MPI library offers, those of removed functions and extensions too. */
#ifndef VT_PMPI_MPI_HEADERS_H
#define VT_PMPI_MPI_HEADERS_H

#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#define OMPI_WANT_MPI_INTERFACE_WARNING 0
#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* MPICH 5 is also what stands behind the binary interface of the standard. */
#if !defined OPEN_MPI && MPI_VERSION >= 5
#define PMPI_MAY_BE_MPICH_5 1
#else
#define PMPI_MAY_BE_MPICH_5 0
#endif

#endif
