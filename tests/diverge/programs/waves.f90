! With an argument, rank 1 gets a NaN in step 6. The exact numbers get one in step 9.
program waves
  use mpi_f08
  use, intrinsic :: ieee_arithmetic
  implicit none
  complex(8) :: psi(8), total(8)
  real(16) :: exact(4) = 1
  integer :: rank, step

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do step = 0, 11
    psi = cmplx(step, rank, 8)
    if (command_argument_count() > 0 .and. rank == 1 .and. step == 6) then
      psi(4) = cmplx(1, ieee_value(1d0, ieee_quiet_nan), 8)
    end if
    call MPI_Allreduce(psi, total, 8, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD)
    if (command_argument_count() > 0 .and. step == 9) exact(3) = ieee_value(exact(3), ieee_quiet_nan)
    call MPI_Bcast(exact, 4, MPI_REAL16, 0, MPI_COMM_WORLD)
  end do
  call MPI_Finalize()
end program
