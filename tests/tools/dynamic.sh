#!/bin/bash
# Spawning with and without mpiexec, and connecting jobs that were started apart.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

gives 'born of 1|spawned 2' "$actor" "spawn=$actor,answer"
gives '[0] spawned 2|[1.0] born of 3' mpiexec -n 3 -l "$actor" "spawn=$actor,answer"
gives 'born of 1|late|late|spawned 2' "$actor" "spawn=$actor,answer,sleep=200,print=late"

"$actor" "serve=$scratch" > served &
gives 'called 1' mpiexec -n 3 "$actor" "call=$scratch"
wait $! || fail 'the server failed'
same "$(< served)" 'served 3'

# Parents and children fail together.
fails 137 'rank 1.1 on .* signal 9' mpiexec "$actor" "spawn=$actor,1:raise=9,answer"
fails 1 'rank 1.. on .* without calling MPI_Init' mpiexec "$actor" spawn=true
fails 1 'MPI_Comm_spawn: cannot run missing' "$actor" spawn=missing
{ "$actor" "spawn=$actor,abort=3" 2> errors; } 2> /dev/null && fail 'the parent outlived its children'
eventually has_lines errors 1
says 'MPI_Abort'
"$actor" "spawn=$actor,process,answer,wait" wait > output 2> errors &
eventually has_lines output 3
kill -KILL $!
wait $! 2> /dev/null
grep -x '[0-9]*' output > children
eventually are_gone children

# A process with no launcher fails with the ranks that it spawned, however late they do.
"$actor" "spawn=$actor,answer,finalize,sleep=300,exit=5" > output 2> errors
same "status $?" 'status 5'
