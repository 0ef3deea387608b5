# `make bench ROWS="small large"` times only some rows: see run.py.
.PHONY: bench

bench: test-programs build
	@$(CMAKE) --build build --target bench-direct
	$(ACTIVATE) python tests/bench/run.py $(ROWS)
