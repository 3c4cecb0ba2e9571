#!/bin/bash
# The rails and ceilings that dunlin-info finds in trees like those of real hosts.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
# shellcheck source=tests/support/sysfs.sh
source "$sources/tests/support/sysfs.sh"

# shows ROW...: these are all the rails, with | between their cells. The tree is then removed.
shows() {
    dunlin-info --sysfs sys > output || fail "status $?"
    same "$(sed -nE '/^Rails/,/^$/{s/^ +//; s/  +/|/g; p}' output | tail -n +3)" "$(printf '%s\n' "$@")"
    rm -r sys
}

dual_ddr 2.5
shows 'mlx4_0:'{1,2}'|InfiniBand 4X DDR|2,000|2.5 GT/s x8, of a possible 5 GT/s x8|1,400|1,400|the slot is the bottleneck' \
    'Together, mlx4_0:1 + mlx4_0:2 carry 1,400 MB/s each way; in wider slots they would carry 4,000.'

# Cards in slots of their own add up, and the management network does not count.
for card in 0 1; do
    pci "0000:0$card:00.0" 5.0 8
    rdma_port "mlx4_$card" 1 "0000:0$card:00.0" '20 Gb/sec (4X DDR)'
done
pci 0000:07:00.0 2.5 1
interface eth0 0000:07:00.0 1000
shows 'mlx4_'{0,1}':1|InfiniBand 4X DDR|2,000|5 GT/s x8|3,400|2,000' \
    'eth0|Ethernet, 1 Gbit/s|125|2.5 GT/s x1|175|125' \
    'Together, mlx4_0:1 + mlx4_1:1 carry 4,000 MB/s each way.'

# An interface belongs to its port, and a port that is down says why.
pci 0000:05:00.0 5.0 8
rdma_port qib0 1 0000:05:00.0 '40 Gb/sec (4X QDR)'
rdma_port qib0 2 0000:05:00.0 '40 Gb/sec (4X QDR)' 'state=2: INIT'
rdma_port qib0 3 0000:05:00.0 '10 Gb/sec (4X)' 'state=1: DOWN' 'phys_state=2: Polling'
rdma_port qib0 4 0000:05:00.0 '10 Gb/sec (4X)' 'state=1: DOWN' 'phys_state=3: Disabled'
interface ib0 0000:05:00.0 40000 type=32
interface ib1 0000:05:00.0 40000 type=32 dev_port=1
shows 'qib0:1 (ib0)|InfiniBand 4X QDR|4,000|5 GT/s x8|3,400|3,400|the slot is the bottleneck' \
    'qib0:2 (ib1)|unavailable: no subnet manager has activated it' \
    'qib0:3|unavailable: no link' 'qib0:4|unavailable: disabled'

# Each generation's encoding.
pci 0000:05:00.0 32.0 16
number=0
for rate in '10 Gb/sec (4X)' '2.5 Gb/sec (1X SDR)' '40 Gb/sec (4X FDR10)' '56 Gb/sec (4X FDR)' \
    '100 Gb/sec (4X EDR)' '100 Gb/sec (2X HDR)' '200 Gb/sec (4X HDR)' '400 Gb/sec (4X NDR)'; do
    rdma_port mlx5_0 $((++number)) 0000:05:00.0 "$rate"
done
same "$(dunlin-info --sysfs sys | awk '/^  mlx5_0:/ { print $3, $4, $5, $10 }' | paste -sd '|')" \
    '4X SDR 1,000 1,000|1X SDR 250 250|4X FDR10 5,000 5,000|4X FDR 6,818 6,818|4X EDR 12,500 12,500|2X HDR 12,500 12,500|4X HDR 25,000 25,000|4X NDR 50,000 50,000'
rm -r sys

# The functions of one card share its slot.
for function in 0 1; do
    pci "0000:3b:00.$function" 16.0 16
    rdma_port "mlx5_$function" 1 "0000:3b:00.$function" '200 Gb/sec (4X HDR)'
done
shows 'mlx5_'{0,1}':1|InfiniBand 4X HDR|25,000|16 GT/s x16|28,357|25,000' \
    'Together, mlx5_0:1 + mlx5_1:1 carry 28,357 MB/s each way; in wider slots they would carry 50,000.'

# So do cards behind one switch, whose own link may be the narrowest.
pci 0000:10:00.0 8.0 16
for card in 0 1; do
    pci "0000:10:00.0/0000:11:0$card.0/0000:2$card:00.0" 16.0 16
    rdma_port "mlx5_$card" 1 "0000:10:00.0/0000:11:0$card.0/0000:2$card:00.0" '200 Gb/sec (4X HDR)'
