# AddressSanitizer, UBSan and leak checks over the C suites; ThreadSanitizer over eight threads.
TESTS += test-sanitizers
.PHONY: sanitized-programs test-sanitizers

# libtorch's allocator, so that tensors are checked too. ThreadSanitizer can't see inside libtorch,
# and needs an address space that isn't randomised. LLVM's OpenMP leaks a block of its own if it
# reads the topology from an Intel processor's x2APIC leaves.
SANITIZED := TORCHFFI_ALLOCATOR=libtorch OMP_NUM_THREADS=1 KMP_TOPOLOGY_METHOD=flat \
	ASAN_OPTIONS=allocator_may_return_null=1:abort_on_error=1 \
	TSAN_OPTIONS=halt_on_error=1:abort_on_error=1:ignore_noninstrumented_modules=1 setarch -R

# Each test looks for leaks itself when it ends. GCC 12's own look at exit, and its guess at where
# a library's thread-locals lie, crash in a process that has other threads running.
LEAKS := LSAN_OPTIONS=leak_check_at_exit=0:intercept_tls_get_addr=0

sanitized-programs: test-programs
	@$(CMAKE_BUILD) --target address-tests thread-tests

test-sanitizers: sanitized-programs
	$(ACTIVATE) $(call CRITERION,$(LEAKS) $(SANITIZED) build/tests/sanitizers/address-tests)
	$(ACTIVATE) $(SANITIZED) build/tests/sanitizers/thread-tests
