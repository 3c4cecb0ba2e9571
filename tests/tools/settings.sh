#!/bin/bash
# Mistakes in settings are pointed out, by dunlin-info and in jobs, and the manual lists them all.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

nearest() { # GIVEN MEANT
    fails 0 "ignoring DUNLIN_$1, which is no setting; the nearest name is DUNLIN_$2\$" env "DUNLIN_$1=1" dunlin-info
}
nearest RAIL RAILS
nearest TRANPSORTS TRANSPORTS
nearest PORT PORTS
nearest UNRECEIVED UNRECEIVED_LIMIT
nearest CROSSMEMORY CROSS_MEMORY
nearest RAILS_ RAILS
nearest CPP 'C(C|XX)'
fails 0 'ignoring dunlin_rails, .* DUNLIN_RAILS$' env dunlin_rails=lo dunlin-info
fails 0 'ignoring DUNLIN_0{57}, ' env "$(printf 'DUNLIN_%05000d=1' 0)" dunlin-info

# A job says it once, and of mpiexec's own variables nothing.
fails 0 'rank 0 .*ignoring DUNLIN_RALES, .* DUNLIN_RAILS$' mpiexec -n 3 -genv DUNLIN_RALES lo "$actor" barrier
fails 0 'ignoring DUNLIN_RALES' env DUNLIN_RALES=lo "$actor"
DUNLIN_CXX=c++ mpiexec -n 2 "$actor" barrier 2> errors
same "$? $(< errors)" '0 '

# A bad value is an error even where it would not be used.
fails 1 'DUNLIN_PORTS=many: give a range' env DUNLIN_PORTS=many dunlin-info
fails 1 'DUNLIN_PORTS=many: give a range' mpiexec -n 2 -genv DUNLIN_PORTS many "$actor" barrier
fails 1 'DUNLIN_CROSS_MEMORY=maybe: give on or off' env DUNLIN_CROSS_MEMORY=maybe "$actor"
fails 2 '"--all" is no option' dunlin-info --all
fails 2 'absent: No such file' dunlin-info --sysfs absent

DUNLIN_UNRECEIVED_LIMIT=1G dunlin-info > output
grep -qE '^  DUNLIN_UNRECEIVED_LIMIT +256M +1G +Unreceived' output || fail 'the value is not shown'
# shellcheck disable=SC2016 # the backquotes are Markdown's
same "$(sed -nE 's/^\| `(DUNLIN_\w+)` \| (`([^`]*)`)?.*/\1 \3/p' "$sources/docs/messages.md" | sort)" \
    "$(awk '/^  DUNLIN_/ { print $1, ($2 == "-" ? "" : $2) }' output | sort)"
