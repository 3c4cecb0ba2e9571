#!/bin/bash
# Usage: fortran.sh BUILD_TREE SOURCE. Builds a program as a user would, and runs it on three ranks.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/check.sh"

mpifort -O2 -o program "$sources/tests/support/check.f90" "$2" 2> errors || fail "$(< errors)"
mpiexec -n 3 ./program
