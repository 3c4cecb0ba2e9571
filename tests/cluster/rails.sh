#!/bin/bash
# Traffic over rails that are unequal, lossy, cut or out of reach.
# shellcheck source=tests/support/cluster.sh
SSH_HOSTS=3 SSH_HOSTS_RAILS='180mbit 60mbit' source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"
traffic=$build/tests/cluster.traffic

start() { # MPIEXEC-ARGUMENTS...
    rm -f stop rounds
    mpiexec -hosts h1,h2 -n 2 "$@" "$traffic" > rounds &
    job=$!
    eventually has_lines rounds 2
}

go_on() { # ROUNDS
    eventually has_lines rounds $(($(wc -l < rounds) + $1))
}

finish() {
    touch stop
    wait "$job" || fail "the job ended with status $?"
}

sent_on() { # RAIL
    ip netns exec h2 cat "/sys/class/net/rail$1/statistics/tx_bytes"
}

# Both rails carry a fair part of ten rounds, and the faster carries more.
check_shares() {
    local fast slow
    fast=$(sent_on 0) slow=$(sent_on 1)
    go_on 10
    fast=$(($(sent_on 0) - fast)) slow=$(($(sent_on 1) - slow))
    ((fast > slow && slow > fast / 10)) || fail "the rails carried $fast and $slow bytes"
}

# This takes 20 s, so it runs beside the rest: h3 listens only on a rail that leads nowhere.
nsenter --target 1 --net ip link set port3-1 nomaster
mkdir apart
(cd apart && fails 1 'cannot reach rank .: nothing answers at 10\.78\.1\.[13] port' \
    mpiexec -hosts h1,h3 -n 2 -genv DUNLIN_RAILS rail1 "$traffic") &
unreachable=$!

# An interface that leads nowhere costs nothing, and a stopped peer is no dead rail.
ip -n h2 address replace 172.18.0.1/16 dev docker0
ip -n h2 address delete 172.17.0.1/16 dev docker0
start
go_on 5
check_shares
kill -STOP "$(< process)"
sleep 5
kill -CONT "$(< process)"
go_on 5
check_shares

# The rail that carries the small messages and the launcher's is cut.
set_rail h2 0 down
go_on 3
finish
set_rail h2 0 up
ip -n h1 neighbour flush all
ip -n h2 neighbour flush all

# A switch with almost no buffer drops packets. Then the other rail fails, at this end.
nsenter --target 1 --net tc qdisc add dev port2-0 root tbf rate 100mbit burst 16kb limit 16kb
start
go_on 3
ip -n h1 link set rail1 down
go_on 3
finish
nsenter --target 1 --net tc -s qdisc show dev port2-0 | grep -q 'dropped [1-9]' || fail 'no packet was dropped'
wait "$unreachable" || exit

# Jobs that were started apart, each on one host, meet at a port.
mpiexec -n 2 "$actor" serve= > served &
eventually has_lines served 1
gives 'called 2' ssh h2 "$build/bin/mpiexec" -n 3 "$actor" "call=$(< served)"
wait $! || fail 'the server failed'
same "$(tail -1 served)" 'served 3'

# IPv6 alone.
ip -n h1 link set rail1 up
for host in 1 2; do
    ip -n "h$host" address flush dev rail1
    ip -n "h$host" address add "fd00:78::$host/64" dev rail1 nodad
done
start -genv DUNLIN_RAILS rail1
finish
