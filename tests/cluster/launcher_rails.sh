#!/bin/bash
# The launchers' own connections outlive any one rail, that of ssh included.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/cluster.sh
SSH_HOSTS_RAILS='unlimited unlimited' source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"

# Lines go to the other host and come back, all the time.
touch running
(for ((line = 1; ; line++)); do
    [[ -e running ]] || break
    echo "$line" | tee -a sent
    sleep 0.02
done) | mpiexec -host h2 sh -c 'cat; exit 7' > returned 2> errors &
launcher=$!

flows_again() {
    eventually has_lines returned $(($(wc -l < sent) + 10))
}
eventually has_lines returned 10

# Whichever rail is in use at first, each of the later two cuts hits the one in use.
set_rail h2 1 down
flows_again
set_rail h2 1 up
set_rail h2 0 down
flows_again
set_rail h2 0 up
ip link set rail1 down
flows_again
ip link set rail1 up
set_rail h2 0 down
flows_again

rm running
wait "$launcher"
same "status $?" 'status 7'
says 'rank 0 on h2 exited with status 7'
cmp sent returned || fail 'lines were lost, repeated or reordered'
