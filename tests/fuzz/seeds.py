"""Writes the fuzz targets' first inputs. Usage: seeds.py DECLARATIONS_YAML FOLDER"""

import argparse
import collections
import io
import pickle
import random
import re
import shutil
import sys
import warnings
import zipfile
from pathlib import Path

import numpy
import safetensors.torch
import torch

LITERALS = [
    "None",
    "True",
    "-3",
    "2.5e-3",
    "1+2j",
    "18446744073709551615",
    "1:5:2",
    "...",
    "'a\\'b'",
    "cuda:0",
    "[1,[2.5,None],]",
    "float32[[1,2],[3,4]]",
    "int64(7)",
    "bool[True,False]",
    "complex64[1j]",
    "uint8[]",
    '[float16[1],"x",::2]',
]
SCHEMAS = [
    'a::b(Any x, Dict(str, Tensor)? y=None, *, bytes z, Store s, str t="\\n") -> (int a, str[] b)',
    "a::c(t[](a!) x, (int, float) y, Future(t) z, float[] w=[0.9, 1e-08], ...) -> ...",
]


def values():
    grid = torch.eye(3)
    yield from (grid, grid.to_sparse(), grid.to_sparse_csr(), grid.to("meta"), (grid * 1j).conj())
    yield [grid, grid[1:].t(), torch.nn.Parameter(grid), torch.empty(0, dtype=torch.int64)]
    yield collections.OrderedDict(a=collections.Counter("ab"), b={1: (None, True, 2**63, 0.5, 1j)})
    yield ["é", b"\xff", bytearray(2), {1}, frozenset([2]), torch.device("cuda", 1), torch.int8]
    yield torch.quantize_per_tensor(grid, 0.1, 1, torch.quint8)
    yield torch.quantize_per_channel(grid, torch.ones(3), torch.zeros(3).long(), 0, torch.qint8)
    yield grid.to(torch.uint16)
    yield [
        numpy.ones((2, 2, 2), ">c8").swapaxes(0, 1),
        numpy.eye(2, order="F"),
        numpy.array([None]),
    ]
    yield [numpy.float16(1), numpy.str_("é"), -(2**70), 2**1100, "\udcff\n", range(2), len]
    looped = argparse.Namespace(
        queue=collections.deque([grid]), counts=collections.defaultdict(int)
    )
    looped.counts[frozenset([1]), int] = (looped,)
    yield looped
    yield torch.nn.Sequential(torch.nn.BatchNorm1d(1))


def saved(save, value, **options):
    stream = io.BytesIO()
    save(value, stream, **options)
    return stream.getvalue()


def pickles():
    for protocol in 0, 1, 2, 5:
        for value in values():
            options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": False}
            stream = io.BytesIO(saved(torch.save, value, **options))
            for _ in "magic number", "version", "system":
                pickle.load(stream)
            yield stream.read()
    yield b"(S'\\xff\\n'\nim\nOld\n(cm\nOld\no2\x82\x070\x87.]."
    module = b"c__torch__\nM\n)\x81}U\3a|b%bsb"
    yield b"\x80\2" + module % (module % b"K\1") + b".\x80\2]."


def safetensors_files():
    tensors = {"a": torch.eye(2), "b": torch.ones(3) > 0, "c": torch.empty(0, 2, dtype=torch.half)}
    yield safetensors.torch.save(tensors, {"format": "pt"})
    yield safetensors.torch.save({"a": torch.ones(1).view(torch.float4_e2m1fn_x2)})


def header_line(file):
    end = 8 + int.from_bytes(file[:8], "little")
    return file[8:end] + b"\n" + file[end:]


def deflated(content):
    """The archive as another tool zips it, with every field in its zip64 form."""
    stream, zipfile.ZIP64_LIMIT = io.BytesIO(), -1
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name), zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def files():
    yield deflated(saved(torch.save, torch.eye(3)))
    yield from (saved(torch.save, value) for value in values())
    yield saved(torch.jit.save, torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)))
    yield from safetensors_files()
    yield b'{"weight_map": {"a": "b"}}'


def main(declarations, folder):
    text, choose = declarations.read_text(), random.Random(0)
    schemas = re.findall(r"schema_string: '?(aten.*?)'?$", text, re.M)
    entries = choose.sample(re.findall(r"^- name:.*\n(?:  .*\n)+", text, re.M), 10)
    seeds = {
        "pickle": pickles(),
        "safetensors": map(header_line, safetensors_files()),
        "files": files(),
        "schema": map(str.encode, choose.sample(schemas, 300) + SCHEMAS),
        "declarations": map(str.encode, entries),
        "literal": map(str.encode, LITERALS),
        # Any op, with one or two tensors.
        "matching": (choose.randbytes(3) + bytes([1 + i % 2, *[0, 8, 0] * 2]) for i in range(500)),
    }
    shutil.rmtree(folder, ignore_errors=True)
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True)
        for number, content in enumerate(inputs):
            (folder / target / str(number)).write_bytes(content)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(Path, sys.argv[1:]))
