#!/bin/bash
# Usage: verbs_model.sh BUILD COMMAND...
#
# Runs COMMAND with the verbs link on a fresh model of InfiniBand; see tests/verbs/model.h.
VERBS_MODEL=$(mktemp) || exit
trap 'rm "$VERBS_MODEL"' EXIT
export VERBS_MODEL LD_LIBRARY_PATH=$1/tests/verbs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export DUNLIN_TRANSPORTS=verbs DUNLIN_RAILS=lo,model0:2,model1:2
"${@:2}"
