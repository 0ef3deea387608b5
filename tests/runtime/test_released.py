"""Files in each stored format as release 70b8f9b wrote them, which must always open whole."""

from pathlib import Path

import pytest
import torch
import torchffi as T

RELEASED = Path(__file__).with_name("released")
GRID = [[0, 1, 2], [3, 4, 5]]


def test_saved_values_open():
    loaded = T.load(RELEASED / "values.pt")
    assert list(loaded) == ["grid", "row", "leaf", "again", "sparse", "narrow", "plain", "names"]
    assert loaded["grid"].tolist() == loaded["narrow"].tolist() == GRID
    assert loaded["narrow"].dtype == T.uint16
    assert loaded["sparse"].is_sparse
    assert loaded["sparse"].to_dense().tolist() == [[1, 0], [0, 1]]
    for leaf in loaded["leaf"], loaded["again"]:
        assert (leaf.requires_grad, leaf.tolist()) == (True, [1, 1])
    assert loaded["plain"] == [None, True, -1, 2**64 - 1, 0.5, 1j, "é", b"\xff", (1,), {7: "seven"}]
    assert loaded["names"] == ["bfloat16", "cuda:1", "sparse_coo"]
    loaded["grid"].neg_()
    assert loaded["row"].tolist() == [-3, -4, -5]


def test_saved_safetensors_open():
    path = RELEASED / "values.safetensors"
    loaded = {name: tensor.tolist() for name, tensor in T.load(path).items()}
    assert loaded == {"grid": GRID, "mask": [[False] * 3, [True] * 3]}
    assert T.call_op("io::metadata", path) == {"by": "torchffi"}


def opened(name):
    store = T.params.Store(RELEASED / name)
    weight, bias = store.get("fc.weight", [2, 3]), store.get("fc.bias", [2])
    store.tie("head.weight", "fc.weight")
    assert store.get("count", [], buffer=True).item() == 3
    store.finish()
    return store, weight, bias


@pytest.mark.parametrize("name", ["store.pt", "store.safetensors"])
def test_a_saved_store_opens(name):
    _, weight, bias = opened(name)
    assert (weight.tolist(), bias.tolist()) == ([[0.5] * 3] * 2, [-1, -1])


def test_a_saved_optimizer_resumes():
    """It had taken one step at a rate of 0.1, from gradients of 1."""
    store, *ours = opened("store.pt")
    theirs = [torch.tensor(tensor.tolist(), requires_grad=True) for tensor in ours]
    resumed, reference = T.optim.Adam(store), torch.optim.Adam(theirs)
    resumed.load_state_dict(T.load(RELEASED / "adam.pt"))
    reference.load_state_dict(torch.load(RELEASED / "adam.pt", weights_only=True))
    for optimizer, (weight, bias) in (resumed, ours), (reference, theirs):
        (3 * weight.sum() - bias.sum()).backward()
        optimizer.step()
    assert resumed.state_dict()["state"][1]["step"].item() == 2
    for mine, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(torch.from_dlpack(mine.detach()), expected.detach())


def test_a_saved_script_opens():
    assert T.jit.load(RELEASED / "script.pt")(T.tensor([1.0, 2, 3])).tolist() == [2, 2]
    assert list(T.load(RELEASED / "script.pt")) == ["weight", "bias"]
