#!/bin/bash
# How a process finds its job, or finds that it has none.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

gives '0/1 in 0' "$actor" introduce
gives '0/3 in 0|1/3 in 1|2/3 in 1' mpiexec "$actor" introduce : -n 2 "$actor" introduce
gives '0/2 in 0|0/2 in 0|1/2 in 0|1/2 in 0' mpiexec -n 2 sh -c '"$actor" introduce && "$actor" introduce'

# Python closes inherited descriptors in the programs that it starts.
gives '0/2 in 0|0/2 in 0|1/2 in 0|1/2 in 0' mpiexec -n 2 python3 -c \
    'import subprocess, sys; subprocess.run(sys.argv[1:]); subprocess.run(sys.argv[1:])' "$actor" introduce

# A program that a rank starts is a job of its own, and so is another mpiexec's.
gives '0/1 in 0' mpiexec -n 2 "$actor" '1:run="$actor" introduce'
gives '0/3 in 0|1/3 in 0|2/3 in 0' mpiexec -n 2 "$actor" '1:run=mpiexec -n 3 "$actor" introduce'

for variable in PMI_SIZE OMPI_COMM_WORLD_SIZE SLURM_STEP_NUM_TASKS; do
    fails 1 "$variable=4 shows a job of several tasks" env "$variable=4" "$actor"
    gives '0/1 in 0' env "$variable=1" "$actor" introduce
done
fails 1 'PMI_FD is "x"' env PMI_FD=x "$actor"
