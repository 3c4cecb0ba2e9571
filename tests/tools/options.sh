#!/bin/bash
# mpiexec's flags, and what ranks find in their environment.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

for flag in '-n 3' '-np 3' '--np 3' '-c 3' '--n=3'; do
    # shellcheck disable=SC2086
    gives '0 3|1 3|2 3' mpiexec $flag sh -c 'echo $PMI_RANK $PMI_SIZE'
done
gives '0 0 0 2 2|1 1 1 2 2' mpirun --oversubscribe --allow-run-as-root -host localhost:2 -n 2 \
    sh -c 'echo $DUNLIN_RANK $DUNLIN_LOCAL_RANK $MPI_LOCALRANKID $DUNLIN_SIZE $DUNLIN_LOCAL_SIZE'
gives 'one' mpiexec echo one
gives 'two|two' mpiexec -n $' 2 \r' echo two

show='echo "$A,$B,$C,$D"'
gives 'a a,b=b,c,d|own,b=b,c,d' env D=d mpiexec -genv A 'a a' -genv B=b=b -x C=c -x D \
    sh -c "$show" : -env A own sh -c "$show"
gives '0 first|1 second|2 second' mpiexec sh -c 'echo $PMI_RANK first' : -n 2 sh -c 'echo $PMI_RANK second'
gives '<-n>|<>|<a b>|<é"*>' mpiexec printf '<%s>\n' -n '' 'a b' 'é"*'

mkdir 'some place'
printf 'echo "$PWD" "$(pwd -P)"\n' > here
chmod +x here
gives "$scratch $scratch" mpiexec here
gives "$scratch/some place $scratch/some place" mpiexec -wdir 'some place' ./here
mv here 'some place/there'
gives "$scratch/some place $scratch/some place" mpiexec --wdir 'some place' ./there
gives "$scratch $scratch" mpiexec -path 'some place' there

# Ranks inherit limits, blocked signals and further descriptors as if mpiexec were not there.
gives "$(grep SigBlk /proc/self/status)" mpiexec grep SigBlk /proc/self/status
gives 40 bash -c 'ulimit -Sn 40; mpiexec -n 20 sh -c "ulimit -Sn" | uniq'
gives 'third' mpiexec sh -c 'cat <&3' 3<<< third

fails 2 'unknown flag --bogus' mpiexec --bogus true
fails 2 'unknown flag -l=1' mpiexec -l=1 true
for count in 0 -1 two 2x 2:1 '' 99999999999999999999; do
    fails 2 "-n needs a number.*\"$count\"" mpiexec -n "$count" true
done
fails 2 '-genv needs a value' mpiexec -genv A
fails 2 'no program' mpiexec
fails 2 'no program' mpiexec true :
fails 2 'folder missing: No such file' mpiexec -wdir missing true
fails 2 'MPIEXEC_TIMEOUT needs a number' env MPIEXEC_TIMEOUT=soon mpiexec true
fails 127 'cannot run missing: No such file' mpiexec -n 4 touch started : missing
[[ ! -e started ]] || fail 'part of a job was started'
fails 126 'cannot run some place: Is a directory' mpiexec 'some place'
fails 126 'Too many open files' bash -c 'ulimit -n 30; mpiexec -n 30 sleep 100'
mpiexec --help | grep -q '^Usage' || fail 'no help'
mpiexec --version | grep -q Dunlin || fail 'no version'
