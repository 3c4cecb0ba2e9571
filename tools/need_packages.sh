#!/bin/sh
# Installs those of the named Debian packages that are missing. On another system, or where that
# fails, it only says so: the programs may be there by other means, and the build tells if not.
set -u
command -v dpkg-query > /dev/null || exit 0

missing=
for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

give_up() {
    echo "$1; trying without. To install them, run as root: apt-get install$missing" >&2
    exit 0
}

echo "Installing$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo true 2> /dev/null || give_up "Packages are missing, and sudo is not available"

apt_get() {
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

apt_get update
# shellcheck disable=SC2086 # one word for each package
apt_get install -y --no-install-recommends $missing > /dev/null ||
    give_up "Packages could not be installed"
