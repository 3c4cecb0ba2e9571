# Shorthand for CMake. On Debian and its kin, each target first installs the packages that it lacks.
#
#   make                     build into $(BUILD), which can be used as it is
#   make demo                run an example solver on all cores
#   make test                run the tests
#   make test-cluster        as root, run those that need sshd, Slurm or an emulated guest
#   make test-gpu            run those of GPU buffers on a real GPU, and print its figures
#   make test-verbs          run the MPI tests on Soft-RoCE in an emulated guest; it is slow
#   make test-aarch64        cross-build, and run the jobs of one host under qemu-user
#   make models              search further for faults in the lock-free code
#   make fuzz                run each parser under libFuzzer for SECONDS
#   make install PREFIX=DIR  install there; the result can be moved
#   make bench-for MPICC=CC  build dunlin-bench with another MPI, as $(BENCH)
#   make package             make a .deb and a tarball in $(BUILD)
BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
BENCH ?= $(BUILD)/dunlin-bench-other
JOBS ?= $(shell nproc)
GUEST_PACKAGES = qemu-system-x86 busybox-static kmod xz-utils iproute2 ibverbs-providers
SECONDS ?= 60
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))

.PHONY: all configure demo test test-cluster test-verbs test-gpu test-aarch64 models fuzz
.PHONY: install package bench-for clean

all: configure
	@cmake --build "$(BUILD)" --parallel $(JOBS)

configure:
	@tools/need_packages.sh gfortran libc6-dev ninja-build python3 libhwloc-dev \
	    libfabric-dev libibverbs-dev libjansson-dev
	@test -f "$(BUILD)/build.ninja" -a -z "$(CMAKE_FLAGS)" || \
	    cmake -G Ninja -B "$(BUILD)" --log-level=NOTICE $(CMAKE_FLAGS)

demo: all
	"$(BUILD)/bin/mpicc" -O2 -o "$(BUILD)/solver" examples/solver.c -lm
	"$(BUILD)/bin/mpiexec" -n $(shell nproc) "$(BUILD)/solver"

test: all
	@tools/need_packages.sh libcmocka-dev \
	    autoconf dpkg-dev environment-modules file gdb gnuplot-nox iproute2 mandoc meson pkgconf valgrind
	@cmake --build "$(BUILD)" --parallel $(JOBS) --target tests -- -k 0
	@ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error

# These tests spend most of their time waiting, so more run at once than there are cores.
test-cluster: all
	@test "$$(id -u)" = 0 || { echo "make test-cluster needs root" >&2; exit 1; }
	@tools/need_packages.sh openssh-server iproute2 slurmctld slurmd slurm-client munge libpmix-dev \
	    openmpi-bin netpipe-openmpi \
	    $(GUEST_PACKAGES)
	@cmake --build "$(BUILD)" --parallel $(JOBS) --target cluster_tests
	@ctest --test-dir "$(BUILD)" --parallel 4 --output-on-failure --no-tests=error \
	    --build-config cluster --tests-regex '^cluster\.'

test-gpu: configure
	@cmake --build "$(BUILD)" --parallel $(JOBS) --target gpu_tests
	@tests/gpu/on_hardware.sh "$(BUILD)"

test-verbs: all
	@tools/need_packages.sh libcmocka-dev $(GUEST_PACKAGES)
	@cmake --build "$(BUILD)" --parallel $(JOBS) --target tests
	@VERBS_VM_TIMEOUT=3600 tests/cluster/verbs.sh "$(BUILD)" all

# Left out are networks, and what the emulator cannot do: spawn, hide its own memory, map 1 TiB.
test-aarch64:
	@tools/need_packages.sh clang-22 binutils-aarch64-linux-gnu libc6-dev-arm64-cross \
	    libgcc-12-dev-arm64-cross qemu-user
	@$(MAKE) -s configure BUILD="$(BUILD)-aarch64" CMAKE_FLAGS="--toolchain cmake/aarch64.cmake"
	@cmake --build "$(BUILD)-aarch64" --parallel $(JOBS) --target job_tests
	@ctest --test-dir "$(BUILD)-aarch64" --parallel $(JOBS) --output-on-failure --no-tests=error \
	    --tests-regex '^(core|mpi|regressions|soak)\.' \
	    --exclude-regex 'ofi|TRANSPORTS|failover|hosts|spawn|across_jobs|footprint|mpi\.op\.'

models: configure
	@cmake --build "$(BUILD)" --parallel $(JOBS) --target models
	@for model in "$(BUILD)"/tests/models.*; do "$$model" --thorough || exit; done

# Each corpus stays in its tree, so that the next run goes on from it.
fuzz:
	@tools/need_packages.sh clang-22 libclang-rt-22-dev
	@$(MAKE) -s configure BUILD="$(BUILD)-fuzz" CMAKE_FLAGS="-DCMAKE_C_COMPILER=clang-22 \
	    -DCMAKE_BUILD_TYPE=Debug -DDUNLIN_SANITIZE=address,undefined,fuzzer-no-link"
	@cmake --build "$(BUILD)-fuzz" --parallel $(JOBS) --target $(FUZZERS:%=fuzz.%)
	@cd "$(BUILD)-fuzz" && for name in $(FUZZERS); do echo "== $$name"; mkdir -p corpus/$$name && \
	    tests/fuzz.$$name -max_total_time=$(SECONDS) -len_control=0 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=$$name- corpus/$$name || exit; done

install: all
	@cmake --install "$(BUILD)" --prefix "$(PREFIX)"

package: all
	@tools/need_packages.sh dpkg-dev file
	@cd "$(BUILD)" && cpack

bench-for:
	@test -n "$(MPICC)" || { echo "name the other MPI's compiler: make bench-for MPICC=PATH" >&2; exit 1; }
	@tools/need_packages.sh libc6-dev libjansson-dev
	@mkdir -p "$$(dirname "$(BENCH)")"
	"$(MPICC)" -std=gnu23 -O2 -fno-plt -D_GNU_SOURCE -Isrc -o "$(BENCH)" \
	    -DDUNLIN_VERSION="\"$$(sed -nE 's/^project.* VERSION ([0-9.]+).*/\1/p' CMakeLists.txt)\"" \
	    tools/bench/*.c tools/columns.c src/base/ceiling*.c src/base/system_text.c -ljansson -ldl -lm

clean:
	rm -rf "$(BUILD)"
