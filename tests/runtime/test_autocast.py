"""Autocast casts a weight once, as PyTorch does, and never uses a cast that is out of date."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torchffi


def unrolled(library, steps):
    values = np.random.default_rng(0).normal(size=(16, 16)).astype("float32")
    weight, state = library.tensor(values, requires_grad=True), library.ones(1, 16)
    with library.autocast("cpu"):
        for _ in range(steps):
            noise = library.empty(1, 16).fill_(0.5)
            state = library.mm(state, weight).add_(noise).tanh()
    state.float().sum().backward()
    return weight.grad.tolist()


def test_gradients_add_up_at_one_cast_and_so_equal_pytorchs():
    assert unrolled(torchffi, 20) == unrolled(torch, 20)


def test_a_loop_keeps_one_cast_and_the_blocks_end_frees_it():
    def added_mib():
        return (torchffi.call_op("torchffi::live_bytes") - before) / 2**20

    weight = torchffi.zeros(1024, 1024, requires_grad=True)
    before = torchffi.call_op("torchffi::live_bytes")
    with torchffi.autocast("cpu"):
        state = torchffi.ones(1, 1024)
        for _ in range(50):
            state = torchffi.mm(state, weight).tanh()
        assert added_mib() < 5
        del state
    assert added_mib() < 1


def by_optimizer(weight):
    weight.grad = -torchffi.ones(1, 1)
    torchffi.optim.SGD([weight], lr=1).step()


def under_no_grad(weight):
    with torchffi.no_grad():
        weight += 1


def through_a_view(weight):
    with torchffi.no_grad():
        weight[0] = 2


def on_another_thread(weight):
    with ThreadPoolExecutor() as pool:
        pool.submit(by_optimizer, weight).result()


@pytest.mark.parametrize(
    "update",
    [
        by_optimizer,
        under_no_grad,
        through_a_view,
        on_another_thread,
        lambda weight: weight.data.add_(1),
        lambda weight: weight.detach()[0].fill_(2),
        lambda weight: torchffi.full([1, 1], 2.0, out=weight.detach()),
    ],
)
def test_an_update_inside_the_block_is_seen(update):
    weight, one = torchffi.ones(1, 1, requires_grad=True), torchffi.ones(1, 1)
    with torchffi.autocast("cpu"):
        assert (one @ weight).item() == 1
        update(weight)
        assert (one @ weight).item() == 2


def test_a_cast_made_without_gradients_or_for_another_dtype_is_not_reused():
    weight, one = torchffi.ones(1, 1, requires_grad=True), torchffi.ones(1, 1)
    with torchffi.autocast("cpu"):
        with torchffi.no_grad():
            assert not (one @ weight).requires_grad
        (one @ weight).backward()
        with torchffi.autocast("cpu", torchffi.float16):
            assert (one @ weight).dtype == torchffi.float16
        (one @ weight).backward()
    assert weight.grad.item() == 2


def test_threads_in_different_modes_get_their_own_casts():
    weight, one = torchffi.ones(64, 64, requires_grad=True), torchffi.ones(64, 64)

    def work(number):
        dtype, records = [torchffi.float16, torchffi.bfloat16][number % 2], number < 2
        with torchffi.autocast("cpu", dtype), torchffi.set_grad_enabled(records):
            results = [one @ weight for _ in range(200)]
        return all(r.dtype == dtype and r.requires_grad == records for r in results)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_defaults_are_pytorchs():
    for device in ["cpu", "cuda"]:
        default = torchffi.call_op("torchffi::autocast_dtype", device)
        assert getattr(torch, default) == torch.get_autocast_dtype(device)
    with pytest.raises(ValueError, match="not .tpu"):
        torchffi.call_op("torchffi::autocast_dtype", "tpu")
