#!/bin/bash
# A deadlock explains itself, and a job that is only slow is never called one. The jobs mostly sleep,
# so all run at once.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

mpicc -g -o stuck "$sources/tests/tools/stuck.c" || fail 'cannot build'
mpicc_abi -o stuck_abi "$sources/tests/tools/stuck.c" || fail 'cannot build'
declare -A launchers
trap 'jobs -p | xargs -r kill; wait; rm -rf "$scratch"' EXIT
apart=(-launcher fork -hosts 'a,b')
host=$(hostname)

start() { # NAME COMMAND...
    "${@:2}" > "$1.out" 2> "$1.err" &
    launchers[$1]=$!
}

# The slow ones start first, and so have the longest to be misjudged.
slow=(threads_late threads_timed computing polling stopped server)
for way in "${slow[@]}"; do
    start "$way" mpiexec -n 2 ./stuck "$way"
done
start computing_apart mpiexec -n 4 "${apart[@]}" ./stuck computing
start stopped_apart mpiexec -n 2 "${apart[@]}" ./stuck stopped
start connected mpiexec -n 2 ./stuck server
eventually has_lines connected.out 1
start client env PORT="$(< connected.out)" mpiexec ./stuck client
slow+=(computing_apart stopped_apart connected client)
# Each fabric that can be had here, as the words that put a job on it.
declare -A fabrics
if DUNLIN_TRANSPORTS=ofi FI_PROVIDER=tcp mpiexec -n 2 "$actor" 2> /dev/null; then
    fabrics[ofi]='DUNLIN_TRANSPORTS=ofi FI_PROVIDER=tcp'
fi
if [[ -f $build/tests/verbs/libibverbs.so.1 ]]; then
    fabrics[verbs]="DUNLIN_TRANSPORTS=verbs DUNLIN_RAILS=lo,model0:2,model1:2"
fi
start_on() { # FABRIC WAY
    # shellcheck disable=SC2086 # the words are meant to split
    touch "$1_$2.model" && start "$1_$2" env ${fabrics[$1]} VERBS_MODEL="$1_$2.model" \
        LD_LIBRARY_PATH="$build/tests/$1" mpiexec -n 2 "${apart[@]}" ./stuck "$2"
}
if [[ -v fabrics[verbs] ]]; then
    VERBS_MODEL_SLOW_UNTIL=go start_on verbs reading
    slow+=(verbs_reading)
fi

cuttable=()
if unshare --map-root-user --net ip link set lo up 2> /dev/null; then
    cuttable=(tcp ${fabrics[ofi]:+ofi})
else
    echo 'skipping bytes in flight, for want of a network namespace'
fi
for link in "${cuttable[@]}"; do
    start "cut_$link" env DUNLIN_TRANSPORTS="$link" FI_PROVIDER=tcp unshare --map-root-user --net sh -c \
        'ip link set lo up && exec mpiexec -n 2 ./stuck in_flight'
    slow+=("cut_$link")
done
set_networks() { # up|down
    for link in "${cuttable[@]}"; do
        eventually has_lines "cut_$link.out" 1
        nsenter --target "${launchers[cut_$link]}" --user --net --preserve-credentials ip link set lo "$1"
    done
}

for fabric in "${!fabrics[@]}"; do
    for way in long_sends locks threads; do
        start_on "$fabric" "$way"
    done
done
for way in long_sends locks files spawned threads funneled; do
    start "$way" mpiexec -n 2 ./stuck "$way"
