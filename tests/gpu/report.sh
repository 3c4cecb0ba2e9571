#!/bin/bash
# The report at the end of a job names the paths that its GPU buffers took.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

paths() { # FLAG...
    mpiexec --report -n 2 "$@" "$build/tests/gpu.other_calls" 2> errors || fail "$(< errors)"
    sed -nE 's/^ *gpu +//p' errors | sed -E 's/[0-9.]+ ([kKMG]i?)?B //g; s/[1-9][0-9]*/some/'
}

same "$(paths)" 'by IPC, staged, copied by the host; some kernels'
same "$(paths -genv DUNLIN_TRANSPORTS tcp)" 'staged, copied by the host; some kernels'
