"""The calls of PyTorch's API that a tracer must see before they become ATen ops."""

from typing import TYPE_CHECKING, Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from .. import _core, errors
from .._trace.numbers import Number
from . import foreach
from .traced import is_traced

if TYPE_CHECKING:
    from .tracer import TorchTracer

# A dynamic number stays dynamic as an operand of these. For any other parameter, the trace is for its present value.
_TAKE_NUMBERS = """
    add sub mul div truediv true_divide floordiv floor_divide mod remainder fmod pow eq ne lt le gt ge and or xor
    lshift rshift radd rsub rmul rdiv rtruediv iadd isub imul itruediv maximum minimum where masked_fill clamp clip
    clamp_min clamp_max fill lerp
"""
_OPERANDS = frozenset({"input", "other", "exponent", "min", "max", "value"})

_NEED_VALUES = frozenset({"tolist", "numpy", "__array__", "data_ptr", "untyped_storage"})
_REFUSED = {
    "backward": "cannot run a backward pass; use torch.autograd.grad or onepass.grad, and return the gradients",
    "register_hook": "cannot register a hook on a tensor, since its gradients are computed inside kernels",
    "retain_grad": "cannot retain the gradient of a tensor, since that is computed inside kernels",
    "storage_offset": "cannot tell the storage offset of a tensor, which may differ from call to call",
}


class Calls(TorchFunctionMode):
    def __init__(self, tracer: "TorchTracer") -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _core._tracer() is None:
            return function(*args, **kwargs)
        with self._tracer.noting_refusals():
            return self._call(function, args, kwargs)

    def _call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", "")
        if name in ("__get__", "__set__"):
            return self._on_attribute(function, *args)
        if name == "is_inference" and is_traced(args[0]) and args[0]._place is not None:
            return self._tracer.ask(args[0]._place, torch.Tensor.is_inference)
        if name in _REFUSED:
            raise errors.Error(f"jit: a traced function {_REFUSED[name]}")
        if name.startswith(foreach.PREFIX) and (calls := foreach.calls_of(name, args, kwargs)):
            results = tuple(self._call(*call) for call in calls)
            return args[0] if name.endswith("_") else results
        if name in _NEED_VALUES or (name == "__dlpack__" and is_traced(args[0])):
            with self._tracer.unobserved():
                x = self._tracer.operand(args[0]).realize()
                return getattr(x, name)(*args[1:], **{k: v for k, v in kwargs.items() if k != "force"})
        if name == "__dlpack__":
            return self._tracer.lend(args[0], lambda: function(*args, **kwargs))
        if name == "requires_grad_" and is_traced(args[0]):
            self._tracer.mark(*args, **kwargs)
        if name == "__getitem__" and any(map(_is_position, tree_leaves(args[1]))):
            return self._tracer.pick(*args)
        if name == "__setitem__" and any(map(_is_position, tree_leaves(args[1]))):
            return self._tracer.put(*args)
        if any(type(x) is Number for x in tree_leaves((args, kwargs))):
            args, kwargs = self._without_numbers(name, args, kwargs)
        return function(*args, **kwargs)

    def _on_attribute(self, accessor: Any, x: Any, *value: Any) -> Any:
        name = getattr(accessor.__self__, "__name__", "")
        if name == "requires_grad" and value and is_traced(x):
            self._tracer.mark(x, *value)
        elif name in ("is_leaf", "grad_fn", "_base") and is_traced(x) and x._place is not None:
            if name == "is_leaf":
                return self._tracer.ask(x._place, accessor)
            if not self._tracer.ask(x._place, lambda real: accessor(real) is None):
                raise errors.Error(f"jit: a traced function cannot read the .{name} of an argument that has one")
            return None
        elif name in ("grad", "data") and (value or (name == "grad" and is_traced(x))):
            raise errors.Error(f"jit: a traced function cannot {'set' if value else 'read'} a tensor's .{name}")
        return accessor(x, *value)

    def _without_numbers(self, name: str, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        def fixed(value: Any) -> Any:
            return tree_map(lambda x: x._fixed() if type(x) is Number else x, value)

        def carried(x: Any) -> Any:
            # PyTorch takes the two bounds of a clamp as numbers or as tensors, but not as one of each.
            return self._tracer.carrier_of(x) if type(x) in (Number, bool, int, float) else fixed(x)

        if name == "__setitem__":
            return (args[0], fixed(args[1]), carried(args[2])), kwargs
        if name.strip("_") in _TAKE_NUMBERS.split() and any(isinstance(x, torch.Tensor) for x in args):
            return list(map(carried, args)), {k: (carried if k in _OPERANDS else fixed)(v) for k, v in kwargs.items()}
        return fixed(args), fixed(kwargs)


def _is_position(index: Any) -> bool:
    """PyTorch would read its value on the host."""
    if type(index) is Number:
        return not isinstance(index, bool)
    return isinstance(index, torch.Tensor) and index.ndim == 0 and index.dtype in (torch.int32, torch.int64)
