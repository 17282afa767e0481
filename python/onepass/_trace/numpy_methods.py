"""The tensor that a `jit` function sees in place of an array of NumPy or CuPy.

It has onepass's methods. Where NumPy takes the same call in another sense, it gives NumPy's answer or raises.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core, errors
from .._core import Tensor
from .arrays import StandIn


def _has_default_correction(x: Tensor, *args: Any, **kwargs: Any) -> bool:
    return len(args) < 2 and not kwargs.keys() & {"dim", "keepdim", "correction", "unbiased"}


def _is_along_an_axis(x: Tensor, *args: Any, **kwargs: Any) -> bool:
    return "axis" in kwargs or (len(args) == 1 and not isinstance(args[0], Tensor) and "keepdim" not in kwargs)


def _has_no_axis(x: Tensor, *args: Any, **kwargs: Any) -> bool:
    return x.ndim != 1 and not args and not kwargs.keys() & {"dim", "axis"}


# For each method, which calls are ambiguous, and what to write instead.
_AMBIGUOUS: dict[str, tuple[Callable[..., bool], str]] = {
    "var": (_has_default_correction, "give correction=0 or 1"),
    "std": (_has_default_correction, "give correction=0 or 1"),
    "max": (_is_along_an_axis, "use amax for the values, or max(dim=...) for them and their positions"),
    "min": (_is_along_an_axis, "use amin for the values, or min(dim=...) for them and their positions"),
    "cumsum": (_has_no_axis, "give an axis"),
    "cumprod": (_has_no_axis, "give an axis"),
    "transpose": (lambda x, *axes, **_: x.ndim == 2 and [axis % 2 for axis in axes] == [0, 1], "use .T"),
    "repeat": (lambda x, *counts, **_: x.ndim <= 2 and len(counts) <= 2, "use onepass.repeat or repeat_interleave"),
}


def _unless_ambiguous(name: str) -> Callable[..., Any]:
    is_ambiguous, remedy = _AMBIGUOUS[name]

    def method(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        if is_ambiguous(x, *args, **kwargs):
            raise errors.ValueError(
                f"jit: this call of {name} means one thing to NumPy and another to onepass; {remedy}"
            )
        return getattr(Tensor, name)(x, *args, **kwargs)

    return method


def _promoting(name: str) -> Callable[..., Any]:
    """NumPy goes to float64 in many cases where onepass would stay in float32."""

    def method(x: Tensor, other: Any) -> Any:
        if isinstance(other, Tensor | np.ndarray | np.generic):
            theirs: Any = str(other.dtype)
        else:  # A number counts only by its kind.
            theirs = 0.0 if isinstance(other, float) else 0
        if "bfloat16" not in (x.dtype, theirs):
            dtype = np.result_type(str(x.dtype), theirs)
            dtype = np.dtype("float64") if "truediv" in name and dtype.kind in "biu" else dtype
            x = x.to(dtype.name) if dtype.kind == "f" else x
        return getattr(Tensor, name)(x, other)

    return method


def _reading(name: str) -> Callable[..., Any]:
    def method(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        with _core._tracer().noting_refusals() if _core._tracer() else contextlib.nullcontext():
            return getattr(Tensor, name)(x, *args, **kwargs)

    return method


def _flatten(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """NumPy's is a copy."""
    flat: Tensor = Tensor.flatten(x, *args, **kwargs).clone()
    return flat


def _getitem(x: Tensor, key: Any) -> Tensor:
    """One element is a scalar in NumPy, which later writes to the array do not change."""
    part = Tensor.__getitem__(x, key)
    is_view = part.ndim > 0 or any(item is ... for item in (key if isinstance(key, tuple) else [key]))
    return part if is_view else part.clone()


class _Size(int):
    """NumPy's `size` is a number, and onepass's is a method."""

    of: Tensor

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return Tensor.size(self.of, *args, **kwargs)


def _size(x: Tensor) -> _Size:
    size = _Size(x.numel())
    size.of = x
    return size


@functools.cache
def stand_in_for(kind: type) -> type:
    """`isinstance` takes it for a `kind` too."""
    members: dict[str, Any] = {name: _unless_ambiguous(name) for name in _AMBIGUOUS}
    members |= {name: _reading(name) for name in ("item", "tolist", "__array__", "__bool__", "__int__", "__float__")}
    for operator in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
        members |= {name: _promoting(name) for name in (f"__{operator}__", f"__r{operator}__")}
    members |= {"flatten": _flatten, "__getitem__": _getitem}
    members |= {"size": property(_size), "__class__": property(lambda _: kind), "__module__": "onepass"}
    return type("Tensor", (Tensor, StandIn), members)
