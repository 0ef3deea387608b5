"""The parameter store against torch.nn: its files, its initialisers and its logits."""

import pytest
import safetensors.torch
import torch
import torchffi
from torch import nn
from torchffi.params import Store, fresh, loader


def reference_model(classes=3):
    torch.manual_seed(0)
    mlp = nn.ModuleDict({"in_proj": nn.Linear(4, 8), "out_proj": nn.Linear(8, 4, bias=False)})
    return nn.ModuleDict({"mlp": mlp, "head": nn.Linear(4, classes)})


def reference_logits(model, x):
    return model.head(model.mlp.out_proj(model.mlp.in_proj(x).relu()))


def linear(store, x, outputs):
    weight = store.get("weight", [outputs, x.shape[-1]])
    return torchffi.linear(x, weight, store.get("bias", [outputs], optional=True))


def logits(store, x, classes=3):
    hidden = linear(store / "mlp" / "in_proj", x, 8).relu()
    return linear(store / "head", linear(store / "mlp.out_proj", hidden, 4), classes)


def theirs(tensor):
    return torch.from_dlpack(tensor.detach())


@pytest.mark.parametrize("kind", ["safetensors", "pt", "bytes", "dict", "function", "checkpoint"])
def test_one_module_runs_from_every_loader(kind, tmp_path):
    model, x, path = reference_model(), torch.randn(2, 4), tmp_path / "weights"
    state = model.state_dict()
    tensors = {key: torchffi.from_dlpack(value) for key, value in state.items()}
    if kind == "safetensors":
        safetensors.torch.save_file(state, path)
    else:
        torch.save({"model": state, "epoch": 3} if kind == "checkpoint" else state, path)
    sources = {
        "bytes": path.read_bytes(),
        "dict": tensors,
        "function": lambda name, shape: tensors.get(name),
        "checkpoint": loader(str(path), rename={"model": ""}),
    }
    store = Store(sources.get(kind, str(path)))
    actual = logits(store, torchffi.from_dlpack(x))
    store.finish()
    assert torch.equal(theirs(actual), reference_logits(model, x))
    assert store.report().absent == ["mlp.out_proj.bias"]


def test_a_pretrained_body_takes_a_fresh_head_and_pytorch_loads_the_result(tmp_path):
    torch.save(reference_model().state_dict(), tmp_path / "pretrained.pt")
    store = Store([loader(str(tmp_path / "pretrained.pt"), skip=["head.*"]), fresh()])
    x = torch.randn(2, 4)
    before = logits(store, torchffi.from_dlpack(x), classes=5)
    assert tuple(store.report()) == (["head.weight", "head.bias"], ["mlp.out_proj.bias"], [])

    (store / "mlp").freeze()
    optimizer = torchffi.optim.SGD(store, lr=0.5)
    logits(store, torchffi.from_dlpack(x), classes=5).sum().backward()
    optimizer.step()
    after = logits(store, torchffi.from_dlpack(x), classes=5)
    store.save(str(tmp_path / "tuned.safetensors"))

    model = reference_model(classes=5)
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "tuned.safetensors"))
    assert torch.equal(theirs(after), reference_logits(model, x))
    assert not torch.equal(theirs(after), theirs(before))
    torch.testing.assert_close(model.mlp.state_dict(), reference_model().mlp.state_dict())


@pytest.mark.parametrize(
    ("options", "initialize"),
    [
        ({}, lambda t: t.copy_(nn.Conv2d(5, 6, (3, 2), bias=False).weight.detach())),
        ({"init": "zeros"}, nn.init.zeros_),
        ({"init": "ones"}, nn.init.ones_),
        ({"init": -0.5}, lambda t: nn.init.constant_(t, -0.5)),
        ({"init": "uniform", "scale": 0.1}, lambda t: nn.init.uniform_(t, -0.1, 0.1)),
        ({"init": "normal", "scale": 0.02}, lambda t: nn.init.normal_(t, std=0.02)),
        ({"init": "kaiming_uniform"}, nn.init.kaiming_uniform_),
        ({"init": "kaiming_normal"}, nn.init.kaiming_normal_),
        ({"init": "xavier_uniform"}, nn.init.xavier_uniform_),
        ({"init": "xavier_normal", "scale": 2}, lambda t: nn.init.xavier_normal_(t, gain=2)),
        ({"init": lambda t: t.exponential_()}, lambda t: t.exponential_()),
    ],
)
def test_initialisers_draw_what_pytorch_draws(options, initialize):
    torchffi.manual_seed(7)
    actual = Store().get("weight", [6, 5, 3, 2], **options)
    torch.manual_seed(7)
    torch.testing.assert_close(theirs(actual), initialize(torch.empty(6, 5, 3, 2)))


def test_an_initialiser_that_ignores_its_tensor_is_refused():
    with pytest.raises(ValueError, match="must fill the tensor"):
        Store().get("weight", [2], init=lambda t: torchffi.ones(2))


def test_tied_weights_load_train_and_save_as_one(tmp_path):
    model = nn.ModuleDict({"embed": nn.Embedding(5, 2), "head": nn.Linear(2, 5, bias=False)})
    model.head.weight = model.embed.weight
    torch.save(model.state_dict(), tmp_path / "tied.pt")
    store = Store(str(tmp_path / "tied.pt"))
    embedding, head = store.get("embed.weight", [5, 2]), store.tie("head.weight", "embed.weight")
    store.finish()
    (embedding.sum() + head.sum()).backward()
    torchffi.optim.SGD(store, lr=0.25).step()
    store.save(str(tmp_path / "tied.pt"))
    saved = torch.load(tmp_path / "tied.pt", weights_only=True)
    assert torch.equal(saved["head.weight"], model.embed.weight - 0.5)
    assert saved["head.weight"].data_ptr() == saved["embed.weight"].data_ptr()


def test_a_function_renames_keys_and_another_saves_them():
    tensors = {"norm.gamma": torchffi.ones(2), "norm.bias": torchffi.zeros(2)}
    rename = {"norm.gamma": "norm.weight"}.get
    store, saved = Store(loader(tensors, prefix="body", rename=rename)), {}
    for name in ("weight", "bias"):
        (store / "body.norm").get(name, [2])
    (store / "body").save(lambda path, tensor: saved.update({path: tensor.tolist()}))
    assert saved == {"norm.weight": [1, 1], "norm.bias": [0, 0]}


@pytest.mark.parametrize(
    ("rename", "expected"),
    [
        ({"a": "x", "a.b": "y"}, ["x.b.c", "x.bc", "ab"]),
        ({"a.b.": "y", "a": "x", "a.b": "z"}, ["y.c", "x.bc", "ab"]),
        ({"a.b.c": "", "": "top"}, ["", "top.a.bc", "top.ab"]),
    ],
)
def test_the_first_rename_that_matches_whole_parts_wins(rename, expected):
    tensors = dict.fromkeys(["a.b.c", "a.bc", "ab", "b", "b.c"], torchffi.ones(1))
    source = loader(tensors, rename=rename, skip=["b", "b.?"])
    assert Store(source).report().unused == expected
