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

apt_get() {
    if [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    else
        sudo DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    fi
}

echo "Installing$missing"
apt_get update
# shellcheck disable=SC2086 # one word for each package
apt_get install -y --no-install-recommends $missing > /dev/null ||
    echo "Could not install$missing; trying without." >&2
