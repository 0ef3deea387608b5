# The R package: installed into build/r, checked by R CMD check, which runs its tests, and linted.
# The newest R checks it too.
BUILDS += r
TESTS += test-r
MORE_TESTS += test-r-4.6
LINTS += lint-r
.PHONY: r test-r test-r-4.6 lint-r

R_PACKAGE := bindings-samples/r
R_ARCHIVE := build/r-package/torchffi.tar.gz
# conda-forge's R names its own compiler, which lies beside it.
WITH_R := $(ACTIVATE) PATH="$$PATH":'$(CURDIR)/.env/r/bin' &&

r: runtime env-r build/r/torchffi/DESCRIPTION

# Installing from an archive keeps object files out of the source tree.
$(R_ARCHIVE): $(shell find $(R_PACKAGE) -type f) | env-r
	rm -rf $(@D) && mkdir -p $(@D)
	$(WITH_R) cd $(@D) && R CMD build ../../$(R_PACKAGE) && mv torchffi_*.tar.gz $(@F)

build/r/torchffi/DESCRIPTION: $(R_ARCHIVE) abi/torchffi.h | runtime
	mkdir -p build/r
	$(WITH_R) R CMD INSTALL --library=build/r $<

# Checks the archive with the R of .env/$(1). An empty list of repositories keeps that off the network.
define R_CHECK
	mkdir -p build/r-package/$(1)
	echo 'options(repos = character())' > build/r-package/profile.R
	$(ACTIVATE) export PATH="$$PATH":'$(CURDIR)/.env/$(1)/bin' TORCHFFI_REPOSITORY="$$PWD" && \
		cd build/r-package/$(1) && R_LIBS= R_PROFILE_USER="$$PWD/../profile.R" \
		_R_CHECK_TESTS_NLINES_=0 $(2) '$(CURDIR)/.env/$(1)/bin/R' CMD check --no-manual ../torchffi.tar.gz
	grep '^\[ FAIL' build/r-package/$(1)/torchffi.Rcheck/tests/testthat.Rout | tail -n 1
	grep -x 'Status: OK' build/r-package/$(1)/torchffi.Rcheck/00check.log
endef

test-r: r
	$(call R_CHECK,r)

# conda-forge has no packages for this R, so the tests run on a stand-in for testthat.
test-r-4.6: runtime $(R_ARCHIVE)
	@scripts/environment r-4.6
	$(call R_CHECK,r-4.6,_R_CHECK_FORCE_SUGGESTS_=false)

lint-r: r
	$(ACTIVATE) Rscript -e 'options(lintr.linter_file = normalizePath("$(R_PACKAGE)/.lintr"))' \
		-e 'lints <- c(lintr::lint_package("$(R_PACKAGE)"), lintr::lint_dir("tests"))' \
		-e 'for (lint in lints) print(lint); quit(status = length(lints) > 0)'
