# The Python binding: built into build/python, and tested there.
BUILDS += python
.PHONY: python

PYTHON_BINDING := bindings-samples/python
PYTHON_SOURCES := $(wildcard abi/*.h $(addprefix $(PYTHON_BINDING)/,\
	setup.py pyproject.toml extension/* src/torchffi/*.py* src/torchffi/nn/*.py))

python: runtime build/python/.built

build/python/.built: $(PYTHON_SOURCES) | runtime
	$(ACTIVATE) cd $(PYTHON_BINDING) && python setup.py --quiet \
		egg_info --egg-base $(CURDIR)/build \
		build --build-lib $(CURDIR)/build/python --build-temp $(CURDIR)/build/python-objects
	touch $@
