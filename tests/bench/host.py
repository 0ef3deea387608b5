"""Times one row of the benchmark from Python: `host.py ROW FOLDER torchffi|torch|aten`.

Prints a line for each item, with its name and the nanoseconds that one repetition takes.
"""

import contextlib
import importlib
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

BATCHES = 5
BATCH_SECONDS = 0.02

# Each item as a user of torch or torchffi writes it, and as a user of torch.ops.aten does.
SMALL = {
    "add": ("a + b", "aten.add(a, b)"),
    "mul": ("a * b", "aten.mul(a, b)"),
    "relu": ("T.relu(a)", "aten.relu(a)"),
    "exp": ("T.exp(a)", "aten.exp(a)"),
    "tanh": ("T.tanh(a)", "aten.tanh(a)"),
    "where": ("T.where(mask, a, b)", "aten.where(mask, a, b)"),
    "times_number": ("a * 2.5", "aten.mul(a, 2.5)"),
    "plus_number": ("a + 1.5", "aten.add(a, 1.5)"),
    "greater_number": ("a > 0.5", "aten.gt(a, 0.5)"),
    "add_": ("a.add_(b)", "aten.add_(a, b)"),
    "relu_": ("a.relu_()", "aten.relu_(a)"),
    "view": ("a.view(2, 8)", "aten.view(a, [2, 8])"),
    "transpose": ("a.transpose(0, 1)", "aten.transpose(a, 0, 1)"),
    "unsqueeze": ("a.unsqueeze(0)", "aten.unsqueeze(a, 0)"),
    "select": ("a[1]", "aten.select(a, 0, 1)"),
    "slice": ("a[1:3]", "aten.slice(a, 0, 1, 3)"),
    "index_select": ("a.index_select(0, i)", "aten.index_select(a, 0, i)"),
    "sum": ("a.sum()", "aten.sum(a)"),
    "sum_dim": ("a.sum(1)", "aten.sum(a, [1])"),
    "softmax": ("a.softmax(1)", "aten.softmax(a, 1)"),
    "zeros": ("T.zeros(4, 4)", "aten.zeros([4, 4])"),
    "cat": ("T.cat([a, b])", "aten.cat([a, b])"),
    "mm": ("T.mm(a, b)", "aten.mm(a, b)"),
    "add_alpha": ("T.add(a, b, alpha=2)", "aten.add(a, b, alpha=2)"),
    "mean_keepdim": ("T.mean(a, dim=1, keepdim=True)", "aten.mean(a, dim=[1], keepdim=True)"),
    "max_dim": ("T.max(a, 1)", "aten.max(a, 1)"),
}

ADAM_STEP = """
optimizer.zero_grad()
F.cross_entropy(F.linear(T.relu(F.linear(x, w1, b1)), w2, b2), labels).backward()
optimizer.step()
"""

SIDES = {"small": 4, "large": 1000}
MANY = 10_000


