! Calls the subroutines of the module that callbacks.f90 does not, on one rank.
program with_module
  use mpi
  use vt
  implicit none
  integer :: ierr, class, state, scl, scope, number, id, group, counter, value
  integer :: detail = 0, truncated = 0

  call MPI_Init(ierr)
  call vtinit(ierr); call ok()
  call vttraceon(ierr)
  call vtgetrank(value, ierr); call ok(value)
  call vtregisterthread(0, ierr); call ok()
  call vtregisternamed('main', 0, ierr); call ok()
  call vtregisterprefixed('main', 0, ierr); call ok()
  call vtgetthrank(value, ierr); call ok(value)
  call vttracestate(value, ierr); call ok(value)
  call vtclassdef('Free', class, ierr); call ok()
  call vtfuncdef('form', class, state, ierr); call ok()
  call vtsymstate(state, value, ierr); call ok(value - 1)
  call vtscldef('given.f90', 4, scl, ierr); call ok()
  call vtbegin(state, ierr); call ok()
  call vtend(state, ierr); call ok()
  call vtenter(state, VT_NOSCL, ierr); call ok() ! enter
  call vtleave(VT_NOSCL, ierr); call ok()
  call vtbeginl(state, scl, ierr); call ok()
  call vtendl(state, scl, ierr); call ok()
  call vtsclstack(0, 1, value, ierr); call ok() ! stack
  call vtthisl(scl, ierr); call ok()
  call vtthisloc(value, ierr); call ok()
  call vtenter(state, VT_NOSCL, ierr); call ok()
  call vtleave(VT_NOSCL, ierr); call ok()
  call vtenterstate('Free:detail/more', detail, truncated, ierr); call ok(truncated - 1)
  call vtleavestate(VT_NOSCL, ierr); call ok()
  call vtscopedef('scope', class, scl, VT_NOSCL, scope, ierr); call ok()
  call vtscopebegin(scope, VT_NOSCL, number, ierr); call ok()
  call vtscopeend(scope, number, VT_NOSCL, ierr); call ok()
  call vtgetprocid(0, id, ierr); call ok()
  call vtgetthreadid(0, 0, value, ierr); call ok()
  call vtgroupdef('mine', 2, [id, value], group, ierr); call ok()
  call vtcountdef('energy', class, VT_COUNT_FLOAT, group, [0d0, 9d0], 'J', counter, ierr); call ok()
  call vtcountval(1, counter, 2.5d0, ierr); call ok()
  call vtlogsendmsg(0, 10, 1, VT_COMM_WORLD, scl, ierr); call ok()
  call vtlogrecvmsg(0, 10, 1, VT_COMM_WORLD, scl, ierr); call ok()
  call vtbeginunordered(ierr); call ok()
  call vtlogmsgevent(0, 0, 5, 2, VT_COMM_WORLD, vtstamp(), scl, scl, ierr); call ok()
  call vtlogop(VT_OP_REDUCE, VT_COMM_WORLD, 0, 4, 4, scl, ierr); call ok()
  call vtlogopevent(VT_OP_SCAN, VT_COMM_WORLD, 0, 1, [8], [8], [vtstamp()], scl, ierr); call ok()
  call vtendunordered(ierr); call ok()
  call vtlogdata([258], 2, scl, ierr); call ok()
  call vtwakeup(ierr); call ok()
  call vttimesync(ierr); call ok()
  call vtflush(ierr); call ok()
  call MPI_Finalize(ierr)

contains

  subroutine ok(zero)
    integer, optional, intent(in) :: zero
    if (ierr /= VT_OK) error stop 1
    if (present(zero)) then
      if (zero /= 0) error stop 2
    end if
  end subroutine
end program
