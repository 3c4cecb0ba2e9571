#!/bin/bash
# Runs the tests of this folder on a real GPU that two or three ranks share, and prints the figures.
# It is given a build tree that has the target gpu_tests, and needs no network.
set -u
build=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
export DUNLIN_RAILS=lo CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-0}
passed=0 failed=0

# job RANKS [NAME=VALUE]... PROGRAM...
job() {
    "$build/bin/mpiexec" --timeout 120 -n "$1" env "${@:2}"
}

check() {
    local started=$SECONDS verdict=passed
    if "$@"; then passed=$((passed + 1)); else failed=$((failed + 1)) verdict=FAILED; fi
    echo "$verdict in $((SECONDS - started)) s: ${*//$build\//}"
}

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader || { echo "there is no GPU" >&2; exit 1; }
paths=(DUNLIN_CROSS_MEMORY=on DUNLIN_CROSS_MEMORY=off DUNLIN_TRANSPORTS=tcp)

check job 1 "$build/tests/gpu.kernels"
for test in driver core_interface other_calls; do
    check job 2 "$build/tests/gpu.$test"
done
check job 3 "$build/tests/gpu.collectives"
for path in "${paths[@]}"; do
    for test in messages collectives windows; do
        check job 2 "$path" "$build/tests/gpu.$test"
    done
done

for arrays in cupy torch; do
    if python3 -c "import importlib.util as u; exit(not (u.find_spec('mpi4py') and u.find_spec('$arrays')))"; then
        check job 2 PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True python3 "$here/arrays.py" "$arrays"
    else
        echo "skipped: python3 lacks mpi4py or $arrays"
    fi
done

for path in "${paths[@]}"; do
    echo "== $path"
    check job 2 "$path" "$build/tests/gpu_figures"
done
echo "$passed passed, $failed failed"
((failed == 0))