done
shows 'mlx5_'{0,1}':1|InfiniBand 4X HDR|25,000|8 GT/s x16|14,178|14,178|the slot is the bottleneck' \
    'Together, mlx5_0:1 + mlx5_1:1 carry 14,178 MB/s each way; in wider slots they would carry 50,000.'

# Ethernet has none of QDR's encoding, though RoCE borrows the name.
pci 0000:05:00.0 8.0 8
rdma_port mlx5_0 1 0000:05:00.0 '40 Gb/sec (4X QDR)' link_layer=Ethernet
put "$folder/gid_attrs/ndevs" 0=ens1
interface ens1 0000:05:00.0 40000
shows 'mlx5_0:1 (ens1)|RDMA on Ethernet, 40 Gbit/s|5,000|8 GT/s x8|7,089|5,000'
pci 0000:05:00.0 8.0 8
rdma_port mlx5_0 1 0000:05:00.0 '40 Gb/sec (4X QDR)' link_layer=Ethernet
shows 'mlx5_0:1|RDMA, 40 Gbit/s|5,000|8 GT/s x8|7,089|5,000'

pci 0000:05:00.0 8.0 4 8.0 16
pci 0000:06:00.0 5.0 8
interface eth0 0000:05:00.0 100000
interface eth1 0000:06:00.0 10000
interface eth2 0000:06:00.0 -1 carrier=0
interface eth3 0000:06:00.0 '' flags=0x1002 carrier=
interface bond0 virtual 110000 lower_eth0=
interface lo virtual '' type=772
put sys/class/net bonding_masters=bond0
shows 'eth0|Ethernet, 100 Gbit/s|12,500|8 GT/s x4, of a possible 8 GT/s x16|3,545|3,545|the slot is the bottleneck' \
    'eth1|Ethernet, 10 Gbit/s|1,250|5 GT/s x8|3,400|1,250' \
    'eth2|unavailable: no carrier' 'eth3|unavailable: switched off' 'lo|loopback|-|-|-|-' \
    'bond0|bond, VLAN or bridge|-|-|-|-' \
    'Together, eth0 + eth1 carry 4,795 MB/s each way; in wider slots they would carry 13,750.'

# Nothing is made up: not from a veth's speed, Soft-RoCE's rate or a guest's emulated bridge.
pci 0000:00:02.0 2.5 1
pci 0000:00:02.0/0000:01:00.0 Unknown 0
interface eth0 0000:00:02.0/0000:01:00.0 25000
interface veth0 virtual 10000
interface veth1 virtual 10000
rdma_port rxe0 1 virtual '10 Gb/sec (1X QDR)' link_layer=Ethernet
put "$folder/gid_attrs/ndevs" 0=veth1
shows 'rxe0:1 (veth1)|RDMA on virtual|-|-|-|-' 'eth0|Ethernet, 25 Gbit/s|3,125|-|-|3,125' 'veth0|virtual|-|-|-|-'

# A container host's many interfaces do not crowd out the real one.
for number in {1..70}; do put "sys/class/net/cali$number" type=1; done
pci 0000:06:00.0 5.0 8
interface eth0 0000:06:00.0 10000
dunlin-info --sysfs sys | grep -q '^  eth0 .* 1,250$' || fail 'eth0 is missing'
rm -r sys

# Links say why they are unavailable.
link_state() { dunlin-info --sysfs sys | sed -nE "s/^  $1  +//p" | tr -s ' '; }
mkdir sys
same "$(link_state verbs)" 'unavailable this host has no RDMA adapter'
same "$(DUNLIN_RAILS=lo link_state tcp)" 'available at 127.0.0.1'
same "$(DUNLIN_TRANSPORTS=tcp link_state shm)" 'unavailable DUNLIN_TRANSPORTS leaves it out'
same "$(DUNLIN_CROSS_MEMORY=off link_state shm)" 'available without cross-memory attach, by DUNLIN_CROSS_MEMORY'
mkdir broken && touch broken/libfabric.so.1
[[ $(LD_LIBRARY_PATH=broken link_state ofi) == 'unavailable '*libfabric* ]] || fail "$(link_state ofi)"
rdma_port mlx4_0 1 0000:05:00.0 '10 Gb/sec (4X)' 'state=1: DOWN'
same "$(link_state mlx4_0)" 'InfiniBand not used unasked: none of its ports is active'
dual_ddr 5.0
dunlin-info --sysfs sys | grep -qx '  Between hosts, a job tries verbs, then tcp.' || fail 'verbs is not first'

# What sysfs shows may still be out of reach, as in a container without /dev/infiniband.
[[ $(DUNLIN_RAILS=lo link_state verbs) =~ ^unavailable.*(RDMA|RoCE|libibverbs) ]] || fail "$(link_state verbs)"
