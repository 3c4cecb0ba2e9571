#!/bin/bash
# Between two hosts: the ofi link, the choice of link, and stock Open MPI on the provider.
# shellcheck source=tests/support/cluster.sh
source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"
[[ -d $build/lib/libfabric ]] || fail "Dunlin was built without libfabric's headers"

soak=("$build/tests/soak" --seconds 1 --flood 1000 --longest 600000 --pause 0)
export FI_PROVIDER=tcp DUNLIN_RAILS=rail0
# The last rank has no fabric, so it alone is reached by TCP.
mpiexec -hosts h1:2,h2:2 -n 3 -env DUNLIN_TRANSPORTS shm,ofi,tcp "${soak[@]}" : \
    -n 1 -env DUNLIN_TRANSPORTS shm,tcp "${soak[@]}" > output || fail "status $? on the ofi link"
fails 1 'TRANSPORTS=ofi: libfabric has no provider .* under FI_PROVIDER=absent on DUNLIN_RAILS=rail0' \
    env DUNLIN_TRANSPORTS=ofi FI_PROVIDER=absent "$actor"
fails 1 'no provider .* FI_PROVIDER=dunlin' \
    env DUNLIN_TRANSPORTS=ofi FI_PROVIDER=dunlin "FI_PROVIDER_PATH=$build/lib/libfabric" "$actor"
unset FI_PROVIDER DUNLIN_RAILS

# A job that needs no fabric does not load libfabric. One whose adapter has no provider says so.
loads_libfabric() {
    LD_DEBUG=files LD_DEBUG_OUTPUT=$scratch/loaded "$@" > output 2> errors || fail "status $? from $*"
    grep -qs 'file=libfabric' loaded.*
}
mkdir -p empty slingshot/cxi/cxi0
# shellcheck disable=SC2016 # the inner shell expands them
with_classes=(unshare --mount sh -c 'mount --bind "$0" /sys/class && exec "$@"')
pair=(mpiexec -launcher fork -hosts 'a,b' -n 2 "$actor" barrier)
! loads_libfabric "${with_classes[@]}" empty "${pair[@]}" || fail 'libfabric was loaded for TCP'
! loads_libfabric "${with_classes[@]}" slingshot mpiexec -n 2 "$actor" barrier ||
    fail 'libfabric was loaded for one host'
loads_libfabric "${with_classes[@]}" slingshot "${pair[@]}" || fail 'libfabric was not tried'
says 'using TCP, and not this host.s fabric: libfabric has no provider cxi '

# NetPIPE checks every byte of messages up to 1 MiB.
for hosts in h1:2 h1,h2; do
    mpiexec.openmpi --allow-run-as-root --host "$hosts" -n 2 --bind-to none --mca pml cm --mca mtl ofi \
        --mca btl self -x FI_PROVIDER=dunlin -x "FI_PROVIDER_PATH=$build/lib/libfabric" \
        NPopenmpi -i -n 3 -u 1048576 > output 2>&1 || fail "status $? from Open MPI: $(< output)"
    (($(grep -c 'Integrity check passed' output) > 30)) || fail "NetPIPE said $(< output)"
done
