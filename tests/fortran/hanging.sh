#!/bin/bash
# The picture of a hang names the calls that a Fortran program made, and where it made them.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

cat > program.f90 << 'END'
use mpi_f08
integer :: rank, word
call MPI_Init()
call MPI_Comm_rank(MPI_COMM_WORLD, rank)
if (rank == 0) call MPI_Recv(word, 1, MPI_INTEGER, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
call older()
contains
subroutine older()
  use mpi, only: MPI_Barrier, MPI_COMM_WORLD
  call MPI_Barrier(MPI_COMM_WORLD, word)
end subroutine
end
END
mpifort -g -o program program.f90 || fail 'cannot build'

mpiexec -n 2 ./program 2> errors &
trap 'kill $!; wait; rm -rf "$scratch"' EXIT

shows_cycle() {
    kill -URG $! && sleep 0.1 && grep -q 'cycle: 0 -> 1 -> 0' errors
}

line_of() { # PATTERN
    addr2line -e program "$(sed -nE "s/.*$1.*\[program\+(.*)\]/\1/p" errors | tail -1)" | grep -oE 'f90:[0-9]+'
}

eventually shows_cycle
same "$(line_of 'rank 0 .* in MPI_Recv, waiting for rank 1: a message with tag 5')" f90:5
same "$(line_of 'rank 1 .* in MPI_Barrier, waiting for rank 0')" f90:10
