# libFuzzer over every parser of ours, and over argument matching.
#
#   make test-fuzz                 5,000 inputs for each target, from the seeds
#   make fuzz FUZZ_SECONDS=600     that long for each target, on a corpus that is kept
#   make fuzz FUZZ_TARGETS=pickle  only these targets
#
# A finding is saved in build/tests/fuzz, and `build/tests/fuzz/fuzz-TARGET FILE` repeats it.
MORE_TESTS += test-fuzz
.PHONY: fuzz test-fuzz fuzzers

FUZZ := build/tests/fuzz
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))

# Runs each target with these options. Leaks are looked for once, at exit. The sanitizer's guess at
# where a library's thread-locals lie can crash it then, so it makes none.
RUN_FUZZERS = $(ACTIVATE) for target in $(FUZZ_TARGETS); do \
	mkdir -p $(FUZZ)/corpus/$$target; \
	LSAN_OPTIONS=intercept_tls_get_addr=0 $(SANITIZED) $(FUZZ)/fuzz-$$target \
		-timeout=60 -rss_limit_mb=4096 -detect_leaks=0 \
		-max_len=8192 -artifact_prefix=$(FUZZ)/$$target- $(1) $(FUZZ)/seeds/$$target \
		2> $(FUZZ)/$$target.log || { tail -n 60 $(FUZZ)/$$target.log; exit 1; }; \
	echo "$$target: $$(grep DONE $(FUZZ)/$$target.log)"; done

fuzzers: test-programs $(FUZZ)/.seeded
	@$(CMAKE_BUILD) --target fuzzers

$(FUZZ)/.seeded: tests/fuzz/seeds.py | test-programs
	$(ACTIVATE) python $< build/lib/torchffi/Declarations.yaml $(FUZZ)/seeds
	touch $@

test-fuzz: fuzzers
	@rm -rf $(FUZZ)/scratch && mkdir $(FUZZ)/scratch
	@$(call RUN_FUZZERS,-seed=1 -runs=5000 $$(mktemp -d -p $(FUZZ)/scratch))

fuzz: fuzzers
	@$(call RUN_FUZZERS,-max_total_time=$(FUZZ_SECONDS) $(FUZZ)/corpus/$$target)
