"""Ops as functions, methods and operators; their arguments, results, errors and help."""

import collections
import contextlib
import copy
import functools
import itertools
import operator
import pickle
import pydoc
import sys
import warnings
import weakref

import numpy as np
import pytest
import torch
import torchffi as T


def same(ours, theirs):
    assert isinstance(ours, T.Tensor)
    torch.testing.assert_close(torch.from_dlpack(ours), theirs, rtol=0, atol=0)


def test_an_op_is_a_function_a_method_and_a_name():
    a = T.tensor([1.0, 2.0])
    calls = [T.add, T.op("add"), T.add.Tensor, T.ops.aten.add, T.Tensor.add]
    calls += [lambda *args, **kwargs: T.call_op("aten::add", *args, **kwargs)]
    calls += [lambda a, *args, **kwargs: a.add(*args, **kwargs), pickle.loads(pickle.dumps(T.add))]
    assert [call(a, a, alpha=3).tolist() for call in calls] == [[4, 8]] * len(calls)


def test_a_receiver_binds_to_self_wherever_it_stands():
    a, b, mask = T.tensor([1, 2]), T.tensor([3, 4]), T.tensor([True, False])
    bound = a.where
    assert a.where(mask, b).tolist() == bound(mask, b).tolist() == [1, 4]


def test_namespaces_follow_pytorch():
    matrix = T.tensor([[2.0, 0.0], [0.0, 4.0]])
    assert T.linalg.inv(matrix).tolist() == [[0.5, 0], [0, 0.25]]
    assert T.fft.fft(T.ones(2)).tolist() == [2, 0]
    assert T.special.expit(T.zeros(1)).tolist() == [0.5]
    assert T.nn.functional.linear(T.ones(2), matrix).tolist() == [2, 4]


def test_a_function_or_method_is_pytorchs_and_the_op_stays_bare():
    runs = T.tensor([1, 1, 2])
    assert T.unique_consecutive(runs).tolist() == runs.unique_consecutive().tolist() == [1, 2]
    for bare in (T.ops.aten.unique_consecutive, T.op("unique_consecutive")):
        assert len(bare(runs)) == 3
    assert T.nn.functional.embedding(T.tensor([1]), T.eye(2)).tolist() == [[0, 1]]
    assert T.embedding(T.eye(2), T.tensor([1])).tolist() == [[0, 1]]
    assert "functional::embedding(Tensor input" in T.nn.functional.embedding.__doc__


def test_parts_can_be_assigned_and_a_gradient_deleted():
    z, w = T.zeros(2, dtype="complex64"), T.ones(1, requires_grad=True)
    z.real, z.imag = T.tensor([1, 2]), 3
    assert z.tolist() == [1 + 3j, 2 + 3j]
    w.sum().backward()
    del w.grad
    assert w.grad is None


BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le eq ne gt ge"


@pytest.mark.parametrize("name", BINARY.split())
def test_operators_match_pytorch(name):
    function = getattr(operator, name)
    in_place = getattr(operator, f"i{name.rstrip('_')}", function)
    bitwise = name in ("and_", "or_", "xor", "lshift", "rshift")
    for dtype, number in [("int32", 3)] + ([] if bitwise else [("int32", 2.5), ("float32", 2)]):
        theirs = torch.tensor([5, 2, 3], dtype=getattr(torch, dtype))
        ours = T.tensor(theirs)
        same(function(ours, ours.flip(0)), function(theirs, theirs.flip(0)))
        same(function(ours, number), function(theirs, number))
        same(function(number, ours), function(number, theirs))
        if dtype == "float32" or bitwise:
            changed = in_place(ours, number)
            assert (changed is ours) == (in_place is not function)
            same(changed, in_place(theirs, number))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
def test_a_number_on_the_left_gives_pytorchs_bits(name, dtype):
    function, theirs = getattr(operator, name), (torch.arange(1, 99) / 7).to(getattr(torch, dtype))
    for number in 2.1, np.float64(2.1):
        same(function(number, T.tensor(theirs)), function(float(number), theirs))


