"""Weight files, with PyTorch and safetensors as the writers and readers on the other side."""

import argparse
import collections
import io
import json
import pickle
import struct
import warnings
import zipfile
import zlib

import pytest
import safetensors.torch
import torch
import torchffi
from torchffi import call_op
from weight_files import refused, rezipped, saved, with_header, with_pickle

ROW = torch.arange(24.0).reshape(4, 6)
COMMON_DTYPES = "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool complex64"
NEWER_DTYPES = "uint16 uint32 uint64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"


def ours(tensor):
    return torchffi.from_dlpack(tensor)


def torch_load(content):
    return torch.load(io.BytesIO(content), weights_only=True)


def plain(value):
    """What a value of either library holds, in a form that == compares."""
    if isinstance(value, torchffi.Tensor | torch.Tensor):
        dtype = str(value.dtype).split(".")[-1]
        return dtype, tuple(value.shape), value.requires_grad, value.to_dense().tolist()
    if isinstance(value, dict):
        return "dict", [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return isinstance(value, tuple), [plain(item) for item in value]
    return type(value), value


def every_dtype(names):
    return {name: ROW.to(getattr(torch, name)) for name in names.split()}


def checkpoint():
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 3)).sum().backward()
    optimizer.step()
    return {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "schedule": torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5]).state_dict(),
        "parameters": list(model.parameters()),
        "random": torch.get_rng_state()[:8],
        "numbers": [0, -1, 255, 65535, 2**31, -(2**63), 2**64 - 1, 0.1, float("inf"), 1 - 2j],
        "others": (None, True, "", "día\0", "x" * 70000, b"", bytes(range(256)), (), [[]], {}),
        ("a", 1): torch.empty(0, 3),
        7: torch.tensor(2.5),
        "dtypes": every_dtype(COMMON_DTYPES + " complex128"),
    }


