# tests/runtime/test_torchvision.py also runs Mask R-CNN from R and Julia.
test-runtime: r julia

# The classify sample, on the real weights and real photos.
MODELS += model-classify
.PHONY: model-classify

# The hub's client, and scikit-image for the public-domain photos that it ships.
build/models/classify-tools: | runtime
	$(ACTIVATE) pip install --quiet --target $@.part huggingface_hub==2.9.0
	$(ACTIVATE) pip install --quiet --target $@.part --no-deps scikit-image==0.25.2
	mv $@.part $@

model-classify: runtime build/models/classify-tools
	$(ACTIVATE) PYTHONPATH=build/models/classify-tools pytest -q tests/plugins/check_classify.py
