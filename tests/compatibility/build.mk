# Programs and a plugin that were written for the released headers, on today's runtime.
TESTS += test-compatibility
.PHONY: test-compatibility

COMPATIBILITY := build/tests/compatibility

test-compatibility: test-programs
	$(COMPATIBILITY)/released-demo | tee $(COMPATIBILITY)/demo.txt
	grep -qE 'least squares: tensor\(\[2\.0*, 1\.0*\]\)' $(COMPATIBILITY)/demo.txt
	grep -qF 'nms: tensor([1, 2])' $(COMPATIBILITY)/demo.txt
	$(COMPATIBILITY)/released-host $(COMPATIBILITY)/released-softplus.so
