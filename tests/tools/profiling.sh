#!/bin/bash
# A profiler sees each of the program's calls once, and none of what the library does for them.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

cat > profiler.c << 'END'
#include <mpi.h>
#include <stdio.h>
static int barriers, reductions, duplicates;
int MPI_Barrier(MPI_Comm comm) { return barriers++, PMPI_Barrier(comm); }
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy) { return duplicates++, PMPI_Comm_dup(comm, copy); }
int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return reductions++, PMPI_Allreduce(in, out, count, type, op, comm);
}
int MPI_Finalize(void)
{
    int error = PMPI_Finalize();
    printf("%d %d %d\n", barriers, reductions, duplicates);
    return error;
}
END
cat > program.c << 'END'
#include <mpi.h>
int main(void)
{
    int sum = 1;
    MPI_File file;
    MPI_Win window;
    MPI_Init(0, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_close(&file);
    MPI_Win_create(&sum, sizeof sum, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_free(&window);
    return MPI_Finalize() || sum != 4;
}
END
export ASAN_OPTIONS=verify_asan_link_order=0
for wrapper in mpicc mpicc_abi; do
    "$wrapper" -fPIC -c profiler.c program.c
    "$wrapper" -shared -o libprofiler.so profiler.o
    "$wrapper" -o built_in program.o profiler.o
    "$wrapper" -o linked program.o "$scratch/libprofiler.so"
    "$wrapper" -o plain program.o
    gives '1 2 0|1 2 0' mpiexec -n 2 ./built_in
    gives '1 2 0|1 2 0' mpiexec -n 2 ./linked
    gives '1 2 0|1 2 0' mpiexec -n 2 -genv LD_PRELOAD "$scratch/libprofiler.so" ./plain
    gives '1 2 0|1 2 0' env LD_PRELOAD="$scratch/libprofiler.so" mpiexec -n 2 ./plain
done
