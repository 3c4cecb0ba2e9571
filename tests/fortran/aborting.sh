#!/bin/bash
# What a rank wrote before it failed reaches its files, and a failure inside a WRITE still ends it.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

cat > program.f90 << 'END'
use mpi_f08
character(len=8) :: how
call MPI_Init()
call get_command_argument(1, how)
open (10, file=trim(how) // ".log")
write (10, "(a)") "last words"
if (how == "error") call MPI_Barrier(MPI_COMM_NULL)
if (how == "writing") write (10, *) abort_now()
call MPI_Abort(MPI_COMM_WORLD, 7)
contains
integer function abort_now()
  abort_now = 0
  call MPI_Abort(MPI_COMM_WORLD, 8)
end function
end
END
mpifort -o program program.f90

fails 7 'MPI_Abort was called' mpiexec -n 1 ./program abort
same "$(< abort.log)" 'last words'
fails 1 'MPI_Barrier: the communicator is MPI_COMM_NULL' mpiexec -n 1 ./program error
same "$(< error.log)" 'last words'
fails 8 'MPI_Abort was called' mpiexec -n 1 ./program writing
