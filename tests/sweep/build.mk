MORE_TESTS += test-sweep
.PHONY: test-sweep

# Which calls crash depends on the kernels that libtorch picks for the processor, and on where
# things lie in memory. This holds both the same on every machine.
REPEATABLE := OMP_NUM_THREADS=1 ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 \
	MKL_ENABLE_INSTRUCTIONS=AVX2 FBGEMM_ENABLE_INSTRUCTIONS=AVX2 setarch -R

# Ops that write files do so in a folder of their own.
test-sweep: test-programs
	$(ACTIVATE) pytest -q tests/sweep
	rm -rf build/tests/sweep/files && mkdir build/tests/sweep/files
	$(ACTIVATE) cd build/tests/sweep/files && $(REPEATABLE) \
		../sweep '$(CURDIR)/tests/sweep/baseline.txt' '*' torchvision > ../libtorch-faults.txt
