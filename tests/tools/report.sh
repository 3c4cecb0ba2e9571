#!/bin/bash
# DUNLIN_REPORT ends a job with a true summary, under any launcher or none.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

reports() { # COMMAND...
    "$@" > output 2> errors || fail "status $? from $*: $(< errors)"
}

has() { # LABEL PATTERN
    grep -qE "^ *$1 +$2\$" errors || fail "no \"$1 $2\" in: $(< errors)"
}

host=$(hostname)
gives '' mpiexec -n 2 "$actor" pass=8 2> errors
[[ ! -s errors ]] || fail "unasked: $(< errors)"

reports mpiexec --report -n 3 "$actor" pass=0 pass=8 pass=9 pass=512 pass=20000 pass=3000000
has dunlin: 'report of 3 ranks after .*s'
has placement "1 host: $host \(ranks 0-2\)"
has messages '18, with 9.06 MB: 9.06 MB by shm'
has sizes '6 to 8 B, 3 to 64 B, 3 to 512 B, 3 to 32 KiB, 3 longer'

reports mpiexec --report -n 4 -launcher fork -hosts a:2,b:2 "$actor" pass=1000000
has placement "2 hosts: $host \(ranks 0-1\), $host \(ranks 2-3\)"
has messages '4, with 4.00 MB: 2.00 MB by shm, 2.00 MB by tcp'
has rails 'tcp lo: 2.00 MB'

# Rank 1 is busy for a second, and the others wait for it.
reports mpiexec --report -n 3 "$actor" 1:sleep=1000
has waiting '[4-6].% of the time: least at rank 1 .*, most at rank [02] .*'
has imbalance '[0-9]{2,3}%: rank 1 was busy for 1\... s, and the mean is .*'

reports env DUNLIN_REPORT=1 "$actor" pass=100
has dunlin: 'report of 1 rank after .*s'
has sizes '1 to 512 B'

reports mpiexec -n 1 "$actor" pass=100 : -n 1 -env DUNLIN_REPORT 1 "$actor" pass=100
has messages '2, with 200 B: 200 B by shm'
has sizes 'and times need DUNLIN_REPORT on all ranks'

if command -v mpiexec.hydra > /dev/null; then
    reports env DUNLIN_REPORT=1 mpiexec.hydra -n 2 "$actor" pass=100
    has sizes '2 to 512 B'
fi
