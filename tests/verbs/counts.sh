#!/bin/bash
# Prints what an 8-byte message costs on the model of InfiniBand, alone and in a window of 64. The
# instructions leave out the model's own, for which an adapter's driver has others, and what comes by
# the clock: sweeps, and the lock's slow side after the helper thread has looked in. The bounds are for GCC on x86-64.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
[[ $(uname -m) == x86_64 ]] || exit 77
job=("$sources/tests/rigs/verbs_model.sh" "$build" env DUNLIN_RAILS=model0:2 mpiexec)
program=$build/tests/verbs.counts rounds=200

instructions() { # FUNCTION WINDOW
    "${job[@]}" -n 1 valgrind --quiet --tool=callgrind --callgrind-out-file=profile \
        --toggle-collect="$1" "$program" $rounds "$2" : -n 1 "$program" $rounds "$2" > /dev/null || return
    callgrind_annotate --tree=calling --threshold=100 --auto=no profile | awk -v each=$((rounds * $2)) '
        { count = $1; gsub(",", "", count) }
        /PROGRAM TOTALS/ { sum = count }
        / \*  / { is_sweep = /:(link_sweep|sweep_tracks)/ }
        / > .*:(link_sweep|lock_(enter|leave)_slowly|post_sends|post_receives|poll_queue)/ && !is_sweep { sum -= count }
        END { print int(sum / each) }'
}

for case in '1 1500' '64 800'; do
    read -r window most <<< "$case"
    sent=$(instructions counted_send "$window") || fail "the job failed"
    received=$(instructions counted_receive "$window") || fail "the job failed"
    echo "window of $window: $sent instructions to send, $received to receive;" \
        "$("${job[@]}" -n 2 "$program" $((5 * rounds)) "$window")"
    ((sent > 0 && received > 0 && sent + received <= most)) || fail "more than $most in all"
done
