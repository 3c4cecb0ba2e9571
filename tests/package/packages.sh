#!/bin/bash
# What each package holds runs the example for an ordinary user, and stays clear of other MPIs.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

(umask 077 && cpack --config "$build/CPackConfig.cmake" -B made) > log 2>&1 || fail "$(< log)"
chmod 777 .
user=()
((EUID)) || user=(setpriv --reuid=65534 --regid=65534 --clear-groups)

runs_example() { # PREFIX
    rm -f solver
    "${user[@]}" "$1/bin/mpicc" -o solver "$1/share/doc/dunlin/examples/solver.c" -lm || fail 'cannot compile'
    "${user[@]}" "$1/bin/mpiexec" -n 2 ./solver 20 | grep -q ': right$' || fail "the example failed in $1"
    "${user[@]}" "$1/bin/dunlin-info" | grep -q '^  shm  *available' || fail "dunlin-info failed in $1"
    "${user[@]}" "$1/bin/mpiexec" --no-redirect -n 2 "$1/bin/dunlin-bench" --time 0.0001 barrier |
        grep -qF "$1/lib/libmpi.so" || fail "dunlin-bench failed in $1"
    [[ ! -e $build/lib/libfabric ]] || [[ -x $1/lib/libfabric/libdunlin-fi.so ]] || fail "$1 lacks the provider"
    same "$(find "$1" -type f \( -name '*.so*' -o -path '*/bin/*' \) -exec readelf -d {} + 2> /dev/null |
        grep "PATH.*$build")" ''
}

tar -xpf made/dunlin-*.tar.gz
mv dunlin-*-linux-* 'from tarball'
runs_example "$scratch/from tarball"

dpkg-deb --extract made/dunlin_*.deb root
runs_example "$scratch/root/opt/dunlin"
same "$(find root -not -type l -not -perm -o=r)$(find root -not -type d -not -path '*dunlin*')" ''
same "$(readlink root/usr/bin/mpiexec.dunlin)" /opt/dunlin/bin/mpiexec
while read -r target; do
    [[ -e root/$target ]] || fail "a link leads to $target, which is missing"
done < <(find root/usr -type l -printf '%l\n')
[[ $(dpkg-deb --field made/dunlin_*.deb Depends) == *libc6* ]] || fail 'the package needs no libc'

for flag in $(mpiexec --help | grep -oE -- ' --?[[:alpha:]][[:alpha:]-]*'); do
    tr -d '\134' < "$sources/man/mpiexec.1" | grep -qE -- "fB${flag}fR|^\.BR? (.* )?$flag( |$)" || fail "the manual lacks $flag"
done
for flag in $(dunlin-bench --help | grep -oE -- ' --[a-z]+|^  [a-z][a-z-]+'); do
    tr -d '\134' < "$sources/man/dunlin-bench.1" | grep -qE -- "^\.B[RI]? (.* )?$flag( |$)" || fail "the manual lacks $flag"
done
for command in root/opt/dunlin/bin/*; do
    mandoc -Tlint -Wwarning "root/opt/dunlin/share/man/man1/${command##*/}.1" || fail "no good page for $command"
done
