#!/bin/bash
# Usage: verbs.sh BUILD [all | PART...]
#
# The verbs link on Soft-RoCE, in an emulated guest. A part is a function check_PART below, or a test
# of tests/mpi, which runs on one rail, on two, and on the ofi link. `all` takes many minutes.
[[ -v INSIDE_RIG ]] || exec "$(dirname "$0")/../rigs/verbs_vm.sh" env INSIDE_RIG=1 "$0" "$@"
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
export DUNLIN_TRANSPORTS=verbs
tests=$build/tests
soak=("$tests/soak" --flood 100 --longest 300000 --pause 0)

# count DEVICE: sets its `packets`, and of those the `datagrams`.
count() {
    [[ $(rdma statistic show link "$1/1") =~ rcvd_pkts\ ([0-9]+).*rdma_recvs\ ([0-9]+) ]] ||
        fail "$1 has no counters"
    packets=${BASH_REMATCH[1]} datagrams=${BASH_REMATCH[2]}
}

# crosses DEVICES MPIEXEC-ARGUMENTS...: the job passes, and just those devices carry its packets. Of
# these, `by_rdma` were not datagrams.
crosses() {
    local device used='' carried='' started=$SECONDS
    local -A before
    by_rdma=0
    for device in /sys/class/infiniband/*; do
        count "${device##*/}"
        before[$device]=$packets
        ((by_rdma -= packets - datagrams))
    done
    mpiexec "${@:2}" > output || fail "status $? from ${*:2}"
    for device in /sys/class/infiniband/*; do
        count "${device##*/}"
        ((by_rdma += packets - datagrams, packets -= ${before[$device]}))
        ((packets == 0)) || used+=" ${device##*/}" carried+=" $packets on ${device##*/},"
    done
    [[ ${used# } =~ ^$1$ ]] || fail "${*:2} used$used, not $1"
    shift
    echo "$((SECONDS - started)) s; packets:$carried $by_rdma of RDMA; ${*//$tests\//}"
}

# 2 MB are 500 packets.
check_rails() {
    crosses 'rxe0 rxe1' -n 2 "$tests/verbs.traffic" 1 2 1000000
    ((by_rdma > 470)) || fail "only $by_rdma packets were of RDMA"
    crosses 'rxe0 rxe1' -n 2 "$tests/verbs.memory"
    crosses rxe1 -genv DUNLIN_RAILS rail1 -n 2 "${soak[@]}" --seconds 1
}

check_limits() {
    crosses 'rxe0 rxe1' -n 5 "$tests/verbs.bounds"
    crosses 'rxe0 rxe1' -genv DUNLIN_RDMA off -n 2 "$tests/verbs.traffic" 1 2 1000000
    same "$by_rdma" 0
    for limit in 64 256; do
        (
            ulimit -l $limit
            crosses 'rxe0( rxe1)?' -n 2 setpriv --bounding-set -ipc_lock "$tests/verbs.traffic" 1 2 1000000 2> errors
            says "only $limit KiB of memory may be locked"
        ) || exit
    done
}

check_soak() {
    crosses 'rxe0 rxe1' -n 3 "${soak[@]}" --seconds 30 --pause 5000
    cat output
}

# The ofi link, where memory must be registered. It has to size its own queues.
on_ofi() {
    (
        unset FI_UNIVERSE_SIZE
        export DUNLIN_TRANSPORTS=ofi DUNLIN_RAILS=rxe0 FI_PROVIDER='verbs;ofi_rxm'
        [[ ! -d $build/lib/libfabric ]] || crosses rxe0 "$@"
    ) || exit
}

check_ofi() {
    on_ofi -n 2 "${soak[@]}" --seconds 1
}

# A device hands packets for itself straight back, so loss needs two, with a wire between them.
check_loss() { # [SECONDS]
    local job=("${soak[@]}" --seconds "${1-1}")
    ip link add lossy0 type veth peer name lossy1
    for end in 0 1; do
        echo 1 > "/proc/sys/net/ipv4/conf/lossy$end/accept_local"
        ip address add "10.79.0.$((end + 1))/24" dev "lossy$end"
        ip link set "lossy$end" up
        tc qdisc add dev "lossy$end" root netem loss 5%
        rdma link add "wire$end" type rxe netdev "lossy$end"
    done
    crosses 'wire0 wire1' -n 1 -env DUNLIN_RAILS wire0 "${job[@]}" : -n 1 -env DUNLIN_RAILS wire1 "${job[@]}"
    cat output
    for end in 0 1; do
        [[ $(tc -s qdisc show dev lossy$end) =~ [0-9]+\ pkt\ \(dropped\ [1-9][0-9]* ]] || fail "nothing was lost"
        echo "lossy$end passed ${BASH_REMATCH[0]})"
    done
}

check_long_loss() {
    check_loss 30
}

# With the fewest ranks above one that it is meant for.
run_mpi_test() {
    local size
    size=$(sed -nE 's|^/\* ranks: (1 )?([0-9]+).*|\2|p' "$sources/tests/mpi/$1.c")
    crosses rxe0 -genv DUNLIN_RAILS rail0 -n "$size" "$tests/mpi.$1.mpich"
    crosses 'rxe0( rxe1)?' -n "$size" "$tests/mpi.$1.mpich"
    on_ofi -n "$size" "$tests/mpi.$1.mpich"
}

# Loss comes last, as its devices stay.
parts=("${@:2}")
((${#parts[@]})) || parts=(rails ofi loss)
[[ ${parts[0]} != all ]] ||
    parts=(rails ofi limits point_to_point{,_threads} buffered_sends partitioned collectives
        collective_{errors,progress} neighbour_collectives
        win_{atomic,dynamic,errors,model,passive,threads} dynamic_spawn soak long_loss)
for part in "${parts[@]}"; do
    if declare -F "check_$part" > /dev/null; then "check_$part"; else run_mpi_test "$part"; fi
done
