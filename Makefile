# The front door: each target does its own set-up, and repeats none of it. CMake does the building.
#
#   make demo      build the runtime, and run a short C program on it
#   make build     build the runtime and every binding; then `. build/activate`
#   make test      test the runtime, also under the sanitizers, and every binding
#   make test-all  that, and the packages, other versions of libtorch and R, the sweeps and fuzzing
#   make lint      run all linters
#   make bench     time torchffi beside libtorch and PyTorch
#   make matrix    run the C tests on five versions of libtorch
#   make wheels    the same on two of PyPI's wheels
#   make models    check the samples on real pretrained models, which it downloads
#   make bridge LIBTORCH=PATH BRIDGE=FOLDER    build a bridge for another libtorch
#
# test, test-all and lint run a suite on each core, and print a suite's output when it ends.

SHELL := /bin/bash
.SHELLFLAGS := -e -o pipefail -c
.DEFAULT_GOAL := build

ifneq ($(filter-out test test-all lint,$(or $(MAKECMDGOALS),build)),)
.NOTPARALLEL:
else
MAKEFLAGS += --jobs=$(shell nproc) --output-sync=target
# The makes that R and CMake start are not part of this one.
unexport MAKEFLAGS MFLAGS
# An idle OpenMP thread would spin on the core of another suite.
export OMP_WAIT_POLICY := passive
# Turning the tests on compiles the runtime again, so nothing may use it until that is done.
runtime: test-programs
endif

BASE := $(CURDIR)/.env/base
ACTIVATE := . build/activate &&
CMAKE := PATH='$(BASE)/bin':"$$PATH" CCACHE_BASEDIR='$(CURDIR)' CCACHE_NOHASHDIR=1 '$(BASE)/bin/cmake'
# Two builds in one folder would corrupt each other's records.
CMAKE_BUILD := flock Makefile env $(CMAKE) --build build
CACHE := $(shell command -v ccache)
CONFIGURE := $(CMAKE) -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER_LAUNCHER=$(CACHE) \
	-DCMAKE_CXX_COMPILER_LAUNCHER=$(CACHE)

# Criterion only warns of a crash after a test's body, which is where leaks are found.
CRITERION = $(1) 2>&1 | awk '{ print } /crashed during|exited during/ { late = 1 } END { exit late }'

# Each fragment adds its own phony targets to these lists.
BUILDS :=
TESTS := test-c test-runtime
MORE_TESTS :=
LINTS := lint-c lint-python
MODELS :=
include $(sort $(wildcard bindings-samples/*/build.mk plugins/*/build.mk tests/*/build.mk))

.PHONY: demo build test test-all lint models clean
.PHONY: runtime test-programs test-set-up debian env-base env-r env-julia
.PHONY: opinfo docs/ops.md bridge test-c test-runtime lint-c lint-python

# These start first, so that no core is left to finish one alone. Make starts whatever is ready, so
# the order holds only if all the suites wait for the same set-up.
SLOWEST := test-julia test-runtime test-r test-conformance test-samples test-python
ifneq ($(filter test test-all,$(MAKECMDGOALS)),)
$(TESTS): | test-set-up
endif

demo: runtime
	@build/samples/demo

build: runtime $(BUILDS)
test: $(filter $(TESTS),$(SLOWEST)) $(TESTS)
test-all: test $(MORE_TESTS)
lint: $(LINTS)
models: $(MODELS)

clean:
	rm -rf build

# ---- Set-up ----

env-base:
	@scripts/environment base

# Only these programs join the PATH: the rest of each environment would shadow the system's.
env-r: build/build.ninja
	@scripts/environment r
	@ln -sf '$(CURDIR)'/.env/r/bin/{R,Rscript} build/bin

env-julia: build/build.ninja
	@scripts/environment julia
	@ln -sf '$(CURDIR)'/.env/julia/bin/julia build/bin

debian:
	@scripts/debian libcriterion-dev luajit dataset-fashion-mnist clang clang-format clang-tidy \
		libclang-rt-dev

# PyTorch's OpInfo samples need this package, which only PyPI has.
opinfo: env-base
	@test -d '$(BASE)'/lib/python3.12/site-packages/expecttest || \
		'$(BASE)/bin/python' -m pip install --quiet --root-user-action=ignore expecttest==0.3.0

# ---- The C parts ----

build/build.ninja: | env-base
	@$(CONFIGURE) -S . -B build -DCMAKE_PREFIX_PATH='$(BASE)' -DLIBTORCH='$(BASE)' \
		-DPython3_EXECUTABLE='$(BASE)/bin/python'
	@mkdir -p build/bin

runtime: env-base build/build.ninja
	@$(CMAKE_BUILD)

# $(1) is the libtorch, $(2) a Python that may have its torchgen, and $(3) the bridge's folder.
define BUILD_BRIDGE
	@mkdir -p '$(3)'
	@$(CONFIGURE) -S runtime/bridge -B '$(3)/work' -DBRIDGE_FOLDER="$$(realpath '$(3)')" \
		-DLIBTORCH='$(1)' -DPython3_EXECUTABLE='$(2)'
	@$(CMAKE) --build '$(3)/work'
	@cd '$(3)' && test -e Declarations.yaml || { TORCHFFI_BRIDGE=bridge.so \
		'$(CURDIR)/build/bin/torchffi' declarations > written && mv written Declarations.yaml; }
endef

# PYTHON, if given, is one that has this libtorch's torch package: LIBTORCH may then be left out.
bridge: runtime
	@test -n '$(BRIDGE)' -a -n '$(LIBTORCH)$(PYTHON)' || \
		{ echo 'usage: make bridge BRIDGE=FOLDER [LIBTORCH=PATH] [PYTHON=PROGRAM]' >&2; exit 2; }
	$(call BUILD_BRIDGE,$(LIBTORCH),$(PYTHON),$(BRIDGE))

# Everything under tests/ that CMake builds.
test-programs: debian env-base build/build.ninja
	@grep -q 'TORCHFFI_TESTS:BOOL=ON' build/CMakeCache.txt || \
		$(CONFIGURE) -B build -DTORCHFFI_TESTS=ON -DTORCHFFI_WERROR=ON
	@$(CMAKE_BUILD)

test-set-up: julia r python opinfo sanitized-programs

# ---- Tests and linters ----

test-c: test-programs
	$(ACTIVATE) $(call CRITERION,build/tests/c-tests)

test-runtime: test-programs python opinfo
	$(ACTIVATE) pytest -q tests/runtime

lint-c: test-programs env-r
	$(ACTIVATE) scripts/lint-c $$(git ls-files '*.c' '*.h' '*.cpp' '*.hpp' \
		':!tests/compatibility/released')

lint-python: runtime
	$(ACTIVATE) ruff check . && ruff format --check .

docs/ops.md: python
	$(ACTIVATE) python scripts/reference.py > $@
