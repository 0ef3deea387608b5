"""Optimizers and clipping against torch.optim, step by step."""

import io

import pytest
import torch
import torchffi

# fmt: off
CASES = [
    ("SGD", {}),
    ("SGD", {"lr": 0.02, "weight_decay": 0.1, "maximize": True}),
    ("SGD", {"lr": 0.02, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.02, "momentum": 0.7, "nesterov": True, "weight_decay": 0.1, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.03, "betas": (0.3, 0.95), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("Adam", {"lr": 0.03, "weight_decay": 0.1, "maximize": True, "decoupled_weight_decay": True}),
    ("Adam", {"lr": 0.03, "weight_decay": 0.1, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.03, "betas": (0.8, 0.9), "eps": 1e-4, "weight_decay": 0.3, "amsgrad": True}),
    ("RMSprop", {}),
    ("RMSprop", {"lr": 0.02, "alpha": 0.9, "eps": 1e-4, "weight_decay": 0.1, "maximize": True}),
    ("RMSprop", {"lr": 0.02, "alpha": 0.8, "momentum": 0.5, "centered": True}),
]
# fmt: on
every_case = pytest.mark.parametrize(("name", "options"), CASES)


def twin(tensor):
    """A torchffi tensor with the same values and strides, on memory of its own."""
    copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
    return torchffi.from_dlpack(copy.copy_(tensor.detach()))


def assert_close(ours, theirs, tolerance=1e-9):
    for mine, expected in zip(ours, theirs, strict=True):
        actual = torch.from_dlpack(mine.detach())
        torch.testing.assert_close(actual, expected.detach(), rtol=0, atol=tolerance)


def make_parameters():
    torch.manual_seed(0)
    with_gaps = torch.randn(6, 10, dtype=torch.float64)[:, ::2]
    theirs = [
        torch.randn(5, 7, dtype=torch.float64),
        torch.randn(7, 5, dtype=torch.float64).t(),
        torch.randn(7, 5, dtype=torch.float64).t(),
        with_gaps,
        torch.randn(3, dtype=torch.complex128),
        torch.randn((), dtype=torch.float64),
        torch.randn(0, 2, dtype=torch.float64),
        torch.randn(4, dtype=torch.float64),
        torch.randn(4, dtype=torch.float64),
    ]
    return [twin(p).requires_grad_() for p in theirs], [p.requires_grad_() for p in theirs]


def give_gradients(ours, theirs, step):
    """The third parameter's gradient has other strides, the last has none, and the one before has
    one on odd steps only."""
    for i, (mine, expected) in enumerate(zip(ours, theirs, strict=True)):
        skips = i == len(ours) - 1 or (i == len(ours) - 2 and step % 2 == 0)
        gradient = torch.randn_like(expected).contiguous() if i == 2 else torch.randn_like(expected)
        expected.grad, mine.grad = (None, None) if skips else (gradient, twin(gradient))


def run(mine, reference, ours, theirs, steps):
    for step in range(steps):
        give_gradients(ours, theirs, step)
        mine.step()
        assert_close([p.grad for p in ours[:7]], [p.grad for p in theirs[:7]], tolerance=0)
        reference.step()
        assert_close(ours, theirs)


def groups(parameters):
    return [{"params": parameters[:1], "lr": 0.005}, {"params": parameters[1:]}]


@every_case
def test_twenty_steps_match_pytorch(name, options):
    ours, theirs = make_parameters()
    mine = getattr(torchffi.optim, name)(ours, **options)
    run(mine, getattr(torch.optim, name)(theirs, **options), ours, theirs, 20)


@every_case
def test_state_moves_to_and_from_pytorch_through_files(name, options, tmp_path):
    ours, theirs = make_parameters()
    mine = getattr(torchffi.optim, name)(groups(ours), **options)
    reference = getattr(torch.optim, name)(groups(theirs), **options)
    run(mine, reference, ours, theirs, 3)
    torchffi.save(mine.state_dict(), tmp_path / "ours.pt")
    written, expected = torch.load(tmp_path / "ours.pt", weights_only=True), reference.state_dict()
    torch.testing.assert_close(written["state"], expected["state"], rtol=0, atol=1e-9)
    for group, expected_group in zip(
        written["param_groups"], expected["param_groups"], strict=True
    ):
        assert group.items() <= expected_group.items()

    torch.save(expected, file := io.BytesIO())
    mine = getattr(torchffi.optim, name)(groups(ours))
    mine.load_state_dict(torchffi.call_op("io::load", file.getvalue()))
    reference = getattr(torch.optim, name)(groups(theirs))
    reference.load_state_dict(written)
    run(mine, reference, ours, theirs, 3)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.5, "weight_decay": 0.2}),
        ("Adam", {"lr": 0.1, "betas": (0.5, 0.6), "eps": 0.01, "maximize": True}),
        ("RMSprop", {"alpha": 0.5, "weight_decay": 0.2}),
    ],
)
def test_groups_are_added_and_changed_between_steps(name, changes):
    ours, theirs = make_parameters()
    mine, reference = (
        getattr(torchffi.optim, name)(ours[:2]),
        getattr(torch.optim, name)(theirs[:2]),
    )
    run(mine, reference, ours, theirs, 3)
    for optimizer, parameters in ((mine, ours), (reference, theirs)):
        optimizer.add_param_group({"params": parameters[2:], "lr": 0.05})
        optimizer.param_groups[0].update(changes)
    run(mine, reference, ours, theirs, 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("name", "options"), [CASES[2], CASES[5], CASES[12]])
