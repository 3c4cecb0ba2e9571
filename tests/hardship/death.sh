#!/bin/bash
# Usage: death.sh BUILD [KILLS [SEED]]
#
# Whichever process of a job is killed, and whenever, the job fails and leaves nothing. Where it can,
# the script has folders and segments of its own, so that it sees all that is left and nothing else.
folders=()
if [[ -v IS_APART ]]; then
    for folder in /dev/shm /tmp /var/tmp; do
        realpath "$0" "$1" "$(command -v python3)" | grep -q "^$folder/" && continue
        mount -t tmpfs none "$folder" && folders+=("$folder")
    done
    unset TMPDIR
elif unshare --map-root-user --mount --ipc mount -t tmpfs none /dev/shm 2> /dev/null; then
    IS_APART=1 exec unshare --map-root-user --mount --ipc "$0" "$@"
else
    echo 'looking for files only in TMPDIR and HOME, for want of a mount namespace'
fi
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# LeakSanitizer starts a process of its own at exit, and waits for ever if that one is killed.
export ASAN_OPTIONS=detect_leaks=0
kills=$([[ ${SANITIZERS:-} ]] && echo 10 || echo 30)
TMPDIR=$scratch HOME=$scratch python3 "$sources/tests/hardship/kills.py" "$actor" "${2:-$kills}" "${3:-1}" || exit
rm output errors
same "$(find . "${folders[@]}" -mindepth 1 ! -samefile .)" ''
[[ ! -v IS_APART ]] || same "$(tail -qn +2 /proc/sysvipc/*)" ''
