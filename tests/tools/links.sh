#!/bin/bash
# Which links a job uses, and where it listens.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# listeners MPIEXEC-ARGUMENTS...: where a job of two ranks listens, its launcher included.
listeners() {
    mpiexec -n 2 "$@" "$actor" process wait > processes &
    eventually has_lines processes 2
    ss -Hltnp | grep -E "pid=($(paste -sd '|' processes)|$!)," | awk '{print $4}'
    kill $!
    wait $! 2> /dev/null
    rm processes
}

unset DUNLIN_RAILS
same "$(listeners 2> /dev/null)" ''
found=$(listeners -genv DUNLIN_TRANSPORTS tcp -genv DUNLIN_PORTS 21730-21739 2> /dev/null | paste -s)
[[ $found =~ ^(127\.0\.0\.1:2173.[[:space:]]?){2}$ ]] || fail "the job listens at \"$found\""

export DUNLIN_RAILS=lo
fails 1 'cannot reach rank .: every connection to it has failed .127' \
    mpiexec -n 2 -genv DUNLIN_TRANSPORTS tcp "$actor" sever wait
fails 1 'DUNLIN_TRANSPORTS=verbs: .*(RDMA|RoCE|libibverbs)' env DUNLIN_TRANSPORTS=verbs "$actor"
fails 1 'DUNLIN_TRANSPORTS.*pigeon' env DUNLIN_TRANSPORTS=pigeon "$actor"
fails 1 'no interface absent0' env DUNLIN_TRANSPORTS=tcp DUNLIN_RAILS=absent0 "$actor"
fails 1 'every port is in use' \
    mpiexec -n 2 -genv DUNLIN_TRANSPORTS tcp -genv DUNLIN_PORTS 21730-21730 "$actor"
fails 1 'shm leaves no link to other hosts' \
    mpiexec -launcher fork -hosts a,b -n 2 -genv DUNLIN_TRANSPORTS shm "$actor"
