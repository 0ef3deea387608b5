# The Julia binding: precompiled against this build's runtime, tested, and linted.

JULIA := julia --startup-file=no
JULIA_PACKAGE := bindings-samples/julia
# transformers is only the oracle of the GPT-2 sample, so it stays out of the shared environment.
TRANSFORMERS := build/transformers

BUILDS += julia
TESTS += test-julia
MORE_TESTS += test-julia-sweep
LINTS += lint-julia
MODELS += models-julia
.PHONY: julia test-julia test-julia-sweep lint-julia models-julia

julia: runtime env-julia
	$(ACTIVATE) $(JULIA) -e 'using TorchFFI, Statistics'

test-julia: julia
	$(ACTIVATE) $(JULIA) --threads=4 $(JULIA_PACKAGE)/test/runtests.jl

test-julia-sweep: julia
	$(ACTIVATE) $(JULIA) --compile=min $(JULIA_PACKAGE)/test/runtests.jl sweep

lint-julia: julia
	$(ACTIVATE) $(JULIA) $(JULIA_PACKAGE)/test/lint.jl $(JULIA_PACKAGE) tests

models-julia: julia $(TRANSFORMERS)/installed
	$(ACTIVATE) $(JULIA) $(JULIA_PACKAGE)/test/gpt2.jl $(TRANSFORMERS)/bin/python

$(TRANSFORMERS)/installed: | runtime
	$(ACTIVATE) python -m venv --system-site-packages $(TRANSFORMERS)
	$(TRANSFORMERS)/bin/python -m pip install --quiet transformers==5.27.1
	touch $@
