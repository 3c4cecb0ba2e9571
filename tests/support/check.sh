# shellcheck shell=bash
# Sourced by the scripts in tests/tools, each of which is given the build tree. It puts that tree's
# programs first in PATH, and enters an empty folder that is removed at the end.
set -u
build=$(realpath "$1")
sources=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
actor=$build/tests/tools.actor
export build sources actor PATH=$build/bin:$PATH LC_ALL=C
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

fail() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

same() { # ACTUAL EXPECTED
    [[ $1 == "$2" ]] || fail "got \"$1\", not \"$2\""
}

# gives TEXT COMMAND...: the command succeeds, and its lines, sorted and joined by |, are TEXT.
gives() {
    "${@:2}" > output || fail "status $? from ${*:2}"
    same "$(sort output | paste -sd '|')" "$1"
}

# says PATTERN: the file `errors` has one line, which matches.
says() {
    [[ $(wc -l < errors) == 1 && $(< errors) =~ $1 ]] || fail "\"$(< errors)\" is not one line like \"$1\""
}

# fails STATUS PATTERN COMMAND...: the command exits so, with one line of errors, which matches.
fails() {
    "${@:3}" > output 2> errors
    same "status $?" "status $1"
    says "$2"
}

# eventually COMMAND...: waits for it to succeed, long enough for a busy machine.
eventually() {
    local limit=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < limit)) || fail "this never held: $*"
        sleep 0.02
    done
}

has_lines() { # FILE COUNT
    [[ -f $1 && $(wc -l < "$1") -ge $2 ]]
}

# are_gone FILE: none of the processes whose numbers it lists still runs.
are_gone() {
    local process
    while read -r process; do
        ! grep -qsE '^State:\s+[^ZX[:space:]]' "/proc/$process/status" || return 1
    done < "$1"
}
