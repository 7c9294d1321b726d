program records
    use mpi
    implicit none
    integer :: error, unit
    real(8) :: values(100) = 1

    call MPI_Init(error)
    open (newunit=unit, file="values", access="stream")
    write (unit) values
    close (unit)
    call MPI_Finalize(error)
end program records
