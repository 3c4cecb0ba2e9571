! Procedures that mpi_f08 hands to the library, and attributes between Fortran and C.
module procedures
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer, parameter :: ak = MPI_ADDRESS_KIND
  integer(ak) :: deleted = 0
  integer :: heard = 0
  type(MPI_Comm) :: blamed_comm
  type(MPI_File) :: blamed_file

  interface
    integer(c_int) function c_set_attr(comm, key, value) bind(C, name="MPI_Comm_set_attr")
      import
      integer(c_int), value :: comm, key
      type(c_ptr), value :: value
    end function
    integer(c_int) function c_get_attr(comm, key, value, flag) bind(C, name="MPI_Comm_get_attr")
      import
      integer(c_int), value :: comm, key
      type(c_ptr) :: value
      integer(c_int) :: flag
    end function
  end interface
contains
  subroutine append_digit(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    call append_digit_c(invec, inoutvec, int(len, MPI_COUNT_KIND), datatype)
  end subroutine

  subroutine append_digit_c(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: earlier(:), later(:)
    call c_f_pointer(invec, earlier, [len])
    call c_f_pointer(inoutvec, later, [len])
    if (datatype == MPI_INTEGER) later = merge(10, 100, later < 10) * earlier + later
  end subroutine

  subroutine add_state(comm, key, state, original, copy, flag, ierror)
    type(MPI_Comm) :: comm
    integer :: key, ierror
    integer(ak) :: state, original, copy
    logical :: flag
    copy = original + state
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, ierror)
    type(MPI_Comm) :: comm
    integer :: key, ierror
    integer(ak) :: value, state
    deleted = value
    ierror = MPI_SUCCESS
  end subroutine

  subroutine hear_comm(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    blamed_comm = comm
    call MPI_Error_class(code, heard)
  end subroutine

  subroutine hear_file(file, code)
    type(MPI_File) :: file
    integer :: code
    blamed_file = file
    call MPI_Error_class(code, heard)
  end subroutine

  subroutine query(state, status, ierror)
    integer(ak) :: state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = 77
    call MPI_Status_set_elements(status, MPI_INTEGER, 5, ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(ak) :: state
    integer :: ierror
    state = state + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(ak) :: state
    logical :: complete
    integer :: ierror
    if (.not. complete) state = state + 10
    ierror = MPI_SUCCESS
  end subroutine

  subroutine write_shifted(userbuf, datatype, count, filebuf, position, state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(ak) :: state
    integer, pointer :: memory(:), file(:)
    call c_f_pointer(userbuf, memory, [position + count])
    call c_f_pointer(filebuf, file, [count])
    file = memory(position + 1:) + int(state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine file_extent(datatype, extent, state, ierror)
    type(MPI_Datatype) :: datatype
    integer(ak) :: extent, state
    integer :: ierror
    extent = 4
    ierror = MPI_SUCCESS
  end subroutine
end module

program callbacks
  use procedures
  use checks
  implicit none
  integer :: me

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call reductions()
  call attributes()
  call attributes_of_c()
  call error_handlers()
  call generalised_requests()
  call representations()
  call MPI_Finalize()

contains

  subroutine reductions()
    type(MPI_Op) :: ops(2)
    integer :: i, digits(2)
    logical :: commutes
    call MPI_Op_create(append_digit, .false., ops(1))
    call MPI_Op_create_c(append_digit_c, .false., ops(2))
    do i = 1, 2
      call MPI_Allreduce([me + 1, me + 4], digits, 2, MPI_INTEGER, ops(i), MPI_COMM_WORLD)
      call MPI_Op_commutative(ops(i), commutes)
      call check(all(digits == [123, 456]) .and. .not. commutes, "a program's reduction")
      call MPI_Op_free(ops(i))
    end do
    call check(all(ops == MPI_OP_NULL), "freed operations are null")
  end subroutine

  integer(ak) function attribute(comm, key)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(in) :: key
    logical :: found
    call MPI_Comm_get_attr(comm, key, attribute, found)
    if (.not. found) attribute = -1
  end function

  subroutine attributes()
    integer(ak), parameter :: big = 2_ak**40
    type(MPI_Comm) :: copy
    integer :: keys(3), i
    call MPI_Comm_create_keyval(add_state, note_deletion, keys(1), 5_ak)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(2), 0_ak)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, keys(3), 0_ak)
    do i = 1, 3
      call MPI_Comm_set_attr(MPI_COMM_SELF, keys(i), big)
    end do
    call MPI_Comm_dup(MPI_COMM_SELF, copy)
    call check(all([(attribute(copy, keys(i)), i = 1, 3)] == [big + 5, big, -1_ak]), "copies")
    do i = 1, 3
      call MPI_Comm_free_keyval(keys(i))
    end do
    call MPI_Comm_free(copy)
    call check(deleted == big + 5, "a freed key still deletes")
    call check(attribute(MPI_COMM_WORLD, MPI_TAG_UB) >= 32767, "MPI_TAG_UB")
    call check(attribute(MPI_COMM_WORLD, MPI_APPNUM) == 0, "MPI_APPNUM is a value, not an address")
  end subroutine

  ! C sees a pointer to Fortran's integer, and Fortran sees C's pointer as an integer.
  subroutine attributes_of_c()
    integer(ak), pointer :: integer
    integer(ak), target :: object
    integer(ak) :: address
    type(MPI_Comm) :: copy
    type(c_ptr) :: seen
    integer :: key, found
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_ak)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, -42_ak)
    call check(c_get_attr(MPI_COMM_SELF%MPI_VAL, key, seen, found) == 0, "C gets")
    call c_f_pointer(seen, integer)
    call check(found == 1 .and. integer == -42, "Fortran's attribute in C")

    call check(c_set_attr(MPI_COMM_SELF%MPI_VAL, key, c_loc(object)) == 0, "C sets")
    call MPI_Comm_dup(MPI_COMM_SELF, copy)
    call MPI_Get_address(object, address)
    call check(attribute(copy, key) == address, "C's attribute in Fortran")
    call check(c_get_attr(copy%MPI_VAL, key, seen, found) == 0, "C gets the copy")
    call check(c_associated(seen, c_loc(object)), "a copied pointer stays one")
    call MPI_Comm_free(copy)
  end subroutine

  subroutine error_handlers()
    type(MPI_Errhandler) :: handler
    type(MPI_File) :: file
    integer :: row(2, 2), error
    call MPI_Comm_create_errhandler(hear_comm, handler)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)
    call MPI_Errhandler_free(handler)
    call MPI_Send(me, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD)
    call check(heard == MPI_ERR_RANK .and. blamed_comm == MPI_COMM_WORLD, "an error of C's")
    call MPI_Send(row(1, :), 3, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error)
    call check(heard == MPI_ERR_COUNT .and. error /= MPI_SUCCESS, "an error of the binding's")
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL)

    call MPI_File_open(MPI_COMM_WORLD, "errors", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, &
                       file)
    call MPI_File_create_errhandler(hear_file, handler)
    call MPI_File_set_errhandler(file, handler)
    call MPI_Errhandler_free(handler)
    call MPI_File_call_errhandler(file, MPI_ERR_IO)
    call check(heard == MPI_ERR_IO .and. blamed_file == file, "a file's handler")
    call MPI_File_close(file)
    call check(file == MPI_FILE_NULL, "a closed file is null")
  end subroutine

  subroutine generalised_requests()
    type(MPI_Request) :: request
    type(MPI_Status) :: status
    integer(ak) :: state
    integer :: count
    state = 100
    call MPI_Grequest_start(query, release, cancel, state, request)
    call MPI_Cancel(request)
    call MPI_Grequest_complete(request)
    call MPI_Wait(request, status)
    call MPI_Get_count(status, MPI_INTEGER, count)
    call check(status%MPI_TAG == 77 .and. count == 5 .and. state == 111, "a generalised request")
  end subroutine

  subroutine representations()
    integer(MPI_OFFSET_KIND), parameter :: start = 0
    type(MPI_File) :: file
    integer :: values(3)
    call MPI_Register_datarep("shifted  ", MPI_CONVERSION_FN_NULL, write_shifted, file_extent, 7_ak)
    call MPI_File_open(MPI_COMM_SELF, "shifted" // achar(iachar("0") + me), &
                       MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, "shifted", MPI_INFO_NULL)
    call MPI_File_write_at(file, start, [1, 2, 3], 3, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at(file, start, values, 3, MPI_INTEGER, MPI_STATUS_IGNORE)
    call check(all(values == [8, 9, 10]), "a data representation")
    call MPI_File_close(file)
  end subroutine
end program
