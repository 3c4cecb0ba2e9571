# Shorthand for CMake. On Debian and its kin, each target first installs the packages that it lacks.
#
#   make                     build into $(BUILD), which can be used as it is
#   make demo                run an example solver on all cores
#   make test                run the tests
#   make install PREFIX=DIR  copy bin/, lib/ and include/ there; the result can be moved
BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)

.PHONY: all configure demo test install clean

all: configure
	@cmake --build "$(BUILD)" --parallel $(JOBS)

configure:
	@tools/need_packages.sh gcc libc6-dev cmake ninja-build python3 libhwloc-dev
	@test -f "$(BUILD)/build.ninja" -a -z "$(CMAKE_FLAGS)" || \
	    cmake -G Ninja -B "$(BUILD)" --log-level=NOTICE $(CMAKE_FLAGS)

demo: all
	"$(BUILD)/bin/mpicc" -O2 -o "$(BUILD)/solver" examples/solver.c -lm
	"$(BUILD)/bin/mpiexec" -n $(shell nproc) "$(BUILD)/solver"

test: all
	@tools/need_packages.sh g++ libcmocka-dev
	@cmake --build "$(BUILD)" --parallel $(JOBS) --target tests -- -k 0
	@ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error

install: all
	@cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean:
	rm -rf "$(BUILD)"
