#!/bin/bash
# A job that fails ends whole, with the first failure's status and one line.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

fails 3 'rank 1 on .* exited with status 3$' mpiexec -n 3 sh -c '[ $PMI_RANK != 1 ] || exit 3; sleep 100'
fails 1 'rank . on .* exited with status 1$' mpiexec -n 4 false
fails 137 'rank 2 on .* signal 9 .Killed' mpiexec -n 3 "$actor" process barrier 2:raise=9 wait
are_gone output || fail 'a rank outlived mpiexec'
fails 42 'rank 1 on .*MPI_Abort.* 42' mpiexec -n 3 "$actor" 0:print=kept barrier 1:abort=42 wait
same "$(< output)" kept
fails 7 'MPI_Abort' mpiexec -n 4 "$actor" abort=7
fails 1 'MPI_Abort.* 256' mpiexec -n 2 "$actor" abort=256
fails 9 'rank 0 on .*MPI_Abort' "$actor" abort=9
fails 1 'MPI_Send.* 99' mpiexec -n 4 "$actor" misaddress
gives 1 mpiexec -initial-errhandler mpi_errors_return "$actor" misaddress
fails 1 'rank 1 on .* status 0 without calling MPI_Finalize' mpiexec -n 2 "$actor" barrier 1:exit=0 wait
fails 1 'rank 1 on .* exited while others wait' mpiexec "$actor" barrier : true
fails 124 'time limit' env MPIEXEC_TIMEOUT=1 mpiexec -n 2 sleep 100
fails 124 'time limit' mpiexec --timeout 1 sh -c 'sleep 100 & echo $! > left'
kill "$(< left)"
fails 124 'time limit' mpiexec --timeout 1 sh -c 'trap : TERM; kill $PPID; while :; do sleep 0.02; done 2> /dev/null'
fails 1 'rank 1 on .* ran a program that ended without' \
    mpiexec -n 2 sh -c '"$actor" barrier 1:exit=3 wait; sleep 100'
fails 4 'rank 1 on .*MPI_Abort' mpiexec -n 2 sh -c '"$actor" barrier 1:abort=4 wait; sleep 100'
fails 1 'rank 0 on .* does not know: "nonsense"' mpiexec bash -c 'echo nonsense >&$PMI_FD; sleep 100'

# Other launchers leave that to the library.
if command -v mpiexec.hydra > /dev/null; then
    mpiexec.hydra -n 2 "$actor" barrier 1:return wait > output 2> errors && fail 'an early exit was lost'
    grep -q 'rank 1 on .* status 0 without calling MPI_Finalize' errors || fail "$(< errors)"
    mpiexec.hydra sh -c '"$actor" abort=3 2>&1 | { sleep 0.2; touch was_read; cat; }' > output 2>&1
    [[ -e was_read ]] || fail 'the job was ended before its last words were read'
fi

# After MPI_Finalize a rank's failure harms nobody, so the others finish.
fails 5 'rank 0 on .* status 5' mpiexec -n 2 "$actor" finalize 0:exit=5 sleep=300 print=finished
same "$(< output)" finished

# Ranks that ignore SIGTERM go too, with their children.
fails 1 'rank 0' mpiexec -n 3 sh -c 'trap "" TERM; sleep 100 & echo $! >> children
    while [ $(wc -l < children) != 3 ]; do sleep 0.02; done; [ $PMI_RANK != 0 ] && wait'
eventually are_gone children

# So they do while nobody reads mpiexec's output.
mpiexec -n 2 sh -c 'echo $$ >> stalled; [ $PMI_RANK = 0 ] && exec yes; sleep 0.2; exit 1' 2> errors |
    { eventually has_lines stalled 2 && eventually are_gone stalled && cat > /dev/null; } ||
    fail 'a stalled reader kept the job alive'
says 'rank 1'
