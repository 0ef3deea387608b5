"""Runs the Fashion-MNIST samples. As a program, trains each in full and prints a table."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "bindings-samples"
COMMANDS: dict[str, list[str | Path]] = {
    "C": [ROOT / "build/samples/fashion_mnist"],
    "Python": ["python", SAMPLES / "python/examples/fashion_mnist.py"],
    "R": ["Rscript", SAMPLES / "r/inst/examples/fashion_mnist.R"],
    "Julia": ["julia", SAMPLES / "julia/examples/fashion_mnist.jl"],
}
WANTED_ACCURACY = 0.88


@dataclass
class Run:
    accuracy: float
    seconds: float
    peak_megabytes: float


def run(host: str, checkpoint: Path, *options: str | Path, ranks: int = 1) -> Run:
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, *COMMANDS[host], "--checkpoint", checkpoint, *options]
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    accuracy = float(output.splitlines()[-1].removeprefix("test accuracy "))
    return Run(accuracy, time.monotonic() - start, usage.ru_maxrss / 1024)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        runs = {host: run(host, Path(folder, f"{host}.pt")) for host in sys.argv[1:] or COMMANDS}
    print("| Host | Test accuracy | Seconds | Peak memory, MB |\n|---|---|---|---|")
    for host, one in runs.items():
        print(f"| {host} | {one.accuracy:.2%} | {one.seconds:.0f} | {one.peak_megabytes:.0f} |")
    return any(one.accuracy < WANTED_ACCURACY for one in runs.values())


if __name__ == "__main__":
    sys.exit(main())
