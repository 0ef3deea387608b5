"""Modes, the index base and scopes, on one thread and on several."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torchffi as T


def records():
    return (T.ones(1, requires_grad=True) * 2).requires_grad


def test_grad_modes_nest_and_end_with_their_block():
    with T.no_grad():
        assert not records() and not T.is_grad_enabled()
        with pytest.raises(KeyError), T.enable_grad():
            assert records()
            raise KeyError
        assert not records()
    with T.inference_mode():
        assert T.ones(1).is_inference() and T.is_inference_mode_enabled()
    assert records() and not T.ones(1).is_inference()


def test_set_grad_enabled_is_a_function_a_block_and_a_decorator():
    T.set_grad_enabled(False)
    assert not records()
    T.set_grad_enabled(True)
    with T.set_grad_enabled(False):
        assert not records()
    decorated = T.set_grad_enabled(False)(records)
    assert records() and not decorated() and records()


def test_a_decorator_needs_no_parentheses():
    assert not T.no_grad(records)() and not T.inference_mode(records)()
    assert T.no_grad(T.enable_grad(records))()


def test_a_block_ends_only_on_its_own_thread():
    for block in T.no_grad(), T.scope():
        with block, ThreadPoolExecutor() as pool, pytest.raises(RuntimeError, match="thread"):
            pool.submit(block.__exit__).result()
    assert records()


def test_a_decorated_generator_keeps_its_mode_to_itself():
    @T.no_grad()
    def steps():
        try:
            yield records()
        except KeyError:
            yield "caught", records()

    running = steps()
    assert next(running) is False and records()
    assert running.throw(KeyError) == ("caught", False) and records()
    assert list(running) == []


def test_autocast_lowers_precision():
    a = T.ones(2, 2)
    with T.autocast("cpu"):
        assert (a @ a).dtype is T.bfloat16
        with T.autocast("cpu", enabled=False):
            assert (a @ a).dtype is T.float32
    with pytest.raises(ValueError, match="floating"):
        T.autocast("cpu", T.int8)


def test_the_index_base_holds_for_a_block():
    a = T.tensor([[1, 9], [8, 2]])
    with T.index_base(1):
        assert (a.argmax(2).tolist(), a[1, 2].item(), a[1:1].tolist()) == ([2, 1], 9, [[1, 9]])
        assert [row.tolist() for row in a] == a.tolist()
        with T.index_base(0):
            assert a[1, 0].item() == 8
    with pytest.raises(ValueError, match="0 or 1"):
        T.index_base(2)


def test_a_scope_frees_all_but_what_is_kept():
    outside = T.zeros(1)
    with T.scope():
        with T.scope() as inner:
            lost, kept = T.ones(1), inner.keep({"list": [T.ones(1) * 2]})
            outside += 1
        assert kept["list"][0].item() == 2
        with pytest.raises(T.Error) as failure:
            lost.sum()
    assert failure.value.kind == "stale_handle" and outside.item() == 1
    with pytest.raises(T.Error):
        kept["list"][0].tolist()


def test_modes_and_scopes_belong_to_their_thread():
    def elsewhere():
        a = T.ones(2, 2)
        return records(), a.argmax().item(), (a @ a).dtype, a

    with T.no_grad(), T.index_base(1), T.autocast("cpu"), T.scope(), ThreadPoolExecutor() as pool:
        *settings, made = pool.submit(elsewhere).result()
    assert settings == [True, 0, T.float32] and made.sum().item() == 4


def test_threads_work_at_once_each_in_its_own_mode():
    shared, mode, together = T.ones(128, 128), T.no_grad(), threading.Barrier(4)

    def work(number):
        weight = T.full([128, 128], float(number), requires_grad=True)
        together.wait()
        for _ in range(50):
            with T.scope(), T.index_base(number % 2):
                with mode:
                    assert not (weight @ shared).requires_grad
                assert shared.argmax().item() == number % 2
                (weight @ shared).sum().backward()
        return weight.grad.unique().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[50 * 128]] * 4


def test_a_long_op_lets_other_threads_run_and_keeps_its_arguments():
    """Only a thread that runs during the op can see its output half written."""
    out = T.zeros(64, 2**17)
    ends, rows = (0, 0), out.numpy()
    with ThreadPoolExecutor(1) as pool:
        for _ in range(100):
            out.zero_()
            parts = [T.ones(1, 2**17) for _ in range(64)]
            call = pool.submit(T.cat, parts, out=out)
            while ends[0] == ends[1] and not call.done():
                ends = rows[0, 0], rows[-1, -1]
            parts.clear()
            assert call.result().min().item() == 1
            if ends[0] != ends[1]:
                break
    assert ends[0] != ends[1]


def test_tensors_in_cycles_are_collected_by_their_size():
    gc.disable()
    try:
        peak = 0
        for _ in range(200):
            cycle = [T.empty(100_000_000, dtype=T.uint8)]
            cycle.append(cycle)
            peak = max(peak, T.call_op("torchffi::live_bytes"))
    finally:
        gc.enable()
    assert 100_000_000 <= peak < 1_000_000_000


def test_running_out_of_memory_collects_cycles():
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    try:
        cycle = [T.ones(1)]
        alive = weakref.ref(cycle[0])
        cycle.append(cycle)
        del cycle
        with pytest.raises(T.OutOfMemoryError):
            T.empty(2**60, dtype=T.uint8)
        assert alive() is None
    finally:
        gc.set_threshold(*thresholds)
