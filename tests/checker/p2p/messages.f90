! Legal exchanges, and then the fault that the argument names.
program messages
  use mpi_f08
  implicit none
  integer :: rank, peer, ierr, i, which
  type(MPI_Request) :: requests(20)
  type(MPI_Status) :: status
  integer, asynchronous :: given(10), got(10)
  real :: number(1)
  character(len=16) :: fault

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call get_command_argument(1, fault)
  peer = 1 - rank
  given = [(i + rank, i = 1, 10)]
  do i = 1, 10
    call MPI_Irecv(got(i), 1, MPI_INTEGER, peer, i, MPI_COMM_WORLD, requests(i), ierr)
    call MPI_Irsend(given(i), 1, MPI_INTEGER, MPI_PROC_NULL, i, MPI_COMM_WORLD, requests(10 + i), &
                    ierr)
    call MPI_Send(given(i), 1, MPI_INTEGER, peer, i, MPI_COMM_WORLD, ierr)
  end do
  do i = 1, 20
    call MPI_Waitany(20, requests, which, status, ierr)
  end do
  if (any(requests%MPI_VAL /= MPI_REQUEST_NULL%MPI_VAL) .or. sum(got) /= 55 + 10 * peer) stop 3

  if (fault == "types" .and. rank == 0) call MPI_Send(given(1), 1, MPI_INTEGER, 1, 0, &
                                                      MPI_COMM_WORLD, ierr)
  if (fault == "types" .and. rank == 1) call receive_real()
  if (fault == "deadlock") call receive_real()
  call MPI_Finalize(ierr)

contains

  subroutine receive_real()
    call MPI_Recv(number, 1, MPI_REAL, peer, 0, MPI_COMM_WORLD, status, ierr) ! expects a real
  end subroutine
end program
