"""Checkpoints that hold more than tensors: NumPy's values, other objects and whole modules."""

import argparse
import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import io
import itertools
import os
import pathlib
import pickle
import random
import types

import numpy as np
import pytest
import torch
import torchffi
from torchffi import call_op
from torchffi.params import Store, loader
from weight_files import refused, saved, with_pickle

PROTOCOLS = pytest.mark.parametrize("protocol", range(6))
FORMATS = pytest.mark.parametrize("zipped", [True, False])


def reloaded(value, protocol=2, zipped=True):
    content = saved(value, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    return torchffi.load(content)


def record(name, /, **parts):
    return {"__class__": name, **parts}


def name_of(cls):
    return f"{cls.__module__}.{cls.__qualname__}"


# ---- NumPy ----


@PROTOCOLS
def test_arrays_of_every_dtype_and_order_become_tensors(protocol):
    codes = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
    arrays = []
    for code, order in itertools.product(codes, "<>"):
        cube = np.arange(24).reshape(2, 3, 4) * (1 - 2j if code[0] == "c" else 9)
        cube = cube.astype(order + code)
        arrays += [cube, np.asfortranarray(cube), cube.transpose(1, 2, 0), cube[::-1, :, ::2]]
        arrays += [cube[:0], cube[1, 1, 1, ...]]
    for got, array in zip(reloaded(arrays, protocol), arrays, strict=True):
        assert (got.dtype, got.shape) == (array.dtype.name, array.shape)
        assert got.tolist() == array.tolist()


@PROTOCOLS
def test_numbers_of_numpy_become_numbers(protocol):
    numbers = [np.bool_(True), np.int8(-3), np.uint64(2**64 - 1), np.float16(0.1), np.float32(0.1)]
    numbers += [np.float64(0.1), np.complex64(1 - 2j), np.str_("día\U0001f600"), np.str_("")]
    expected = [(type(number.item()), number.item()) for number in numbers]
    assert [(type(got), got) for got in reloaded(numbers, protocol)] == expected


def test_names_from_before_numpy_2_are_known():
    pickled = pickle.dumps([np.arange(2), np.float32(2)], 2).replace(b"._core.", b".core.")
    array, number = torchffi.load(with_pickle(pickled))
    assert (array.tolist(), number) == ([0, 1], 2)


@pytest.mark.parametrize("protocol", [2, 5])
def test_what_no_tensor_holds_stays_a_record(protocol):
    values = [np.array(["a"]), np.array([None, 1]), np.zeros(1, "i4,i4"), np.longdouble(1)]
    values += [np.datetime64("2020"), np.ma.masked_array([1], [True]), np.dtype("f4")]
    assert all(got["__class__"].startswith("numpy.") for got in reloaded(values, protocol))


def test_the_elements_of_arrays_are_not_counted_as_pickle():
    array = np.ones(101_000_000, np.uint8)
    assert reloaded(array, 4).shape == array.shape


# ---- Records ----


class Color(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Config:
    width: int

    class Inner:
        pass


class Settings(dict):
    pass


class Keyed:
    def __getnewargs_ex__(self):
        return (1,), {"b": 2}

    def __getstate__(self):
        return None


Point = collections.namedtuple("Point", "x y")


@FORMATS
@PROTOCOLS
def test_an_object_becomes_a_record_of_its_class_and_state(protocol, zipped):
    pairs = [
        (argparse.Namespace(lr=0.1), record("argparse.Namespace", state={"lr": 0.1})),
        (Config(3), record(name_of(Config), state={"width": 3})),
        (Config.Inner(), record(name_of(Config.Inner))),
        (Color.RED, record(name_of(Color), args=(1,))),
        (decimal.Decimal("1.5"), record("decimal.Decimal", args=("1.5",))),
        (datetime.timedelta(1), record("datetime.timedelta", args=(1, 0, 0))),
        (range(3), record("builtins.range", args=(0, 3, 1))),
        (collections.deque([1, 2]), record("collections.deque", elements=[1, 2])),
        (
            collections.defaultdict(int, a=1),
            record(
                "collections.defaultdict",
                args=(record("global", name="builtins.int"),),
                items={"a": 1},
            ),
        ),
        (torch.nn.functional.relu, record("global", name="torch.nn.functional.relu")),
        (2**100, record("builtins.int", args=(str(2**100),))),
        (-(2**63) - 1, record("builtins.int", args=(str(-(2**63) - 1),))),
    ]
    values, expected = zip(*pairs, strict=True)
    assert reloaded(values, protocol, zipped) == expected


def test_the_rarer_ways_to_make_an_object_are_records_too():
    assert reloaded(Keyed(), 4) == record(name_of(Keyed), args=(1,), kwargs={"b": 2})
    assert reloaded(Point(1, 2)) == record(name_of(Point), args=(1, 2))
    assert reloaded(Settings(a=1)) == record(name_of(Settings), items={"a": 1})
    for number in 7**5000, -(2**2000):
        assert int(*reloaded(number)["args"]) == number
    old = b"(S'\\xff\\n'\nim\nOld\n(dS'a'\nI01\nsb(cm\nOld\no2\x82\x070\x87."
    loaded = torchffi.load(with_pickle(old))
    assert loaded == (record("m.Old", args=(b"\xff\n",), state={"a": True}), *[record("m.Old")] * 2)
    assert reloaded("a\udcff") == "a\udcff".encode(errors="surrogatepass")


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_is_run_and_a_record_is_saved_as_the_dict_that_it_is(tmp_path):
    loaded = reloaded(MakesAFolder(tmp_path / "run"))
    assert loaded == record("posix.mkdir", args=(str(tmp_path / "run"),))
    content = call_op("io::save_bytes", loaded)
    assert torch.load(io.BytesIO(content), weights_only=False) == torchffi.load(content) == loaded
    assert not (tmp_path / "run").exists()


def test_objects_as_keys_stay_apart():
    keys = [
        Color.RED,
        frozenset([1]),
        (pathlib.PurePosixPath("a"),),
        Config.Inner(),
        Config.Inner(),
    ]
    loaded = reloaded({"w": 0} | {key: number for number, key in enumerate(keys, 1)})
    assert list(loaded.values()) == list(range(6))
    assert loaded["__class__", name_of(Color), "args", (1,)] == 1
    assert torchffi.load(call_op("io::save_bytes", loaded)) == loaded


@PROTOCOLS
def test_a_cycle_is_cut_where_it_closes(protocol):
    looped, parent = ([],), argparse.Namespace()
    looped[0].append(looped)
    parent.children = [parent]
    first, second = reloaded([looped, parent], protocol)
    assert first == ([record("builtins.tuple", omitted="cycle")],)
    assert second["state"] == {"children": [record("argparse.Namespace", omitted="cycle")]}


def test_a_long_chain_or_a_web_of_objects_leaves_the_weights_readable():
    chain = functools.reduce(lambda rest, _: types.SimpleNamespace(next=rest), range(150), None)
    web = [types.SimpleNamespace() for _ in range(25)]
    for each in web:
        each.others = list(web)
    loaded = reloaded({"chain": chain, "web": web, "w": torch.ones(1)})
    assert loaded["w"].tolist() == [1]
    link, length = loaded["chain"], 0
    while "state" in link:
        link, length = link["state"]["next"], length + 1
    assert (length, link) == (31, record("types.SimpleNamespace", omitted="depth"))
    assert loaded["web"][1] == record("types.SimpleNamespace", omitted="repeat")


@pytest.mark.parametrize(
    "cause, pickled",
    [
        ("text of a number", b"I1x\n."),
        ("text of a number", b"F1,5\n."),
        ("not UTF-8", b"V\\u12\n."),
        ("runs past the end", b"Vno end"),
        ("never stored", b"g-1\n."),
        ("id is invalid", b"Pnothing\n."),
        ("has no class", b"(o."),
        ("can't hold them", b"NNa."),
    ],
)
def test_a_faulty_pickle_is_refused(cause, pickled):
    refused(with_pickle(pickled), "format", cause)


# ---- Modules and checkpoints ----


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = torch.nn.Embedding(5, 4), torch.nn.Linear(4, 5, bias=False)
        self.head.weight = self.embed.weight
        self.block = torch.nn.TransformerEncoderLayer(4, 2, 8)
        self.again = torch.nn.ModuleList([self.block, torch.nn.BatchNorm1d(4), torch.nn.LSTM(2, 2)])
        self.normed = torch.nn.utils.parametrizations.weight_norm(
            torch.nn.Linear(1, 1)
        ).parametrizations
        self.register_buffer("cache", torch.ones(2), persistent=False)
        self.plain, self.owner = torch.ones(3), [self]


def assert_holds(store, weights):
    assert sorted(store.report().unused) == sorted(weights)
    for name, weight in weights.items():
        assert store.get(name, weight.shape).tolist() == weight.tolist()


@pytest.mark.filterwarnings("ignore")
@FORMATS
@pytest.mark.parametrize("protocol", [0, 1, 2, 5])
def test_a_whole_module_gives_the_store_its_state_dict(protocol, zipped):
    model = Net()
    content = saved(model, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert_holds(Store(content), model.state_dict())
    assert_holds(Store(torchffi.load(content)), model.state_dict())


@pytest.mark.filterwarnings("ignore")
def test_weights_are_found_inside_other_objects():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
    weights = model.state_dict()
    for holder in {"ema": model}, argparse.Namespace(ema=weights), Settings(ema=weights):
        assert_holds(Store(loader(saved(holder), rename={"ema": ""})), weights)
    for wrapped in torch.fx.symbolic_trace(model), torch.compile(model):
        assert_holds(Store(saved(wrapped)), wrapped.state_dict())


def test_much_repeated_settings_dont_cost_a_model_its_tied_modules():
    settings, tied = argparse.Namespace(labels=list(range(50_000))), torch.nn.LSTM(1, 1)
    model = torch.nn.Sequential(tied, *[torch.nn.ReLU() for _ in range(50)], tied)
    for layer in model[1:-1]:
        layer.settings = settings
    assert_holds(Store(saved(model)), model.state_dict())


def test_a_submodule_that_was_omitted_is_an_error():
    deep = functools.reduce(lambda m, _: torch.nn.Sequential(m), range(25), torch.nn.Linear(1, 1))
    with pytest.raises(torchffi.Error, match="nested too deep"):
        Store(saved(deep))


@FORMATS
def test_a_trainers_checkpoint_loads(zipped):
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 10)
    checkpoint = {
        "state_dict": model.state_dict(),
        "optimizer": optimizer,
        "schedule": schedule,
        "args": argparse.Namespace(output=pathlib.Path("runs/a"), when=datetime.datetime.now()),
        "metric": np.float64(0.75),
        "random": [random.getstate(), np.random.get_state(), np.random.default_rng(0)],
        "generator": torch.Generator(),
        "others": [torch.channels_last, torch.relu, functools.partial(int, base=2), KeyError("a")],
    }
    loaded = reloaded(checkpoint, zipped=zipped)
    assert loaded["state_dict"]["weight"].tolist() == model.weight.tolist()
    assert loaded["metric"] == 0.75
    assert loaded["schedule"]["state"]["total_steps"] == 10
    assert loaded["random"][0] == checkpoint["random"][0]
    assert loaded["random"][1][1].tolist() == checkpoint["random"][1][1].tolist()
    state = loaded["optimizer"]["state"]
    weight = state["param_groups"][0]["params"][0]
    moments = state["state"]["items"][weight]["exp_avg"]
    assert moments.tolist() == optimizer.state[model.weight]["exp_avg"].tolist()
    back = torch.load(io.BytesIO(call_op("io::save_bytes", loaded)), weights_only=True)
    assert back["args"] == loaded["args"]
