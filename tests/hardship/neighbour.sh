#!/bin/bash
# An ordinary user can run a job, and another one on the host can neither read its memory nor join
# it. The two are numbers that no account has, so the script needs root.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

owner=$((40000 + $$ % 10000 * 2)) other=$((owner + 1))
as() { # USER COMMAND...
    setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}
if getent passwd "$owner" "$other" || ! as "$other" true 2> /dev/null; then
    echo 'skipping, for want of two users'
    exit
fi

# The build tree may lie where they cannot read.
cp -a "$build/bin" "$build/lib" "$actor" "$build/tests/hardship.worker" .
chmod -R a+rX . && chmod a+w .
export PATH=$scratch/bin:/usr/bin:/bin LD_LIBRARY_PATH=$scratch/lib HOME=/nonexistent
apart=(timeout 60 mpiexec -launcher fork -hosts 'a:2,b:1')
gives '' as "$owner" "${apart[@]}" ./hardship.worker

trap 'touch go; wait; rm -rf "$scratch"' EXIT
as "$owner" "${apart[@]}" ./tools.actor process chat_until=go > ranks &
job=$!
as "$owner" timeout 60 ./tools.actor publish=service process chat_until=go > publisher &
eventually has_lines ranks 3
eventually has_lines publisher 1
gives found as "$owner" ./tools.actor look_up=service
gives unknown as "$other" ./tools.actor look_up=service
# The owner's run shows that each way in exists.
for user in "$owner" "$other"; do
    python3 "$sources/tests/hardship/pry.py" "$user" < ranks > "open.$user" || fail 'cannot pry'
done
same "$(grep -v 'private memory' "open.$owner" | paste -sd '|')" 'launcher|shared memory'
same "$(< "open.$other")" ''
touch go
wait "$job" || fail 'the job took harm'
