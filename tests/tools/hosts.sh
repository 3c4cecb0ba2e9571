#!/bin/bash
# Jobs on made-up hosts: what reaches them, what comes back, and how they end.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# The head starts a, a starts b, and b starts c.
chain=(mpiexec -launcher fork -fanout 1 -hosts 'a,b,c')

gives '0 4 0 2|1 4 0 1|2 4 0 1|3 4 1 2' "${chain[@]}" -n 4 \
    sh -c 'echo $DUNLIN_RANK $DUNLIN_SIZE $DUNLIN_LOCAL_RANK $DUNLIN_LOCAL_SIZE'
gives '[0] out|[1] out|[2] out' "${chain[@]}" -l echo out
same "$(mpiexec -launcher fork -host a sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1 | paste -sd '|')" '1|2|3'
head -c 3000000 /dev/urandom > bytes
"${chain[@]}" cat < bytes > copy
cmp bytes copy || fail 'bytes changed on the way'
"${chain[@]}" sh -c 'yes "$PMI_RANK-$PMI_RANK" | head -n 200000' > lines
gives '200000 0-0|200000 1-1|200000 2-2' sh -c 'sort lines | uniq -c | sed "s/^ *//"'
gives 'late|late|late' "${chain[@]}" sh -c '{ sleep 0.1; echo late; } &'
env --default-signal=PIPE "${chain[@]}" yes 2> errors | head -n 1 > output
same "${PIPESTATUS[0]} $(< output) $(< errors)" '141 y '

gives '0 among 2|1 among 1|2 among 1|3 among 2' "${chain[@]}" -n 4 "$actor" neighbours
gives '0/3 in 0|0/3 in 0|1/3 in 0|1/3 in 0|2/3 in 0|2/3 in 0' "${chain[@]}" \
    sh -c '"$actor" introduce && "$actor" introduce'
gives 'born of 2|spawned 2' "${chain[@]}" -n 2 "$actor" "spawn=$actor,answer"
gives 'born of 1|spawned 2' env SPAWN_HOST=d,localhost "${chain[@]}" -n 1 "$actor" "spawn=$actor,answer"
fails 1 'MPI_Comm_spawn: on b: cannot run missing' env SPAWN_HOST=b "${chain[@]}" -n 1 "$actor" spawn=missing
fails 1 'MPI_Comm_spawn: cannot start on a: false exited' \
    env SPAWN_HOST=a mpiexec -launcher-exec false "$actor" spawn=true

fails 42 'rank 2 on .*MPI_Abort' "${chain[@]}" "$actor" barrier 2:abort=42 wait
fails 137 'rank 1 on b .* signal 9' "${chain[@]}" "$actor" barrier 1:raise=9 wait
fails 5 'rank 2 on c .* status 5' "${chain[@]}" "$actor" finalize 2:exit=5 sleep=200 0:print=finished
same "$(< output)" finished
fails 3 'rank 2 on c exited with status 3$' "${chain[@]}" sh -c '[ $PMI_RANK != 2 ] || exit 3; sleep 100'
fails 1 'rank 1 on b exited while others wait' "${chain[@]}" "$actor" barrier : true
fails 127 'on c: cannot run missing' "${chain[@]}" -n 2 touch started : missing
[[ ! -e started ]] || fail 'part of a job was started'
fails 1 'cannot start on a: false exited with status 1' mpiexec -launcher-exec false -host a true
fails 1 'cannot start on a: missing cannot be run' mpiexec -launcher-exec missing -host a true

# Each rank notes its own process, and its launcher's.
start() {
    rm -f ready
    env --default-signal "${chain[@]}" sh -c "$1"'; echo $PPID > agent$PMI_RANK; echo $$ >> ready
        while :; do sleep 0.02; done 2> /dev/null' 2> errors &
    launcher=$!
    eventually has_lines ready 3
    cat agent? >> ready
}
ends_with() { # STATUS
    wait "$launcher" 2> /dev/null
    same "status $?" "status $1"
    eventually are_gone ready
}

start 'trap "echo >> noted" USR1; trap "sleep 0.6; echo >> saved; exit 0" TERM'
kill -USR1 "$launcher"
eventually has_lines noted 3
kill -TERM "$launcher"
ends_with 0
has_lines saved 3 || fail 'ranks had no time to handle the signal'

start '[ $PMI_RANK = 2 ] && trap "" TERM || trap : TERM'
kill -TERM "$launcher"
ends_with 143
says 'killed the ranks'

start :
kill -KILL "$(< agent1)"
ends_with 1
says 'lost the host b'

start :
{ kill -KILL "$launcher" && wait "$launcher"; } 2> /dev/null
eventually are_gone ready

# A starter that hangs does not keep mpiexec from stopping.
printf '#!/bin/sh\necho $$ > starter; exec sleep 100\n' > hang
chmod +x hang
fails 124 'time limit' mpiexec --timeout 1 -launcher-exec ./hang -host a true
eventually are_gone starter
