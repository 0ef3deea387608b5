"""Runs a function in a fresh interpreter, since a loaded library stays for good."""

import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARIES = ROOT / "build" / "tests" / "plugins"


def isolated(function, *args, **environment):
    """The function sees `pytest` and its arguments, paths as text. It must pass in silence."""
    source = textwrap.dedent(inspect.getsource(function))
    values = [str(arg) if isinstance(arg, Path) else arg for arg in args]
    finished = subprocess.run(
        [sys.executable, "-W", "error", "-"],
        input=f"import pytest\n{source}\n{function.__name__}(*{values!r})",
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert finished.returncode == 0 and not finished.stderr, finished.stderr or finished.returncode