done
start alone mpiexec ./stuck ring
start ring mpiexec -n 13 "${apart[@]}" ./stuck_abi ring
start probe mpiexec -n 4 ./stuck probe
start requests mpiexec -n 3 ./stuck_abi requests
start roots mpiexec -n 2 ./stuck roots
start barrier mpiexec -n 5 ./stuck barrier
start barrier_apart mpiexec -n 5 "${apart[@]}" ./stuck barrier
start locks_apart mpiexec -n 2 "${apart[@]}" ./stuck locks
start epochs mpiexec -n 3 "${apart[@]}" ./stuck epochs
start flood mpiexec -n 2 -genv DUNLIN_UNRECEIVED_LIMIT 64K ./stuck flood
start flood_apart mpiexec -n 2 -genv DUNLIN_UNRECEIVED_LIMIT 64K "${apart[@]}" ./stuck flood
start timeout mpiexec -n 2 --timeout 7 "${apart[@]}" ./stuck computing
set_networks down
touch cut
cut_at=$SECONDS

# shows NAME HEADLINE LINE...: the job's last picture comes to be this, but for its call sites.
shows() {
    local expected actual limit=$((SECONDS + 60))
    expected=$(printf '%s\n' "mpiexec: $2" && printf '  %s\n' "${@:3}")
    while
        actual=$(tac "$1.err" | sed '/^mpiexec: /q' | tac | sed -E "s/ \[stuck[_a-z]*\+0x.*//; s/ on $host:/:/")
        [[ $actual != "$expected" ]]
    do
        ((SECONDS < limit)) || fail "$1 shows:"$'\n'"$(< "$1.err")"$'\n'"and not:"$'\n'"$expected"
        [[ $2 == deadlock* ]] || kill -URG "${launchers[$1]}"
        sleep 0.1
    done
}

deadlocks() { # NAME LINE...
    shows "$1" 'deadlock: every rank waits in MPI, and nothing is in flight' "${@:2}"
    kill -0 "${launchers[$1]}" || fail "$1 was ended"
}

world='on MPI_COMM_WORLD' mutual='(0 waits for rank 1; 1 for rank 0)' both='cycle: 0 -> 1 -> 0'
deadlocks alone "rank 0: in MPI_Recv, waiting for rank 0: a message with tag 7 $world" 'cycle: 0 -> 0'

# The ranks' link gives a dead network up after a quarter of a minute, so it must not stay so for long.
sleep $((SECONDS - cut_at < 8 ? 8 - SECONDS + cut_at : 0))
set_networks up

deadlocks ring "ranks 0-12 on a, b: in MPI_Recv (0 waits for rank 1; 1 for rank 2; 2 for rank 3; 3 for rank 4; ...): a message with tag 7 $world" \
    "cycle: $(seq -s ' -> ' 0 10) -> ... -> 12 -> 0"
deadlocks long_sends "ranks 0-1: in MPI_Send $mutual: a receive for 1048576 bytes with tag 1 $world" "$both"
deadlocks funneled "ranks 0-1: in MPI_Recv $mutual: a message with tag 7 $world" "$both"
deadlocks probe "rank 0: in MPI_Probe, waiting for any rank: a message with any tag $world" \
    'ranks 1-3: in MPI_Finalize, waiting for rank 0'
deadlocks requests "rank 0: in MPI_Waitall, waiting for ranks 1-2: a message with tag 3 $world, and 1 more" \
    "ranks 1-2: in MPI_Waitany, waiting for rank 0: a collective $world" "$both"
deadlocks roots "ranks 0-1: in MPI_Bcast $mutual: a collective on odd?name" "$both"
deadlocks barrier "ranks 0-1, 3-4: in MPI_Barrier, waiting for rank 2: a collective $world" \
    "rank 2: in MPI_Recv, waiting for rank 0: a message with tag 0 $world" 'cycle: 0 -> 2 -> 0'
deadlocks barrier_apart "ranks 0-1, 3-4 on a, b: in MPI_Barrier, waiting for rank 2: a collective $world" \
    "rank 2 on a: in MPI_Recv, waiting for rank 0: a message with tag 0 $world" 'cycle: 0 -> 2 -> 0'
