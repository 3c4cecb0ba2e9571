#!/bin/bash
# Simulates the cases of docs/scaling.md, prints their figures, and redraws its plot. It takes a few
# minutes, and needs gnuplot.
#
#   bench/scaling.sh BUILD_TREE
set -euo pipefail
build=$(realpath "${1:?name a build tree}")
cd "$(dirname "$0")"
cmake --build "$build" --target simulate >&2
for case in barrier:0 allreduce:8 allreduce:1048576 bcast:8 bcast:1048576 alltoall:8; do
    for hosts in 2 4 8 12 16 32 48 64 128 200 256 512 750 1024 2048; do
        "$build/bench/simulate" "${case%:*}" "${case#*:}" "$hosts" 12
    done
done | tee "$build/bench/scaling.tsv"
gnuplot -c scaling.gnuplot "$build/bench/scaling.tsv" > ../docs/scaling.svg
