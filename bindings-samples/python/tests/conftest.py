"""Every test must end with no live handle. Some run their code in a process of its own."""

import gc
import subprocess
import sys
import textwrap

import pytest
import torchffi


def pytest_collection_finish():
    gc.freeze()  # torch's modules make each collection slow


@pytest.fixture(autouse=True)
def no_handle_is_left():
    gc.collect()
    before = torchffi.call_op("torchffi::live_handles")
    yield
    gc.collect()
    assert torchffi.call_op("torchffi::live_handles") <= before


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a fresh interpreter, which must exit cleanly. Gives what it printed."""

    def run(code, *args, **options):
        command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            timeout=300,
            check=False,
            **options,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
