"""Times each row beside its peer, and prints the details and the table of docs/performance.md.

Usage: run.py [ROW...]. Every program is a process of its own, so the peers keep libtorch's stock
allocator. A row's programs take turns for several rounds, and each figure is the best of them.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean

from report import HOSTS, TITLES, Comparison, table

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build"
FOLDER = BUILD / "bench"
ROUNDS = int(os.environ.get("ROUNDS", 3))

# How each program starts, and the words that follow the row and the folder.
C_HOST = [str(BUILD / "tests/bench/bench-host")]
PYTHON_HOST = ["python", str(HERE / "host.py")]
PROGRAMS = {
    "C": (C_HOST, []),
    "kept": (C_HOST, ["kept"]),
    "boxed": (C_HOST, ["boxed"]),
    "C++": ([str(BUILD / "tests/bench/bench-direct")], []),
    "Python": (PYTHON_HOST, ["torchffi"]),
    "torch": (PYTHON_HOST, ["torch"]),
    "aten": (PYTHON_HOST, ["aten"]),
    "R": (["Rscript", str(HERE / "host.R")], []),
    "Julia": (["julia", str(HERE / "host.jl")], []),
}
NUMBER_OPS = ["times_number", "plus_number", "greater_number"]

Figures = dict[str, dict[str, float]]


def output_of(command: list[str], threads: int) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return subprocess.check_output(command, env=environment, text=True)


def measure(row: str, programs: list[str], threads: int) -> Figures:
    best: Figures = {program: {} for program in programs}
    for _ in range(ROUNDS):
        for program in programs:
            start, words = PROGRAMS[program]
            for line in output_of([*start, row, str(FOLDER), *words], threads).splitlines():
                name, figure = line.split("\t")
                best[program][name] = min(float(figure), best[program].get(name, float("inf")))
    return best


def small() -> Iterator[Comparison]:
    programs = ["C++", "boxed", "kept", *HOSTS, "torch", "aten"]
    times = measure("small", programs, threads=1)
    rows = [[op, *(f"{times[each][op]:.0f}" for each in programs)] for op in times["C"]]
    titles = ["direct C++", "C, boxed", "C, kept op", "C, by name", *HOSTS[1:]]
    print(table(["ns a call", *titles, "`torch.*`", "`torch.ops.aten.*`"], rows), end="\n\n")

    def compare(work: str, peer: str, program: str, hosts: list[str], ops: list[str]) -> Comparison:
        mean = {each: geometric_mean(times[each][op] for op in ops) for each in programs}
        return Comparison(work, peer, {host: mean[host] for host in hosts}, mean[program])

    ops = [*times["C"]]
    others = [op for op in ops if op not in NUMBER_OPS]
    yield compare(f"{len(ops)} small ops", "`torch.*`", "torch", HOSTS, ops)
    yield compare("The same", "direct C++", "C++", ["C"], ops)
    yield compare(f"The {len(others)} that take no number", "direct C++", "C++", ["C"], others)


def beside_torch(row: str, items: dict[str, str], threads: int = 2) -> Iterator[Comparison]:
    times = measure(row, [*HOSTS, "torch"], threads)
    for item, title in items.items():
        ours = {host: times[host][item] for host in HOSTS}
        yield Comparison(title, "PyTorch", ours, times["torch"][item])


def beside_host(row: str, items: dict[str, str], plain: str, peer: str) -> Iterator[Comparison]:
    times = measure(row, HOSTS, threads=2)
    for item, title in items.items():
        ours, theirs = ({host: times[host][key] for host in HOSTS} for key in (item, plain))
        yield Comparison(title, peer, ours, theirs)


def within_c(row: str, work: str, peer: str, ours: str, theirs: str) -> list[Comparison]:
    times = measure(row, ["C"], threads=1)["C"]
    return [Comparison(work, peer, {"C": times[ours]}, times[theirs])]


def time_to_first_line(command: list[str]) -> float:
    began = time.perf_counter_ns()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(f"{command} printed nothing")
        return time.perf_counter_ns() - began


def start() -> Iterator[Comparison]:
    script = "import {0}; print(({0}.ones(1) + 1).item(), flush=True)"
    commands = {
        "C": [*C_HOST, "start", "."],
        "Python": ["python", "-c", script.format("torchffi")],
        "torch": ["python", "-c", script.format("torch")],
    }
    best = dict.fromkeys(commands, float("inf"))
    for name in [*commands] * 2 * ROUNDS:
        best[name] = min(best[name], time_to_first_line(commands[name]))
    theirs = best.pop("torch")
    yield Comparison("Start to first result", "`import torch`", best, theirs)


def memory() -> Iterator[Comparison]:
    for work in "large", "resnet", "changing":
        ours, theirs = (
            float(output_of(["python", str(HERE / "memory.py"), work, str(FOLDER), module], 2))
            for module in ("torchffi", "torch")
        )
        yield Comparison(f"Peak memory, {work}", "PyTorch", {"Python": ours}, theirs, is_time=False)


def features() -> list[Comparison]:
    """Prints a table of its own, of times."""
    times = measure("features", [*HOSTS[1:], "torch"], threads=1)
    rows = [
        [title, *(f"{figures[item] / 1000:,.1f}" for figures in times.values())]
        for item, title in FEATURES.items()
    ]
    print(table(["µs", *HOSTS[1:], "PyTorch"], rows), end="\n\n")
    return []


FEATURES = {
    f"{item}_{size}": f"{title}, {shape}"
    for item, title in {
        "tolist": "To a list (Python) or an array",
        "print": "Print",
        "index": "Index by a range and a number",
        "mask": "Index by a mask",
        "assign": "Assign to shuffled rows",
        "index_select": "`index_select` from 1",
        "max_dim": "`max(dim)` from 1",
    }.items()
    for size, shape in {"small": "4×4", "large": "1000×1000"}.items()
} | {
    "hook": "`backward` through a hook",
    "cat": "`cat` of 10,000 tensors",
    "unbind": "`unbind` into 10,000 tensors",
    "save": "Save 10,000 tensors as .pt",
    "load": "Load them",
}
ADAM = {"adam_small": "Adam step, 784-32-10", "adam_large": "Adam step, 784-128-10"}
ARRAYS = {"array_in": "100 MB in", "array_out": "100 MB out"}
FILES = {"load_safetensors": "Load 1 GB of safetensors", "load_pt": "Load 1 GB of .pt"}
VISION = {"nms": "`nms` on 8 boxes", "roi_align": "`roi_align` on one box"}
ROWS: dict[str, Callable[[], Iterable[Comparison]]] = {
    "small": small,
    "large": lambda: beside_torch("large", {"large": "`relu(a*a+a)` on 64 MB"}),
    "adam": lambda: beside_torch("adam", ADAM),
    "resnet": lambda: beside_torch("resnet", {"resnet": "ResNet-18, batch 16"}),
    "start": start,
    "array": lambda: beside_host("array", ARRAYS, "plain_copy", "a plain copy"),
    "load": lambda: beside_host("load", FILES, "read_file", "reading the file"),
    "vision": lambda: beside_torch("vision", VISION, threads=1),
    "out": lambda: within_c("out", "A small `add` with `out=`", "without it", "add_out", "add"),
    "threads": lambda: within_c(
        "threads", "Small ops on two threads", "one thread", "two_threads", "one_thread"
    ),
    "memory": memory,
    "features": features,
}


def main(names: list[str]) -> None:
    if not (FOLDER / "weights.pt").exists() and {"resnet", "load", "memory"} & set(names):
        subprocess.check_call(["python", str(HERE / "files.py"), str(FOLDER)])
    comparisons = [comparison for name in names for comparison in ROWS[name]()]
    if comparisons:
        print(table(TITLES, [comparison.cells() for comparison in comparisons]))


if __name__ == "__main__":
    main(sys.argv[1:] or [*ROWS])
