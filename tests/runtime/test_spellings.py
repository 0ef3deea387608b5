"""Indexing, printing, torchffi::tensor and the everyday spellings, against PyTorch itself."""

import itertools
import math
import random

import pytest
import torch
import torch.nn.functional as F
import torchffi
from torchffi import call_op

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def ours(value):
    """A copy of a PyTorch value that torchffi takes."""
    if isinstance(value, torch.Tensor):
        return torchffi.from_dlpack(value.clone())
    if isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    if isinstance(value, list | tuple):
        return [ours(item) for item in value]
    return value


def assert_same(actual, expected):
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(
            torch.from_dlpack(actual), expected, rtol=0, atol=0, equal_nan=True
        )
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == expected


def random_item(rng):
    def bound():
        return rng.choice([None, None, rng.randint(-5, 5)])

    def indices(*shape):
        return torch.tensor([rng.randint(-2, 2) for _ in range(math.prod(shape))]).view(shape)

    return rng.choice(
        [
            lambda: rng.randint(-4, 3),
            lambda: slice(bound(), bound(), rng.choice([None, None, 1, 2, 3, 0, -1])),
            lambda: slice(None),
            lambda: None,
            lambda: rng.random() < 0.7,
            lambda: indices(*rng.choice([(), (1,), (2,), (2, 1), (3,)])),
            lambda: indices(*rng.choice([(), (3,), (3,), (3, 3), (4,)])) >= 0,
            lambda: indices(2).int(),
            lambda: indices(*rng.choice([(0,), (2,), (2, 1)])).tolist(),
            lambda: (indices(3) >= 0).tolist(),
        ]
    )()


