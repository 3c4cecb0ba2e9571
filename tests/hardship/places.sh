#!/bin/bash
# In each hard place a job works, or fails at once with the cause. A place that this user or this
# kernel cannot make is skipped, with a word.
# shellcheck disable=SC2016 # inner shells expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

worker=$build/tests/hardship.worker deny=$build/tests/hardship.deny
mixed=(timeout 60 mpiexec -launcher fork -hosts 'a:2,b:1' "$worker" ${SANITIZERS:+sanitized})
group=
trap '[[ ! $group ]] || rmdir "$group"; rm -rf "$scratch"' EXIT

limited() { # 'FLAGS OF ULIMIT' COMMAND...
    bash -c "ulimit $1"' && exec "$@"' - "${@:2}"
}

# works_or_says PATTERN COMMAND...
works_or_says() {
    "${@:2}" > output 2> errors && return
    (($? != 124)) || fail "${*:2} hangs: $(< errors)"
    grep -qE "$1" errors || fail "${*:2} gives no cause: $(< errors)"
    ! grep -q 'has exited, or' errors || fail "${*:2} gives a wrong cause: $(< errors)"
}

# in_group CONTROLLER FILE_V1=VALUE FILE_V2=VALUE: makes a control group below this script's own.
in_group() {
    local own setting=$2
    own=$(sed -nE "s/^[0-9]+:(.*,)?$1(,.*)?://p" /proc/self/cgroup)
    group=/sys/fs/cgroup/$1$own/dunlin-test-$$
    if [[ ! $own ]]; then
        group=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/dunlin-test-$$ setting=$3
    fi
    mkdir "$group" 2> /dev/null || group=
    [[ $group && -f $group/${setting%=*} ]] && echo "${setting#*=}" > "$group/${setting%=*}" && return
    echo "skipping the $1 limit, for want of a control group"
    leave_group
    return 1
}

grouped() { # COMMAND...
    sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$group" "$@"
}

leave_group() {
    [[ ! $group ]] || eventually rmdir "$group"
    group=
}

if unshare --map-root-user --mount mount -t tmpfs -o ro none /dev/shm 2> /dev/null; then
    gives '' unshare --map-root-user --mount sh -c 'mount -t tmpfs -o ro none /dev/shm && exec "$@"' - "${mixed[@]}"
else
    echo 'skipping /dev/shm, for want of a mount namespace'
fi

if "$deny" membarrier true; then
    gives '' "$deny" process_vm_readv,process_vm_writev,membarrier,vmsplice,sched_setaffinity "${mixed[@]}"
    gives '' "$deny" process_vm_writev,splice "${mixed[@]}"
    fails 1 'memfd_create: Operation not permitted' "$deny" memfd_create mpiexec -n 2 "$worker"
else
    echo 'skipping denied calls, for want of seccomp'
fi

if in_group cpu cpu.cfs_quota_us=50000 cpu.max=50000; then
    grouped timeout 60 mpiexec --report -n 2 "$worker" 2> errors || fail "$(< errors)"
    grep -q 'take turns' errors || fail "ranks spin against a quota: $(< errors)"
    leave_group
fi

gives '' limited '-n 256' "${mixed[@]}"
gives '' limited '-Sn 256' mpiexec -n 100 true
fails 126 'Too many open files.*ulimit -n' limited '-n 256' mpiexec -n 100 true
# A sanitizer needs descriptors and addresses of its own.
if [[ ! $SANITIZERS ]]; then
    gives '' limited '-Sn 256' timeout 60 mpiexec -n 3 "$actor" hoard pass=1000000 barrier
    gives '' limited '-Sn 256' timeout 60 mpiexec -n 2 -genv DUNLIN_TRANSPORTS tcp "$actor" hoard pass=1000000
    fails 1 'ulimit -n' limited '-n 256' timeout 60 mpiexec -n 2 "$actor" hoard pass=8
    for most in $(seq 10 "${STEP:-6}" 46); do
        works_or_says 'Too many open files|ulimit -n' limited "-n $most" "${mixed[@]}"
    done
    for megabytes in $(seq 8 $((4 * ${STEP:-6})) 128); do
        works_or_says 'memory|map segment|cannot start a thread' limited "-v ${megabytes}000" "${mixed[@]}"
    done
    if in_group memory memory.limit_in_bytes=100M memory.max=100M; then
        gives '' grouped "${mixed[@]}"
        if (($(wc -l < /proc/swaps) == 1)); then
            fails 137 'rank 1 on .* signal 9 .*out of memory' grouped timeout 60 mpiexec -n 2 "$worker" greedy
        fi
        leave_group
    fi
fi

for habit in forking interrupted closed_before closed_after; do
    gives '' "${mixed[@]}" "$habit"
done
timeout 60 "$worker" closed_before <&- >&- 2>&- || fail 'a job of one needs its streams'
timeout 60 mpiexec -n 2 "$actor" introduce <&- >&- 2>&- || fail 'mpiexec needs its streams'

# None of them ends until all have started.
jobs=$([[ $SANITIZERS ]] && echo 10 || echo 100) launchers=()
for ((job = 0; job < jobs; job++)); do
    links=$( ((job % 4)) && echo shm || echo tcp)
    DUNLIN_TRANSPORTS=$links timeout 150 mpiexec -n 2 "$actor" introduce chat_until=go pass=100000 >> crowd &
    launchers+=($!)
done
eventually has_lines crowd $((2 * jobs))
touch go
for launcher in "${launchers[@]}"; do
    wait "$launcher" || fail "one of $jobs jobs at once failed"
done
