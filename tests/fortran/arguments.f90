! The module mpi, and each kind of argument that differs between Fortran and C.
program arguments
  use, intrinsic :: iso_c_binding
  use mpi
  use checks
  implicit none
  integer, parameter :: world = MPI_COMM_WORLD, ak = MPI_ADDRESS_KIND
  integer :: me, parent, ierr

  call MPI_Init(ierr)
  call MPI_Comm_rank(world, me, ierr)
  call MPI_Comm_get_parent(parent, ierr)
  if (parent /= MPI_COMM_NULL) then
    call report_arguments()
  else
    call strings()
    call indices_and_statuses()
    call late_arrival()
    call topologies()
    call memory()
    call types_of_f08()
    call spawning()
  end if
  call MPI_Finalize(ierr)

contains

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: value
    integer :: info, length
    logical :: found
    call MPI_Comm_set_name(world, "  indented   ", ierr)
    name = repeat("?", len(name))
    call MPI_Comm_get_name(world, name, length, ierr)
    call check(name == "  indented" .and. length == 10, "a name keeps its leading blanks")

    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, "  key ", " two words ", ierr)
    value = "?"
    call MPI_Info_get(info, "other", 8, value, found, ierr)
    call check(.not. found .and. value == "?", "a missing key leaves the value alone")
    call MPI_Info_get(info, "key", 5, value, found, ierr)
    call check(found .and. value == "two w", "a value is cut to valuelen")
    name = "?"
    call MPI_Info_get(info, "key", huge(0), name(:3), found, ierr)
    call check(name == "two", "a value is cut to the variable")
    length = 0
    call MPI_Info_get_string(info, "key", length, value, found, ierr)
    call check(length == 9 .and. value == "two w", "a length alone")
    call MPI_Info_get_string(info, "key", length, name, found, ierr)
    call check(length == 9 .and. name == "two words", "a whole value")
    call MPI_Info_free(info, ierr)
  end subroutine

  subroutine indices_and_statuses()
    integer :: requests(3), indices(3), statuses(MPI_STATUS_SIZE, 3), got(3), i, count
    type(MPI_Status) :: status
    logical :: done
    do i = 1, 3
      call MPI_Irecv(got(i), 1, MPI_INTEGER, me, i, world, requests(i), ierr)
    end do
    call MPI_Testany(3, requests, i, done, MPI_STATUS_IGNORE, ierr)
    call check(.not. done .and. i == MPI_UNDEFINED, "no index")
    call MPI_Ssend(30, 1, MPI_INTEGER, me, 3, world, ierr)
    call MPI_Waitany(3, requests, index=i, status=statuses(:, 1), ierror=ierr)
    call check(i == 3 .and. statuses(MPI_TAG, 1) == 3, "an index counts from 1")
    call MPI_Ssend(20, 1, MPI_INTEGER, me, 2, world, ierr)
    call MPI_Waitsome(3, requests, count, indices, statuses, ierr)
    call check(count == 1 .and. indices(1) == 2, "so do indices")
    call MPI_Status_f2f08(statuses(:, 1), status, ierr)
    call check(status%MPI_SOURCE == me .and. status%MPI_TAG == 2, "a converted status")
    call MPI_Ssend(10, 1, MPI_INTEGER, me, 1, world, ierr)
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, ierr)
    call check(all(got == [10, 20, 30]), "the data")
    call check(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0), "ignored statuses")
  end subroutine

  ! The optimiser must not keep a buffer in a register while a request is pending.
  subroutine late_arrival()
    integer :: request, got, before
    got = 0
    call MPI_Irecv(got, 1, MPI_INTEGER, me, 0, world, request, ierr)
    before = got
    call MPI_Ssend(5, 1, MPI_INTEGER, me, 0, world, ierr)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    call check(got - before == 5, "a buffer is read again after MPI_Wait")
  end subroutine

  subroutine topologies()
    integer :: comm, dims(2), coords(2), from, to
    logical :: periods(2), weighted
    call MPI_Cart_create(world, 2, [3, 1], [.false., .true.], .false., comm, ierr)
    call MPI_Cart_get(comm, 2, dims, periods, coords, ierr)
    call check(all(periods .eqv. [.false., .true.]) .and. coords(1) == me, "an array of LOGICAL")
    call MPI_Comm_free(comm, ierr)

    call MPI_Dist_graph_create_adjacent(world, 1, [me], MPI_UNWEIGHTED, 1, [me], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., comm, ierr)
    call MPI_Dist_graph_neighbors_count(comm, from, to, weighted, ierr)
    call check(.not. weighted, "MPI_UNWEIGHTED")
    call MPI_Comm_free(comm, ierr)
    call MPI_Dist_graph_create(world, 0, dims, dims, dims, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, &
                               .false., comm, ierr)
    call MPI_Dist_graph_neighbors_count(comm, from, to, weighted, ierr)
    call check(weighted, "MPI_WEIGHTS_EMPTY")
    call MPI_Comm_free(comm, ierr)
  end subroutine

  subroutine memory()
    integer, pointer :: numbers(:)
    integer(ak) :: address, bytes, base
    type(c_ptr) :: pointer
    integer :: window, unit, untouched
    logical :: found
    call MPI_Win_allocate_shared(8_ak, 4, MPI_INFO_NULL, world, pointer, window, ierr)
    call c_f_pointer(pointer, numbers, [2])
    call MPI_Win_shared_query(window, me, bytes, unit, address, ierr)
    call MPI_Win_get_attr(window, MPI_WIN_BASE, base, found, ierr)
    call check(address == loc(numbers) .and. base == address, "a base as a pointer and an integer")
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, bytes, found, ierr)
    call check(bytes == 8, "MPI_WIN_SIZE")
    call MPI_Win_free(window, ierr)

    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, ierr)
    call MPI_Bsend(7, 1, MPI_INTEGER, me, 0, world, ierr)
    call MPI_Recv(untouched, 1, MPI_INTEGER, me, 0, world, MPI_STATUS_IGNORE, ierr)
    call MPI_Buffer_detach(untouched, unit, ierr)
    call check(untouched == 7, "MPI_Buffer_detach stores no address")
  end subroutine

  subroutine types_of_f08()
    class(*), allocatable :: one, other
    type(MPI_Comm) :: comm
    complex(8) :: matrix(2, 2)
    integer :: bytes
    comm%MPI_VAL = world
    call check(comm == world .and. comm /= MPI_Comm(MPI_COMM_SELF), "comparisons")
    allocate(one, source=comm)
    allocate(other, source=MPI_Group(0))
    call check(storage_size(one) == 32 .and. .not. same_type_as(one, other), "CLASS(*)")
    call MPI_Sizeof(matrix, bytes, ierr)
    call check(bytes == 16, "MPI_Sizeof")
  end subroutine

  subroutine report_arguments()
    character(len=20) :: line
    character(len=20) :: argument
    integer :: i
    line = ""
    do i = 1, command_argument_count()
      call get_command_argument(i, argument)
      line = trim(line) // "<" // trim(argument) // ">"
    end do
    call MPI_Send(line, len(line), MPI_CHARACTER, 0, 0, parent, ierr)
    call MPI_Comm_disconnect(parent, ierr)
  end subroutine

  subroutine expect_arguments(children, lines)
    integer :: children, i
    character(len=*), intent(in) :: lines(:)
    character(len=20) :: line
    do i = 1, merge(size(lines), 0, me == 0)
      call MPI_Recv(line, len(line), MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE, ierr)
      call check(line == lines(i), "a child's arguments: " // line)
    end do
    call MPI_Comm_disconnect(children, ierr)
  end subroutine

  subroutine spawning()
    character(len=12), parameter :: command = " ./program"
    character(len=4) :: lists(2, 3)
    integer :: children, codes(2)
    call MPI_Comm_spawn(command, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, children, &
                        MPI_ERRCODES_IGNORE, ierr)
    call expect_arguments(children, [" "])
    lists(1, :) = [" a b", "$c  ", "    "]
    lists(2, :) = ["d   ", "    ", "e   "]
    codes = -1
    call MPI_Comm_spawn_multiple(2, [command, command], lists, [1, 1], &
                                 [MPI_INFO_NULL, MPI_INFO_NULL], 0, world, children, codes, ierr)
    call check(all(codes == MPI_SUCCESS), "the codes of a spawn")
    call expect_arguments(children, ["<a b><$c>", "<d>      "])
  end subroutine
end program
