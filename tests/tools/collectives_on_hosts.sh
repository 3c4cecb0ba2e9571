#!/bin/bash
# Collectives with ranks on several made-up hosts: in uneven runs, and in turns.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

for hosts in a:3,b:1,c:2 a,b; do
    for program in core.teams mpi.collectives.mpich mpi.collective_errors.mpich \
        mpi.collective_progress.mpich mpi.comm_splits.mpich; do
        DUNLIN_RAILS=lo mpiexec -launcher fork -hosts $hosts -n 6 "$build/tests/$program" ||
            fail "status $? from $program on $hosts"
    done
done
