# The ResNet-18 sample and its exports, on the real weights.
MODELS += model-resnet18
.PHONY: model-resnet18

model-resnet18: python build/models/classify-tools
	$(ACTIVATE) PYTHONPATH="$$PYTHONPATH:build/models/classify-tools:$(PYTHON_BINDING)/examples" \
		pytest -q tests/models/check_resnet18.py
