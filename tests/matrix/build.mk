# The same libtorchffi.so, plugins and C tests on other libtorches, each through its own bridge.
MORE_TESTS += on-libtorch-2.4.1
MATRIX := 2.4.1 2.8.0 2.10.0 2.14.1
WHEELS := 2.5.1 2.13.0
.PHONY: matrix wheels

matrix: test-c $(MATRIX:%=on-libtorch-%)
wheels: $(WHEELS:%=on-wheel-%)

# Takes the arguments of BUILD_BRIDGE.
define TEST_ON
	$(BUILD_BRIDGE)
	$(ACTIVATE) export TORCHFFI_BRIDGE='$(CURDIR)/$(3)/bridge.so' && \
		torchffi doctor | grep -x 'libtorch_version *$*' && \
		$(call CRITERION,build/tests/c-tests)
endef

on-libtorch-%: test-programs
	@scripts/environment libtorch-$*
	$(call TEST_ON,$(CURDIR)/.env/libtorch-$*,$(CURDIR)/.env/libtorch-$*/bin/python,build/bridges/$*)

# PyPI's wheels are CUDA builds of several GB, and those before 2.6 use libstdc++'s old ABI.
.PRECIOUS: .env/wheel-%/made
.env/wheel-%/made: | env-base
	'$(BASE)/bin/python' -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement environments/wheel-$*.txt
	touch $@

on-wheel-%: test-programs .env/wheel-%/made
	$(call TEST_ON,,$(CURDIR)/.env/wheel-$*/bin/python,build/bridges/wheel-$*)