deadlocks locks "ranks 0-1: in MPI_Win_lock $mutual: a lock on a window of 2 ranks" "$both"
deadlocks locks_apart "ranks 0-1 on a, b: in MPI_Win_lock $mutual: a lock on a window of 2 ranks" "$both"
deadlocks epochs 'rank 0 on a: in MPI_Win_start, waiting for rank 1: MPI_Win_post on a window of 3 ranks' \
    'rank 1 on b: in MPI_Win_wait, waiting for rank 2: MPI_Win_complete on a window of 3 ranks' \
    'rank 2 on a: in MPI_Win_fence, waiting for rank 0: a collective on a window of 3 ranks' \
    'cycle: 0 -> 1 -> 2 -> 0'
deadlocks files 'rank 0: in MPI_File_set_size, waiting for rank 1: a collective on the file data' \
    "rank 1: in MPI_Wait, waiting for rank 0: a message with tag 0 $world" "$both"
deadlocks spawned 'ranks 0-1: in MPI_Recv, waiting for rank 1.0: a message with tag 0 on a communicator of 3 ranks' \
    'rank 1.0: in MPI_Recv, waiting for rank 0: a message with tag 0 on MPI_COMM_PARENT' 'cycle: 0 -> 1.0 -> 0'
deadlocks flood "rank 0: in MPI_Send, waiting for rank 1: a receive for 1000 bytes with tag 1 $world" \
    "rank 1: in MPI_Recv, waiting for rank 0: a message with tag 2 $world; one with tag 1 has come" "$both" \
    'flow control holds back a send of rank 0, whose receiver has more unreceived data than DUNLIN_UNRECEIVED_LIMIT allows'
eventually grep -q DUNLIN_UNRECEIVED_LIMIT flood_apart.err
eventually grep -q deadlock threads.err
for fabric in "${!fabrics[@]}"; do
    deadlocks "${fabric}_long_sends" "ranks 0-1 on a, b: in MPI_Send $mutual: a receive for 1048576 bytes with tag 1 $world" "$both"
    deadlocks "${fabric}_locks" "ranks 0-1 on a, b: in MPI_Win_lock $mutual: a lock on a window of 2 ranks" "$both"
    eventually grep -q deadlock "${fabric}_threads.err"
done
same "$(cat alone.err threads.err | grep -c deadlock)" 2

site=$(sed -nE 's/.*MPI_Probe.*\[stuck\+(.*)\]/\1/p' probe.err)
line=$(addr2line -e stuck "$site" | sed -E 's/.*:([0-9]+).*/\1/')
sed -n "${line}p" "$sources/tests/tools/stuck.c" | grep -q MPI_Probe || fail "$site is line $line"

# A signal or the time limit gives the picture at any time.
doing='what the ranks are doing' leaving='rank 0: in MPI_Finalize, waiting for rank 1'
shows polling "$doing" "$leaving" 'rank 1: polling with MPI_Iprobe'
shows stopped "$doing" "$leaving" 'rank 1: stopped'
shows computing_apart "$doing" 'ranks 0, 2-3 on a, b: in MPI_Finalize, waiting for rank 1' \
    'rank 1 on b: asleep, but in no long MPI wait'
shows server "$doing" 'rank 0: in MPI_Comm_accept: a connection' \
    "rank 1: in MPI_Comm_accept, waiting for rank 0: a collective $world"
wait "${launchers[timeout]}"
same "$?, $(tail -1 timeout.err)" '124, mpiexec: the job has reached its time limit'
grep -q "$doing" timeout.err || fail "$(< timeout.err)"

# A rank that goes on after a stop has news to read, whatever it has said.
kill -CONT "$(< stopped.out)" "$(< stopped_apart.out)"
sleep 1
touch go
PORT=$(< server.out) mpiexec ./stuck client
for way in "${slow[@]}"; do
    wait "${launchers[$way]}" || fail "$way failed: $(< "$way.err")"
    ! grep -q deadlock "$way.err" || fail "$way is only slow: $(< "$way.err")"
done
