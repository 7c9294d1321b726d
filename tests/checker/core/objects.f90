! Frees what it makes, but for one group, and asks for the limit before it uses a large tag.
program objects
#ifdef F08
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Group) :: group
  type(MPI_Info) :: info
#else
  use mpi
  implicit none
  integer :: comm, group, info
#endif
  integer :: error, keyval, item
  integer(MPI_ADDRESS_KIND) :: limit
  logical :: found

  limit = 0
  item = 1
  call MPI_Init(error)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_group(comm, group, error)
  call MPI_Info_create(info, error)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, keyval, limit, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, limit, found, error)
  call MPI_Sendrecv_replace(item, 1, MPI_INTEGER, 0, 50000, 0, 50000, MPI_COMM_SELF, &
                            MPI_STATUS_IGNORE, error)
  call MPI_Comm_free_keyval(keyval, error)
  call MPI_Info_free(info, error)
  call MPI_Comm_free(comm, error)
  call MPI_Finalize(error)
end program
