# The Python binding: built into build/python, and tested there.
BUILDS += python
TESTS += test-python
LINTS += lint-python-types
.PHONY: python test-python lint-python-types

PYTHON_BINDING := bindings-samples/python
PYTHON_SOURCES := $(wildcard abi/*.h $(addprefix $(PYTHON_BINDING)/,\
	setup.py pyproject.toml extension/* src/torchffi/*.py* src/torchffi/nn/*.py))

python: runtime build/python/.built

build/python/.built: $(PYTHON_SOURCES) | runtime
	$(ACTIVATE) cd $(PYTHON_BINDING) && python setup.py --quiet \
		egg_info --egg-base $(CURDIR)/build \
		build --build-lib $(CURDIR)/build/python --build-temp $(CURDIR)/build/python-objects
	$(ACTIVATE) python -m compileall -q -f build/python/torchffi
	touch $@

test-python: python
	$(ACTIVATE) python -m pytest -q $(PYTHON_BINDING)/tests

lint-python-types: runtime
	$(ACTIVATE) MYPYPATH=$(PYTHON_BINDING)/src mypy --strict --cache-dir build/mypy \
		$(PYTHON_BINDING)/src/torchffi $(PYTHON_BINDING)/examples tests/bench/host.py scripts/reference.py
