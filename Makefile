# The front door: each target does its own set-up, and repeats none of it. CMake does the building.
#
#   make demo    build the runtime, and run a short C program on it
#   make build   build the runtime and every binding; then `. build/activate`
#   make test    run all tests
#   make lint    run all linters
#   make bench   time torchffi beside libtorch and PyTorch
#   make matrix  run the C tests on five versions of libtorch
#   make wheels  the same on two of PyPI's wheels
#   make models  check the samples on real pretrained models, which it downloads
#   make bridge LIBTORCH=PATH BRIDGE=FOLDER    build a bridge for another libtorch

SHELL := /bin/bash
.SHELLFLAGS := -e -o pipefail -c
.NOTPARALLEL:
.DEFAULT_GOAL := build

BASE := $(CURDIR)/.env/base
ACTIVATE := . build/activate &&
CMAKE := PATH='$(BASE)/bin':"$$PATH" CCACHE_BASEDIR='$(CURDIR)' CCACHE_NOHASHDIR=1 '$(BASE)/bin/cmake'
CACHE := $(shell command -v ccache)
CONFIGURE := $(CMAKE) -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER_LAUNCHER=$(CACHE) \
	-DCMAKE_CXX_COMPILER_LAUNCHER=$(CACHE)

# Criterion only warns of a crash after a test's body, which is where leaks are found.
CRITERION = $(1) 2>&1 | awk '{ print } /crashed during|exited during/ { late = 1 } END { exit late }'

# Each fragment adds its own phony targets to these lists.
BUILDS :=
TESTS := test-c test-runtime-python
LINTS := lint-c lint-python
MODELS :=
include $(sort $(wildcard bindings-samples/*/build.mk plugins/*/build.mk tests/*/build.mk))

.PHONY: demo build test lint models runtime test-programs debian env-base env-r env-julia clean
.PHONY: opinfo docs/ops.md bridge test-c test-runtime-python lint-c lint-python

demo: runtime
	@build/samples/demo

build: runtime $(BUILDS)
test: test-programs $(TESTS)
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
	@$(CMAKE) --build build

# PYTHON, if given, is one that has this libtorch's torch package: LIBTORCH may then be left out.
bridge: runtime
	@test -n '$(BRIDGE)' -a -n '$(LIBTORCH)$(PYTHON)' || \
		{ echo 'usage: make bridge BRIDGE=FOLDER [LIBTORCH=PATH] [PYTHON=PROGRAM]' >&2; exit 2; }
	@mkdir -p '$(BRIDGE)'
	@$(CONFIGURE) -S runtime/bridge -B '$(BRIDGE)/work' -DBRIDGE_FOLDER="$$(realpath '$(BRIDGE)')" \
		-DLIBTORCH='$(LIBTORCH)' -DPython3_EXECUTABLE='$(PYTHON)'
	@$(CMAKE) --build '$(BRIDGE)/work'
	@cd '$(BRIDGE)' && test -e Declarations.yaml || { TORCHFFI_BRIDGE=bridge.so \
		'$(CURDIR)/build/bin/torchffi' declarations > written && mv written Declarations.yaml; }

# Everything under tests/ that CMake builds.
test-programs: debian env-base build/build.ninja
	@grep -q 'TORCHFFI_TESTS:BOOL=ON' build/CMakeCache.txt || \
		$(CONFIGURE) -B build -DTORCHFFI_TESTS=ON -DTORCHFFI_WERROR=ON
	@$(CMAKE) --build build

# ---- Tests and linters ----

test-c: test-programs
	$(ACTIVATE) $(call CRITERION,build/tests/c-tests)

test-runtime-python: test-programs python opinfo
	$(ACTIVATE) pytest -q tests/python

lint-c: test-programs env-r
	$(ACTIVATE) scripts/lint-c $$(git ls-files '*.c' '*.h' '*.cpp' '*.hpp')

lint-python: runtime
	$(ACTIVATE) ruff check . && ruff format --check .

docs/ops.md: python
	$(ACTIVATE) python scripts/reference.py > $@
