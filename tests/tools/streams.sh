#!/bin/bash
# Standard input, output and error.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

head -c 3000000 /dev/urandom > bytes
# shellcheck disable=SC2002 # through a pipe
cat bytes | mpiexec -n 3 cat > copy
cmp bytes copy || fail 'bytes changed on the way'
gives '0:line|1:' mpiexec -n 2 sh -c 'echo "$PMI_RANK:$(cat)"' <<< line
gives '0' mpiexec wc -c <&-
gives 'typed' python3 -c '
import os, pty
process, terminal = pty.fork()
if process == 0:
    os.execvp("mpiexec", ["mpiexec", "-n", "2", "sh", "-c", "cat > from$PMI_RANK"])
os.write(terminal, b"typed\n\x04")
os.waitpid(process, 0)
print(open("from0").read() + open("from1").read(), end="")'

# A rank that opens the terminal itself, say for a password, gets an error and does not stop the job.
gives 3 python3 -c '
import os, pty
process, terminal = pty.fork()
if process == 0:
    os.execvp("mpiexec", ["mpiexec", "--timeout=20", "sh", "-c", "cat /dev/tty || exit 3"])
print(os.WEXITSTATUS(os.waitpid(process, 0)[1]))'

mpiexec -n 2 --tag-output sh -c 'echo out; echo; echo error >&2' > output 2> errors
same "$(sort output | paste -sd '|')" '[0] |[0] out|[1] |[1] out'
same "$(sort errors | paste -sd '|')" '[0] error|[1] error'
same "$(mpiexec sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1 | paste -sd '|')" '1|2|3'

# Lines stay whole though stdio cuts them anywhere, they outgrow a pipe, or they come in pieces.
mpiexec -n 4 sh -c 'yes "$PMI_RANK$PMI_RANK-$PMI_RANK$PMI_RANK" | head -n 100000' > lines
gives '100000 00-00|100000 11-11|100000 22-22|100000 33-33' sh -c 'sort lines | uniq -c | sed "s/^ *//"'
mpiexec -n 3 sh -c 'head -c 300000 /dev/zero | tr "\0" "$PMI_RANK"; echo' > lines
gives '0|1|2' sh -c 'tr -s 012 < lines'
gives '0 and 0|1 and 1|2 and 2' mpiexec -n 3 sh -c 'printf $PMI_RANK; sleep 0.25; echo " and $PMI_RANK"'
gives 'end|end' mpiexec -n 2 printf end

# A prompt shows before its line ends.
mkfifo answer
mpiexec sh -c 'printf "name? "; read -r name < answer; echo "$name"' > dialogue &
eventually grep -q 'name? ' dialogue
echo me > answer
wait
same "$(< dialogue)" 'name? me'

# What a rank's child writes after the rank has ended is not lost.
gives 'late' mpiexec sh -c '{ sleep 0.1; echo late; } &'

env --default-signal=PIPE mpiexec -n 2 yes 2> errors | head -n 1 > output
same "${PIPESTATUS[0]} $(< output) $(< errors)" '141 y '
fails 1 'cannot write .* No space left' sh -c 'mpiexec echo lost > /dev/full'
