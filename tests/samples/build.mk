# The Fashion-MNIST samples of all four hosts: a short form as a test, and `make train` in full.
TESTS += test-samples
.PHONY: test-samples train

test-samples: runtime debian python r julia
	$(ACTIVATE) pytest -q tests/samples

train: runtime debian python r julia
	$(ACTIVATE) python tests/samples/fashion_mnist_runs.py
