"""The torchffi command, run as a user runs it."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import torchffi

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/command.md").read_text()
EXAMPLES = re.findall(r"^\$ torchffi (.*)\n((?:[^$`].*\n)*)", MANUAL, re.MULTILINE)


def run(*words, status=0, stdout=subprocess.PIPE, **environment):
    done = subprocess.run(
        ["torchffi", *words],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done


def answer(*words, **options):
    return json.loads(run("--json", *words, **options).stdout)


def tensor(dtype, shape, *data):
    return {"dtype": dtype, "shape": shape, "data": list(data)}


def test_the_manuals_examples_print_what_it_shows():
    assert len(EXAMPLES) == MANUAL.count("$ torchffi") > 0
    for words, shown in EXAMPLES:
        assert run(*shlex.split(words)).stdout == shown


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("item int64(-9223372036854775808)", -(2**63)),
        ("item uint64(18446744073709551615)", str(2**64 - 1)),
        ("item complex128(-1.5e1-2j)", {"complex": [-15, -2]}),
        ("result_type int64[1] 1.0", "float32"),
        ("isnan 'float64[ [nan], [inf], ]'", tensor("bool", [2, 1], True, False)),
        ("sum int8[[1,2]] None True dtype=int8", tensor("int8", [1, 1], 3)),
        ("div int64[7] -2 'rounding_mode=\"floor\"'", tensor("int64", [1], -4)),
        ("torchffi::index int64[[1,2,3]] [...,::2]", tensor("int64", [1, 2], 1, 3)),
        ("unbind float32[[]]", [tensor("float32", [0])]),
        ("to_sparse float32[0,2]", tensor("float32", [2], 0, 2)),
        ("torchffi::generator 1", {"object": "Generator"}),
    ],
)
def test_values_go_in_as_literals_and_come_out_as_json(words, expected):
    assert answer("call", *shlex.split(words)) == expected


@pytest.mark.parametrize(
    ("words", "status", "mention"),
    [
        ("", 2, "no command"),
        ("cal add", 2, "unknown command cal"),
        ("--jsno ops", 2, "--jsno"),
        ("describe", 2, "describe"),
        ("ops --plugin", 2, "--plugin"),
        ("call add [1,2", 1, "argument 1: expected a comma or a closing bracket at character 5"),
        ("call add 1 [1,,2]", 1, "argument 2: expected a value"),
        ("call add [1]]", 1, "expected the end"),
        ("call add '\"1'", 1, "quote"),
        ("call add 18446744073709551616", 1, "64 bits"),
        ("call neg float33[1]", 1, "float33"),
        ("call neg float32[[1],[2,3]]", 1, "length 1"),
        ("call matmull", 1, "matmul"),
        ("call mm float32[1] float32[1]", 1, "matrix"),
        ("ops no_such_op", 1, "no_such_op"),
        ("--plugin no_such_plugin ops", 1, "no_such_plugin"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_on_standard_error(words, status, mention):
    done = run(*shlex.split(words), status=status)
    assert mention in done.stderr
    assert done.stdout == ""


def test_json_keeps_a_key_whole_past_a_nul(tmp_path):
    value = {"a": 1, "a\0b": 2}
    torchffi.save(value, tmp_path / "keys.pt")
    assert answer("call", "io::load", str(tmp_path / "keys.pt")) == value


def test_help_and_version_need_no_libtorch():
    assert "declarations" in run("--help", TORCHFFI_LIBTORCH="/missing").stdout
    assert re.match(r"torchffi \d+\.\d+", run("--version", TORCHFFI_LIBTORCH="/missing").stdout)


def test_a_warning_is_shown_and_a_full_disk_is_a_failure():
    assert "warning: " in run("call", "std", "float32[1]").stderr
    with open("/dev/full", "w") as full:
        assert "cannot write" in run("ops", status=1, stdout=full).stderr


def test_a_plugin_is_loaded_first():
    words = (
        "--plugin torchvision call torchvision::nms float32[[0,0,2,2],[0,0,2,2]] float32[1,2] .5"
    )
    assert answer(*words.split())["data"] == [1]


def test_describe_shows_parameters_and_results():
    text = run("describe", "sort.values").stdout
    for line in ["dim: int, default -1", "values: Tensor, keyword only, changed", "-> indices"]:
        assert line in text
    (overload,) = answer("describe", "add.Tensor")
    assert [each["name"] for each in overload["parameters"]] == ["self", "other", "alpha"]


def test_declarations_stand_in_for_torchgens_and_doctor_finds_a_changed_schema(tmp_path):
    def declared(**environment):
        ops = answer("ops", "aten::*", **environment)
        return {op["name"] for op in ops if op["path"] == "libffi"}

    path = tmp_path / "déclarations à moi.yaml"
    path.write_text(run("declarations", TORCHFFI_DECLARATIONS="/missing").stdout)
    report = answer("doctor", TORCHFFI_DECLARATIONS=str(path))
    assert (report["declarations"], report["problems"]) == (str(path), [])
    assert declared(TORCHFFI_DECLARATIONS=str(path)) == declared()

    path.write_text(path.read_text().replace("aten::mm(Tensor self,", "aten::mm(int self,"))
    assert "aten::mm(int self," in run("doctor", status=1, TORCHFFI_DECLARATIONS=str(path)).stdout


@pytest.mark.parametrize("part", ["LIBTORCH", "BRIDGE", "DECLARATIONS"])
def test_doctor_says_how_to_mend_a_failed_start(part):
    files = {"TORCHFFI_LIBTORCH": str(ROOT / "build/lib/torchffi/libtorch")}
    report = run("doctor", status=1, **files | {f"TORCHFFI_{part}": "/missing"}).stdout
    facts, problem = report.split("Problem:")
    assert re.search(f"TORCHFFI_{part} +/missing", facts)
    assert "/missing" in problem
    assert f"TORCHFFI_{part}" in problem
