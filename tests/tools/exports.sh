#!/usr/bin/env bash
# Each library exports exactly the functions that its mpi.h declares: PMPI_X, and MPI_X as its
# alias. It imports neither, so a profiler hears only of the program's calls. The header suits old C.
set -euo pipefail
build=$1

check() {
    local header=$build/include/$1 library=$build/lib/$2 expected=$3 declared
    declared=$(sed -n 's/^[A-Za-z_]* P\(MPI_[A-Za-z0-9_]*\)(.*/\1/p' "$header" | sort)
    test "$(wc -l <<<"$declared")" -eq "$expected"
    diff <(echo "$declared") <(nm -D "$library" | sed -n 's/.* [TW] \(MPI_\)/\1/p' | sort)
    diff <(echo "$declared") <(nm -D "$library" | sed -n 's/.* T P\(MPI_\)/\1/p' | sort)
    diff /dev/null <(nm -D --undefined-only "$library" | grep -i ' p\?mpi_')
    "${CC:-cc}" -std=c89 -pedantic -Wall -Wextra -Werror -fsyntax-only -x c "$header"
}

check mpi.h libmpi.so.12 700
check mpi_abi/mpi.h libmpi_abi.so.1 664
