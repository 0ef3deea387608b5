TESTS += test-packages
.PHONY: test-packages

test-packages: runtime env-r env-julia
	@scripts/debian r-base-core r-base-dev python3-dev python3-venv
	$(ACTIVATE) pytest -q tests/packages
