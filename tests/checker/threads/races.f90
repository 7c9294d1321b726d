! The master receives a row that the other thread reads, and then sums a row that the other fills.
! With an argument nothing orders them; else a barrier, a lock, a join, a task and a flag in turn.
program races
  use mpi
  use omp_lib
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      use iso_c_binding
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  integer :: error, level, flag, seen
  integer(omp_lock_kind) :: lock
  real, volatile :: row(64) = 0, sums(64), sink

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, level, error)
  if (command_argument_count() > 0) then
    !$omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) call communicate
    if (omp_get_thread_num() == 1) then
      call usleep(400000)
      sink = sums(1) ! the load
    end if
    !$omp barrier
    if (omp_get_thread_num() == 0) call communicate
    if (omp_get_thread_num() == 1) then
      call usleep(400000)
      row(64) = 1 ! the store
    end if
    !$omp end parallel
  else
    flag = 0
    call omp_init_lock(lock)
    !$omp parallel num_threads(2) private(seen)
    if (omp_get_thread_num() == 0) call communicate
    !$omp barrier
    if (omp_get_thread_num() == 1) call compute
    !$omp barrier
    call omp_set_lock(lock)
    call communicate
    call compute
    call omp_unset_lock(lock)
    !$omp barrier
    !$omp single
    !$omp task depend(out: row)
    call communicate
    !$omp end task
    !$omp task depend(in: row)
    call compute
    !$omp end task
    !$omp end single
    if (omp_get_thread_num() == 0) then
      call communicate
      !$omp atomic write seq_cst
      flag = 1
    else
      seen = 0
      do while (seen == 0)
        !$omp atomic read seq_cst
        seen = flag
      end do
      call compute
    end if
    !$omp end parallel
    call communicate
  end if
  call MPI_Finalize(error)

contains

  subroutine communicate
    integer :: code
    call MPI_Allreduce(row, sums, 64, MPI_REAL, MPI_SUM, MPI_COMM_SELF, code)
  end subroutine

  subroutine compute
    row = sums + 1
  end subroutine
end program
