#!/bin/bash
# Counts instructions with callgrind, so that the result hardly depends on noise. It prints them for
# an 8-byte MPI_Isend, MPI_Irecv and their completion, and for an MPI_Test that finds nothing, with
# the caller's own loop, in jobs of the given sizes. The bounds are for GCC on x86-64.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
[[ $(uname -m) == x86_64 ]] || exit 77
message_most=510 poll_most=400

count() { # FUNCTIONS: for each of their 1,000 calls of MPI
    callgrind_annotate --inclusive=yes --threshold=100 counts |
        awk -v name=":counted_($1) " '$0 ~ name { gsub(",", "", $1); sum += $1 } END { print int(sum / 1000) }'
}

sizes=("${@:2}")
((${#sizes[@]})) || sizes=(2 64)
for ranks in "${sizes[@]}"; do
    program=$build/tests/counts.instructions
    # On a busy machine the count sometimes comes out higher. A real rise shows in every run.
    for _ in 1 2 3; do
        mpiexec -n 1 valgrind --quiet --tool=callgrind --callgrind-out-file=counts \
            --toggle-collect='counted_*' "$program" : -n $((ranks - 1)) "$program" || fail "the job failed"
        message=$(count 'start|finish') poll=$(count polls)
        ((message > message_most || poll > poll_most)) || break
    done
    echo "$ranks ranks: $message instructions a message, $poll a poll"
    ((message > 0 && message <= message_most && poll > 0 && poll <= poll_most)) ||
        fail "more than $message_most and $poll_most"
done
