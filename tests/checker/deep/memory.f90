! With an argument it makes three mistakes; without, it is legal.
program buffers
  use mpi
  implicit none
  integer :: error, counts(4), first, second
  real(8) :: fixed(4), total
  real(8), allocatable :: grown(:)
  common /pair/ first, second

  call MPI_Init(error)
  allocate(grown(6))
  counts = 1
  fixed = 1
  grown = 1
  first = 1
  second = 2
  call MPI_Bcast(first, 2, MPI_INTEGER, 0, MPI_COMM_SELF, error)
  call MPI_Allreduce(counts(1) + 1, counts(2), 1, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, error)
  call MPI_Allreduce(fixed(2), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_SELF, error)
  call MPI_Bcast(grown(1:5:2), 3, MPI_DOUBLE_PRECISION, 0, MPI_COMM_SELF, error)
  if (command_argument_count() > 0) then
    call MPI_Bcast(fixed, 4, MPI_REAL, 0, MPI_COMM_SELF, error)
    call MPI_Bcast(grown, 6, &
                   MPI_INTEGER, 0, MPI_COMM_SELF, error)
    call MPI_Bcast(counts, 5, MPI_INTEGER, 0, MPI_COMM_SELF, error)
  end if
  call MPI_Finalize(error)
end program
