TESTS += test-allocations
.PHONY: test-allocations

test-allocations: test-programs
	$(ACTIVATE) $(call CRITERION,build/tests/allocations/allocation-tests)
