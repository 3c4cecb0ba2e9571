#!/bin/bash
# Starting jobs over ssh.
# shellcheck source=tests/support/cluster.sh
SSH_HOSTS=3 source "$(dirname "$0")/../support/cluster.sh" ssh_hosts "$1"

gives 'h3' ssh h3 hostname
set_rail h3 0 down
fails 255 'h3' ssh -o ConnectTimeout=1 h3 true
