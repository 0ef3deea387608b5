"""Gradients, hooks and custom functions."""

from collections.abc import Sequence

from ._C import Object, Tensor, call_op
from ._hints import TYPE_CHECKING, Any, Self, TypeAlias

Tensors: TypeAlias = Tensor | Sequence[Tensor]
Gradients: TypeAlias = Tensor | Sequence[Tensor | None] | None


def _listed(tensors: object) -> object:
    return [tensors] if isinstance(tensors, Tensor) else tensors


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Adds the gradients of `tensors` to the leaves' `.grad`."""
    lists = _listed(tensors), _listed(grad_tensors)
    call_op("autograd::backward.list", *lists, retain_graph, create_graph, _listed(inputs))


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` for each input. No `.grad` changes.

    That of an unused input is None with `allow_unused`, and zeros with `materialize_grads`.
    """
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    lists = _listed(outputs), inputs, _listed(grad_outputs)
    allow_unused = allow_unused or materialize_grads
    found = call_op("autograd::grad", *lists, retain_graph, create_graph, allow_unused)
    for i, tensor in enumerate(inputs if materialize_grads else ()):
        if found[i] is None:
            found[i] = call_op("zeros_like", tensor, requires_grad=create_graph)
    return tuple(found)


class Hook(Object):
    """What `Tensor.register_hook` returns. The hook stays until it is removed."""

    _label = "Hook"

    def remove(self) -> None:
        call_op("autograd::remove_hook", self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class FunctionCtx:
    """What a custom function's `forward` leaves for its `backward`. It takes any attribute."""

    _context: Object  # set only while one of them runs
    _to_save: tuple[Any, ...] = ()
    _outputs: tuple[str, ...] = ()  # the attributes that hold an output

    if TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None: ...

    def _run(self, method: Any, context: Object, args: Sequence[object]) -> Any:
        outer = vars(self).get("_context")
        self._context = context
        try:
            return method(self, *args)
        finally:
            vars(self)["_context"] = outer

    def _save(self, output: Any) -> None:
        """An output that stayed in an attribute would keep its own graph alive for ever."""
        outputs = output if isinstance(output, tuple | list) else [output]
        ids = {id(each) for each in outputs if isinstance(each, Tensor)}
        self._outputs = tuple(name for name, value in vars(self).items() if id(value) in ids)
        saved = *vars(self).pop("_to_save", ()), *map(vars(self).pop, self._outputs)
        if self._outputs:
            call_op("autograd::save_for_backward", self._context, saved)

    def __getattr__(self, name: str) -> Any:
        if name not in self._outputs:
            raise AttributeError(f"forward left no {name!r} on ctx")
        return self._saved()[self._outputs.index(name) - len(self._outputs)]

    def _saved(self) -> tuple[Any, ...]:
        return tuple(call_op("autograd::saved_values", self._context))

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        call_op("autograd::save_for_backward", self._context, tensors)
        self._to_save = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        call_op("autograd::mark_dirty", self._context, tensors)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        call_op("autograd::mark_non_differentiable", self._context, tensors)

    def set_materialize_grads(self, value: bool) -> None:
        call_op("autograd::set_materialize_grads", self._context, value)

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self._saved()[: -len(self._outputs) or None]

    @property
    def needs_input_grad(self) -> tuple[bool, ...]:
        return tuple(call_op("autograd::needs_input_grad", self._context))


class Function:
    """Subclass it with static methods `forward(ctx, *inputs)` and `backward(ctx, *gradients)`.

    With a `setup_context(ctx, inputs, output)` as well, `forward` takes only the inputs.
    """

    forward: Any
    backward: Any
    setup_context: Any = None

    @classmethod
    def _forward(cls, ctx: FunctionCtx, *inputs: object) -> Any:
        if cls.setup_context:
            output = cls.forward(*inputs)
            cls.setup_context(ctx, inputs, output)
        else:
            output = cls.forward(ctx, *inputs)
        ctx._save(output)
        return output

    @classmethod
    def apply(cls, *inputs: object) -> Any:
        ctx = FunctionCtx()

        # Only tensors cross the runtime, so the other inputs may be any Python object.
        def forward(context: Object, *_: object) -> Any:
            return ctx._run(cls._forward, context, inputs)

        def backward(context: Object, *gradients: object) -> Any:
            return ctx._run(cls.backward, context, gradients)

        tensors = [value if isinstance(value, Tensor) else None for value in inputs]
        return call_op("autograd::apply", forward, backward, tensors, cls.__name__)
