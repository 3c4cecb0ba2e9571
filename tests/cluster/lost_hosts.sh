#!/bin/bash
# A host that dies or falls silent ends its job, and one that is only stopped does not. Most of
# these take 15 s, so they run at once.
# shellcheck source=tests/support/cluster.sh
SSH_HOSTS=5 source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"

declare -A launchers
start() { # HOST
    mpiexec -hosts "h1,$1" "$actor" barrier process chat_until=done > "ranks.$1" 2> "errors.$1" &
    launchers[$1]=$!
}
ends() { # HOST STATUS
    wait "${launchers[$1]}"
    same "status $?" "status $2"
    cp "errors.$1" errors
    eventually are_gone "ranks.$1"
}

ip netns exec h5 ip rule add ipproto tcp dport 50123 prohibit
DUNLIN_PORTS=50123-50123 start h5
for host in h2 h3 h4; do
    start "$host"
    eventually has_lines "ranks.$host" 2
done
mapfile -t stopped < <(ip netns pids h4)
kill -STOP "${stopped[@]}"
set_rail h3 0 down

mapfile -t processes < <(ip netns pids h2)
kill -KILL "${processes[@]}" 2> /dev/null
ends h2 1
tail -n 1 errors.h2 > errors
says 'lost the host h2: the mpiexec there has gone'

ends h3 1
says 'lost the host h3: it has been silent'

ends h5 1
grep -q 'h5 cannot reach port 50123 .* tried 10.78.0.1 .Permission denied' errors || fail "$(< errors)"

# Longer than the ranks would wait for a dead rail.
sleep 5
kill -CONT "${stopped[@]}"
touch 'done'
ends h4 0
