#!/bin/bash
# Where a CUDA toolkit is installed: our declarations of the driver agree with its header, and every
# kernel assembles. CUDA_HOME names it, if it is not /usr/local/cuda.
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"
toolkit=${CUDA_HOME:-/usr/local/cuda}
[[ -f $toolkit/include/cuda.h && -x $toolkit/bin/ptxas ]] || { echo "no toolkit in $toolkit"; exit 77; }

cat > interface.c <<'C'
#include <cuda.h>
#include "support/cuda_extras.h"
#define SAME_VALUE(ours, theirs, value) static_assert((int)theirs == value, #theirs);
#define SAME_TYPE(ours, theirs, ...) \
    static_assert(__builtin_types_compatible_p(typeof(theirs), CUresult(__VA_ARGS__)), #theirs);
#define SAME_SYMBOL(ours, theirs, ...) static_assert(sizeof #theirs == sizeof EXPANDED(theirs), #theirs);
#define EXPANDED(name) #name
CUDA_CONSTANTS(SAME_VALUE) CUDA_EXTRA_CONSTANTS(SAME_VALUE)
CUDA_FUNCTIONS(SAME_TYPE) CUDA_EXTRA_FUNCTIONS(SAME_TYPE)
CUDA_FUNCTIONS(SAME_SYMBOL) CUDA_EXTRA_FUNCTIONS(SAME_SYMBOL)
static_assert(sizeof(CUipcMemHandle) == 64 && sizeof(CUresult) == sizeof(unsigned), "sizes");
C
cc -fsyntax-only -I"$toolkit/include" -I"$sources/src" -I"$sources/tests" interface.c ||
    fail "the declarations differ from cuda.h"

# As one file, since the assembler is slow to start.
"$build/tests/gpu.kernels" . || fail "no PTX was written"
kernels=(*.ptx)
same "${#kernels[@]}" 97
head -n 3 0.ptx > all
for file in "${kernels[@]}"; do
    sed "1,3d; s/entry kernel/entry kernel${file%.ptx}/" "$file" >> all
done
"$toolkit/bin/ptxas" --warning-as-error --gpu-name sm_75 --output-file all.cubin all ||
    fail "a kernel does not assemble"
