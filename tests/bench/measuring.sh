#!/bin/bash
# dunlin-bench on one host: every test, the checking of data, the output, and bad input.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
# shellcheck source=tests/support/bench.sh
source "$sources/tests/support/bench.sh"
# shellcheck source=tests/support/sysfs.sh
source "$sources/tests/support/sysfs.sh"
brief=(dunlin-bench --time 0.0001)

aborts() { # PATTERN COMMAND...
    "${@:2}" > output 2> errors
    same "status $?" 'status 1'
    grep -qE "$1" errors || fail "$(< errors)"
}

# An odd number of ranks, and sizes that fit no word.
measure -n 3 -genv DUNLIN_CROSS_MEMORY on -genv FI_SECRET_WORD x "${brief[@]}" --sizes 3,20001 --grid 9 --label 'é "x"'
same "$(query "' '.join({r['test']: 0 for r in results})")" \
    "$(dunlin-bench --help | sed '1,/^Tests/d' | awk '{ print $1 }' | xargs)"
same "$(query "[(r['bytes'], r['ranks']) for r in results if r['test'] in ('latency', 'reduce', 'solver')]")" \
    '[(3, 2), (20001, 2), (4, 3), (20004, 3), (72, 1), (72, 2), (72, 3)]'
same "$(query "all(r['least'] <= r['lower_quartile'] <= r['median'] <= r['upper_quartile'] <= r['most']
    and r['samples'] >= 5 and (r['median'] > 0 or '%' in r['unit']) for r in results)")" True
same "$(query "ascii((version, label, hosts[0]['ranks'], settings['DUNLIN_CROSS_MEMORY'],
    {'FI_SECRET_WORD', 'DUNLIN_RANK'} & set(settings)))")" "(1, '\\xe9 \"x\"', 3, 'on', set())"
[[ $(head -1 table) == "All ranks are on one host, $(uname -n)."* ]] || fail "it starts with $(head -1 table)"
same "$(query "sorted({r['path'] for r in results})")" "['none', 'shared memory']"
same "$(dunlin-bench show run.json | cut -c -40)" "$(cut -c -40 table)"

# The classic mistake, on a host with two DDR ports that are 1X, so that any machine beats them.
pci 0000:05:00.0 5.0 8
for port in 1 2; do rdma_port mlx4_0 "$port" 0000:05:00.0 '5 Gb/sec (1X DDR)'; done
measure -n 2 "${brief[@]}" --sysfs sys put:4K
finds one-host '^Both ranks are on one host'
finds above-ceiling 'above the ceiling of 1,000 MB/s for mlx4_0:1 \+ mlx4_0:2. The bytes cannot have gone'

# Hosts that the launcher made up are one, and the counters show the way.
measure -launcher fork -hosts a,b "${brief[@]}" bandwidth:64K
finds one-host '^Both'
[[ $(query "results[0]['confirmed'] and results[0]['path']") == 'tcp on '*lo* ]] || fail "$(< table)"

# It names the library that was loaded.
mkdir other && cp "$build/lib/libmpi.so.12" other
LD_LIBRARY_PATH=other mpiexec --no-redirect -n 2 "${brief[@]}" --json barrier > run.json
same "$(query "library['file']")" "$scratch/other/libmpi.so.12"

# Lost data is noticed: in one message of the first window, and if only timed rounds lose it.
spoilt() { # CALL FROM TEST...
    aborts "wrong data in ${3%:*}" mpiexec -n 2 -genv LD_PRELOAD "$build/tests/libfaulty.so" \
        -genv ASAN_OPTIONS verify_asan_link_order=0 -genv FAULTY_CALL "$1" -genv FAULTY_FROM "$2" "${brief[@]}" "${@:3}"
}
spoilt isend 64 bandwidth:1000
grep -q 'from byte 99[6-9] of block 63' errors || fail "$(< errors)"
spoilt isend 65 bandwidth:1000
spoilt send 2 latency:1000
spoilt put 65 put:1000
spoilt get 65 get:1000
spoilt bcast 2 bcast:1000
spoilt allreduce 2 allreduce:4000
spoilt alltoall 2 alltoall:1000
spoilt sendrecv 1 solver --grid 1000

# Progress goes to the terminal alone, and is wiped.
python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' sh -c "mpiexec -n 2 ${brief[*]} latency:1-2 > table" < /dev/null > terminal
same "$(< terminal)" $'\r[1/2] latency 1 B\e[K\r[2/2] latency 2 B\e[K\r\e[K'
! grep -q '1/2' table || fail 'progress is in the table'
mpiexec -n 2 "${brief[@]}" --progress 'latency:1 KiB, 2kb' 2> errors > table
same "$(paste -sd '|' errors)" '[1/2] latency 1 KiB|[2/2] latency 2 KiB'

refuses() { # PATTERN WORD...
    dunlin-bench "${@:2}" 2> errors
    same "status $?" 'status 2'
    says "$1"
}
refuses 'needs two ranks'
refuses '"lat" is no test' lat
refuses '"--size" is no option' --size 8
refuses 'barrier takes no sizes' barrier:8
for sizes in '' 0 '8,' 2G 8-4 1.5M -8 99999999999999999999; do refuses 'give sizes from 1 to 1G' --sizes "$sizes"; done
refuses 'at most 64 sizes' --sizes 1-1G,3-1G,5-1G
refuses 'time nan: give seconds' --time nan
refuses 'grid 8.5: give a number' --grid=8.5
refuses 'buffers cuda: give host, gpu' --buffers cuda
refuses 'label: give a text in UTF-8' --label $'\xff'
refuses '-o needs a value' -o
aborts 'cannot write absent/run.json: No such' mpiexec -n 2 dunlin-bench -o absent/run.json
