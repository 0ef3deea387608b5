"""Saves a small TorchScript module to the path given."""

import sys

import torch


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([2.0, 3.0]))

    def forward(self, x, shift: float = 0.0):
        return x * self.weight + shift


torch.jit.script(Scale()).save(sys.argv[1])
