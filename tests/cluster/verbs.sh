#!/bin/bash
# Usage: verbs.sh BUILD [all]
#
# The verbs link on Soft-RoCE, in an emulated guest: on one rail, on two, and with 5% loss. With
# `all`, the point-to-point, collective and one-sided tests run too, which takes many minutes.
[[ -v INSIDE_RIG ]] || exec "$(dirname "$0")/../rigs/verbs_vm.sh" env INSIDE_RIG=1 "$0" "$@"
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
export DUNLIN_TRANSPORTS=verbs
tests=$build/tests
soak=("$tests/soak" --seconds 1 --flood 100 --longest 300000 --pause 0)

# counter DEVICE NAME
counter() {
    rdma statistic show link "$1/1" | sed -E "s/.* $2 ([0-9]+) .*/\1/"
}

# crosses DEVICES MPIEXEC-ARGUMENTS...: the job passes, and just those devices carry its packets. Of
# these, `by_rdma` were not datagrams.
crosses() {
    local device used='' started=$SECONDS
    local -A before
    by_rdma=0
    for device in /sys/class/infiniband/*; do
        device=${device##*/}
        before[$device]=$(counter "$device" rcvd_pkts)
        ((by_rdma -= before[$device] - $(counter "$device" rdma_recvs)))
    done
    mpiexec "${@:2}" > output || fail "status $? from ${*:2}"
    for device in /sys/class/infiniband/*; do
        device=${device##*/}
        packets=$(counter "$device" rcvd_pkts)
        ((by_rdma += packets - $(counter "$device" rdma_recvs)))
        ((packets == before[$device])) || used+=" $device"
    done
    [[ ${used# } =~ ^$1$ ]] || fail "${*:2} used$used, not $1"
    shift
    echo "$((SECONDS - started)) s on$used, with $by_rdma packets of RDMA: ${*//$tests\//}"
}

# 2 MB are 500 packets.
crosses 'rxe0 rxe1' -n 2 "$tests/verbs.traffic" 1 2 1000000
((by_rdma > 470)) || fail "only $by_rdma packets were of RDMA"
crosses 'rxe0 rxe1' -n 2 "$tests/verbs.memory"
crosses rxe1 -genv DUNLIN_RAILS rail1 -n 2 "${soak[@]}"

if [[ ${2-} == all ]]; then
    crosses 'rxe0 rxe1' -n 5 "$tests/verbs.bounds"
    crosses 'rxe0 rxe1' -genv DUNLIN_RDMA off -n 2 "$tests/verbs.traffic" 1 2 1000000
    same "$by_rdma" 0
    (
        ulimit -l 256
        crosses 'rxe0( rxe1)?' -n 2 setpriv --bounding-set -ipc_lock "$tests/verbs.traffic" 1 2 1000000 2> errors
        says 'only 256 KiB of memory may be locked'
    ) || exit
    for test in point_to_point{,_threads} buffered_sends partitioned collectives collective_progress \
        neighbour_collectives win_{atomic,dynamic,errors,model,passive,threads} dynamic_spawn; do
        # The fewest ranks above one that it is meant for.
        size=$(sed -nE 's|^/\* ranks: (1 )?([0-9]+).*|\2|p' "$sources/tests/mpi/$test.c")
        crosses rxe0 -genv DUNLIN_RAILS rail0 -n "$size" "$tests/mpi.$test.mpich"
        crosses 'rxe0( rxe1)?' -n "$size" "$tests/mpi.$test.mpich"
    done
fi

# A device hands packets for itself straight back, so loss needs two, with a wire between them.
ip link add lossy0 type veth peer name lossy1
for end in 0 1; do
    echo 1 > "/proc/sys/net/ipv4/conf/lossy$end/accept_local"
    ip address add "10.79.0.$((end + 1))/24" dev "lossy$end"
    ip link set "lossy$end" up
    tc qdisc add dev "lossy$end" root netem loss 5%
    rdma link add "wire$end" type rxe netdev "lossy$end"
done
crosses 'wire0 wire1' -n 1 -env DUNLIN_RAILS wire0 "${soak[@]}" : -n 1 -env DUNLIN_RAILS wire1 "${soak[@]}"
[[ $(tc -s qdisc show dev lossy0) =~ dropped\ [1-9][0-9]* ]] || fail "nothing was lost"
echo "${BASH_REMATCH[0]} one way"