def test_unary_and_matrix_operators():
    a = T.tensor([[1, -2], [3, 4]])
    assert (-a).tolist() == [[-1, 2], [-3, -4]]
    assert abs(+a).tolist() == [[1, 2], [3, 4]]
    assert (~a).tolist() == [[-2, 1], [-4, -5]]
    assert (a @ a.T).tolist() == [[5, -5], [-5, 25]]


def test_operators_take_numpy_and_leave_other_types_to_python():
    a = T.tensor([1.0, 2.0])
    assert (a * np.float32(2)).tolist() == (np.int64(2) * a).tolist() == [2, 4]
    same(np.ones(2, "float32") + a, torch.tensor([2.0, 3.0]))
    assert operator.eq(a, None) is False
    assert a != "text"
    with pytest.raises(TypeError, match="unsupported operand"):
        a + "text"


def test_a_tensor_follows_pythons_protocols():
    a = T.tensor([[1, 2], [3, 4], [5, 6]])
    assert (len(a), [row.tolist() for row in a]) == (3, a.tolist())
    assert [row.tolist() for row in reversed(a)] == a.tolist()[::-1]
    assert (4 in a, 7 in a) == (True, False)
    assert (int(a[1, 1]), float(a[1, 1]), complex(a[1, 1]), "abc"[a[0, 1]]) == (4, 4, 4, "c")
    assert f"{T.tensor(0.25):.1%}" == "25.0%"
    assert repr(a) == str(a) == repr(torch.tensor(a.tolist()))
    assert a[0, 0] and not a[0, 0] - 1
    assert {a: 1}[a] == 1 and weakref.ref(a)() is a
    with pytest.raises(T.Error, match="ambiguous"):
        bool(a)
    for refused in (len, iter, operator.index):
        with pytest.raises(TypeError):
            refused(T.tensor(1.5))
    with pytest.raises(TypeError, match="one element"):
        operator.index(a)
    assert repr(operator.index(T.tensor([True]))) == "1"


def test_a_tensor_describes_itself():
    a = T.zeros(2, 3, dtype="float64")
    assert (a.shape, a.ndim, a.itemsize, a.nbytes, a.is_cpu) == ((2, 3), 2, 8, 48, True)
    assert a.dtype is T.float64 is T.double and a.dtype == "float64"
    assert a.layout is T.strided and a.to_sparse().layout is T.sparse_coo
    assert a.device is T.device("cpu") and a.to("meta").device.type == "meta"
    assert (T.device("cuda", 1).index, T.device("cuda").index) == (1, None)
    assert T.ones(1, dtype=a.dtype, device=a.device, layout=a.layout).dtype is T.float64
    assert T.ones(1, 2, 3, 4).contiguous(memory_format=T.channels_last).stride()[1] == 1
    assert T.result_type(a, 1j) is T.complex128
    assert T.is_tensor(a) and (a.ndimension(), a.nelement()) == (2, 6)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("name", ["is_cpu", "is_cuda", "is_meta", "is_sparse"])
def test_properties_that_say_where_the_elements_are_agree_with_pytorch(name):
    def answers(a):
        return [getattr(x, name) for x in (a, a.to("meta"), a.to_sparse(), a.to_sparse_csr())]

    assert answers(T.ones(2, 2)) == answers(torch.ones(2, 2))


class DeviceByIndex(torch.nn.Module):
    def forward(self, index: int) -> torch.device:
        return torch.device(f"cuda:{index}")


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_each_of_many_devices_comes_back_as_itself(tmp_path):
    torch.jit.script(DeviceByIndex()).save(tmp_path / "device.pt")
    model = T.jit.load(tmp_path / "device.pt")
    for index in [*range(100)] * 2:
        assert model(index) is T.device("cuda", index) and T.ones(1).device is T.device("cpu")


@pytest.mark.parametrize(
    "name", ["size", "stride", "dim", "numel", "is_contiguous", "element_size"]
)
def test_methods_that_describe_agree_with_pytorch(name):
    for theirs in (torch.ones(()), torch.ones(2, 0), torch.ones(2, 3), torch.ones(2, 3).t()):
        assert getattr(T.from_dlpack(theirs), name)() == getattr(theirs, name)()


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_methods_that_describe_leave_the_rest_to_their_ops():
    a = T.arange(6).view(2, 3)
    assert (a.size(1), a.stride(dim=0), a.to_sparse().size()) == (3, 3, (2, 3))
    assert a.contiguous() is a and a.t().contiguous().stride() == (2, 1)
    assert T._nested_tensor_from_tensor_list([T.ones(2), T.ones(3)]).numel() == 5
    with T.scope():
        stale = a + 1
    with pytest.raises(T.Error, match="stale"):
        stale.numel()


