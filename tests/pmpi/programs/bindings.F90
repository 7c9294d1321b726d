! The same calls through each Fortran binding: -DF08, -DMODULE, or neither for mpif.h.
program bindings
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(F08)
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Comm) :: copy
#else
#if !defined(MODULE)
  include 'mpif.h'
#endif
  integer :: requests(2), status(MPI_STATUS_SIZE), copy
#endif
  integer :: rank, error, got, total(1), mine(3), theirs(8), gathered(2)
  integer(kind=MPI_ADDRESS_KIND) :: bound
  logical :: found

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Comm_set_name(copy, 'solver', error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, error)
  total = rank + 1
  mine = rank
  gathered = 10 + rank
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, copy, error)
  call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gathered, (/1, 1/), (/0, 1/), MPI_INTEGER, copy, error)
  call MPI_Irecv(theirs, 8, MPI_INTEGER, MPI_ANY_SOURCE, 7, copy, requests(1), error)
  call MPI_Isend(mine, 3, MPI_INTEGER, 1 - rank, 7, copy, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Sendrecv(mine, 2, MPI_INTEGER, 1 - rank, 8, theirs, 8, MPI_INTEGER, 1 - rank, 8, copy, status, error)
  call MPI_Get_count(status, MPI_INTEGER, got, error)
  if (MPI_Wtime() >= 0 .and. found .and. bound >= 32767) print '(a, 4i3)', 'results', total, gathered, got
  call MPI_Comm_free(copy, error)
  call MPI_Finalize(error)
end program
