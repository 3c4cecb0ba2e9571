#!/bin/bash
# A profiler in C, and one in Fortran, each see a call of each binding once.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

cat > profiler.c << 'END'
#include <mpi.h>
#include <stdio.h>
static int broadcasts, others;
int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return broadcasts++, PMPI_Bcast(data, count, type, root, comm);
}
int MPI_Type_free(MPI_Datatype *type) { return others++, PMPI_Type_free(type); }
int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *flag)
{
    return others++, PMPI_Comm_get_attr(comm, key, value, flag);
}
int MPI_Finalize(void) { return printf("%d %d\n", broadcasts, others), PMPI_Finalize(); }
END
cat > wrappers.f90 << 'END'
subroutine MPI_Bcast(data, count, datatype, root, comm, ierror)
  integer :: data(*), count, datatype, root, comm, ierror
  print "(a)", "old"
  call PMPI_Bcast(data, count, datatype, root, comm, ierror)
end
subroutine MPI_Bcast_f08ts(data, count, datatype, root, comm, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, PMPI_Bcast
  type(*) :: data(..)
  integer :: count, root
  type(MPI_Datatype) :: datatype
  type(MPI_Comm) :: comm
  integer, optional :: ierror
  print "(a)", "f08"
  call PMPI_Bcast(data, count, datatype, root, comm, ierror)
end
END
cat > program.f90 << 'END'
subroutine with_header(ierror)
  include "mpif.h"
  call MPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
end
subroutine with_module(ierror)
  use mpi
  call MPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
  call PMPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
end
use mpi_f08
integer :: matrix(2, 2)
integer(MPI_ADDRESS_KIND) :: bound
logical :: found
call MPI_Init()
call with_header(ierror)
call with_module(ierror)
call MPI_Bcast(matrix(1, :), 2, MPI_INTEGER, 0, MPI_COMM_WORLD)
call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found)
if (.not. found .or. bound < 32767) error stop
call MPI_Finalize()
end
END

export ASAN_OPTIONS=verify_asan_link_order=0
mpicc -fPIC -c profiler.c && mpicc -shared -o libprofiler.so profiler.o
mpifort -c program.f90
mpifort -fPIC -c wrappers.f90 && mpifort -shared -o libwrappers.so wrappers.o
mpifort -o plain program.o
mpifort -o built_in program.o profiler.o
mpifort -o linked program.o "$scratch/libprofiler.so"
mpifort -o both program.o wrappers.o profiler.o

gives '3 1' ./built_in
gives '3 1|3 1' mpiexec -n 2 ./linked
gives '3 1|3 1' mpiexec -n 2 env LD_PRELOAD="$scratch/libprofiler.so" ./plain
gives 'f08|old|old' env LD_PRELOAD="$scratch/libwrappers.so" ./plain
gives '0 1|f08|old|old' ./both
