"""Seeded properties of indexing, and of arrays on their way in and out."""

import array
import ctypes
import random
import weakref

import numpy as np
import pytest
import torch
import torchffi as T

DTYPES = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 float32 float64
    complex64 complex128"""
DTYPES_THAT_NUMPY_LACKS = """bfloat16 complex32 float8_e5m2 float8_e5m2fnuz float8_e4m3fn
    float8_e4m3fnuz float8_e8m0fnu"""


def random_array(rng, dtype):
    """Arbitrary bits in an arbitrary layout: permuted, stepped, reversed, broadcast or swapped."""
    shape = rng.integers(0 if rng.random() < 0.1 else 1, 5, rng.integers(5))
    dtype = np.dtype(dtype).newbyteorder(rng.choice(["=", "S"], p=[0.85, 0.15]))
    offset = int(rng.random() < 0.15)
    size = offset + int(shape.prod()) * dtype.itemsize
    bits = rng.integers(2 if dtype.kind == "b" else 256, size=size, dtype="uint8")
    made = bits[offset:].view(dtype).reshape(shape).transpose(rng.permutation(len(shape)))
    made = made[(*(slice(None, None, rng.choice([1, 1, 2, -1])) for _ in shape), ...)]
    return np.broadcast_to(made, (2, *made.shape)) if rng.random() < 0.15 else made


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_arrays_keep_their_indices_and_values(dtype):
    rng = np.random.default_rng(0)
    for _ in range(60):
        given = random_array(rng, dtype)
        for made in (T.tensor(given), T.from_numpy(given), T.as_tensor(given)):
            assert (made.dtype, made.shape) == (dtype, given.shape)
            assert repr(made.tolist()) == repr(given.tolist())
            assert made.numpy().tobytes() == given.astype(dtype).tobytes()


@pytest.mark.parametrize("dtype", f"{DTYPES} {DTYPES_THAT_NUMPY_LACKS}".split())
def test_dlpack_carries_each_dtype_to_and_from_pytorch(dtype):
    theirs = torch.zeros(16, dtype=torch.uint8).view(getattr(torch, dtype))
    ours = T.from_dlpack(theirs)
    assert ours.dtype == dtype and torch.from_dlpack(ours).dtype == theirs.dtype


def test_a_field_of_a_structured_array_comes_in():
    records = np.array([(1, 2.5), (3, 4.5)], dtype=[("a", "i1"), ("b", "f8")])
    assert T.tensor(records["b"]).tolist() == [2.5, 4.5]


def test_tensor_copies_and_from_dlpack_shares():
    given = np.zeros((2, 3), order="F")
    copied, shared, same = T.tensor(given), T.from_dlpack(given), T.as_tensor(given)
    given[1, 2] = 7
    assert (copied[1, 2].item(), shared[1, 2].item(), same[1, 2].item()) == (0, 7, 7)
    np.asarray(shared)[0, 1] = 5
    np.array(shared)[0, 1] = 6
    assert given[0, 1] == 5
    assert T.as_tensor(shared) is shared and T.as_tensor(given, "int8").dtype is T.int8


def test_read_only_memory_is_never_written():
    given = np.zeros(2)
    given.flags.writeable = False
    T.from_numpy(given).add_(1)
    data = bytes(2)
    T.frombuffer(data, dtype=T.uint8).add_(1)
    assert given.tolist() == list(data) == [0, 0]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "complex64"])
def test_pytorch_shares_memory_both_ways(dtype):
    theirs = torch.ones(3, 4, dtype=getattr(torch, dtype)).T[1:]
    ours = T.from_dlpack(theirs)
    back = torch.from_dlpack(ours)
    assert theirs.data_ptr() == ours.data_ptr() == back.data_ptr()
    assert (ours.dtype, back.stride(), back.tolist()) == (dtype, theirs.stride(), ours.tolist())


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_shared_memory_lives_as_long_as_its_last_user(max_version):
    given = np.arange(4.0)
    alive = weakref.ref(given)
    view = T.from_numpy(given)[1:]
    unused, used = (view.__dlpack__(max_version=max_version) for _ in range(2))
    again = T.from_dlpack(used)
    del given, view
    assert again.tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        T.from_dlpack(used)
    del again, used
    assert alive() is not None
    del unused
    assert alive() is None


def test_memory_that_numpy_shares_cannot_move():
    a = T.ones(4)
    shared = a.numpy()
    with pytest.raises(T.Error, match="not resizable"):
        a.resize_(10**7)
    a.add_(1)
    assert shared.tolist() == [2] * 4
    del shared
    assert a.resize_(10**5)[:4].tolist() == [2] * 4


def test_what_cannot_be_shared_is_refused_or_forced():
    tracked, conjugate = T.ones(1, requires_grad=True), T.tensor([1j]).conj()
    for tensor, expected in ((tracked, [1]), (conjugate, [-1j])):
        with pytest.raises(BufferError, match="can't share"):
            tensor.numpy()
        assert tensor.numpy(force=True).tolist() == tensor.tolist() == expected
    for refused in (np.array(["a"]), np.ones(1, np.longdouble), np.ma.array([1, 2], mask=[0, 1])):
        with pytest.raises(TypeError):
            T.tensor(refused)


def test_dlpacks_requests_are_met_or_refused():
    a = T.zeros(2)
    np.from_dlpack(a, copy=True)[0] = 1
    np.from_dlpack(a, copy=False, device="cpu")[1] = 2
    assert a.tolist() == [0, 2]
    for tensor, device in (a, (2, 0)), (a.to("meta"), None), (a.to_sparse(), None):
        with pytest.raises(BufferError):
            tensor.__dlpack__(dl_device=device)


@pytest.mark.parametrize(("copy", "flags"), [(None, 0), (True, 2)])
def test_a_copied_capsule_says_so(copy, flags):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_in = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    for producer in np.zeros(2), T.zeros(2):
        capsule = producer.__dlpack__(max_version=(1, 0), copy=copy)
        words = (ctypes.c_uint64 * 4).from_address(pointer_in(capsule, b"dltensor_versioned"))
        assert words[3] == flags


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_tolist_gives_the_values_of_any_kind_of_tensor():
    a = T.tensor([[0.5, 0], [0, -2]])
    kinds = (
        a.bfloat16(),
        a.to(T.float8_e5m2),
        a.to_sparse(),
        T.quantize_per_tensor(a, 0.5, 0, "qint8"),
    )
    assert [kind.tolist() for kind in kinds] == [[[0.5, 0], [0, -2]]] * len(kinds)


@pytest.mark.filterwarnings("ignore:Creating a tensor from a list of numpy")
def test_python_data_gets_pytorchs_dtypes():
    from_numpy = np.float64(1), np.int16(1), [np.float64(0.1)], [np.eye(2, dtype="int8")] * 2
    for data in (True, 1, 1.5, 1j, [], [[1, 2.5]], (True, 2), *from_numpy):
        ours, theirs = T.tensor(data), torch.tensor(data)
        assert (f"torch.{ours.dtype}", ours.tolist()) == (str(theirs.dtype), theirs.tolist())


def test_frombuffer_shares_a_checked_range():
    numbers = array.array("i", [1, 2, 3, 4])
    T.frombuffer(numbers, dtype=T.int32, offset=4, count=2).neg_()
    assert numbers.tolist() == [1, -2, -3, 4]
    numbers.append(5)  # refused while a tensor holds the buffer
    for options in ({"count": 6}, {"offset": 24}, {"offset": 2}, {"offset": -4}):
        with pytest.raises(ValueError, match="20 bytes"):
            T.frombuffer(numbers, dtype=T.int32, **options)


def random_item(rng, size, advanced):
    def bound():
        return rng.choice([None, rng.randint(-size - 2, size + 2)])

    items = [rng.randint(-size - 1, size), slice(bound(), bound(), rng.choice([None, 1, 2, 3]))]
    if advanced:
        positions = rng.sample(range(size), 2)
        items += [positions, np.array(positions)[:, None], np.array([rng.random() < 0.6] * size)]
    return rng.choice(items)


def random_key(rng, shape, advanced):
    items = [random_item(rng, size, advanced) for size in shape[: rng.randint(0, len(shape))]]
    for extra in (None, ..., True if advanced else None):
        if rng.random() < 0.25:
            items.insert(rng.randint(0, len(items)), extra)
    return items[0] if len(items) == 1 and rng.random() < 0.5 else tuple(items)


@pytest.mark.parametrize(("oracle", "advanced"), [(np, False), (torch, True)])
def test_indexing_and_assignment_match(oracle, advanced):
    """Without index arrays NumPy and PyTorch agree. With them, PyTorch's rules hold."""
    rng = random.Random(0)
    refusals = 0
    for _ in range(1500):
        shape = [rng.randint(2, 4) for _ in range(rng.randint(1, 4))]
        theirs = oracle.arange(np.prod(shape)).reshape(shape)
        ours, key = T.tensor(theirs), random_key(rng, shape, advanced)
        try:
            expected = theirs[key]
        except IndexError:
            refusals += 1
            with pytest.raises(IndexError):
                ours[key]
            continue
        assert (ours[key].shape, ours[key].tolist()) == (expected.shape, expected.tolist()), key
        for value in (-expected, rng.randint(100, 200)):
            theirs[key] = ours[key] = value
            assert ours.tolist() == theirs.tolist(), key
    assert 0 < refusals < 750
