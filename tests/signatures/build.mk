TESTS += test-signatures
.PHONY: test-signatures

test-signatures: test-programs
	$(ACTIVATE) build/tests/signatures/signatures --verbose
