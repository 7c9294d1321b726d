! VeriTrace's interface for Fortran: VT.inc, and an interface for each subroutine.
! It has no code. For a compiler that cannot read the installed vt.mod, compile this file.
module vt
  implicit none
  include 'VT.inc'

  interface
    subroutine vtinit(ierr)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtfini(ierr)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtsetfinalizecallback(callback, ierr)
      integer, external :: callback
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtversion(version, ierr)
      integer, intent(out) :: version, ierr
    end subroutine
    subroutine vtgetdescription(type, text, ierr)
      integer, intent(in) :: type
      character(*), intent(out) :: text
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtgetrank(rank, ierr)
      integer, intent(out) :: rank, ierr
    end subroutine
    subroutine vtflush(ierr)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vttimesync(ierr)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vttraceon(ierr)
      integer, optional :: ierr
    end subroutine
    subroutine vttraceoff(ierr)
      integer, optional :: ierr
    end subroutine
    subroutine vttracestate(state, ierr)
      integer, intent(out) :: state, ierr
    end subroutine
    subroutine vtsymstate(statehandle, on, ierr)
      integer, intent(in) :: statehandle
      integer, intent(out) :: on, ierr
    end subroutine
    subroutine vtregisterthread(thindex, ierr)
      integer, intent(in) :: thindex
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtregisternamed(threadname, thindex, ierr)
      character(*), intent(in) :: threadname
      integer, intent(in) :: thindex
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtregisterprefixed(threadname, thindex, ierr)
      character(*), intent(in) :: threadname
      integer, intent(in) :: thindex
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtgetthrank(thrank, ierr)
      integer, intent(out) :: thrank, ierr
    end subroutine
    subroutine vtscldef(file, line_nr, sclhandle, ierr)
      character(*), intent(in) :: file
      integer, intent(in) :: line_nr
      integer, intent(out) :: sclhandle, ierr
    end subroutine
    subroutine vtsclstack(skip, trace, sclhandle, ierr)
      integer, intent(in) :: skip, trace
      integer, intent(out) :: sclhandle, ierr
    end subroutine
    subroutine vtthisl(sclhandle, ierr)
      integer, intent(in) :: sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtthisloc(sclhandle, ierr)
      integer, intent(in) :: sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtclassdef(classname, classhandle, ierr)
      character(*), intent(in) :: classname
      integer, intent(out) :: classhandle, ierr
    end subroutine
    subroutine vtfuncdef(symname, classhandle, statehandle, ierr)
      character(*), intent(in) :: symname
      integer, intent(in) :: classhandle
      integer, intent(out) :: statehandle, ierr
    end subroutine
    subroutine vtsymdef(statehandle, symname, activity, ierr)
      character(*), intent(in) :: symname, activity
      integer, intent(in) :: statehandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtbegin(statehandle, ierr)
      integer, intent(in) :: statehandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtend(statehandle, ierr)
      integer, intent(in) :: statehandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtbeginl(statehandle, sclhandle, ierr)
      integer, intent(in) :: statehandle, sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtendl(statehandle, sclhandle, ierr)
      integer, intent(in) :: statehandle, sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtenter(statehandle, sclhandle, ierr)
      integer, intent(in) :: statehandle, sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtleave(sclhandle, ierr)
      integer, intent(in) :: sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtenterstate(name, statehandle, truncated, ierr)
      character(*), intent(in) :: name
      integer, intent(inout) :: statehandle, truncated
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtleavestate(sclhandle, ierr)
      integer, intent(in) :: sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtwakeup(ierr)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtscopedef(scopename, classhandle, scl1, scl2, scopehandle, ierr)
      character(*), intent(in) :: scopename
      integer, intent(in) :: classhandle, scl1, scl2
      integer, intent(out) :: scopehandle, ierr
    end subroutine
    subroutine vtscopebegin(scopehandle, scl, seqnr, ierr)
      integer, intent(in) :: scopehandle, scl
      integer, intent(out) :: seqnr, ierr
    end subroutine
    subroutine vtscopeend(scopehandle, seqnr, scl, ierr)
      integer, intent(in) :: scopehandle, seqnr, scl
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtgetprocid(procindex, procid, ierr)
      integer, intent(in) :: procindex
      integer, intent(out) :: procid, ierr
    end subroutine
    subroutine vtgetthreadid(procindex, thindex, threadid, ierr)
      integer, intent(in) :: procindex, thindex
      integer, intent(out) :: threadid, ierr
    end subroutine
    subroutine vtgroupdef(name, n_members, ids, grouphandle, ierr)
      character(*), intent(in) :: name
      integer, intent(in) :: n_members
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: ids
      !DEC$ ATTRIBUTES NO_ARG_CHECK :: ids
      type(*), dimension(*) :: ids
      integer, intent(out) :: grouphandle, ierr
    end subroutine
    subroutine vtcountdef(name, classhandle, genre, target, bounds, unit, counterhandle, ierr)
      character(*), intent(in) :: name, unit
      integer, intent(in) :: classhandle, genre, target
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: bounds
      !DEC$ ATTRIBUTES NO_ARG_CHECK :: bounds
      type(*), dimension(*) :: bounds
      integer, intent(out) :: counterhandle, ierr
    end subroutine
    subroutine vtcountval(ncounters, handles, values, ierr)
      integer, intent(in) :: ncounters
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: handles, values
      !DEC$ ATTRIBUTES NO_ARG_CHECK :: handles, values
      type(*), dimension(*) :: handles, values
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtcountsetcallback(callback, custom, ncounters, ierr)
      integer, external :: callback
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: custom
      !DEC$ ATTRIBUTES NO_ARG_CHECK :: custom
      type(*), dimension(*) :: custom
      integer, intent(in) :: ncounters
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtlogsendmsg(other_rank, count, tag, commid, sclhandle, ierr)
      integer, intent(in) :: other_rank, count, tag, commid, sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtlogrecvmsg(other_rank, count, tag, commid, sclhandle, ierr)
      integer, intent(in) :: other_rank, count, tag, commid, sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtlogmsgevent(sender, receiver, count, tag, commid, sendts, sendscl, recvscl, ierr)
      integer, intent(in) :: sender, receiver, count, tag, commid, sendscl, recvscl
      double precision, intent(in) :: sendts
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtlogop(opid, commid, root, bsend, brecv, sclhandle, ierr)
      integer, intent(in) :: opid, commid, root, bsend, brecv, sclhandle
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtlogopevent(opid, commid, root, numprocs, bsend, brecv, startts, sclhandle, ierr)
      integer, intent(in) :: opid, commid, root, numprocs, bsend(*), brecv(*), sclhandle
      double precision, intent(in) :: startts(*)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtlogdata(data, size, sclhandle, ierr)
      integer, intent(in) :: size, sclhandle
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: data
      !DEC$ ATTRIBUTES NO_ARG_CHECK :: data
      type(*), dimension(*) :: data
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtbeginunordered(ierr)
      integer, intent(out) :: ierr
    end subroutine
    subroutine vtendunordered(ierr)
      integer, intent(out) :: ierr
    end subroutine
  end interface
end module
