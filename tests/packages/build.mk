MORE_TESTS += test-packages
.PHONY: debian-hosts test-packages

debian-hosts:
	@scripts/debian r-base-core r-base-dev python3-dev python3-venv

# They may bring a newer compiler, which must not arrive in the middle of a build.
ifneq ($(filter test-all,$(MAKECMDGOALS)),)
build/build.ninja: | debian-hosts
endif

test-packages: runtime env-r env-julia debian-hosts
	$(ACTIVATE) pytest -q tests/packages
