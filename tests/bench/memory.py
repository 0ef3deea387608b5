"""Prints the bytes by which some work raises the peak memory. Usage: WORK FOLDER MODULE"""

import importlib
import random
import sys
from pathlib import Path

work, folder, module = sys.argv[1:]
torch = importlib.import_module(module)


def status(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


torch.ones(1)
before = status("VmRSS")
if work == "large":
    a = torch.rand(4096, 4096)
    for _ in range(20):
        torch.relu(a * a + a)
elif work == "resnet":
    model, images = torch.jit.load(f"{folder}/resnet18.pt"), torch.rand(16, 3, 224, 224)
    with torch.no_grad():
        for _ in range(5):
            model(images)
else:  # eight live tensors of 4 KB to 100 MB, replaced at random
    random.seed(0)
    live = [None] * 8
    for _ in range(500):
        live[random.randrange(8)] = torch.ones(int(1000 * 25000 ** random.random()))
print(status("VmHWM") - before)
