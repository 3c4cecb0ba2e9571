#!/bin/bash
# Checks that includes point down. Run it in the top folder; it prints each one that does not.
set -u

# What each folder may include from, besides itself. A name covers the folders within it, and the
# longest that fits a file is its rule. The public headers are open to all.
declare -A allowed=(
    [src/base]=''
    [src/job]='base'
    [src/memory]='base'
    [src/layout]='base memory'
    [src/link]='base memory layout'
    [src/core]='base job memory layout link'
    [src/coll]='base job memory layout core'
    [src/rma]='base memory layout core coll'
    [src/io]='base layout core coll'
    [src/mpi]='base job memory layout core coll rma io'
    [src/fortran]='base mpi'
    [src/provider]='base memory layout link/ofi core coll'
    [tools]='base job mpiexec'
    [tools/bench]='base'
    [tools/info]='base job memory link'
)

folder_of() {
    folder=${1%/*}
    while [[ $folder == */* && ! -v allowed[$folder] ]]; do folder=${folder%/*}; done
}

# is_allowed FILE HEADER
is_allowed() {
    local other
    [[ $2 == */* && ($1 != tools/* || ! $2 =~ ^\.\./[^/]+$) ]] || return 0
    [[ $2 != *..* ]] || return 1
    # The links share what lies in src/link, but know nothing of each other.
    [[ $1 != src/link/*/* || $2 != link/*/* || ${1%/*} == "src/${2%/*}" ]] || return 1
    for other in "${folder#*/}" ${allowed[$folder]}; do
        [[ $2 != "$other"/* ]] || return 0
    done
    return 1
}

status=0
while IFS=: read -r file line text; do
    header=${text#*\"} header=${header%%\"*}
    folder_of "$file"
    if [[ ! -v allowed[$folder] ]]; then
        echo "$file: its folder has no rule in $0"
        status=1
    elif ! is_allowed "$file" "$header"; then
        echo "$file:$line: $folder may not include $header; see $0"
        status=1
    fi
done < <(grep -rnE --include='*.[ch]' '^\s*#\s*include\s*"' src tools)
exit $status
