#!/bin/bash
# dunlin-bench on two hosts with two rails: the mistakes that it must call out, and a run with none.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/cluster.sh
SSH_HOSTS_RAILS='200mbit 200mbit' source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"
# shellcheck source=tests/support/bench.sh
source "$sources/tests/support/bench.sh"
# shellcheck source=tests/support/sysfs.sh
source "$sources/tests/support/sysfs.sh"

# After a pause, the rig's own buckets would let a burst through that lifts a short sample too high.
for host in h1 h2; do
    for rail in rail0 rail1; do
        tc -n "$host" qdisc change dev "$rail" root tbf rate 200mbit burst 32kb latency 50ms
    done
done
dunlin-info | grep -q '^  Together, rail0 + rail1 carry 50.0 MB/s' || fail "$(dunlin-info)"

# The classic: two hosts were asked for, but the first had room for both ranks.
measure -hosts h1:2,h2:2 -n 2 dunlin-bench --time 0.02 bandwidth:1M bibandwidth:1M
[[ $(head -1 table) == 'Both ranks are on one host, h1.'* ]] || fail "it starts with $(head -1 table)"
finds above-ceiling 'above the ceiling of (50.0|100) MB/s for rail0 \+ rail1. The bytes cannot have gone'
same "$(query "{(r['path'], r['confirmed'], 'share' in r) for r in results}")" "{('shared memory', True, False)}"

# Each rank is on a host of its own, but the library finds that they can share memory.
measure -n 2 sh -c 'host=h$((DUNLIN_RANK + 1))
    exec ip netns exec $host unshare --uts sh -c "hostname $host; exec \"\$@\"" - "$@"' - \
    dunlin-bench --time 0.02 bandwidth:1M
finds one-kernel 'h1 and h2 run on one kernel'
finds bypass 'interfaces did not see .* between h1 and h2. The library used shared memory'
finds above-ceiling 'ceiling of 50.0 MB/s'

# A network of its own, but the /sys of another, whose counters must confirm nothing.
unshare --net sh -c 'ip link set lo up; exec "$@"' - \
    mpiexec -n 2 dunlin-bench --time 0.001 --output run.json latency:8 > table
same "$(query "results[0]['confirmed']")" False

# As it should be. The pair spans the hosts, though ranks 0 and 1 do not.
measure -hosts h1:2,h2 -n 3 dunlin-bench --time 0.02 bandwidth:1M latency:8
lacks one-host bypass above-ceiling idle-rail slot
same "$(query "[(end['rank'], end['host']) for end in pair], ceiling")" \
    "([(0, 'h1'), (2, 'h2')], {'rate': 50.0, 'rails': 'rail0 + rail1', 'applies': True})"
same "$(query "[(r['path'], r['confirmed']) for r in results]")" \
    "[('tcp on rail0', True), ('tcp on rail0 + rail1', True)]"
same "$(query "0.2 < results[1]['share'] < 1.02")" True

measure -hosts h1,h2 -genv DUNLIN_RAILS rail1 dunlin-bench --time 0.02 bandwidth:256K
finds idle-rail 'rail0 \(virtual, shaped to 0.2 Gbit/s\) is idle, while rail1 carried'
same "$(query "ceiling['rate']")" 25.0

# The same rails, as the interfaces of a dual-port DDR card in a slot of the first generation.
dual_ddr 2.5
for rail in 0 1; do
    interface "rail$rail" 0000:05:00.0 20000 type=32 "dev_port=$rail"
    rm -r "$folder/statistics" && ln -s "/sys/class/net/rail$rail/statistics" "$folder"
done
measure -hosts h1,h2 -genv DUNLIN_RAILS rail0 dunlin-bench --time 0.02 --sysfs sys bandwidth:256K
finds slot 'slot is the bottleneck: mlx4_0:1 could carry 2,000 MB/s, but about 1,400'
finds idle-rail 'mlx4_0:2 \(InfiniBand 4X DDR\) is idle.* would add nothing'
