# shellcheck shell=bash
# Sourced by the scripts in tests/cluster, each of which is given the build tree and names its rig:
#
#   SSH_HOSTS=3 SSH_HOSTS_RAILS='1gbit 1gbit' source .../cluster.sh ssh_hosts "$1"
#
# The script starts again inside that rig of tests/rigs, and has all that check.sh offers.
support=$(dirname "${BASH_SOURCE[0]}")
[[ -v INSIDE_RIG ]] || INSIDE_RIG=1 exec "$support/../rigs/$1.sh" "$0" "$2"
# shellcheck source=tests/support/check.sh
source "$support/check.sh" "$2"

# set_rail HOST RAIL up|down: at the switch, so that the other hosts notice only silence.
set_rail() {
    nsenter --target 1 --net ip link set "port${1#h}-$2" "$3"
}
