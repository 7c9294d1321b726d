! A token goes round a ring of ranks ten times, and each rank adds one to it.
program ring
  use mpi_f08
  implicit none
  integer, parameter :: laps = 10
  integer :: rank, ranks, left, right, lap, token

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks < 2) error stop 'ring needs at least two ranks'
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)

  token = 0
  do lap = 1, laps
    if (rank /= 0) call MPI_Recv(token, 1, MPI_INTEGER, left, lap, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    token = token + 1
    call MPI_Send(token, 1, MPI_INTEGER, right, lap, MPI_COMM_WORLD)
    if (rank == 0) call MPI_Recv(token, 1, MPI_INTEGER, left, lap, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end do

  if (rank == 0) print '(a, i0, a)', 'the token made ', token, ' hops'
  call MPI_Finalize()
end program ring
