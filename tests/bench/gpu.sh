#!/bin/bash
# dunlin-bench with GPU buffers, on the stand-in driver, whose memory faults if the host touches it.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
# shellcheck source=tests/support/bench.sh
source "$sources/tests/support/bench.sh"
brief=(dunlin-bench --time 0.0001 --grid 8)

# The driver is left alone until it is asked for.
mkdir broken && touch broken/libcuda.so.1
export LD_LIBRARY_PATH=$scratch/broken
measure -n 2 "${brief[@]}" latency:8
same "$(query "'gpu' in pair[0], 'gpu_path' in results[0]")" '(False, False)'
mpiexec -n 2 "${brief[@]}" --buffers gpu 2> errors && fail 'it ran without a driver'
grep -q "GPU buffers need NVIDIA's driver: .*libcuda.so.1" errors || fail "$(< errors)"

LD_LIBRARY_PATH=$build/tests/stand_in
measure -n 2 "${brief[@]}" --buffers gpu --sizes 8
same "$(query "[r['test'] for r in results if r['gpu_path'] in ('none', 'not told')]")" "['barrier', 'solver', 'solver']"
measure -n 2 "${brief[@]}" --buffers gpu latency:8,1M
same "$(query "[r['gpu_path'] for r in results], ['gpu' in end for end in pair]")" "(['copied', 'by ipc'], [True, True])"
grep -q 'latency .*; GPU: by ipc$' table || fail "$(< table)"
measure -n 2 -genv DUNLIN_TRANSPORTS tcp "${brief[@]}" --buffers host,gpu latency:1M get:8
same "$(query "results[0]['gpu_path'], ['gpu' in end for end in pair]")" "('staged', [False, True])"
