! Random array sections as the buffers of mpi_f08, against Fortran's own assignment as the model.
program sections
  use mpi_f08
  use checks
  implicit none
  integer, parameter :: side = 12, rounds = 60
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer, target :: source(side, side, side), sink(side, side, side), model(side, side, side)
  integer, pointer :: from(:, :, :), to(:, :, :), expected(:, :, :)
  integer :: me, ranks, left, right, round, n
  integer, allocatable :: mine(:), lefts(:), sums(:)

  call MPI_Init()
  call MPI_Comm_rank(world, me)
  call MPI_Comm_size(world, ranks)
  left = modulo(me - 1, ranks)
  right = modulo(me + 1, ranks)
  do round = 1, rounds
    call choose_sections()
    call exchange()
    call exchange_with_gaps()
    call exchange_persistently()
    call exchange_partitions()
    call reduce()
    call pack_and_unpack()
    if (mod(round, 10) == 0) call access_window()
    if (mod(round, 10) == 0) call access_file()
  end do
  call same_shapes_again()
  call other_elements()
  call refusals()
  deallocate(mine, lefts, sums)
  call MPI_Finalize()

contains

  subroutine choose_range(first, last, step)
    integer, intent(out) :: first(3), last(3), step(3)
    integer :: i
    do i = 1, 3
      first(i) = random_in(1, side)
      last(i) = random_in(1, side)
      step(i) = sign(random_in(1, 3), last(i) - first(i))
      if (random_in(1, 3) > 1) cycle
      first(i) = 1
      last(i) = side
      step(i) = 1
    end do
  end subroutine

  ! Every rank has the same two sections, and moves the first n elements of one to the other.
  subroutine choose_sections()
    integer :: a(3), b(3), c(3), i
    source = reshape([(10 * i + me, i = 1, size(source))], shape(source))
    call choose_range(a, b, c)
    from => source(a(1):b(1):c(1), a(2):b(2):c(2), a(3):b(3):c(3))
    call choose_range(a, b, c)
    to => sink(a(1):b(1):c(1), a(2):b(2):c(2), a(3):b(3):c(3))
    expected => model(a(1):b(1):c(1), a(2):b(2):c(2), a(3):b(3):c(3))
    n = min(size(from), size(to))
    if (random_in(0, 1) == 0) n = random_in(0, n)
    mine = pack(from, .true.)
    mine = mine(:n)
    lefts = mine - me + left
    sums = ranks * (mine - me) + ranks * (ranks - 1) / 2
    sink = -1
  end subroutine

  ! The section starts with these values, and nothing else has changed.
  subroutine expect(values, what)
    integer, intent(in) :: values(:)
    character(len=*), intent(in) :: what
    model = -1
    expected = reshape(values, shape(expected), pad=[-1])
    call check(all(sink == model), what)
    sink = -1
  end subroutine

  subroutine exchange()
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: status
    integer :: count
    call MPI_Sendrecv(from, n, MPI_INTEGER, right, 0, to, size(to), MPI_INTEGER, left, 0, world, &
                      status)
    call MPI_Get_count(status, MPI_INTEGER, count)
    call check(count == n, "the count of a short message")
    call expect(lefts, "Sendrecv")
    call MPI_Irecv(to, int(n, MPI_COUNT_KIND), MPI_INTEGER, left, 1, world, requests(1))
    call MPI_Isend(from, int(n, MPI_COUNT_KIND), MPI_INTEGER, right, 1, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call expect(lefts, "Isend and Irecv")
  end subroutine

  ! A datatype's displacements count as if the section were contiguous.
  subroutine exchange_with_gaps()
    type(MPI_Datatype) :: every_other
    integer :: values(n)
    call MPI_Type_vector(n / 2, 1, 2, MPI_INTEGER, every_other)
    call MPI_Type_commit(every_other)
    call MPI_Sendrecv(from, 1, every_other, right, 2, to, 1, every_other, left, 2, world, &
                      MPI_STATUS_IGNORE)
    call MPI_Type_free(every_other)
    values = -1
    values(1:n / 2 * 2:2) = lefts(1:n / 2 * 2:2)
    call expect(values, "a vector within a section")
  end subroutine

  subroutine exchange_persistently()
    type(MPI_Request) :: requests(2)
    integer :: i
    call MPI_Recv_init(to, n, MPI_INTEGER, left, 3, world, requests(1))
    call MPI_Send_init(from, n, MPI_INTEGER, right, 3, world, requests(2))
    do i = 1, 2
      source = source + 1
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      call expect(lefts + i, "a persistent exchange")
    end do
    source = source - 2
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine exchange_partitions()
    type(MPI_Request) :: requests(2)
    integer(MPI_COUNT_KIND) :: each
    integer :: i
    each = n / 6
    call MPI_Precv_init(to, 2, 3 * each, MPI_INTEGER, left, 4, world, MPI_INFO_NULL, requests(1))
    call MPI_Psend_init(from, 3, 2 * each, MPI_INTEGER, right, 4, world, MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    do i = 2, 0, -1
      call MPI_Pready(i, requests(2))
    end do
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call expect(lefts(:6 * each), "partitions")
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine reduce()
    type(MPI_Request) :: request
    logical :: done
    integer :: i
    call MPI_Allreduce(from, to, n, MPI_INTEGER, MPI_SUM, world)
    call expect(sums, "Allreduce")

    to = reshape(mine, shape(to), pad=[-1])
    call MPI_Iallreduce(MPI_IN_PLACE, to, n, MPI_INTEGER, MPI_SUM, world, request)
    done = .false.
    do while (.not. done)
      call MPI_Test(request, done, MPI_STATUS_IGNORE)
    end do
    call expect(sums, "Iallreduce in place")

    call MPI_Allreduce_init(from, to, n, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, request)
    do i = 1, 2
      source = source + 1
      call MPI_Start(request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      call expect(sums + i * ranks, "a persistent Allreduce")
    end do
    source = source - 2
    call MPI_Request_free(request)

    ! What lies beyond the count is the program's to change meanwhile.
    sink = -2
    call MPI_Iallreduce(from, to, n, MPI_INTEGER, MPI_SUM, world, request)
    model = -1
    expected = reshape(0 * mine, shape(expected), pad=[-1])
    where (model == -1) sink = -1
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call expect(sums, "Iallreduce into part of a section")

    if (me == 0) to = reshape(mine, shape(to), pad=[-1])
    call MPI_Ibcast(to, n, MPI_INTEGER, 0, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call expect(mine - me, "Ibcast")
  end subroutine

  subroutine pack_and_unpack()
    integer :: packed(2, n + 1), position
    position = 0
    call MPI_Pack(from, n, MPI_INTEGER, packed(1, :), 4 * n, position, world)
    position = 0
    call MPI_Unpack(packed(1, :), 4 * n, position, to, n, MPI_INTEGER, world)
    call expect(mine, "Pack and Unpack")
  end subroutine

  subroutine access_window()
    integer(MPI_ADDRESS_KIND), parameter :: start = 0
    integer, target :: exposed(n + 1)
    type(MPI_Win) :: window
    call MPI_Win_create(exposed, 4_MPI_ADDRESS_KIND * n, 4, MPI_INFO_NULL, world, window)
    call MPI_Win_fence(0, window)
    call MPI_Put(from, n, MPI_INTEGER, right, start, n, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    call check(all(exposed(:n) == lefts), "Put")
    call MPI_Win_fence(0, window)
    call MPI_Get_accumulate(from, n, MPI_INTEGER, to, n, MPI_INTEGER, right, start, n, &
                            MPI_INTEGER, MPI_SUM, window)
    call MPI_Win_fence(0, window)
    call expect(mine, "Get_accumulate")
    call MPI_Get(to, n, MPI_INTEGER, right, start, n, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    call expect(2 * mine, "Get")
    call MPI_Win_free(window)
  end subroutine

  subroutine access_file()
    character(len=10), parameter :: representations(2) = ["native    ", "external32"]
    type(MPI_File) :: file
    integer :: i
    call MPI_File_open(world, "data", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    do i = 1, 2
      call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, &
                             representations(i), MPI_INFO_NULL)
      call MPI_File_write_at_all(file, int(n * me, MPI_OFFSET_KIND), from, n, MPI_INTEGER, &
                                 MPI_STATUS_IGNORE)
      call MPI_Barrier(world)
      call MPI_File_read_at_all_begin(file, int(n * left, MPI_OFFSET_KIND), to, n, MPI_INTEGER)
      call MPI_File_read_at_all_end(file, to, MPI_STATUS_IGNORE)
      call expect(lefts, "a file in " // representations(i))
      call MPI_Barrier(world)
    end do
    call MPI_File_close(file)
  end subroutine

  ! The library remembers some shapes. These differ in one respect at a time, and are too many.
  subroutine same_shapes_again()
    integer :: step, i
    do i = 1, 4
      do step = 2, 5
        do n = 1, merge(2, side, i <= 2)
          from => source(1:3:2, 1:side:step, 1:2)
          to => sink(1:3:2, 1:side:step, 1:2)
          expected => model(1:3:2, 1:side:step, 1:2)
          lefts = pack(from, .true.) - me + left
          call MPI_Sendrecv(from, n, MPI_INTEGER, right, 5, to, n, MPI_INTEGER, left, 5, world, &
                            MPI_STATUS_IGNORE)
          call expect(lefts(:n), "a remembered shape")
          if (n > side / 2) cycle
          call MPI_Sendrecv(from, n, MPI_2INTEGER, right, 5, to, n, MPI_2INTEGER, left, 5, world, &
                            MPI_STATUS_IGNORE)
          call expect(lefts(:2 * n), "the same shape in another datatype")
        end do
      end do
    end do
  end subroutine

  subroutine other_elements()
    type :: particle
      real(8) :: mass
      integer :: label
    end type
    type(particle), target :: particles(4)
    integer, pointer :: labels(:)
    character(len=3) :: words(3)
    complex(8) :: numbers(6)

    particles = particle(0.5, me)
    labels => particles%label
    call through_pointer(labels)
    call check(all(particles%label == ranks - 1 .and. particles%mass == 0.5), "a pointer's span")
    particles%label = me
    call MPI_Bcast(particles%label, 4, MPI_INTEGER, 1, world)
    call check(all(particles%label == 1 .and. particles%mass == 0.5), "a component")

    words = repeat(achar(iachar("a") + me), 3)
    call MPI_Bcast(words(::2), 5, MPI_CHARACTER, 1, world)
    call check(words(1) // words(3)(:2) == "bbbbb" .and. words(2)(1:1) == words(3)(3:3), "strings")

    numbers = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, numbers(::2), 6, MPI_REAL8, MPI_SUM, world)
    call check(all(numbers(::2) == ranks * (1, 2)) .and. all(numbers(2::2) == (1, 2)), "complex")

    call MPI_Bcast(sink(1:0, ::2, :), 0, MPI_INTEGER, 0, world)
    call of_assumed_size(source)
  end subroutine

  ! Where gfortran sees that an array is a component, it passes a copy. Here it cannot.
  subroutine through_pointer(array)
    integer, pointer :: array(:)
    type(MPI_Request) :: request
    call MPI_Iallreduce(MPI_IN_PLACE, array, size(array), MPI_INTEGER, MPI_MAX, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
  end subroutine

  subroutine of_assumed_size(array)
    integer :: array(side, *)
    call MPI_Bcast(array, 2 * side, MPI_INTEGER, 0, world)
    call check(array(side, 2) == 20 * side, "an array of assumed size")
  end subroutine

  subroutine refusals()
    character(len=MPI_MAX_ERROR_STRING) :: text
    integer :: error, class, length
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Send(sink(1, :, 1), side + 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, error)
    call MPI_Error_class(error, class)
    call MPI_Error_string(error, text, length)
    call check(class == MPI_ERR_COUNT .and. index(text, "section has 48") > 0, text)
    call MPI_Buffer_attach(sink(1, :, :), 400, error)
    call MPI_Error_class(error, class)
    call check(class == MPI_ERR_BUFFER, "a section cannot be kept")
  end subroutine
end program
