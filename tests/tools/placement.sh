#!/bin/bash
# Where ranks are bound, on imagined machines and on this one.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# places EXPECTED FLAG...: on two sockets of four cores of two threads.
places() {
    HWLOC_SYNTHETIC=${machine:-'pack:2 [numa] l3:2 core:2 pu:2'} \
        mpiexec --report-bindings "${@:2}" true 2> report || fail "$(< report)"
    same "$(sed 's/.*free to use.*/any/; s/.*processors //' report | paste -sd ' ')" "$1"
}

places 'any' -n 1
places '0-7 8-15' -n 2
places '0-3 4-9 10-15' -n 3
places '0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15' -n 8
places 'any any any any any any any any any' -n 9
places '0 1-2 3-4 5-6 7 8-9 10-11 12-13 14-15' -n 9 --use-hwthread-cpus
places 'any any' -n 2 --bind-to none
places '0-1 2-3' -n 2 -bind-to core
places '0 1 2' -n 3 -bind-to hwthread
places '0-3 4-7' -n 2 -bind-to core:2
places '0-7 8-15 0-7' -n 3 -bind-to socket
places '0-3 4-7' -n 2 -bind-to l3cache
places '0-1 2-3' -n 2 --map-by core
places '0-3 8-15 4-7' -n 3 --map-by numa
places '0-1 8-9 2-3' -n 3 --map-by socket --bind-to core:overload-allowed
places '0-7 0-7' -n 2 --map-by core --bind-to socket
places '0-5 6-11' -n 2 --map-by slot:PE=3
places '0-3 4-7' -n 2 --map-by core:pe=2
places '0-3 8-11' -n 2 --map-by socket:PE=2 --bind-to core
places '0-3 4-7 8-11 12-15' --map-by ppr:2:socket
places '0-7 8-15' -n 2 --map-by :OVERSUBSCRIBE
machine='pack:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)' places '0-1,4-5 2-3,6-7' -n 2

fails 2 'cannot take "planet"' mpiexec --bind-to planet true
fails 2 'cannot take "ppr:0:core"' mpiexec --map-by ppr:0:core true
fails 2 'cannot take "core:PE=x"' mpiexec --map-by core:PE=x true
fails 2 'places only 1 of the 2 ranks' mpiexec -n 2 --map-by ppr:1:node true

# What is reported is what the kernel enforces, and never goes beyond what mpiexec was allowed.
allowed='sed -n "s/Cpus_allowed_list:\s*//p" /proc/self/status'
mpiexec -n 2 -l --report-bindings sh -c "$allowed" 2> report > bound
same "$(sort bound)" "$(sed -E 's/mpiexec: rank (.) .*processors/[\1]/' report)"
last=$(sh -c "$allowed" | grep -oE '[0-9]+$')
gives "$last|$last" taskset -c "$last" mpiexec -n 2 -bind-to core sh -c "$allowed"
