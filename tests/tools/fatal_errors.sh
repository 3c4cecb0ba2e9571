#!/usr/bin/env bash
# The default error handler ends the job with one line that names the rank, the call and the value.
set -euo pipefail
build=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$build/bin/mpicc" -o "$scratch/fail" -x c - <<'END'
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv)
{
    int size;
    if (!strcmp(argv[1], "early"))
        return MPI_Comm_size(MPI_COMM_WORLD, &size) ? 42 : 0;
    MPI_Init(&argc, &argv);
    if (!strcmp(argv[1], "abort"))
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
    if (!strcmp(argv[1], "call"))
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_QUOTA);
    if (strcmp(argv[1], "late"))
        MPI_Send(&size, -7, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    return MPI_Comm_size(MPI_COMM_WORLD, &size) ? 42 : 0;
}
END

# Usage: expect STATUS PATTERN RANKS MODE
expect() {
    local status=0
    "$build/bin/mpiexec" -n "$3" "$scratch/fail" "$4" 2>"$scratch/errors" || status=$?
    cat "$scratch/errors"
    test "$status" -eq "$1"
    grep -q "$2" "$scratch/errors"
    test "$3" -eq 1 || test "$(wc -l <"$scratch/errors")" -eq 1
}

expect 1 '^dunlin: rank [0-3] on .*: MPI_Send: the argument count is negative: -7$' 4 send
expect 1 'MPI_Send: the argument count is negative' 2 abort
expect 1 'called the error handler: the quota is exceeded' 2 call
expect 1 'MPI_Comm_size: MPI is not initialised' 1 early
expect 1 'MPI_Comm_size: MPI has been finalised' 1 late
DUNLIN_ERRORS_RETURN=on expect 42 'status 42' 1 early
