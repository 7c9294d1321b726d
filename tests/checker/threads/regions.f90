! A region under plain MPI_Init, or with an argument under MPI_THREAD_FUNNELED.
program regions
  use mpi
  implicit none
  integer :: error, level, i, total
  if (command_argument_count() > 0) then
    call MPI_Init_thread(MPI_THREAD_FUNNELED, level, error)
  else
    call MPI_Init(error)
  end if
  total = 0
  !$omp parallel do schedule(dynamic) reduction(+:total)
  do i = 1, 10
    total = total + i
  end do
  call MPI_Finalize(error)
  if (total /= 55) stop 1
end program
