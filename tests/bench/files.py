"""Writes the benchmark's model and its two 1 GB weight files into a folder, with PyTorch."""

import sys
from pathlib import Path

import torch
import torchvision
from safetensors.torch import save_file

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
torch.jit.script(torchvision.models.resnet18().eval()).save(folder / "resnet18.pt")
weights = {f"layer{i}.weight": torch.rand(1000, 2500) for i in range(100)}
save_file(weights, folder / "weights.safetensors")
torch.save(weights, folder / "weights.pt")
