TESTS += test-sweep
.PHONY: test-sweep

# Ops that write files do so in a folder of their own.
test-sweep: test-programs
	rm -rf build/tests/sweep/files && mkdir build/tests/sweep/files
	$(ACTIVATE) cd build/tests/sweep/files && ../sweep '*' torchvision > ../libtorch-faults.txt
