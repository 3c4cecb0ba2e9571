#!/bin/bash
# An installation works wherever it is moved: wrappers, libraries and mpiexec.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# Folders that the prefix has already keep their modes.
mkdir first && mkdir -m 700 first/share && mkdir -m 2775 first/bin
(umask 077 && cmake --install "$build" --prefix "$scratch/first" > /dev/null) || fail 'cannot install'
same "$(stat -c %a first/{share,bin,lib,bin/mpiexec,include/mpi.h} | xargs)" '700 2775 755 755 644'
prefix="$scratch/moved here"
mv first "$prefix"
PATH=$prefix/bin:$PATH

for wrapper in mpicc mpicc_abi; do
    "$wrapper" -c "$sources/examples/solver.c" 2> errors && "$wrapper" -o solver solver.o -lm
    same "$? $(< errors)" '0 '
    ldd solver | grep -q "libmpi.* => $prefix/lib/" || fail "$wrapper linked to another library"
    mpiexec -n 3 ./solver 40 | grep -q ': right$' || fail "the solver of $wrapper failed"
done

read -ra compiler <<< "${DUNLIN_CC:-cc}"
"${compiler[@]}" "$sources/examples/ring.c" -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" \
    -ldunlin -o ring
mpiexec -n 3 ./ring | grep -q 'hops among 3 processes$' || fail 'the example without MPI failed'

cat > hello.cc << 'END'
#include <cstdio>
#include <mpi.h>
int main() { MPI_Init(nullptr, nullptr); std::printf("%zu\n", sizeof(MPI_Comm)); return MPI_Finalize(); }
END
mpicxx -Wall -Wextra -Werror -o hello hello.cc || fail 'mpicxx failed'
gives 4 ./hello
mpicxx_abi -Wall -Wextra -Werror -o hello hello.cc || fail 'mpicxx_abi failed'
gives 8 ./hello

headers=$prefix/include
gives "gcc -I\"$headers\" -c a.c" env DUNLIN_CC=gcc mpicc -show -c a.c
gives "ccache cc -I\"$headers/mpi_abi\"" mpicc_abi '-cc=ccache cc' -compile-info
gives "-I\"$headers\"" mpicxx --showme:compile
eval "$(mpicc -show -o shown "$sources/examples/solver.c" -lm)"
./shown 20 | grep -q ': right$' || fail 'what -show prints does not build a program'
mpicc -v 2> /dev/null || fail 'mpicc -v failed'
gives 'trace mpi' mpicc -profile=trace --showme:libs
fails 2 'cannot show "nothing"' mpicc --showme:nothing
fails 2 'is this wrapper itself' env -u DUNLIN_CC MPICH_CC=mpicc mpicc -c a.c

# Another MPI in a folder that the user names, as Debian's is in /usr/lib, does not take Dunlin's place.
mkdir other && echo '#error another MPI' > other/mpi.h
cc -shared -o other/libmpi.so -xc /dev/null && cp other/libmpi.so other/libmpi.so.12
mpicc -Iother -Lother -Wl,-rpath,"$scratch/other" -o beside "$sources/examples/solver.c" -lm
./beside 20 | grep -q ': right$' || fail 'another MPI was linked'

printf 'cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(MPI REQUIRED)\n' > CMakeLists.txt
CC=${DUNLIN_CC:-cc} cmake -B found -DMPI_C_COMPILER="$prefix/bin/mpicc" > output 2>&1 || fail "$(< output)"

exports() { nm -D --defined-only "$prefix/lib/$1" | grep -vE " ($2|__odr_asan)"; }
same "$(exports libmpi.so.12 'P?MPI[XRI]?_')$(exports libmpi_abi.so.1 'P?MPI_')" ''
same "$(exports libdunlin.so dunlin_)" ''

mv "$prefix" with,comma
with,comma/bin/mpicc_abi -o solver solver.o -lm || fail 'cannot link from a folder with a comma'
./solver 20 | grep -q ': right$' || fail 'cannot run from a folder with a comma'
