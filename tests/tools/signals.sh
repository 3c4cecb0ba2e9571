#!/bin/bash
# Signals to mpiexec reach the ranks, and no rank outlives it.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# start RANK_COMMAND...: two ranks, each of which prints a process number when it is ready.
start() {
    rm -f ready
    env --default-signal mpiexec -n 2 "$@" > ready 2> errors &
    launcher=$!
    eventually has_lines ready 2
}

ends_with() { # STATUS
    wait "$launcher" 2> /dev/null
    same "status $?" "status $1"
}

are_stopped() {
    local process
    while read -r process; do
        grep -q stopped "/proc/$process/status" || return 1
    done < ready
}

idle='echo $$; while :; do sleep 0.02; done 2> /dev/null'
for signal in TERM INT HUP; do
    start "$actor" process wait
    kill -"$signal" "$launcher"
    ends_with $((128 + $(kill -l "$signal")))
    says 'killed by signal .* sent to mpiexec'
    are_gone ready || fail "a rank outlived SIG$signal"
done

start sh -c "trap 'echo \$PMI_RANK >> noted' USR1; trap 'sleep 0.6; echo >> saved; exit' TERM; $idle"
kill -USR1 "$launcher"
eventually has_lines noted 2
kill -TSTP "$launcher"
eventually are_stopped
eventually grep -q stopped "/proc/$launcher/status"
kill -CONT "$launcher"
kill -TERM "$launcher"
wait "$launcher"
same "$(sort noted | paste -sd ' '), $(wc -l < saved)" '0 1, 2'

start sh -c "trap '' TERM; $idle"
kill -TERM "$launcher"
ends_with 143
says 'killed the ranks'

is_gone_after_another_signal() {
    ! kill -TERM "$launcher" 2> /dev/null
}
start sh -c "trap : TERM; $idle"
eventually is_gone_after_another_signal
ends_with 143

# Nothing is left to pass SIGKILL on, yet ranks die: under a script, or in a session of their own.
for wrapper in 'exec' '' 'setsid -w'; do
    start sh -c "$wrapper \"\$actor\" process wait; :"
    kill -KILL "$launcher"
    ends_with 137
    eventually are_gone ready
done

# Before Linux 5.6, a rank that had opened the lifeline anew would kill all others as it exits.
gives '' mpiexec "$actor" 'run=readlink /proc/$PPID/fd/* | grep ^pipe | sort | uniq -d' < /dev/null 2> errors
