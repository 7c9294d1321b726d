! Array sections and short arrays, on one rank. With an argument it makes the marked mistakes;
! without, it is legal.
module exchange
  use mpi
  implicit none
  real(8) :: edge(50) = 1, field(0:5, 50)
contains
  subroutine finish(request)
    integer :: request, error
    call MPI_Send(edge, 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end subroutine

  subroutine receive_whole(row)
    real(8) :: row(50)
    integer :: request, error
    call MPI_Irecv(row(1:50), 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, error)
    call finish(request)
  end subroutine

  subroutine receive_block(block, rows)
    integer :: rows, request, error
    real(8) :: block(rows, 50), automatic(rows, 50)
    call MPI_Irecv(block(1:rows, :), 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, error)
    call finish(request)
    call MPI_Irecv(automatic(1:rows, :), 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, &
                   error)
    call finish(request)
  end subroutine

  ! What the wrong calls leave with MPI never arrives, so that nothing is written to a dead copy.
  subroutine give_up(request)
    integer :: request, error
    call MPI_Cancel(request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end subroutine

  subroutine post(row, request)
    real(8) :: row(50)
    integer :: request, error
    call MPI_Irecv(row, 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, error)
  end subroutine
end module

subroutine legal
  use exchange
  implicit none
  real(8) :: u(0:5, 50), v(50, 3), thin(1, 50)
  integer :: request, requests(2), error, statuses(MPI_STATUS_SIZE, 2), counts(1), places(1)
  u = 0
  call MPI_Irecv(v(:, 2), 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, error)
  call finish(request)
  call MPI_Irecv(thin(1:1, :), 50, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, error)
  call finish(request)
  call receive_whole(u(0, :))
  call receive_block(u(1, :), 1)
  call MPI_Sendrecv(u(0, :), 50, MPI_DOUBLE_PRECISION, 0, 0, u(2, :), 50, MPI_DOUBLE_PRECISION, &
                    0, 0, MPI_COMM_SELF, statuses(:, 2), error)
  if (any(u(0:2, :) /= 1) .or. any(v(:, 2) /= 1) .or. any(thin /= 1)) stop 3
  counts = 50
  places = 0
  requests = MPI_REQUEST_NULL
  call MPI_Ialltoallv(edge, counts, places, MPI_DOUBLE_PRECISION, v, counts, places, &
                      MPI_DOUBLE_PRECISION, MPI_COMM_SELF, requests(1), error)
  call MPI_Waitall(2, requests, statuses, error)
  call MPI_Ialltoallw(edge, counts, places, [MPI_DOUBLE_PRECISION], v, counts, places, &
                      [MPI_DOUBLE_PRECISION], MPI_COMM_SELF, requests(1), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
end subroutine

subroutine sections
  use exchange
  implicit none
  real(8) :: u(0:5, 50)
  real(8), allocatable :: grown(:, :)
  integer :: request, error
  allocate(grown(0:5, 50))
  u = 0
  grown = 0
  call MPI_Irecv(u(0,:), 50, MPI_REAL8, 0, 0, MPI_COMM_SELF, request, error) ! a local
  call give_up(request)
  call MPI_Irecv(field(5, :), 50, MPI_REAL8, 0, 0, MPI_COMM_SELF, request, error) ! of a module
  call give_up(request)
  call MPI_Irecv(grown(0,:), 50, MPI_REAL8, 0, 0, MPI_COMM_SELF, request, error) ! allocated
  call give_up(request)
  call post(u(1,:), request) ! through a procedure
  call MPI_Cancel(request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
end subroutine

subroutine short_arrays
  implicit none
  include 'mpif.h'
  integer :: error, requests(2), one(MPI_STATUS_SIZE), status
  integer, allocatable :: counts(:)
  integer, save :: places(1) = 0, given(1) = 0, taken(1)
  requests = MPI_REQUEST_NULL
  call MPI_Recv(taken, 0, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, status, error) ! a scalar
  call MPI_Waitall(2, requests, one, error) ! one status for two
  counts = [1]
  call MPI_Iallgatherv(given, 1, MPI_INTEGER, taken, counts, places, MPI_INTEGER, MPI_COMM_SELF, &
                       requests(1), error)
  deallocate(counts) ! too early
  call MPI_Wait(requests(1), one, error)
end subroutine

! An optimiser puts the value of the expression where `later` is.
subroutine expression(given)
  use mpi
  implicit none
  real(8) :: given, total
  integer :: error, later
  call MPI_Allreduce(2 * given, total, 1, MPI_REAL8, MPI_SUM, MPI_COMM_SELF, error)
  call MPI_Comm_rank(MPI_COMM_SELF, later, error)
  if (total /= 2 * given + later) stop 4
end subroutine

program arguments
  use mpi
  implicit none
  integer :: error
  call MPI_Init(error)
  if (command_argument_count() == 0) then
    call legal
    call expression(1d0)
  else
    call sections
    call short_arrays
  end if
  call MPI_Finalize(error)
end program
