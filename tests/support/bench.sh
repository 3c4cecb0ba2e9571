# shellcheck shell=bash
# For scripts that run dunlin-bench, after check.sh.

# measure MPIEXEC-ARGUMENTS...: leaves the table in `table`, and the JSON in run.json.
measure() {
    mpiexec "$@" --output run.json > table || fail "status $? from $*"
}

# query EXPRESSION: Python's, over the members of run.json.
query() {
    python3 -c 'import json, sys; print(eval(sys.argv[1], json.load(open("run.json"))))' "$1"
}

# finds KIND PATTERN: the run has that finding, and the table shows it.
finds() {
    local text
    text=$(query "' '.join(f['text'] for f in findings if f['kind'] == '$1')")
    [[ $text =~ $2 ]] || fail "no finding \"$1\" like \"$2\" in $(< table)"
    [[ $(tr -s ' \n' ' ' < table) =~ $2 ]] || fail "the table lacks \"$2\""
}

lacks() { # KIND...
    same "$(query "[f['text'] for f in findings if f['kind'] in '$*'.split()]")" '[]'
}
