! Strided sections of an array in GPU memory, which the host cannot touch, as buffers of mpi_f08.
program sections
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use checks
  implicit none
  interface
    integer(c_int) function cuInit(flags) bind(c, name='cuInit')
      import
      integer(c_int), value :: flags
    end function
    integer(c_int) function retain(context, device) bind(c, name='cuDevicePrimaryCtxRetain')
      import
      type(c_ptr) :: context
      integer(c_int), value :: device
    end function
    integer(c_int) function set_context(context) bind(c, name='cuCtxSetCurrent')
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function allocate_on_device(memory, bytes) bind(c, name='cuMemAlloc_v2')
      import
      type(c_ptr) :: memory
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function copy(to, from, bytes) bind(c, name='cuMemcpy')
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function
  end interface
  integer, parameter :: n = 1000
  integer, pointer :: on_device(:)
  integer, target :: model(n), found(n)
  type(c_ptr) :: context, memory
  integer :: me, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call check(cuInit(0) == 0, 'the driver')
  call check(retain(context, 0) == 0, 'a context')
  call check(set_context(context) == 0, 'the current context')
  call check(allocate_on_device(memory, c_sizeof(model)) == 0, 'memory')
  call c_f_pointer(memory, on_device, [n])
  model = [(i + me * n, i = 1, n)]
  call check(copy(memory, c_loc(model), c_sizeof(model)) == 0, 'the upload')

  call work(model)
  call work(on_device)
  call check(copy(c_loc(found), memory, c_sizeof(model)) == 0, 'the download')
  call check(all(found == model), 'the same result as on the host')
  call MPI_Finalize()
contains
  subroutine work(array)
    integer :: array(:)
    call MPI_Allreduce(array(1:n:2), array(n:1:-2), 400, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Bcast(array(1:n:7), 100, MPI_INTEGER, 1, MPI_COMM_WORLD)
  end subroutine
end program