class Bench:
    def __init__(self, folder: Path, library: str) -> None:
        self.folder, self.library = folder, library
        self.T: Any = importlib.import_module("torchffi" if library == "torchffi" else "torch")

    def time(self, name: str, code: str, names: dict[str, Any], batches: int = BATCHES) -> None:
        timer = timeit.Timer(code, "import gc; gc.enable()", globals={**names, "T": self.T})
        repetitions = 1
        timer.timeit(1)
        while timer.timeit(repetitions) < BATCH_SECONDS:
            repetitions *= 2
        best = min(timer.repeat(batches, repetitions)) / repetitions
        print(f"{name}\t{best * 1e9:.1f}", flush=True)

    def small(self) -> None:
        T = self.T
        for name, spellings in SMALL.items():
            a, b, i = T.rand(4, 4), T.rand(4, 4), T.tensor([2, 0])
            names = {"a": a, "b": b, "i": i, "mask": a > 0.5, "aten": T.ops.aten}
            self.time(name, spellings[self.library == "aten"], names)

    def large(self) -> None:
        self.time("large", "T.relu(a * a + a)", {"a": self.T.randn(16 * 2**20)})

    def adam(self) -> None:
        T = self.T
        for name, hidden, batch in (("adam_small", 32, 16), ("adam_large", 128, 64)):
            shapes = {"w1": (hidden, 784), "b1": (hidden,), "w2": (10, hidden), "b2": (10,)}
            names = {key: (T.randn(shape) * 0.05).requires_grad_() for key, shape in shapes.items()}
            names["optimizer"] = T.optim.Adam(list(names.values()))
            names |= {"x": T.randn(batch, 784), "labels": T.randint(10, (batch,))}
            self.time(name, ADAM_STEP, {**names, "F": T.nn.functional})

    def resnet(self) -> None:
        model = self.T.jit.load(self.folder / "resnet18.pt").eval()
        with self.T.no_grad():
            self.time("resnet", "model(x)", {"model": model, "x": self.T.randn(16, 3, 224, 224)}, 3)

    def array(self) -> None:
        import numpy

        array = numpy.random.default_rng(0).random(12_500_000)
        names = {"array": array, "tensor": self.T.tensor(array)}
        self.time("array_in", "T.tensor(array)", names)
        self.time("array_out", "tensor.numpy().copy()", names)
        self.time("plain_copy", "array.copy()", names)

    def load(self) -> None:
        load_file = self.T.load
        if self.library != "torchffi":
            load_file = importlib.import_module("safetensors.torch").load_file
        names = {"folder": self.folder, "load_file": load_file}
        self.time("load_safetensors", "load_file(folder / 'weights.safetensors')", names)
        self.time("load_pt", "T.load(folder / 'weights.pt')", names)
        self.time("read_file", "(folder / 'weights.safetensors').read_bytes()", names)

    def vision(self) -> None:
        T = self.T
        if self.library == "torchffi":
            T.load_plugin("torchvision")
        else:
            importlib.import_module("torchvision")
        corners = T.rand(8, 2)
        names = {"boxes": T.cat([corners, corners + 0.5], 1), "scores": T.rand(8)}
        self.time("nms", "T.ops.torchvision.nms(boxes, scores, 0.5)", names)
        names = {"image": T.rand(1, 1, 8, 8), "box": T.tensor([[0.0, 1, 1, 5, 5]])}
        code = "T.ops.torchvision.roi_align(image, box, 1.0, 2, 2, 2, False)"
        self.time("roi_align", code, names)

    def features(self) -> None:
        T = self.T
        for size, side in SIDES.items():
            a = T.rand(side, side)
            names = {"a": a, "mask": a > 0.5, "i": T.arange(1, side, 2)}
            names |= {"target": a.clone(), "order": T.randperm(side)}
            self.time(f"tolist_{size}", "a.tolist()", names)
            self.time(f"print_{size}", "repr(a)", names)
            self.time(f"index_{size}", "a[1:3, 2]", names)
            self.time(f"mask_{size}", "a[mask]", names)
            self.time(f"assign_{size}", "target[order] = a", names)
            with T.index_base(1) if self.library == "torchffi" else contextlib.nullcontext():
                base = int(self.library == "torchffi")
                self.time(f"index_select_{size}", f"a.index_select({base}, i)", names)
                self.time(f"max_dim_{size}", f"a.max({base + 1})", names)
        leaf = T.rand(4, 4, requires_grad=True)
        leaf.register_hook(lambda gradient: gradient * 2)
        self.time("hook", "leaf.sum().backward()", {"leaf": leaf})
        self.many_tensors()

    def many_tensors(self) -> None:
        parts = [self.T.rand(4) for _ in range(MANY)]
        self.time("cat", "T.cat(parts)", {"parts": parts})
        self.time("unbind", "whole.unbind()", {"whole": self.T.stack(parts)})
        weights = {f"layer{i}": part for i, part in enumerate(parts)}
        with tempfile.TemporaryDirectory() as folder:
            names = {"weights": weights, "path": Path(folder) / "many.pt"}
            self.time("save", "T.save(weights, path)", names, 2)
            self.time("load", "T.load(path)", names, 2)


if __name__ == "__main__":
    row, folder, library = sys.argv[1:]
    getattr(Bench(Path(folder), library), row)()
