"""Declarations.yaml as people save it, damage it or push it past a limit."""

import os
import subprocess

import yaml
from caps import capped
from isolation import ROOT, isolated

ENTRY = """\
- schema_string: aten::neg(Tensor self) -> Tensor
  method_of:
  - Tensor
  - namespace
  python_module: ''
"""
OTHER = ENTRY.replace("neg", "abs")


def torchffi(*words, **environment):
    return subprocess.check_output(["torchffi", *words], env=os.environ | environment, text=True)


def test_the_way_it_is_saved_changes_nothing(tmp_path):
    def read(text, encoding):
        path = tmp_path / "Déclarations (copy).yaml"
        path.write_bytes(text.encode(encoding))
        return torchffi("--json", "describe", "add", TORCHFFI_DECLARATIONS=str(path))

    whole = torchffi("declarations").replace("python_module: ''", "python_module: nn")
    entries = [dict(reversed(entry.items())) for entry in yaml.load(whole, yaml.CSafeLoader)]
    reordered = yaml.dump(entries, Dumper=yaml.CSafeDumper, sort_keys=False, width=40)
    commented = whole.replace("\n", "\t# checked\u00a0\r\n")
    expected = read(whole, "utf-8")
    assert '"module": "nn"' in expected
    assert read(f"%YAML 1.1\n---\n{reordered}...\n", "utf-16") == expected
    assert read(f"{commented}---\r\n", "utf-8-sig") == expected


def with_schema(parameters):
    return ENTRY.replace("Tensor self", parameters)


def multiplying_aliases():
    levels = "".join(f"  k{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
    return ENTRY + "  k0: &a0 []\n" + levels + OTHER.replace("''", "*a60")


def many_entries_and_a_long_schema():
    """Comparing each entry with each, or copying the schema for each string, breaks the caps."""
    many = "".join(ENTRY.replace("neg", f"neg.o{i}") for i in range(150_000))
    row = "[" + "'a', " * 64 + "]"
    long = with_schema(f"str[][] a=[{', '.join([row] * 64)}], str b='{'x' * 5_000_000}'")
    return many + long + ENTRY


REFUSALS = {
    "line 750006: this entry repeats": many_entries_and_a_long_schema,
    "line 11: this entry repeats the one on line 1: aten::neg": lambda: ENTRY + OTHER + ENTRY,
    "line 6: the entry has a second schema_string": lambda: ENTRY + " " + OTHER[1:],
    "line 7: a second document": lambda: f"{ENTRY}---\n{OTHER}",
    "no python_module. Is the file cut short?": lambda: ENTRY + OTHER.rpartition("  python")[0],
    "line 1: the entry has no method_of\n": lambda: ENTRY.replace("_of", "s") + OTHER,
    "line 1 has a no-break space": lambda: ENTRY.replace(": aten", ":\u00a0aten") + OTHER,
    "line 3 has a no-break space": lambda: ENTRY.replace("- Tensor", "- Tensor\u00a0") + OTHER,
    "line 5 has a no-break space": lambda: ENTRY.replace("module:", "module\u00a0:") + OTHER,
    "line 2 has a tab": lambda: ENTRY.replace("  method_of", "\tmethod_of"),
    "aliases are not read": multiplying_aliases,
    "limit of 100000000 bytes": lambda: ENTRY.ljust(100_000_001),
    "nested more than 32 deep": lambda: "- a: " + "[" * 1_000_000,
    "more than 64 parameters or results": lambda: with_schema("int a, " * 64 + "int b"),
    "a type is nested more than 16 deep": lambda: with_schema("(" * 1_000_000),
    "a type has more than 255 characters": lambda: with_schema("T" * 256 + " a"),
    "fixed length is more than 64": lambda: with_schema("int[65] a"),
    "a default has more than 64 items": lambda: with_schema("int[] a=[" + "1, " * 65 + "]"),
    "expected a list, at character": lambda: with_schema("int" + "[64]" * 10 + " a=1"),
}


def refusals_in_turn(library, paths, causes):
    """One process tries them all, as a failed start can be tried again."""
    import ctypes

    class Options(ctypes.Structure):
        _fields_ = (("size", ctypes.c_uint64), ("paths", ctypes.c_char_p * 3))

    runtime, result = ctypes.CDLL(library), (ctypes.c_char_p * 4)()
    for path, cause in zip(paths, causes, strict=True):
        assert runtime.tffi_start(ctypes.byref(Options(32, (path,))), result) != 0
        assert cause in result[2].decode(), (cause, result[2])
        runtime.tffi_release(result)


def test_a_faulty_file_is_refused_with_its_cause(tmp_path):
    paths = [tmp_path / str(number) for number in range(len(REFUSALS))]
    for path, text in zip(paths, REFUSALS.values(), strict=True):
        path.write_text(text(), "utf-8")
    with capped(megabytes=1500, seconds=20):
        library = ROOT / "build/lib/libtorchffi.so"
        isolated(refusals_in_turn, library, [bytes(path) for path in paths], list(REFUSALS))
