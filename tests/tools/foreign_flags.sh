#!/bin/bash
# Command lines written for Open MPI, MPICH and Intel MPI.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

gives 'ran' mpiexec --prefix /opt/mpi -q -rmk user -genvall echo ran 2> errors
same "$(< errors)" ''

# One warning for a flag, however often it is given and however many hosts read it.
gives 'ran|ran' mpiexec --mca btl self,sm --mca pml ob1 -launcher fork -hosts a,b echo ran 2> errors
says '^mpiexec: ignoring --mca: .*DUNLIN_TRANSPORTS'
gives 'ran' mpiexec -iface=eth9 echo ran 2> errors
says 'ignoring -iface: DUNLIN_RAILS'
gives 'ran' mpiexec -v echo ran 2> errors
says 'ignoring -v:'
gives "$(mpiexec --version)" mpiexec -V

same_placement() { # THEIRS OURS
    local flags reports=()
    for flags; do
        # shellcheck disable=SC2086
        reports+=("$(HWLOC_SYNTHETIC='pack:2 core:4 pu:1' mpiexec $flags -print-rank-map true 2>&1)") ||
            fail "$flags: ${reports[*]}"
    done
    [[ ${reports[0]} == *processors* ]] || fail "no report: ${reports[0]}"
    same "${reports[@]}"
}
same_placement '--npersocket 2' '--map-by ppr:2:socket'
same_placement '-n 3 --bind-to-core' '-n 3 --bind-to core'
same_placement '-n 3 --bycore --bind-to-socket' '-n 3 --map-by core --bind-to socket'
gives '0 0|1 0|2 1|3 1' mpiexec --bynode -launcher fork -hosts a:2,b:2 sh -c 'echo $DUNLIN_RANK $DUNLIN_LOCAL_RANK'
gives '1|1' mpiexec --pernode -launcher fork -hosts a:2,b:2 printenv DUNLIN_LOCAL_SIZE

fails 2 '--rankfile is not offered: place ranks with' mpiexec --rankfile ranks true
fails 2 '--mca needs a value' mpiexec --mca btl
fails 2 '--bynode=1 takes no value' mpiexec --bynode=1 true
fails 2 '--npersocket cannot take "ppr:%n:socket"' mpiexec --npersocket %n true

read -ra names < <(grep -oP '^ *\{"\K[^"]*' "$sources/tools/mpiexec/foreign.c" | xargs)
for name in "${names[@]}"; do
    grep -qE -- "\`--?${name}[\` ]" "$sources/docs/migrating.md" || fail "migrating.md lacks -$name"
done
