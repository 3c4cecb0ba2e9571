# shellcheck shell=bash
# Builds trees in the form of /sys, in the folder $sysfs.
sysfs=sys

put() { # FOLDER NAME=TEXT...
    local entry
    mkdir -p "$1"
    for entry in "${@:2}"; do
        echo "${entry#*=}" > "$1/${entry%%=*}"
    done
}

# pci PATH GT/S LANES [BEST-GT/S BEST-LANES]: a device, below the bridges that its path names.
pci() {
    put "$sysfs/devices/pci0000:00/$1" "current_link_speed=$2 GT/s PCIe" "current_link_width=$3" \
        "max_link_speed=${4:-$2} GT/s PCIe" "max_link_width=${5:-$3}"
}

# member CLASS NAME DEVICE: sets $folder. DEVICE is a path of `pci`, or "virtual".
member() {
    folder=$sysfs/devices/pci0000:00/$3/$1/$2
    [[ $3 != virtual ]] || folder=$sysfs/devices/virtual/$1/$2
    mkdir -p "$folder" "$sysfs/class/$1"
    [[ $3 == virtual ]] || ln -sfn ../.. "$folder/device"
    ln -sfn "../..${folder#"$sysfs"}" "$sysfs/class/$1/$2"
}

interface() { # NAME DEVICE MBIT/S [FILE=TEXT...]
    member net "$1" "$2"
    put "$folder" type=1 flags=0x1003 carrier=1 dev_port=0 "speed=$3" "${@:4}"
    put "$folder/statistics" tx_bytes=1000 rx_bytes=1000
}

rdma_port() { # NAME NUMBER DEVICE RATE [FILE=TEXT...]
    member infiniband "$1" "$3"
    put "$folder" 'node_type=1: CA'
    folder+=/ports/$2
    put "$folder" 'state=4: ACTIVE' 'phys_state=5: LinkUp' link_layer=InfiniBand "rate=$4" "${@:5}"
    put "$folder/counters" port_xmit_data=1000 port_rcv_data=1000
}

dual_ddr() { # GT/S: one card with two ports, in a slot of eight lanes
    pci 0000:05:00.0 "$1" 8 5.0 8
    rdma_port mlx4_0 1 0000:05:00.0 '20 Gb/sec (4X DDR)'
    rdma_port mlx4_0 2 0000:05:00.0 '20 Gb/sec (4X DDR)'
}