def random_subscripts(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        shape = rng.choice([(), (3,), (3, 3), (3, 3, 4), (3, 3, 3, 3), (3, 0, 3)])
        items = [random_item(rng) for _ in range(rng.randint(0, 4))]
        if rng.random() < 0.3:
            items.insert(rng.randint(0, len(items)), ...)
        yield rng, torch.arange(float(math.prod(shape))).view(shape), tuple(items)


def test_indexing_gives_pytorchs_result_or_refuses_as_it_does():
    agreed = 0
    for _, source, items in random_subscripts(1, 6000):
        mine = ours(source)
        try:
            expected = source[items]
        except (IndexError, ValueError, RuntimeError):
            with pytest.raises(torchffi.Error):
                call_op("torchffi::index", mine, ours(items))
            continue
        actual = call_op("torchffi::index", mine, ours(items))
        assert_same(actual, expected)
        expected.zero_()
        call_op("zero_", actual)
        assert_same(mine, source)  # It is a view exactly when PyTorch's is.
        agreed += 1
    assert agreed > 2000


def geometry(view):
    return tuple(view.shape), tuple(view.stride()), view.storage_offset()


def random_step(rng):
    start, stop = (rng.choice([None, rng.randint(-5, 5), 2**63 - 1]) for _ in range(2))
    stride = rng.choice([None, None, 2, 3, 2**40])
    return rng.choice([None, rng.randint(-2, 1), slice(start, stop, stride), slice(None)])


SOURCES = {
    "contiguous": lambda T: T.arange(48.0).view(2, 3, 2, 4),
    "permuted": lambda T: T.arange(48.0).view(2, 3, 2, 4).permute(3, 0, 2, 1),
    "offset": lambda T: T.arange(360.0).view(3, 4, 5, 6).narrow(2, 1, 3).narrow(0, 1, 2),
    "expanded": lambda T: T.arange(6.0).view(3, 1, 2).expand(2, 3, 4, 2),
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_a_subscripts_view_has_pytorchs_sizes_strides_and_offset(make):
    rng, mine, source = random.Random(3), make(torchffi), make(torch)
    for _ in range(2000):
        items = tuple(random_step(rng) for _ in range(rng.randint(2, 4)))
        assert geometry(mine[items]) == geometry(source[items]), items


def written_through_a_view(T):
    base, weight = T.zeros(3, 4), T.ones(2, requires_grad=True)
    view = base[1, 1:3]
    view.add_(weight * 3)
    (base * T.arange(12.0).view(3, 4)).sum().backward()
    return base.tolist(), base._version, view._version, weight.grad.tolist()


def test_a_subscripts_view_shares_its_bases_version_and_graph():
    assert written_through_a_view(torchffi) == written_through_a_view(torch)


def test_a_subscript_keeps_the_scale_of_each_channel():
    def row(T):
        scales, zeros = T.tensor([0.5, 0.25, 2.0]), T.tensor([0, 1, 2])
        whole = T.quantize_per_channel(T.arange(12.0).view(3, 4), scales, zeros, 0, T.quint8)
        return whole[1:, 1:].dequantize().tolist()

    assert row(torchffi) == row(torch)


def test_assignment_gives_pytorchs_result_or_refuses_as_it_does():
    agreed = 0
    for rng, source, items in random_subscripts(2, 6000):
        try:
            shape = source[items].shape
        except (IndexError, ValueError, RuntimeError):
            continue
        shape = rng.choice([shape, shape[1:], (1, 1, *shape), (), (2,)])
        value = rng.choice([-1, -2.5, True, -torch.rand(shape), -torch.rand(shape)])
        mine = ours(source)
        try:
            source[items] = value
        except (IndexError, RuntimeError):
            with pytest.raises(torchffi.Error):
                call_op("torchffi::index_put_", mine, ours(items), ours(value))
            continue
        call_op("torchffi::index_put_", mine, ours(items), ours(value))
        assert_same(mine, source)
        agreed += 1
    assert agreed > 2000


def random_positions(rng, size):
    return [rng.randrange(-size, size) for _ in range(rng.randint(0, 4))]


def test_assigning_by_positions_is_one_write_after_another():
    rng = random.Random(0)
    for _ in range(1000):
        expected = torch.rand([rng.randint(1, 3) for _ in range(rng.randint(0, 4))])
        mine = ours(expected)
        if rng.random() < 0.2:
            target, picks = expected.view(-1), [random_positions(rng, expected.numel())]
            positions = torch.tensor(picks[0], dtype=torch.int64)
        else:
            target = expected
            picks = [rng.choice([range(n), random_positions(rng, n)]) for n in expected.shape]
            positions = [
                None if isinstance(p, range) else torch.tensor(p, dtype=torch.int64) for p in picks
            ]
        counts = [len(p) for p in picks]
        values = torch.rand([rng.choice([n, n, 1]) for n in counts][rng.randint(0, 1) :])
        for place in itertools.product(*map(range, counts)):
            cell = tuple(p[i] for p, i in zip(picks, place, strict=True))
            target[cell] = values.expand(counts)[place]
        assert call_op("torchffi::assign_", mine, ours(positions), ours(values)) is mine
        assert_same(mine, expected)


DATA = [
    True, 3, 2.5, 1j, [], [[], []], [True, 2], [1, 2.5], [[1.5], [2j]], [2**63 - 1, -(2**63)],
    [2**53 + 1, True], 2**63, [255, -1], [256], [-256], [127.9], [-1.9], [1e10], [1e39], [0.1],
    [math.nan], [math.inf], [1e-300], [[1, 2], [3]], [[1], 2], [1, [2]], ["1"], [None],
    [torch.tensor(2, dtype=torch.int32), 1.5], [torch.tensor(1, dtype=torch.int8), True],
    [torch.ones(2)], torch.tensor([[1.5, 2]]),
]  # fmt: skip
DTYPES = [
    None, torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64, torch.float16,
    torch.bfloat16, torch.float32, torch.float64, torch.complex64,
]  # fmt: skip


@pytest.mark.parametrize("data", DATA, ids=str)
def test_nested_lists_make_the_tensor_that_pytorch_makes(data):
    for dtype in DTYPES:
        try:
            expected = torch.tensor(data, dtype=dtype)
        except (TypeError, ValueError, RuntimeError, OverflowError):
            with pytest.raises(torchffi.Error):
                call_op("torchffi::tensor", ours(data), dtype=ours(dtype))
        else:
            assert_same(call_op("torchffi::tensor", ours(data), dtype=ours(dtype)), expected)


def test_dense_tensors_print_as_in_pytorch():
    rng = random.Random(3)
    torch.manual_seed(3)
    shapes = [(), (0,), (2, 0), (5,), (40,), (3, 30), (2, 3, 2), (1001,), (7, 6, 30), (2, 1, 9, 60)]
    for _ in range(500):
        dtype = rng.choice([*DTYPES[1:], torch.float32, torch.complex128, torch.uint64])
        wide = torch.complex128 if dtype.is_complex else torch.float64
        tensor = torch.randn(rng.choice(shapes), dtype=wide) * 10 ** rng.randint(-6, 10)
        if not dtype.is_complex and rng.random() < 0.5:
            tensor = tensor.round() if rng.random() < 0.5 else tensor.abs() + tensor.std()
        if tensor.numel() and rng.random() < 0.3:
            tensor.view(-1)[0] = rng.choice([math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0])
        tensor = tensor.to(dtype).transpose(0, -1)
        assert call_op("torchffi::format", ours(tensor)) == repr(tensor)


def aten(name, *args, **kwargs):
    """As call_op, in PyTorch, where a dtype is no string."""
    args = [getattr(torch, arg) if isinstance(arg, str) else arg for arg in args]
    kwargs = {key: getattr(torch, arg) if key == "dtype" else arg for key, arg in kwargs.items()}
    return getattr(torch.ops.aten, name)(*args, **kwargs)


UNUSUAL = {
    "coo": lambda op: op("to_sparse", op("eye", 3, dtype="float64")),
    "empty coo": lambda op: op("to_sparse", op("zeros", [2, 2])),
    "csr": lambda op: op("to_sparse_csr", op("eye", 3)),
    "csc": lambda op: op("to_sparse_csc", op("eye", 3, dtype="int32")),
    "bsr": lambda op: op("to_sparse_bsr", op("eye", 4), [2, 2]),
    "bsc": lambda op: op("to_sparse_bsc", op("eye", 4), [2, 2]),
    "mkldnn": lambda op: op("to_mkldnn", op("eye", 2)),
    "meta": lambda op: op("zeros", [2, 3], dtype="int64", device="meta"),
    "empty meta": lambda op: op("zeros", [0], device="meta"),
    "float8": lambda op: op("to", op("linspace", 0, 2, 4), "float8_e4m3fn"),
    "conjugate": lambda op: op("conj", op("full", [2000], 1 + 2j)),
    "negated": lambda op: op("_neg_view", op("arange", 2000.0)),
    "zero tensor": lambda op: op("_efficientzerotensor", [2, 2000]),
    "huge": lambda op: op("expand", op("ones", [1]), [10**6, 10**6, 10**6]),
    "leaf": lambda op: op("requires_grad_", op("ones", [17], dtype="float64")),
    "recorded": lambda op: op("exp", op("requires_grad_", op("ones", [2]))),
    "quantized": lambda op: op("quantize_per_tensor", op("eye", 2), 0.1, 3, "quint8"),
    "by channel": lambda op: op(
        "quantize_per_channel", op("eye", 2), op("full", [2], 0.5), op("arange", 2), 0, "qint8"
    ),
    "nested": lambda op: op("_nested_tensor_from_tensor_list", [op("eye", 2), op("eye", 1)]),
}


@pytest.mark.parametrize("make", UNUSUAL.values(), ids=UNUSUAL)
def test_other_tensors_print_as_in_pytorch(make):
    assert call_op("torchffi::format", make(call_op)) == repr(make(aten))


torch.manual_seed(0)
MATRIX, CUBE, LABELS = torch.randn(3, 4), torch.randn(2, 3, 4), torch.tensor([3, 0, 1])
REPEATS = torch.tensor([[3, 1, 3], [3, 1, 3], [0, 1, 0]])
CASTS = [
    "bool",
    "byte",
    "char",
    "short",
    "int",
    "long",
    "half",
    "bfloat16",
    "float",
    "double",
    "cfloat",
    "cdouble",
]
SPELLINGS = [
    *[(torch.Tensor, name, [MATRIX.abs() * 9], {}) for name in CASTS],
    *[(torch.Tensor, name, [CUBE.mT], {}) for name in ["size", "stride", "element_size", "cpu"]],
    (torch.Tensor, "size", [torch.tensor(1)], {}),
    (torch.Tensor, "to", [MATRIX, "cpu"], {"copy": True}),
    (torch.Tensor, "new_tensor", [LABELS, [1.5, 2]], {}),
    (F, "cross_entropy", [MATRIX, LABELS], {}),
    (F, "cross_entropy", [MATRIX, MATRIX.softmax(1)], {"reduction": "sum"}),
    (F, "cross_entropy", [MATRIX, LABELS, torch.rand(4)], {"ignore_index": 0}),
    (F, "cross_entropy", [MATRIX, LABELS], {"reduction": "none", "label_smoothing": 0.1}),
    (F, "dropout", [MATRIX], {"training": False}),
    (F, "dropout", [MATRIX, 1.0], {"inplace": False}),
    (F, "logsigmoid", [MATRIX], {}),
    (F, "normalize", [CUBE], {}),
    (F, "normalize", [CUBE, 1, -1], {"eps": 3.0}),
    (torch, "norm", [CUBE], {"dim": 1}),
    (torch, "norm", [CUBE], {"dim": [0, 2], "keepdim": True, "dtype": torch.float64}),
    (torch, "norm", [CUBE, "fro"], {}),
    (torch, "norm", [MATRIX, "nuc"], {}),
    (torch, "norm", [CUBE, "nuc", [1, 2]], {}),
    (torch, "nonzero", [REPEATS], {"as_tuple": True}),
    (torch, "nonzero", [REPEATS], {"as_tuple": False}),
    (torch, "tensordot", [CUBE, MATRIX], {}),
    (torch, "tensordot", [MATRIX, MATRIX.T], {"dims": 1}),
    (torch, "tensordot", [MATRIX, MATRIX, 0], {}),
    (torch, "unique", [REPEATS], {}),
    (torch, "unique", [REPEATS], {"return_counts": True}),
    (torch, "unique", [REPEATS], {"return_inverse": True, "dim": 1}),
    (torch, "unique", [REPEATS, True, True, True, 0], {}),
    (torch, "einsum", ["bij,ij->b", CUBE, MATRIX], {}),
    (torch, "meshgrid", [LABELS, LABELS[:2]], {"indexing": "xy"}),
    (torch, "meshgrid", [LABELS, LABELS[:2]], {}),
    (torch, "block_diag", [MATRIX, MATRIX.T], {}),
    (torch, "broadcast_tensors", [CUBE, MATRIX], {}),
    (torch, "cartesian_prod", [LABELS, LABELS, LABELS[:2]], {}),
]


@pytest.mark.parametrize(("module", "name", "args", "kwargs"), SPELLINGS)
def test_a_spelling_gives_pytorchs_result(module, name, args, kwargs):
    actual = call_op(name, *ours(args), **{key: ours(value) for key, value in kwargs.items()})
    assert_same(actual, getattr(module, name)(*args, **kwargs))


@pytest.mark.parametrize(
    "mode",
    [
        "nearest",
        "nearest-exact",
        "area",
        "linear",
        "bilinear",
        "bicubic",
        "trilinear",
        "lanczos",
        "cubic",
    ],
)
def test_interpolate_gives_pytorchs_result_or_refuses_as_it_does(mode):
    for dims in range(5):
        image = torch.rand(1, 2, *[5, 4, 3, 2][:dims])
        amounts = [
            {"size": 7},
            {"size": [3, 6]},
            {"scale_factor": 2},
            {"scale_factor": [1.7, 0.6]},
            {"scale_factor": 1.7, "recompute_scale_factor": True},
            {"size": 7, "recompute_scale_factor": True},
            {"size": 7, "scale_factor": 2},
            {},
        ]
        extras = [{}, {"align_corners": True}, {"antialias": True}]
        for options in ({"mode": mode} | amount | extra for amount in amounts for extra in extras):
            try:
                expected = F.interpolate(image, **options)
            except (ValueError, NotImplementedError):
                with pytest.raises(torchffi.Error):
                    call_op("interpolate", ours(image), **options)
            else:
                assert_same(call_op("interpolate", ours(image), **options), expected)
