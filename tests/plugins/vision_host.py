"""Replays calls of torchvision's ops in a process that never imports torch.

Usage: vision_host.py CASES.pt ANSWERS.pt
"""

import sys

import torchffi


def replay(case):
    with torchffi.autocast("cpu", enabled=case["autocast"]):
        results = torchffi.call_op("torchvision::" + case["op"], *case["args"])
    results = list(results) if isinstance(results, tuple) else [results]
    inputs = [arg for arg in case["args"] if getattr(arg, "requires_grad", False)]
    if results[0].requires_grad:
        results[0].backward(case["gradient"])
    return [result.detach() for result in results] + [tensor.grad for tensor in inputs]


torchffi.load_plugin("torchvision")
torchffi.save(
    {name: replay(case) for name, case in torchffi.load(sys.argv[1]).items()}, sys.argv[2]
)
assert "torch" not in sys.modules
