#!/bin/bash
# Which host each rank goes to. The hosts are made up, and --report-bindings names them.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# places HOSTS FLAG...: those of the ranks, in order.
places() {
    mpiexec -launcher fork --report-bindings "${@:2}" true 2> errors || fail "$(< errors)"
    same "$(sort -k 3n errors | cut -d ' ' -f 5 | paste -sd ' ')" "$1"
}

places 'a b a b a' -hosts a,b -n 5
places 'a a b' -host a:2,b
places 'a a b b a' -H a -H b -ppn 2 -n 5
places 'a a b b' -hosts a,a,a,b -N 2
places 'a b a b' -hosts a:3,b --map-by node
places 'a a b b' -hosts a,b --map-by ppr:2:node
places 'n08 n09 n10 n12 m1x1 m1x2' -hosts 'n[08-10,12],m1x[1-2]'
places 'a b b c' -hosts a,b:2 -n 2 true : true : -host c
places 'fd00::1 fd00::1 me@10.0.0.1' -hosts '[fd00::1]:2,me@10.0.0.1'
places 'n1 n2 n3 n4 n5 n6 n7' -hosts 'n[1-7]' -fanout 2

for text in 'a:2\nb\n' 'a slots=2 max_slots=9\nb slots=1' 'a\na\nb\n' 'a:2 ifhn=a-ib\nb:1:ifhn=b-ib\n' \
    '\xef\xbb\xbf# hosts\r\n\r\n  a : 2 # two\r\n\tb \r\n' 'a\tslots = 2\rb\r' 'a 2\nb 1\n'; do
    printf %b "$text" > 'host file'
    places 'a a b' -f 'host file'
done
places 'c' -hostfile 'host file' -host c

printf 'a\na\nb\n' > nodes
PBS_NODEFILE=nodes places 'a a b'
PBS_NODEFILE=nodes places 'a b' -ppn 1
PBS_NODEFILE=nodes places 'c' -hosts c
LSB_MCPU_HOSTS='a 1 b 2 ' places 'a b b'
SLURM_JOB_ID=1 SLURM_JOB_NODELIST='n[1-2],m' SLURM_TASKS_PER_NODE='2(x2),1' places 'n1 n1 n2 n2 m'

refuses() { # PATTERN FLAG...
    fails 2 "$1" mpiexec -launcher fork "${@:2}" true
}
printf 'a\nb slots=many\n' > bad
refuses 'bad, line 2: "slots=many" does not give a number' -f bad
refuses 'host file missing: No such file' -f missing
refuses '/dev/null names no host' -f /dev/null
refuses '/dev/zero is not plain text' -f /dev/zero
refuses '"a;b" is not a host' -hosts 'a;b'
refuses '"-v" is not a host' -hosts -v
refuses 'range that is not like' -hosts 'n[3-1]'
refuses 'limit is 1048576' -hosts 'n[1-2000000000]'
refuses 'at most 9999999 ranks' -hosts a:9999999,b
refuses 'try ssh, rsh, slurm or fork' -launcher pigeon