def test_a_lone_subscript_is_pytorchs():
    theirs = torch.arange(6).view(3, 2)
    ours = T.from_dlpack(theirs)
    for key in (1, -3, None, True, slice(None), slice(1, None), slice(-9, 2**70), slice(0, 3, 2)):
        same(ours[key], theirs[key])
    with pytest.raises(IndexError, match="index 3 is out of bounds for dimension 0 with size 3"):
        ours[3]
    with pytest.raises(IndexError, match="too many indices"):
        ours.sum()[:1]
    with T.index_base(1):
        assert (ours[1].tolist(), ours[2:2].tolist()) == ([0, 1], [[2, 3]])
        assert ours[None].shape == (1, 3, 2)
        with pytest.raises(IndexError, match="holds 0"):
            ours[0]


def test_pythons_number_types_are_dtypes():
    for kind in bool, int, float, complex:
        assert f"torch.{T.zeros(1, dtype=kind).dtype}" == str(torch.zeros(1, dtype=kind).dtype)


def test_functions_give_tuples_and_ops_give_lists_as_in_pytorch():
    def sequences(library):
        a = library.ones(2, 3)
        assert a.size() == a.shape == (2, 3) and a.stride() == (3, 1)
        return a.split(1), library.unbind(a), library.ops.aten.split(a, 1)

    assert [*map(type, sequences(T))] == [*map(type, sequences(torch))]


def test_tensors_pickle_and_copy():
    a = T.tensor([1.0, 2.0], requires_grad=True)
    (a * a).sum().backward()
    shallow, deep, unpickled = copy.copy(a), copy.deepcopy(a), pickle.loads(pickle.dumps(a))
    a.detach().zero_()
    assert (shallow.tolist(), deep.tolist(), unpickled.tolist()) == ([0, 0], [1, 2], [1, 2])
    assert deep.grad.tolist() == [2, 4] and unpickled.requires_grad
    assert pickle.loads(pickle.dumps(a.dtype)) is T.float32
    assert copy.deepcopy(T.device("cuda", 1)) is T.device("cuda:1")
    assert pickle.loads(pickle.dumps(T.eye(2).max(1))).indices.tolist() == [0, 1]


def test_several_results_have_names():
    result = T.tensor([[1, 5], [7, 2]]).max(1)
    values, indices = result
    assert result.values is values and result.indices is indices
    assert (values.tolist(), indices.tolist()) == ([5, 7], [1, 0])


def test_several_results_hash_as_their_tuple():
    result = T.ones(2).max(0)
    assert hash(result) == hash(tuple(result))


def test_the_limits_of_dtypes_are_pytorchs():
    floating = "float16 bfloat16 float32 float64 complex64 complex128"
    integer = "int8 int16 int32 int64 uint8 uint16 uint32 uint64"
    for kind, names in ("finfo", floating), ("iinfo", integer):
        for name in names.split():
            ours, theirs = vars(getattr(T, kind)(name)), getattr(torch, kind)(getattr(torch, name))
            assert ours == {
                field: getattr(theirs, field) for field in dir(theirs) if field[0] != "_"
            }
    for kind, name in (T.finfo, T.int32), (T.finfo, T.float8_e5m2), (T.iinfo, T.bool):
        with pytest.raises(TypeError, match=name):
            kind(name)


def test_an_op_that_writes_gives_back_its_argument():
    a, out, indices = T.ones(2), T.empty(2), T.empty(2, dtype=T.int64)
    assert a.mul_(3) is a
    assert T.add(a, a, out=out) is out and out.tolist() == [6, 6]
    assert T.sort(a, values=out, indices=indices).indices is indices
    array = np.ones(2)
    assert T.neg_(array).tolist() == array.tolist() == [-1, -1]


