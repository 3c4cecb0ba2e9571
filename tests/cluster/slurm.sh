#!/bin/bash
# mpiexec inside an allocation of Slurm, and srun in its place.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/cluster.sh
SLURM_CLUSTER_NODES=3 source "$(dirname "$0")/../support/cluster.sh" slurm_cluster "$1"

# One allocation serves all, as each takes a while.
[[ -v SLURM_JOB_ID ]] || {
    salloc --quiet --nodes 3 --ntasks-per-node 2 "$sources/tests/cluster/slurm.sh" "$build"
    exit
}

where='echo $PMI_RANK $(hostname) $SLURMD_NODENAME'
gives '0 n1 n1|1 n1 n1|2 n2 n2|3 n2 n2|4 n3 n3|5 n3 n3' mpiexec sh -c "$where"
gives '0 n1 n1|1 n2 n2|2 n3 n3' mpiexec -ppn 1 -fanout 1 sh -c "$where"
gives '0 n1 n1|1 n2 n2' srun --nodes 1 --ntasks 1 mpiexec -n 2 -ppn 1 sh -c "$where"
gives '0:line|1:' mpiexec -hosts n3,n1 sh -c 'echo "$PMI_RANK:$(cat)"' <<< line
fails 3 'rank 2 on n2 exited with status 3' mpiexec sh -c '[ $PMI_RANK != 2 ] || exit 3; sleep 100'
mpiexec -hosts n1,n9 true 2> errors && fail 'a host outside the allocation was used'
grep -q 'cannot start on .*srun exited' errors || fail "$(< errors)"

srun --mpi=none "$actor" introduce > output 2> errors && fail 'tasks ran as copies of rank 0'
grep -q 'SLURM_STEP_NUM_TASKS=6 shows a job of several tasks' errors || fail "$(< errors)"

gives '0/3 in 0|1/3 in 0|2/3 in 0' mpiexec -ppn 1 "$actor" introduce

for interface in pmi2 pmix; do
    start=(srun --mpi="$interface" --nodes 2 --ntasks 4 --distribution cyclic)
    gives '0 among 2|1 among 2|2 among 2|3 among 2' "${start[@]}" dunlin-run "$actor" neighbours
    DUNLIN_REPORT=1 "${start[@]}" "$actor" introduce > output 2> errors
    grep -q 'placement *2 hosts: n1 (ranks 0, 2), n2 (ranks 1, 3)' errors || fail "$(< errors)"
    "${start[@]}" "$actor" barrier 1:return wait 2> errors && fail 'an early exit was lost'
    grep -q 'rank 1 on n2: exited with status 0 without calling MPI_Finalize' errors || fail "$(< errors)"
    "${start[@]}" "$actor" barrier 1:abort=3 wait 2> errors && fail 'an abort was lost'
    grep -q 'rank 1 on n2: MPI_Abort' errors || fail "$(< errors)"
done

# Three nodes were asked for, but the first has room for both ranks.
mpiexec -n 2 dunlin-bench --time 0.001 bandwidth:64K > output
[[ $(head -1 output) == 'Both ranks are on one host, n1.'* ]] || fail "dunlin-bench said $(< output)"
