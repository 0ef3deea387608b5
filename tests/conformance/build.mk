# PyTorch's OpInfo samples: a seeded share in `make test`, and all of them in `make conformance`.
TESTS += test-conformance
.PHONY: test-conformance conformance

CONFORMANCE = $(ACTIVATE) TORCH_CPP_LOG_LEVEL=ERROR python tests/conformance/opinfo.py

test-conformance: python opinfo
	$(ACTIVATE) pytest -q tests/conformance
	$(CONFORMANCE) --share 3

conformance: python opinfo
	$(CONFORMANCE)
