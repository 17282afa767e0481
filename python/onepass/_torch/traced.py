"""The tensor that a `jit` function sees in place of one of PyTorch's."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.dlpack import from_dlpack

from .. import _core, errors
from .._core import Device, Tensor
from .._trace.arrays import StandIn
from .._types import DType
from .library import row_major


class Traced(torch.Tensor, StandIn):
    """It has no memory, but holds a onepass tensor, and has onepass's methods as well as PyTorch's.

    PyTorch's own code thus answers for its dtype and strides, applies autocast, and works out what requires grad. What
    is left then reaches the tracer as ATen ops.
    """

    _inner: Tensor
    _tracer: Any
    _is_frozen: bool  # It stands for memory that a write to `_inner` would not reach.
    _is_marked: bool  # It is, or is a view of, a leaf at which gradients arrive.
    _is_cut_off: bool  # It is a view that was made while grad was disabled.
    _number: Any  # The dynamic number that it carries through the dispatcher, if any.

    _copy_of: "Traced | None" = None  # PyTorch would have made it a view of that,
    _is_stale = False  # which has been written to since.
    # For an argument or a captured tensor: its version until it is written to, and a tensor that keeps that alive.
    _given_as: Any = None
    _place: int | None = None  # Among the arguments.

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def of(
        cls, tracer: Any, inner: Tensor, device: torch.device, strides: Sequence[int] | None = None, dtype: Any = None
    ) -> "Traced":
        strides = inner.stride() if strides is None else strides
        strides = strides if min(strides, default=0) >= 0 else row_major(inner.shape)
        if torch.is_inference_mode_enabled():  # A view of an ordinary tensor must be an ordinary one.
            with torch.inference_mode(False):
                return cls.of(tracer, inner, device, strides, dtype)
        dtype = dtype or getattr(torch, inner.dtype)
        x = torch.Tensor._make_wrapper_subclass(cls, inner.shape, strides, dtype=dtype, device=device)
        x._inner, x._tracer, x._number = inner, tracer, None
        x._is_frozen = x._is_marked = x._is_cut_off = False
        return x

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` takes it for a onepass tensor too."""
        return Tensor

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        """The tracer's mode takes all calls but those on a tensor that the function has stored somewhere."""
        tracer = next(x._tracer for x in tree_leaves((args, kwargs)) if is_traced(x))
        if tracer.is_open:
            return tracer.dispatch(op, args, kwargs or {})
        args, kwargs = tree_map(lambda x: _constant_of(x) if is_traced(x) else x, (args, kwargs or {}))
        return op(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """An attribute that the caller has set on its tensor."""
        is_asked = self._place is not None and _core._tracer() is not None and not name.startswith("__")
        found = (
            self._tracer.ask(self._place, lambda x: vars(x).get(name, NotImplemented)) if is_asked else NotImplemented
        )
        if found is NotImplemented:
            raise AttributeError(f"'Tensor' object has no attribute '{name}'")
        if not isinstance(found, bool | int | float | str | None):
            raise errors.Error(f"jit: cannot follow the attribute {name} of a tensor; pass it as an argument")
        return found

    def __repr__(self) -> str:  # type: ignore[override]
        return f"<traced tensor of shape {tuple(self.shape)} and dtype {self.dtype}>"

    def assign(self, value: Any) -> "Traced":
        with_torch = _converted(self._tracer, value)
        self.copy_(with_torch) if isinstance(with_torch, torch.Tensor) else self.fill_(with_torch)
        return self

    def assign_at(self, dim: int, start: Any, value: Any) -> "Traced":
        copy: Any = self.clone()
        return self.assign(_core.assign_at(copy, dim, start, value))


def is_traced(x: object) -> bool:
    return issubclass(type(x), Traced)


@functools.cache
def traced_type(kind: type) -> type[Traced]:
    """What stands for an argument of this type, so that `isinstance` gives the argument's answer."""
    is_wrapper = kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__  # type: ignore[attr-defined]
    return (
        Traced if kind in (torch.Tensor, torch.nn.Parameter) or is_wrapper else type(kind.__name__, (Traced, kind), {})
    )


def _constant_of(x: Traced) -> torch.Tensor:
    try:
        return from_dlpack(x._inner.detach()).to(x.device)
    except errors.Error:
        raise errors.Error(
            "jit: this tensor was stored by a function while it was traced, so it has no value; return it instead"
        ) from None


def _converted(tracer: Any, value: Any) -> Any:
    """With PyTorch's tensors, dtypes and devices in place of onepass's."""

    def convert(x: Any) -> Any:
        if type(x) is DType:
            return getattr(torch, x.value)
        if type(x) is Device:
            return x if x.type == "sim" else torch.device(str(x))
        with tracer.unobserved():
            return tracer.from_tensor(x)

    return tree_map_only(lambda x: type(x) in (Tensor, DType, Device), convert, value)


def _ours(name: str) -> Callable[..., Any]:
    def method(self: Traced, *args: Any, **kwargs: Any) -> Any:
        with self._tracer.unobserved():
            x = self._tracer.operand(self) if self._tracer.is_open else self._inner
        return getattr(x, name)(*args, **kwargs)

    return method


def _theirs_or_ours(name: str) -> Callable[..., Any]:
    """Ours takes some arguments that PyTorch's does not, as in `x.exp(fastmath=True)` and `x.to("float32")`."""
    theirs, ours = getattr(torch.Tensor, name), _ours(name)

    def method(self: Traced, *args: Any, **kwargs: Any) -> Any:
        tracer = _core._tracer()
        if tracer is None:
            return theirs(self, *args, **kwargs)
        args, kwargs = _converted(tracer, (args, kwargs))
        try:
            return theirs(self, *args, **kwargs)
        except errors.Error:
            raise
        except (TypeError, RuntimeError) as error:
            try:
                return ours(self, *args, **kwargs)
            except TypeError:
                raise error from None

    return method


def _add_methods() -> None:
    of_object = {*vars(object), *vars(Traced)} - {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    for name, member in vars(Tensor).items():
        is_private = name.startswith("_") and not name.endswith("__")
        if name in of_object or is_private or not callable(member) or name.startswith(("__deep", "__copy", "__sets")):
            continue
        if hasattr(torch.Tensor, name):
            setattr(Traced, name, _theirs_or_ours(name))
        elif not name.startswith("_"):
            setattr(Traced, name, _ours(name))


_add_methods()