def test_lower_precisions_agree_within_their_rounding(name, options, dtype):
    torch.manual_seed(0)
    theirs = torch.randn(37, dtype=dtype, requires_grad=True)
    ours = twin(theirs).requires_grad_()
    mine = getattr(torchffi.optim, name)([ours], **options)
    reference = getattr(torch.optim, name)([theirs], **options)
    for _ in range(5):
        theirs.grad = torch.rand_like(theirs) + 0.5
        ours.grad = twin(theirs.grad)
        mine.step()
        reference.step()
    assert_close([ours], [theirs], tolerance=4 * torch.finfo(dtype).eps)


def test_sgd_takes_sparse_gradients_and_adam_refuses_them():
    def program(lib, name, **options):
        table = lib.arange(8, dtype=lib.float64).view(4, 2).requires_grad_()
        optimizer = getattr(lib.optim, name)([table], lr=0.5, **options)
        for ids in ([0, 2, 2], [1], [2]):
            optimizer.zero_grad()
            lib.embedding(table, lib.tensor(ids), sparse=True).square().sum().backward()
            optimizer.step()
        return table

    for options in ({}, {"momentum": 0.5, "dampening": 0.25}):
        assert_close([program(torchffi, "SGD", **options)], [program(torch, "SGD", **options)])
    with pytest.raises(NotImplementedError, match="Adam doesn't take sparse gradients"):
        program(torchffi, "Adam")


@pytest.mark.parametrize("max_norm", [0.5, 1000])
@pytest.mark.parametrize("norm_type", [2, 1, 3.5, float("inf")])
def test_clipping_by_norm_matches_pytorch(max_norm, norm_type):
    ours, theirs = make_parameters()
    del ours[6], theirs[6]  # an empty tensor has no infinity norm
    give_gradients(ours, theirs, 1)
    norm = torchffi.call_op("optim::clip_grad_norm_", ours, max_norm, norm_type)
    assert_close([norm], [torch.nn.utils.clip_grad_norm_(theirs, max_norm, norm_type)])
    assert_close([p.grad for p in ours[:-1]], [p.grad for p in theirs[:-1]])


def test_clipping_by_value_matches_pytorch():
    ours, theirs = (parameters[:4] + parameters[-2:] for parameters in make_parameters())
    give_gradients(ours, theirs, 1)
    torchffi.call_op("optim::clip_grad_value_", ours, 0.3)
    torch.nn.utils.clip_grad_value_(theirs, 0.3)
    assert_close([p.grad for p in ours[:-1]], [p.grad for p in theirs[:-1]], tolerance=0)


# ---- Names ----


def named(order, prefix=""):
    return {prefix + name: torchffi.zeros(2, requires_grad=True) for name in order}


def stepped(parameters):
    """An optimizer whose momentum for each parameter is the code of its name's last letter."""
    optimizer = torchffi.optim.SGD(parameters, momentum=0.9)
    for name, parameter in dict(parameters).items():
        parameter.grad = torchffi.full([2], float(ord(name[-1])))
    optimizer.step()
    return optimizer


def momenta(optimizer):
    states = optimizer.state_dict()["state"].values()
    return "".join(chr(int(state["momentum_buffer"][0].item())) for state in states)


def store_of(order):
    store = torchffi.params.Store()
    for name in order:
        store.get(name, [2])
    return store


@pytest.mark.parametrize("make", [named, store_of, lambda order: list(named(order).items())])
def test_state_follows_names_into_another_order(make):
    state = stepped(named("abc")).state_dict()
    state["state"] = dict(reversed(state["state"].items()))
    resumed = torchffi.optim.SGD(make("cab"))
    resumed.load_state_dict(state)
    assert momenta(resumed) == "cab"


def test_names_go_to_and_from_pytorch():
    pairs = [(name, torch.zeros(2, requires_grad=True)) for name in "ab"]
    theirs, file = torch.optim.SGD(pairs), io.BytesIO()
    torchffi.save(stepped(named("ab")).state_dict(), file)
    theirs.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert theirs.param_groups[0]["param_names"] == ["a", "b"]
    resumed = torchffi.optim.SGD(named("ba"))
    resumed.load_state_dict(theirs.state_dict())
    assert momenta(resumed) == "ba"


def test_other_names_are_refused_but_for_a_prefix():
    state = stepped(named("ab", "module.")).state_dict()
    for parameters in named("ab"), list(named("xy").values()):
        resumed = torchffi.optim.SGD(parameters)
        resumed.load_state_dict(state)
        assert momenta(resumed) == "ab"
    for order in "ba", "ax":
        with pytest.raises(ValueError, match=f"no parameter '{order[0]}'.*'param_names'"):
            torchffi.optim.SGD(named(order)).load_state_dict(state)


def test_one_state_never_serves_two_parameters():
    state = stepped(named("ab")).state_dict()
    state["param_groups"][0]["params"] = [0, 0]
    with pytest.raises(ValueError, match="not those of its groups"):
        torchffi.optim.SGD(named("ab")).load_state_dict(state)
