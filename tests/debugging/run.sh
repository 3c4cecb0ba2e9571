#!/bin/bash
# Usage: run.sh BUILD TOOL
#
# The tool finds nothing in a correct program, on one host or two, but does find a faulty one's fault.
# shellcheck source=tests/support/check.sh
. "$(dirname "$0")/../support/check.sh"

compile() {
    mpicc -g -O1 -I"$sources/tests" -o correct "$sources/tests/debugging/correct.c" "$@" || fail "no program"
}

is_silent() {
    mpiexec "$@" > output 2>&1 || echo "status $?" >> output
    [[ ! -s output ]] || fail "mpiexec $*: $(head -n 60 output)"
}

reports() { # PATTERN ARGUMENT...
    mpiexec "${@:2}" > output 2>&1
    grep -q "$1" output || fail "no \"$1\" in: $(head -n 60 output)"
}

hosts=(-launcher fork -hosts 'a:2,b' -n 3)
valgrind=(valgrind -q --error-exitcode=9)
case $2 in
memcheck)
    compile
    valgrind+=(--leak-check=full)
    is_silent -n 2 "${valgrind[@]}" ./correct padding
    is_silent -n 1 "${valgrind[@]}" ./correct : -n 1 ./correct
    is_silent "${hosts[@]}" "${valgrind[@]}" ./correct
    reports 'Invalid write' -n 1 "${valgrind[@]}" ./correct overrun
    ;;
helgrind)
    compile
    valgrind+=(--tool=helgrind)
    is_silent -launcher fork -hosts a,b -n 2 "${valgrind[@]}" ./correct
    reports 'Possible data race' -n 1 "${valgrind[@]}" ./correct race
    ;;
address)
    compile -fsanitize=address,undefined -fno-sanitize-recover=all
    is_silent "${hosts[@]}" ./correct
    reports heap-buffer-overflow -n 1 ./correct overrun
    ;;
thread)
    compile -fsanitize=thread
    is_silent -n 2 ./correct
    is_silent "${hosts[@]}" ./correct
    reports 'data race' -n 1 ./correct race
    ;;
gdb)
    compile
    mpiexec -n 1 gdb -nx -batch -ex 'tbreak MPI_Win_free' -ex run -ex backtrace -ex continue ./correct \
        : -n 1 ./correct > output 2>&1 || fail "$(< output)"
    same "$(grep -cE '^#.* main |exited normally' output)" 2
    ! grep -i 'warning\|signal' output || fail "gdb was disturbed"
    ;;
esac
