#!/bin/bash
# Starting jobs over ssh.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/cluster.sh
SSH_HOSTS=3 source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"

where='echo $PMI_RANK $(hostname)'
gives '0 h1|1 h2|2 h2|3 h3' mpiexec -hosts h1,h2:2,h3 sh -c "$where"
printf 'h3 slots=1\r\nh2 slots=1\r\n' > hosts
gives '0 h3|1 h2' mpiexec -hostfile hosts sh -c "$where"
gives '10.78.0.1 h2|10.78.0.2 h3' mpiexec -hosts h2,h3 -fanout 1 sh -c 'echo ${SSH_CLIENT%% *} $(hostname)'

# No shell touches the arguments, the environment, the folder or mpiexec's own path.
awkward=$'it\'s "$(touch touched)" `x` \\ ! * é\n;'
mkdir "$awkward"
cp "$build/bin/mpiexec" "$awkward"
(cd "$awkward" && umask 027 && ulimit -Ss 4321 &&
    VALUE=$awkward ./mpiexec --no-redirect -host h2 \
    sh -c 'printf "<%s>" "$@" "$VALUE" "$PWD" "$(umask) $(ulimit -s)"' - "$awkward" '' -n) > output
same "$(< output)" "<$awkward><><-n><$awkward><$scratch/$awkward><0027 4321>"

head -c 1000000 /dev/urandom > bytes
mpiexec -hosts h2,h3 cat < bytes > copy
cmp bytes copy || fail 'bytes changed on the way'

gives '0 among 2|0/3 in 0|1 among 1|1/3 in 0|2 among 2|2/3 in 0' \
    mpiexec -hosts h1,h2 -n 3 "$actor" introduce neighbours
gives 'found|unknown' mpiexec -hosts h1,h2 "$actor" 1:publish=here barrier 0:look_up=here 0:look_up=gone barrier
gives 'born of 1|h2|h3|spawned 2' mpiexec -hosts h1,h2,h3 -n 1 "$actor" "spawn=$actor,answer,run=hostname"
gives 'born of 1|h3|h3|spawned 2' env SPAWN_HOST=h3 "$actor" "spawn=$actor,answer,run=hostname"
fails 42 'rank 1 on h2: MPI_Abort' mpiexec -hosts h1,h2 "$actor" barrier 1:abort=42 wait

mpiexec -hosts h1,h2,h9 touch started 2> errors
same "$? $(tail -n 1 errors)" '1 mpiexec: cannot start on h9: ssh exited with status 255'
[[ ! -e started ]] || fail 'part of a job was started'
mkdir /dev/shm/only-here
(cd /dev/shm/only-here && mpiexec -host h2 true) 2> errors
says 'on h2: cannot enter the folder /dev/shm/only-here'
gives '/' env -C /dev/shm/only-here mpiexec -host h2 -wdir / pwd

# A job on one host listens on no network.
gives '' mpiexec -hosts h1,localhost "$actor" barrier '0:run=ss -Hltun "sport != 22"'

# Callers that are no agents get nothing, and hold nobody up. The job's own agent waits for them.
printf '#!/bin/sh\nuntil [ -e called ]; do sleep 0.02; done; exec ssh "$@"\n' > late_ssh
chmod +x late_ssh
DUNLIN_PORTS=50123-50123 mpiexec -launcher-exec ./late_ssh -host h2 hostname > output &
is_listening() { ss -Hltn 'sport = 50123' | grep -q .; }
eventually is_listening
for _ in {1..100}; do
    exec {caller}<> /dev/tcp/10.78.0.1/50123
done
head -c 32 /dev/urandom >&"$caller"
same "$(wc -c <&"$caller")" 0
touch called
wait $! || fail 'strangers broke the job'
same "$(< output)" h2
