"""The limits of docs/limits.md and docs/weights.md that need files or callbacks, each under a cap.
tests/c/limits.c has the rest."""

import functools
import struct
import subprocess
import zipfile

import pytest
import torch
import torchffi
from caps import capped
from torchffi import call_op
from weight_files import refused, rezipped, saved, with_header, with_pickle


@pytest.fixture(autouse=True, scope="module")
def started():
    torchffi.ones(1)


def fails(mention, op, *args, **options):
    with capped(megabytes=600, seconds=10), pytest.raises(torchffi.Error, match=mention) as failure:
        call_op(op, *args, **options)
    assert failure.value.kind == "limit"


# ---- Weight files ----


def doubled(times):
    return functools.reduce(lambda value, _: [value, value], range(times), [])


def sparse(count):
    indices = torch.arange(count)[None]
    return torch.sparse_coo_tensor(indices, torch.ones(count), check_invariants=True)


def sharing_parts(tensor):
    return saved([tensor.detach() for _ in range(2000)])


def quantized(count):
    scales, zeros = torch.ones(count, dtype=torch.float64), torch.zeros(count, dtype=torch.int64)
    return torch.quantize_per_channel(torch.ones(count), scales, zeros, 0, torch.qint8)


def long_names():
    """A class's name of 2,000 bytes, put together from the memo a million times."""
    texts = b"__torch__." + b"a" * 990, b"b" * 1000
    stored = b"".join(b"X" + struct.pack("<I", len(text)) + text + b"\x94" for text in texts)
    return with_pickle(b"\x80\x04" + stored + b"h\0h\1\x93" * 1_000_000 + b".")


def declaring(size, after, offset):
    """An archive that declares this size in a field, found by the signature of its header."""
    content = bytearray(rezipped(saved(torch.randn(1 << 17)), zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", content, content.index(after) + offset, size)
    return bytes(content)


def legacy(pickled):
    content = saved("value", _use_new_zipfile_serialization=False)
    return content[: content.index(b"X\5\0\0\0value")] + pickled


BYTES, DEEP, VALUES = "is past the limit of 100000000 bytes", "more than 64 deep", "10000000 values"
ALLOWANCE = "past the limit of 100 times the file's size plus 64 MiB"
FILES = {
    "header size": (f"JSON {BYTES}", lambda: struct.pack("<Q", 100_000_001) + b"{}"),
    "index size": (f"JSON {BYTES}", lambda: b"{".ljust(100_000_001)),
    "header values": (VALUES, lambda: with_header(b'{"a":[' + b"{}," * 5_000_000 + b"{}]}")),
    "header nesting": (DEEP, lambda: with_header(b'{"a":' + b"[" * 64)),
    "directory size": (f"directory {BYTES}", lambda: declaring(100_000_001, b"PK\5\6", 12)),
    "record size": (f"record {BYTES}", lambda: declaring(100_000_001, b"PK\1\2", 24)),
    "pickle size": (f"pickle {BYTES}", lambda: legacy(b"B\0\0\0\6".ljust(101_000_000))),
    "repeated names": (f"pickle {BYTES}", long_names),
    "pickle values": (VALUES, lambda: with_pickle(b"\x80\x02" + b"(" * 10_000_001)),
    "pickle nesting": (DEEP, lambda: with_pickle(b"\x80\x02N" + b"\x85" * 65 + b".")),
    "pickle recursion": (DEEP, lambda: with_pickle(b"\x80\x02N" + b"\x85" * 100_000 + b".")),
    "shared lists": ("20000000 values", lambda: saved(doubled(50))),
    "shared text": ("20000000 values", lambda: saved(["x" * 1_000_000] * 1000)),
    "inflation": (ALLOWANCE, lambda: rezipped(saved(torch.zeros(20 << 20)), zipfile.ZIP_DEFLATED)),
    "shared indices": (ALLOWANCE, lambda: sharing_parts(sparse(1 << 16))),
    "shared scales": (ALLOWANCE, lambda: sharing_parts(quantized(1 << 17))),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", FILES)
def test_a_file_past_a_limit_is_refused(case):
    mention, make = FILES[case]
    content = make()
    with capped(megabytes=600, seconds=10):
        refused(content, "limit", "the bytes given", mention)


def test_a_record_that_no_one_needs_is_not_inflated():
    content = rezipped(saved(7), zipfile.ZIP_DEFLATED, version=b"3" * (64 << 20))
    with capped(megabytes=32, seconds=10):
        assert torchffi.load(content) == 7


@pytest.mark.filterwarnings("ignore")
def test_what_could_not_be_loaded_again_is_not_saved():
    text = "x" * 51_000_000
    fails(BYTES, "io::save_bytes", [text, text])
    fails(BYTES, "io::save_bytes", {}, format="safetensors", metadata={"a": text, "b": text})
    shared = torchffi.load(saved(sparse(1 << 16)))
    fails(ALLOWANCE, "io::save_bytes", [shared.detach() for _ in range(2000)])


# ---- Others ----


def test_a_long_key_is_not_copied_into_the_path_of_every_tensor():
    tensors = {"k" * 1_000_000: [torchffi.ones(1)] * 10_000}
    fails("longer than 4096 bytes", "params::store", tensors)
    with capped(megabytes=100, seconds=10):
        store = call_op("params::store", {"k" * 4000: [0.5] * 100_000, "w": torchffi.ones(1)})
    assert call_op("params::report", store).unused == ["w"]


def test_a_formula_that_differentiates_itself_is_refused():
    def forward(context, x):
        y = x * 2
        call_op("autograd::save_for_backward", context, [x, y])
        return y

    def backward(context, gradient):
        x, y = call_op("autograd::saved_values", context)
        return torchffi.autograd.grad(y, x, gradient)

    y = call_op(
        "autograd::apply", forward, backward, [torchffi.ones(1, requires_grad=True)], "Loop"
    )
    with (
        capped(megabytes=600, seconds=10),
        pytest.raises(torchffi.Error, match="more than 50 deep"),
    ):
        y.sum().backward()


def test_a_literal_that_nests_too_deep_is_refused():
    with capped(megabytes=100, seconds=10):
        command = ["torchffi", "call", "add", "[" * 100_000]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "nested more than 32 deep" in done.stderr
