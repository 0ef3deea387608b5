"""What passes and fails the sweep, on ops that crash or stall in libtorch on every machine."""

import re
import subprocess
from pathlib import Path

import pytest

SWEEP = Path(__file__).resolve().parents[2] / "build/tests/sweep/sweep"


@pytest.fixture
def sweep(tmp_path):
    def sweep(pattern, baseline=""):
        (tmp_path / "baseline.txt").write_text(baseline)
        command = SWEEP, "baseline.txt", pattern
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return sweep


@pytest.mark.parametrize("baseline", ["", "aten::_stac\naten::_stack_\n# aten::_stack\n"])
def test_a_crash_that_is_not_in_the_baseline_fails_and_names_the_call(sweep, baseline):
    done = sweep("aten::_stack*", baseline)
    assert done.returncode == 1
    assert re.search(r"^new crash\t.*\taten::_stack\.default\(\[\], 0\)$", done.stderr, re.M)


def test_one_line_of_the_baseline_covers_every_overload(sweep):
    done = sweep("aten::_stack*", "aten::add\naten::_stack\n")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^known crash\t.*\.(\w+)\(", done.stdout, re.M) == ["default", "out"]


def test_a_stall_is_listed_and_is_no_crash(sweep):
    done = sweep("aten::special_laguerre_polynomial_l*")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("stall\t")


@pytest.mark.parametrize("pattern", ["torch::*", "functional::*_loss"])
def test_most_of_pytorchs_python_functions_are_reached_past_their_checks(sweep, pattern):
    done = sweep(pattern)
    swept, accepted = re.search(r"(\d+) overloads, of which (\d+)", done.stderr).groups()
    assert int(accepted) > int(swept) / 2
