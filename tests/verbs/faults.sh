#!/bin/bash
# What crosses a model of InfiniBand, and what the user is told when that fabric is at fault.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

# traffic 'NAME=VALUE...' ARGUMENT...
traffic() {
    # shellcheck disable=SC2086 # a word for each variable
    "$sources/tests/rigs/verbs_model.sh" "$build" env $1 mpiexec -n 2 "$build/tests/verbs.traffic" "${@:2}"
}

# counts ...: runs that, and sets the variables below.
counts() {
    traffic "$@" > output 2> errors || fail "status $? from $*: $(< errors)"
    read -r datagrams doorbells inlined signalled copied0 copied1 direct0 direct1 < output
}

holds() {
    (($1)) || fail "not $1 in $(< output)"
}

# A small message is one datagram, inline and seldom signalled. Those of a burst share them.
counts '' 2000 1 8
holds "$datagrams >= 4000 && $inlined >= 4000 && $signalled * 8 < $datagrams"
counts '' 100 64 8
holds "$doorbells < 3200"

counts '' 4 2 4000000
holds "$direct0 && $direct1 && $direct0 + $direct1 > 31000000 && $copied0 + $copied1 < 1000000"
counts DUNLIN_RDMA=off 2 1 4000000
holds "$copied0 && $copied1 && $copied0 + $copied1 > 8000000 && $direct0 + $direct1 == 0"
counts DUNLIN_RAILS=model1:2:0x8005 1 1 1000000
holds "$copied0 + $direct0 == 0 && $direct1"
counts VERBS_MODEL_CUT_AFTER=50 12 2 300000
holds "$copied0 && $copied1"
same "$(< errors)" ''
counts VERBS_MODEL_DEAF_AFTER=50 100 1 8 25
holds "$copied0 && $copied1"
# A port that goes down holds its sends: first many of them, and then only those of leaving.
counts VERBS_MODEL_DOWN_AFTER=50 3 64 8000 25
holds "$copied0 && $copied1"
counts VERBS_MODEL_DOWN_AFTER=3 1 1 8
counts 'VERBS_MODEL_LEVEL=3 DUNLIN_TRAFFIC_CLASS=3' 1 1 1000000 25
holds "$direct0"

(
    ulimit -l 64
    counts VERBS_MODEL_LOCKABLE=65536 2 2 300000
    says 'only 64 KiB of memory may be locked.*raise ulimit -l'
    fails 1 'cannot set up model.*raise ulimit -l' traffic VERBS_MODEL_LOCKABLE=4096 1 1 8
) || exit

fails 1 'cannot reach rank 1: nothing answers from model0:2 to LID [0-9]+ or from model1:2 .*shm,tcp' \
    traffic VERBS_MODEL_LOSS=100 1 1 8 2
fails 1 'cannot reach rank 1: short packets get through, but long ones do not.*MTU' \
    traffic VERBS_MODEL_LONGEST=1024 1 1 8000 2
# Either rank may be the first to say it.
loses_only_rail() { # HARM TICKS PATTERN
    traffic "DUNLIN_RAILS=model0:2 $1=50" 100 1 8 "$2" 2> errors && fail "it outlived $1"
    [[ $(< errors) =~ $3 ]] || fail "\"$(< errors)\" is not like \"$3\""
}
loses_only_rail VERBS_MODEL_DOWN_AFTER 2 'model0:2 has been down for'
loses_only_rail VERBS_MODEL_CUT_AFTER 1 'at LID [0-9]+ has not answered for.*nothing answers from model0:2'
fails 1 'model0:1 in DUNLIN_RAILS is no active' traffic DUNLIN_RAILS=model0:1 1 1 8
fails 1 'model0:2:any in DUNLIN_RAILS: give an' traffic DUNLIN_RAILS=model0:2:any 1 1 8
fails 1 'give a service level from 0 to 15' traffic DUNLIN_TRAFFIC_CLASS=106 1 1 8
fails 1 'give a number from 0 to 255' traffic DUNLIN_TRAFFIC_CLASS=256 1 1 8

# Ranks on separate planes have only TCP between them.
apart() {
    "$sources/tests/rigs/verbs_model.sh" "$build" env DUNLIN_TRANSPORTS="$1" mpiexec \
        -n 1 -env DUNLIN_RAILS lo,model0:2 "$build/tests/verbs.traffic" 2 2 300000 : \
        -n 1 -env DUNLIN_RAILS lo,model1:2 "$build/tests/verbs.traffic" 2 2 300000
}
gives '0 0 0 0 0 0 0 0' apart verbs,tcp
fails 1 'cannot reach rank .: no fabric joins the two' apart verbs

# dunlin-info opens the link as a job would.
state() { "$sources/tests/rigs/verbs_model.sh" "$build" env "$@" dunlin-info | sed -nE 's/^  verbs +//p' | tr -s ' '; }
same "$(state)" 'available on model0:2, model1:2, with RDMA'
same "$(state DUNLIN_RDMA=off DUNLIN_RAILS=model1:2)" 'available on model1:2, without RDMA'
same "$(state DUNLIN_RAILS=model0:9)" 'unavailable model0:9 in DUNLIN_RAILS is no active InfiniBand or RoCE port'