# ---- What torch.save writes ----


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", range(6))
def test_a_checkpoint_loads_from_a_path_from_bytes_and_mapped(tmp_path, protocol, zipped):
    value = checkpoint()
    content = saved(value, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    path = tmp_path / "a misleading namé.safetensors"
    path.write_bytes(content)
    for loaded in torchffi.load(path), torchffi.load(content), torchffi.load(path, mmap=True):
        assert plain(loaded) == plain(value)


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_python_types_become_plain_data(protocol):
    noted = torch.ones(2)
    noted.note = argparse.__name__
    value = [{1}, frozenset([2]), bytearray(b"\xff"), torch.Size([2, 3]), noted]
    names = [torch.bfloat16, torch.device("cuda", 1), torch.device("cpu"), torch.sparse_coo]
    loaded = torchffi.load(saved(value + names, pickle_protocol=protocol))
    assert plain(loaded[:5]) == plain([[1], [2], b"\xff", (2, 3), torch.ones(2)])
    assert loaded[5:] == ["bfloat16", "cuda:1", "cpu", "sparse_coo"]
    assert torch_load(call_op("io::save_bytes", loaded[5:])) == names


@pytest.mark.parametrize("zipped", [True, False])
def test_views_and_tied_weights_share_memory_again(zipped):
    value = [ROW, ROW, ROW.t(), ROW[1:, ::2], ROW[2].expand(3, 6)]
    loaded = torchffi.load(saved(value, _use_new_zipfile_serialization=zipped))
    assert [tuple(view.stride()) for view in loaded] == [view.stride() for view in value]
    loaded[0].add_(1)
    assert plain(loaded) == plain([view + 1 for view in value])


def special_tensors():
    waves, grid = torch.tensor([1 + 2j, 3j]), torch.eye(4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sparse = [grid.to_sparse(), grid.to_sparse_csr(), grid.to_sparse_csc()]
        sparse += [grid.to_sparse_bsr(2), torch.sparse_coo_tensor([[1, 1]], [1.0, 2.0], [3])]
    return [waves.conj(), (waves * 2).conj().imag, *sparse, *every_dtype(NEWER_DTYPES).values()]


def test_sparse_lazy_and_newer_tensors_go_both_ways():
    value = special_tensors()
    loaded = torchffi.load(saved(value))
    assert plain(loaded) == plain(value)
    back = torch_load(call_op("io::save_bytes", loaded))
    assert plain(back) == plain(value)
    assert [tensor.layout for tensor in back] == [tensor.layout for tensor in value]


def test_meta_tensors_go_both_ways():
    back = torch_load(call_op("io::save_bytes", torchffi.load(saved(ROW.t().to("meta")))))
    assert (back.is_meta, back.shape, back.stride()) == (True, (6, 4), (1, 6))


@pytest.mark.filterwarnings("ignore")
def test_quantized_tensors_load_and_refuse_to_be_saved():
    scales, zeros = torch.tensor([0.1, 0.2, 0.3, 0.4]), torch.tensor([0, 1, 2, 3])
    value = [
        torch.quantize_per_tensor(ROW, 0.3, 5, torch.quint8),
        torch.quantize_per_channel(ROW, scales, zeros, 0, torch.qint8),
    ]
    loaded = torchffi.load(saved(value))
    assert plain([q.dequantize() for q in loaded]) == plain([q.dequantize() for q in value])
    with pytest.raises(torchffi.Error, match="quantized"):
        call_op("io::save_bytes", loaded)


@pytest.mark.parametrize("zipped", [True, False])
def test_tensors_saved_from_a_gpu_load_on_the_cpu(monkeypatch, zipped):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    content = saved(ROW, _use_new_zipfile_serialization=zipped)
    assert b"cuda:3" in content
    assert plain(torchffi.load(content)) == plain(ROW)
    assert torchffi.load(content, "meta").device == "meta"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("zip64_from", [-1, 500, zipfile.ZIP64_LIMIT])
def test_an_archive_zipped_again_loads(tmp_path, monkeypatch, compression, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    value, path = checkpoint(), tmp_path / "a.pt"
    path.write_bytes(rezipped(saved(value), compression))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/data.pkl", b"not a pickle")
        archive.comment = b"x" * 65535
    assert plain(torchffi.load(path, mmap=True)) == plain(value)


def test_a_record_that_deflates_to_its_own_size_is_still_inflated():
    value = [torch.full([size], 7, dtype=torch.uint8) for size in range(12)]
    content = rezipped(saved(value), zipfile.ZIP_DEFLATED)
    records = zipfile.ZipFile(io.BytesIO(content)).infolist()
    assert any(
        each.compress_size == each.file_size for each in records if "/data/" in each.filename
    )
    assert plain(call_op("io::load", content, verify=False)) == plain(value)


@pytest.mark.filterwarnings("ignore")
def test_a_libtorch_archive_gives_its_tensors_by_dotted_name():
    model = torch.nn.Sequential(torch.nn.Linear(3, 2, bias=False), torch.nn.BatchNorm1d(2))
    model.register_buffer("head|scale", ROW)
    stream = io.BytesIO()
    torch.jit.save(torch.jit.trace(model, torch.ones(2, 3)), stream)
    expected = {k.replace("|", "."): v for k, v in model.state_dict(keep_vars=True).items()}
    assert plain(torchffi.load(stream.getvalue())) == plain(expected)


def test_a_state_dict_as_python_2_wrote_it_loads():
    opening = io.BytesIO(saved(None, _use_new_zipfile_serialization=False))
    for _ in "magic number", "version", "system":
        pickle.load(opening)
    storage = b"(U\x07storagectorch\nFloatStorage\nU\x011U\x03cpu\x8a\x01\x02NtQ"
    tensor = b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\x00K\x02\x85K\x01\x85tR"
    value = b"\x80\x02ccollections\nOrderedDict\nq\x01]](U\x01w" + tensor + b"ea\x85R."
    data = b"\x80\x02]U\x011a." + struct.pack("<q2f", 2, 1.5, -2)
    content = opening.getvalue()[: opening.tell()] + value + data
    assert plain(torchffi.load(content)) == plain(torch_load(content))
    on_a_gpu = content.replace(b"ctorch\nFloat", b"ctorch.cuda\nFloat")
    assert torchffi.load(on_a_gpu)["w"].tolist() == [1.5, -2]


def test_python_loaders_take_a_device_in_either_spelling(monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    content, asked = saved([ROW, ROW[1]]), []

    def places(*args, **options):
        return {tensor.device for tensor in torchffi.load(content, *args, **options)}

    assert places(device="meta") == places(map_location=torch.device("meta")) == {"meta"}
    assert places({"cuda:3": "meta"}) == places(lambda storage, _: storage.to("meta")) == {"meta"}
    assert places(None) == places({"cuda:0": "meta"}) == places(lambda same, _: same) == {"cpu"}
    assert places(lambda storage, device: asked.append((storage.shape, device))) == {"cpu"}
    assert asked == [((24,), "cuda:3")]
    with pytest.raises(torchffi.Error, match="map_location must return"):
        places(lambda storage, _: storage[1:])
    with pytest.raises(TypeError, match="not both"):
        places("cpu", device="meta")


@pytest.mark.parametrize("writer", [torch, torchffi])
@pytest.mark.parametrize("reader", [torch, torchffi])
def test_a_tensor_saved_twice_comes_back_as_one_leaf(writer, reader):
    weight, file = writer.ones(1, requires_grad=True), io.BytesIO()
    writer.save({"a": weight, "b": [weight], "view": weight.detach().requires_grad_()}, file)
    loaded = reader.load(io.BytesIO(file.getvalue()))
    (2 * loaded["a"] + 3 * loaded["b"][0] + 7 * loaded["view"]).backward()
    assert loaded["a"] is loaded["b"][0]
    assert (loaded["a"].grad.item(), loaded["view"].grad.item()) == (5, 7)


# ---- What torch.load opens ----


def test_a_checkpoint_comes_back_the_same_in_pytorch_and_here(tmp_path):
    value = checkpoint()
    torchffi.save(torchffi.load(saved(value)), tmp_path / "a.pt")
    assert zipfile.ZipFile(tmp_path / "a.pt").testzip() is None
    assert plain(torchffi.load(tmp_path / "a.pt")) == plain(value)
    for mmap in False, True:
        assert plain(torch.load(tmp_path / "a.pt", weights_only=True, mmap=mmap)) == plain(value)


def test_saved_views_stay_tied_even_across_dtypes():
    base = ours(ROW.clone())
    views = [base[1:], base[1:].t(), base[2:, 1::2], base[3].view(torchffi.int32)]
    for count in 3, 4:
        loaded = torch_load(call_op("io::save_bytes", views[:count]))
        assert plain(loaded) == plain(views[:count])
        loaded[0].zero_()
        assert not any(view.any() for view in loaded)


def test_a_slice_is_saved_without_the_rest_of_its_storage():
    content = call_op("io::save_bytes", torchffi.arange(1_000_000)[500:503])
    assert len(content) < 2000
    assert torch_load(content).tolist() == [500, 501, 502]


# ---- safetensors ----


def test_safetensors_go_both_ways_in_every_dtype(tmp_path):
    value = every_dtype(f"{COMMON_DTYPES} {NEWER_DTYPES}")
    value |= {'a "name"\n\\é': torch.tensor(1.5), "": torch.empty(0, 2), "odd": torch.ones(3) > 0}
    safetensors.torch.save_file(value, tmp_path / "theirs.pt", {"by": "them"})
    loaded = torchffi.load(tmp_path / "theirs.pt")
    loaded = {name: loaded.pop(name) for name in value} | loaded
    assert plain(loaded) == plain(value)
    assert call_op("io::metadata", tmp_path / "theirs.pt") == {"by": "them"}

    path = tmp_path / "ours.safetensors"
    torchffi.save(loaded, path, metadata={"by": 'us "\n'})
    with safetensors.safe_open(path, "pt") as file:
        assert plain({name: file.get_tensor(name) for name in value}) == plain(value)
        assert file.metadata() == {"by": 'us "\n'}
    assert plain(torchffi.load(path, mmap=True)) == plain(value)


def test_packed_floats_keep_their_shape():
    packed = ROW.to(torch.uint8).view(torch.float4_e2m1fn_x2)
    content = safetensors.torch.save({"a": packed})
    assert tuple(torchffi.load(content)["a"].shape) == (4, 6)
    assert call_op("io::save_bytes", torchffi.load(content), format="safetensors") == content
    with pytest.raises(torchffi.Error, match="needs a dimension"):
        call_op("io::save_bytes", {"a": torchffi.load(content)["a"][0, 0]}, format="safetensors")


def test_safetensors_takes_views_and_tied_tensors():
    def views(base):
        lazy = (base * 1j).conj()
        return {"a": base, "b": base, "t": base.t(), "e": base[1, ::2].expand(2, 3), "c": lazy}

    content = call_op("io::save_bytes", views(ours(ROW)), format="safetensors")
    loaded = safetensors.torch.load(content)
    assert plain({name: loaded[name] for name in "abtec"}) == plain(views(ROW))


def test_a_header_whose_length_looks_like_another_format_is_safetensors():
    header = b'{"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    for length in ord("{"), 0x0280, 0x7B20:
        for padded in header.ljust(length), header.rjust(length):
            assert torchffi.load(with_header(padded, b"\7"))["a"].tolist() == [7]


def test_metadata_is_null_or_an_object_in_which_brackets_are_only_text():
    text = '\\"' + "[" * 100
    assert call_op("io::metadata", with_header({"__metadata__": {"a": text}})) == {"a": text}
    assert call_op("io::metadata", with_header({"__metadata__": None})) == {}
    with pytest.raises(torchffi.Error, match="metadata is not an object"):
        call_op("io::metadata", with_header({"__metadata__": ["a"]}))


@pytest.mark.parametrize(
    "index, write",
    [
        ("model.safetensors.index.json", safetensors.torch.save_file),
        ("pytorch_model.bin.index.json", torch.save),
    ],
)
def test_shards_load_by_their_index_or_folder(tmp_path, index, write):
    value = {"a": ROW, "b": ROW + 1, "c": ROW + 2}
    write({"a": value["a"], "b": value["b"]}, tmp_path / "one")
    write({"c": value["c"]}, tmp_path / "two")

    def index_with(**weight_map):
        text = json.dumps({"weight_map": {"a": "one", "b": "one"} | weight_map}, indent=2)
        (tmp_path / index).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return tmp_path / index

    assert plain(torchffi.load(index_with(c="two"))) == plain(value)
    assert plain(torchffi.load(tmp_path)) == plain(value)
    refused(index_with(c="one"), "format", index, "c is not in its shard one")
    refused(index_with(c="three"), "file", "three", "No such file")
    refused(index_with(c=f"../{tmp_path.name}/two"), "format", "not a plain file name")
    refused(index_with(c=index), "format", "JSON, not weights")


# ---- Files and memory ----


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_only_mapped_tensors_depend_on_the_file(tmp_path, name):
    path = tmp_path / name
    torchffi.save({"a": ours(ROW)}, path)
    content = path.read_bytes()
    read, mapped = torchffi.load(path)["a"], torchffi.load(path, mmap=True)["a"]
    torchffi.load(path, mmap=True)["a"].zero_()
    assert path.read_bytes() == content
    with path.open("r+b") as file:
        file.write(bytes(len(content)))
    assert plain(read) == plain(ROW)
    assert plain(mapped) == plain(ROW * 0)
    del mapped
    with open("/proc/self/maps") as maps:
        assert str(path) not in maps.read()


@pytest.mark.parametrize("kind", [torch.Tensor.clone, torch.Tensor.to_sparse, torch.Tensor.conj])
def test_saving_mapped_tensors_whose_file_was_emptied_is_an_error(tmp_path, kind):
    path = tmp_path / "a.pt"
    torch.save(kind(torch.ones(5000) * 1j), path)
    mapped, copied = [torchffi.load(path, mmap=True)], torchffi.load(path)
    with path.open("wb") as file:
        for save in torchffi.save, pickle.dump:
            with pytest.raises(torchffi.Error, match="a.pt, which it maps, was shortened"):
                save(mapped, file)
        torchffi.save([copied, torchffi.zeros(50000)], file)
    assert plain(torchffi.load(path)[0]) == plain(copied)
    with pytest.raises(torchffi.Error, match="was shortened"):
        torchffi.save(mapped, path)


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_mapped_tensors_are_saved_over_their_file_by_path_or_in_place(tmp_path, name):
    path = tmp_path / name
    torchffi.save({"a": torchffi.arange(5000)}, path)
    first = torchffi.load(path, mmap=True)
    torchffi.save({"before": torchffi.ones(9)} | first, path)
    second = torchffi.load(path, mmap=True)
    with path.open("r+b") as file:
        torchffi.save({"a": second["a"][:7]}, file)
        file.truncate()
    assert first["a"].tolist() == second["a"].tolist() == list(range(5000))
    assert torchffi.load(path)["a"].tolist() == list(range(7))
    assert zipfile.is_zipfile(path) == (name == "a.pt")


# ---- Faulty files ----


@pytest.mark.parametrize(
    "content",
    [
        saved({"a": ROW}),
        saved({"a": ROW}, _use_new_zipfile_serialization=False),
        safetensors.torch.save({"a": ROW}),
    ],
    ids=["zip", "legacy", "safetensors"],
)
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path, content):
    for size in [*range(0, len(content), 5), len(content) - 1]:
        (tmp_path / "cut").write_bytes(content[:size])
        refused(tmp_path / "cut", "format", str(tmp_path / "cut"))


def test_a_changed_byte_fails_its_checksum():
    content = saved({"name": torch.full([100], ord("A"), dtype=torch.uint8)})
    changed = content.replace(b"AAAA", b"BAAA", 1)
    refused(changed, "format", "data/0", "checksum")
    refused(rezipped(content).replace(b"AAAA", b"BAAA", 1), "format", "data/0", "checksum")
    crc = struct.pack("<I", zlib.crc32(b"A" * 100))
    refused(rezipped(content, zipfile.ZIP_DEFLATED).replace(crc, b"1234"), "format", "checksum")
    refused(content.replace(b"name", b"mane"), "format", "data.pkl", "checksum")
    assert call_op("io::load", changed, verify=False)["name"].tolist()[0] == ord("B")


def test_a_file_saved_without_checksums_loads(monkeypatch):
    monkeypatch.setattr("torch.utils.serialization.config.save.compute_crc32", False)
    assert plain(torchffi.load(saved(ROW))) == plain(ROW)


def entry(begin=0, end=4, **fields):
    return {"dtype": "F32", "shape": [1], "data_offsets": [begin, end]} | fields


def pickle_of(value):
    return zipfile.ZipFile(io.BytesIO(saved(value))).read("archive/data.pkl")


def edited(value, old, new):
    assert old in pickle_of(value)
    return with_pickle(pickle_of(value).replace(old, new), value)


def stray_index():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.sparse_coo_tensor([[9]], [1.0], [3], check_invariants=False)


class FewZeroPoints:
    def __reduce__(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            zeros = torch.zeros(4, dtype=torch.int64)
            tensor = torch.quantize_per_channel(ROW, torch.ones(4), zeros, 0, torch.qint8)
            rebuild, (*view, (scheme, scales, _, axis), gradient, hooks) = tensor.__reduce_ex__(2)
        return rebuild, (*view, (scheme, scales, zeros[:1], axis), gradient, hooks)


def with_broken_stream():
    packed = zlib.compress(ROW.numpy().tobytes(), wbits=-15)
    return rezipped(saved(ROW), zipfile.ZIP_DEFLATED).replace(packed, b"\xff" * len(packed))


TERA = b"\x8a\x06" + (2**40).to_bytes(6, "little")
FAULTS = {
    "cut short: its header declares": lambda: with_header({"a": entry(0, 2**40, shape=[2**38])}),
    "w: its shape takes 8 bytes": lambda: with_header({"w": entry(shape=[2])}, bytes(4)),
    "shape is invalid": lambda: with_header({"a": entry(shape=[2**62, 2**62])}, bytes(4)),
    "a: its shape is": lambda: with_header({"a": entry(shape=[-1])}, bytes(4)),
    "dtype F33": lambda: with_header({"a": entry(dtype="F33")}, bytes(4)),
    "overlaps": lambda: with_header({"a": entry(), "b": entry()}, bytes(4)),
    "it holds 5": lambda: with_header({"a": entry()}, bytes(5)),
    "duplicate": lambda: with_header(b'{"a":{},"a":{}}'),
    "JSON is invalid at line 2, column 1": lambda: with_header(b'{"a":1,\n}'),
    "b: its shape is": lambda: with_header({"b": entry(0, 1, dtype="F4", shape=[])}, bytes(1)),
    "UTF-16": lambda: '{"weight_map": {}}'.encode("utf-16"),
    'text that opens with "<!DOCTYPE html>"': lambda: b"<!DOCTYPE html>\n<title>404</title>",
    'text that opens with "```json"': lambda: b'```json\n{"weight_map": {}}\n```\n',
    "other than deflate": lambda: rezipped(saved(ROW), zipfile.ZIP_BZIP2),
    "has no data.pkl": lambda: rezipped(saved(ROW), **{"data.pkl": None}),
    "zip directory is corrupt": lambda: saved(ROW).replace(b"PK\1\2", b"PK\1\1"),
    "zip64 end": lambda: saved(ROW).replace(b"PK\6\6", b"PK\6\1"),
    "doesn't inflate to its 96 bytes": with_broken_stream,
    "Git LFS": lambda: b"version https://git-lfs.github.com/spec/v1\n",
    "neither": lambda: pickle.dumps(collections.OrderedDict(a=1)),
    "data/0: the record is missing": lambda: rezipped(saved(ROW), **{"data/0": None}),
    "which holds 95": lambda: rezipped(saved(ROW), **{"data/0": bytes(95)}),
    "big-endian": lambda: rezipped(saved(ROW), byteorder=b"big"),
    "declares 4398046511104 bytes": lambda: edited(ROW, b"K\x18t", TERA + b"t"),
    "more data than its storage": lambda: edited(ROW, b"K\x04K\x06\x86", TERA + b"K\x06\x86"),
    "more data than its storage of 96": lambda: edited(ROW, b"QK\x00", b"QK\x01"),
    "found index 9": lambda: saved(stray_index()),
    "zero point for each channel": lambda: saved(FewZeroPoints()),
    "not UTF-8": lambda: edited("abc", b"abc", b"a\xffc"),
    "protocol 6": lambda: with_pickle(b"\x80\x06N."),
    "runs past the end": lambda: with_pickle(b"\x80\x04\x8e" + b"\xff" * 8),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_file_is_refused_with_its_cause(cause):
    refused(FAULTS[cause](), "format", cause)