def test_long_and_unusual_arguments():
    many = [T.full([1], i) for i in range(1000)]
    assert T.cat(many).tolist() == T.cat(iter(many)).tolist() == list(range(1000))
    assert T.tensor([[i] for i in range(100)]).sum().item() == 4950
    assert T.zeros(range(1, 3)).shape == T.zeros(np.int8(1), np.int64(2)).shape == (1, 2)
    assert T.tensor(collections.deque([1, 2])).tolist() == [1, 2]
    assert T.full([1], 2**64 - 1, dtype=T.uint64).tolist() == [2**64 - 1]


@pytest.mark.parametrize("length", [3, 100])
def test_a_list_that_changes_during_a_call_is_read_as_it_was(length):
    class Meddler:
        def __dlpack__(self, **options):
            parts.clear()
            return np.ones(1, "float32").__dlpack__(**options)

    parts = [Meddler(), *(T.ones(1) for _ in range(length - 1))]
    assert T.cat(parts).tolist() == [1] * length


def test_no_call_keeps_or_loses_a_reference():
    a, number, text = T.ones(2), 10**10, "".join(["no", "ne"])
    watched = a, number, text, T.int8, T.Tensor, NotImplemented
    tails = [], [{1}], [2**64], [slice(text)], ["\ud800"]  # all but the first can't be converted
    items = [a, number, text, T.int8, {text: (a, number)}]
    calls = [T.cat, a.__getitem__, a.__rtruediv__, functools.partial(a.__setitem__, 0)]

    def counts():
        for call, tail, repeats in itertools.product(calls, tails, [1, 50]):
            with contextlib.suppress(T.Error, TypeError, OverflowError, UnicodeError):
                call(items * repeats + tail)
        a.add_(number), number / a, a.to(T.int8).max(0), a.__add__(text)
        return [sys.getrefcount(each) for each in watched]

    assert counts() == counts()


def test_unusable_arguments_are_refused():
    with pytest.raises(OverflowError, match="64 bits"):
        T.ones(1) + 2**64
    with pytest.raises(TypeError, match="'set'"):
        T.zeros({1, 2})
    with pytest.raises(ValueError, match="null character"):
        T.call_op("add\0more")
    with pytest.raises(TypeError, match="name"):
        T.call_op()
    with pytest.raises(TypeError):
        T.Tensor()


@pytest.mark.parametrize(
    ("call", "kind", "exception"),
    [
        (lambda: T.ones(2) @ T.ones(3), "runtime", RuntimeError),
        (lambda: T.op("matmull"), "unknown_op", AttributeError),
        (lambda: T.add.Nothing, "unknown_op", AttributeError),
        (lambda: T.relu("text"), "type", TypeError),
        (lambda: T.ones(2)[::-1], "value", ValueError),
        (lambda: T.ones(2).sum(3), "index", IndexError),
        (lambda: T.ones(2).long().softmax(0), "not_implemented", NotImplementedError),
        (lambda: T.linalg.inv(T.zeros(2, 2)), "linalg", T.LinAlgError),
        (lambda: T.empty(2**60, dtype="uint8"), "memory", MemoryError),
        (lambda: T.load("no such file"), "file", OSError),
        (lambda: T.load_plugin("no-such-plugin"), "plugin", RuntimeError),
    ],
)
def test_errors_are_pythons_own_by_kind(call, kind, exception):
    with pytest.raises(exception) as failure:
        call()
    assert isinstance(failure.value, T.Error) and failure.value.kind == kind
    assert T.ones(1).tolist() == [1]


def test_libtorchs_warnings_are_pythons():
    with pytest.warns(UserWarning, match="degrees of freedom") as caught:
        T.ones(1).std()
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        T.ones(1).std()


def test_completion_and_help_come_from_the_runtime():
    assert "logsumexp" in dir(T) and "view" in dir(T.Tensor) and "view" not in dir(T)
    assert "solve" in dir(T.linalg) and {"aten", "optim"} <= set(dir(T.ops))
    schema = str(torch.ops.aten.add.Tensor._schema)
    assert schema in pydoc.render_doc(T.add) and schema in pydoc.render_doc(T.ones(1).add)


def test_generators_repeat_pytorchs_numbers():
    expected = torch.rand(3, generator=torch.Generator().manual_seed(5))
    same(T.rand(3, generator=T.Generator().manual_seed(5)), expected)
    T.manual_seed(5)
    same(T.rand(3), expected)
