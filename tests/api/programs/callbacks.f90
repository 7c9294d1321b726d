! The callbacks of the API, and its description of itself.
module probes
  implicit none
  integer :: counter, samples = 0
contains
  integer function sample(handles, values, custom)
    use mpi
    integer :: handles(*), custom, rank, ierr
    double precision :: values(*)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr) ! an error once MPI has ended
    samples = samples + 1
    handles(1) = counter
    values(1) = custom * samples
    sample = 1
  end function

  integer function farewell()
    print '(a)', 'farewell'
    farewell = 0
  end function
end module

program callbacks
  use mpi
  use vt
  use probes
  implicit none
  integer :: ierr, version
  integer, save :: step = 10
  character(40) :: text

  call MPI_Init(ierr)
  call vtversion(version, ierr)
  if (version /= VT_VERSION) error stop 1
  call vtgetdescription(0, text, ierr)
  print '(a, "|")', trim(text)
  call vtsetfinalizecallback(farewell, ierr)
  call vtcountdef('sampled', VT_NOCLASS, VT_COUNT_FLOAT, VT_ME, [0d0, 9d0], '', counter, ierr)
  call vtcountsetcallback(sample, step, 1, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call vtcountsetcallback(sample, step, 0, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call vtcountsetcallback(sample, step, 1, ierr)
  call MPI_Finalize(ierr)
end program
