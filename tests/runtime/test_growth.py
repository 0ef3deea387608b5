"""Large inputs, under caps that linear work stays far below and quadratic work breaks many times
over. tests/c/limits.c has handles and scopes."""

import json

import pytest
import torchffi
from caps import capped
from torchffi import call_op

COUNT = 70_000  # also more records than a zip can count without zip64


@pytest.fixture(scope="module")
def tensors():
    rows = torchffi.arange(COUNT, dtype=torchffi.float32).view(-1, 1).unbind()
    return {f"layers.{-i}.weight": row.clone() for i, row in enumerate(rows)}


@pytest.fixture(autouse=True)
def caps(tensors):
    with capped(megabytes=2000, seconds=10):
        yield


def assert_counts_up(tensors, count):
    assert torchffi.cat(list(tensors)).tolist() == list(range(count))


def test_lists_and_dicts_go_in_and_come_back():
    value = {f"key {i}": [i, 0.5] for i in range(100_000)}
    assert torchffi.load(call_op("io::save_bytes", value)) == value


def test_nested_lists_become_a_tensor():
    rows = [[i, 0.5] for i in range(100_000)]
    assert torchffi.tensor(rows).tolist() == rows


def test_a_tensor_of_many_short_dimensions_is_printed_whole():
    assert call_op("torchffi::format", torchffi.ones([2] * 18)).count("1.") == 2**18


@pytest.mark.parametrize("format", ["pt", "safetensors"])
def test_many_tensors_come_back_in_order(tensors, format):
    loaded = torchffi.load(call_op("io::save_bytes", tensors, format=format))
    assert list(loaded) == list(tensors)
    assert_counts_up(loaded.values(), COUNT)


def test_an_index_reads_each_shard_once(tensors, tmp_path):
    pairs, homes = list(tensors.items()), {}
    for first in 0, 5000:
        shard = dict(pairs[first : first + 5000])
        torchffi.save(shard, tmp_path / f"{first}.safetensors")
        homes |= dict.fromkeys(shard, f"{first}.safetensors")
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    assert_counts_up(torchffi.load(tmp_path).values(), 10_000)


def test_a_loader_takes_a_rule_for_every_key():
    rename = {f"old.{i}": f"new.{i}" for i in range(150_000)}
    tensors, paths = dict.fromkeys(rename, torchffi.ones(1)), list(rename.values())
    source = call_op("params::loader", tensors, rename=rename, skip=paths)
    assert call_op("params::report", call_op("params::store", source)).unused == paths


def test_a_store_serves_many_entries(tensors):
    store = call_op("params::store", tensors)
    assert_counts_up((call_op("params::get", store, path, [1]) for path in tensors), COUNT)
    call_op("params::finish", store)


def test_an_optimizer_steps_and_resumes_many_parameters():
    parameters = [torchffi.zeros(1, requires_grad=True) for _ in range(30_000)]
    torchffi.cat(parameters).sum().backward()
    groups = [{"params": parameters[i : i + 10]} for i in range(0, len(parameters), 10)]
    optimizer = call_op("optim::sgd", groups, lr=1, momentum=0.5)
    call_op("optim::step", optimizer)
    call_op("optim::load_state_dict", optimizer, call_op("optim::state_dict", optimizer))
    call_op("optim::step", optimizer)
    assert set(torchffi.cat(parameters).tolist()) == {-2.5}
