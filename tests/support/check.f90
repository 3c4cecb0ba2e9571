! Assertions and seeded random numbers for the tests in Fortran. A failure ends the job.
module checks
  implicit none
  integer(8), private :: state = 1
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (.not. condition) error stop "wrong: " // what
  end subroutine

  ! The same numbers on every rank and machine, from `low` to `high`.
  integer function random_in(low, high)
    integer, intent(in) :: low, high
    state = mod(state * 48271, 2147483647_8)
    random_in = low + int(mod(state / 16, int(high - low + 1, 8)))
  end function
end module
