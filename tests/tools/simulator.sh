#!/bin/bash
# The simulator accepts the library's schedules on large jobs, and agrees with sums done by hand.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
PATH=$build/bench:$PATH

figures() {
    simulate "$@" > line || fail "status $? from $*"
    cut -f 5- line | xargs
}

# One hop is L + 2o. Eight ranks take three rounds, and each talks to five others.
same "$(figures barrier 0 2 1)" "1.40 1.40 1"
same "$(figures barrier 0 8 1)" "4.20 1.70 5"
# A long message adds 2L for its handshake, and G for each byte.
same "$(figures bcast 1000000 2 1)" "83.40 81.40 1"

for case in "barrier 0 300 12" "bcast 8 2048 12" "allreduce 8 200 12" "bcast 1000003 100 12" \
    "allreduce 1000008 37 12" "allreduce 9000000 5 3" "alltoall 8 100 12" "alltoall 3 70 2"; do
    # shellcheck disable=SC2086
    figures $case > /dev/null
done

fails 1 'not barrier, bcast' simulate scan 8 2 2
fails 1 'HOSTS is "5000", not a number from 2 to 2048' simulate bcast 8 5000 2
fails 1 'BYTES is "8x"' simulate bcast 8x 2 2
