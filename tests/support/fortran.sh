#!/bin/bash
# Usage: fortran.sh BUILD_TREE SOURCE [LIBRARY...]. Builds a program as a user would, and runs it on three ranks.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/check.sh"

# Sanitizers are for the library. Here they would only slow the compiler down.
mpifort -O2 -fno-sanitize=all -c "$sources/tests/support/check.f90" "$2" 2> errors || fail "$(< errors)"
mpifort -o program ./*.o "${@:3}"
mpiexec -n 3 ./program
