! What a call costs from each of Fortran's bindings, beside the same call straight to C.
!
!     mpifort -O2 -o fortran_calls bench/fortran_calls.f90 && mpiexec -n 2 ./fortran_calls
!
! Prints nanoseconds, the best of several rounds in which the bindings take turns.
module work
  implicit none
  integer, parameter :: RANK = 1, TO_SELF = 2, SWAP = 3, REDUCE = 4, SWAP_ROW = 5, REDUCE_ROW = 6
  real(8) :: sent(64, 64) = 1, received(64, 64)
  integer :: other
contains
  subroutine in_c(what, times)
    use, intrinsic :: iso_c_binding
    use mpi, only: MPI_COMM_WORLD, MPI_COMM_SELF, MPI_REAL8, MPI_SUM
    integer, intent(in) :: what, times
    integer :: i, me, status(5)
    interface
      subroutine comm_rank(comm, me) bind(C, name="MPI_Comm_rank")
        import
        integer(c_int), value :: comm
        integer(c_int) :: me
      end subroutine
      subroutine sendrecv(a, na, ta, to, tag_a, b, nb, tb, from, tag_b, comm, status) &
        bind(C, name="MPI_Sendrecv")
        import
        type(*) :: a(*), b(*), status(*)
        integer(c_int), value :: na, ta, to, tag_a, nb, tb, from, tag_b, comm
      end subroutine
      subroutine allreduce(a, b, n, datatype, op, comm) bind(C, name="MPI_Allreduce")
        import
        type(*) :: a(*), b(*)
        integer(c_int), value :: n, datatype, op, comm
      end subroutine
    end interface
    do i = 1, times
      select case (what)
      case (RANK)
        call comm_rank(MPI_COMM_WORLD, me)
      case (TO_SELF)
        call sendrecv(sent, 1, MPI_REAL8, 0, 0, received, 1, MPI_REAL8, 0, 0, MPI_COMM_SELF, status)
      case (SWAP)
        call sendrecv(sent, 1, MPI_REAL8, other, 0, received, 1, MPI_REAL8, other, 0, &
                      MPI_COMM_WORLD, status)
      case (REDUCE)
        call allreduce(sent, received, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
      end select
    end do
  end subroutine

  ! Here the compiler copies a row in and out.
  subroutine in_mpi(what, times)
    use mpi
    integer, intent(in) :: what, times
    integer :: i, me, status(MPI_STATUS_SIZE), ierror
    do i = 1, times
      select case (what)
      case (RANK)
        call MPI_Comm_rank(MPI_COMM_WORLD, me, ierror)
      case (TO_SELF)
        call MPI_Sendrecv(sent, 1, MPI_REAL8, 0, 0, received, 1, MPI_REAL8, 0, 0, MPI_COMM_SELF, &
                          status, ierror)
      case (SWAP)
        call MPI_Sendrecv(sent, 1, MPI_REAL8, other, 0, received, 1, MPI_REAL8, other, 0, &
                          MPI_COMM_WORLD, status, ierror)
      case (REDUCE)
        call MPI_Allreduce(sent, received, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, ierror)
      case (SWAP_ROW)
        call MPI_Sendrecv(sent(2, :), 64, MPI_REAL8, other, 0, received(1, :), 64, MPI_REAL8, &
                          other, 0, MPI_COMM_WORLD, status, ierror)
      case (REDUCE_ROW)
        call MPI_Allreduce(sent(2, :), received(1, :), 64, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, &
                           ierror)
      end select
    end do
  end subroutine

  subroutine in_f08(what, times)
    use mpi_f08
    integer, intent(in) :: what, times
    type(MPI_Status) :: status
    integer :: i, me
    do i = 1, times
      select case (what)
      case (RANK)
        call MPI_Comm_rank(MPI_COMM_WORLD, me)
      case (TO_SELF)
        call MPI_Sendrecv(sent, 1, MPI_REAL8, 0, 0, received, 1, MPI_REAL8, 0, 0, MPI_COMM_SELF, &
                          status)
      case (SWAP)
        call MPI_Sendrecv(sent, 1, MPI_REAL8, other, 0, received, 1, MPI_REAL8, other, 0, &
                          MPI_COMM_WORLD, status)
      case (REDUCE)
        call MPI_Allreduce(sent, received, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
      case (SWAP_ROW)
        call MPI_Sendrecv(sent(2, :), 64, MPI_REAL8, other, 0, received(1, :), 64, MPI_REAL8, &
                          other, 0, MPI_COMM_WORLD, status)
      case (REDUCE_ROW)
        call MPI_Allreduce(sent(2, :), received(1, :), 64, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
      end select
    end do
  end subroutine
end module

program fortran_calls
  use mpi_f08
  use work
  implicit none
  integer, parameter :: times = 5000
  character(len=28), parameter :: names(6) = [character(len=28) :: &
    "Comm_rank", "Sendrecv to self, 8 B", "Sendrecv, 8 B", "Allreduce, 8 B", &
    "Sendrecv, row of 64", "Allreduce, row of 64"]
  real(8) :: best(3), start
  integer :: me, ranks, what, round, binding, first

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks /= 2) error stop "run this on two ranks"
  other = 1 - me
  if (me == 0) print "(28x, 3a10)", "C", "mpi", "mpi_f08"
  do what = 1, size(names)
    best = huge(best)
    first = merge(2, 1, what >= SWAP_ROW)
    do round = 1, 10
      do binding = first, 3
        call MPI_Barrier(MPI_COMM_WORLD)
        start = MPI_Wtime()
        if (binding == 1) call in_c(what, times)
        if (binding == 2) call in_mpi(what, times)
        if (binding == 3) call in_f08(what, times)
        best(binding) = min(best(binding), (MPI_Wtime() - start) * 1e9 / times)
      end do
    end do
    if (me == 0) print "(2a, 3f10.1)", names(what), repeat(" ", 10 * (first - 1)), best(first:)
  end do
  call MPI_Finalize()
end program
