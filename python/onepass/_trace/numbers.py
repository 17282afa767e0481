"""Dynamic numbers: Python's numbers to a traced function, and arguments to its kernels."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .tracer import Tracer

# Works a number out from the dynamic arguments of a call.
Formula = Callable[[Sequence[Any]], Any]

DTYPES = {bool: "bool", int: "int64", float: "float64"}


def kind_of(number: Any) -> type:
    """bool, int or float."""
    if type(number) is Number:
        return kind_of(number._value)
    if isinstance(number, bool | np.bool_) or type(number).__name__ == "SymBool":
        return bool
    return int if hasattr(number, "__index__") else float


class Number:
    """Arithmetic on these is Python's own, and each call repeats it on the host.

    When one meets a tensor it becomes an argument of the kernel. When its value is needed, as by an `if`, the trace
    holds only for calls in which it has that value.
    """

    __slots__ = ("_formula", "_tracer", "_value")
    __array_ufunc__ = None

    def __init__(self, tracer: "Tracer", formula: Formula, value: Any) -> None:
        self._tracer, self._formula, self._value = tracer, formula, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return kind_of(self._value)

    def _fixed(self) -> Any:
        formula = self._formula
        self._tracer.assume(lambda numbers: repr(formula(numbers)), repr(self._value))
        return self._value

    def __getattr__(self, name: str) -> Any:
        """A number's own attributes, and else those of a 0-d tensor, so that `s.exp()` works too."""
        if hasattr(self._value, name):
            return getattr(self._fixed(), name)
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._tracer.number_as_stand_in(self), name)

    @classmethod
    def __torch_function__(cls, *_: object) -> Any:
        """With this, PyTorch's functions accept one and hand it to the tracer."""
        return NotImplemented


def _derived(function: Callable[..., Any], *operands: Any) -> Any:
    if not all(isinstance(x, int | float | np.number | np.bool_) for x in operands):
        return NotImplemented
    tracer = next(x._tracer for x in operands if type(x) is Number)
    first, *others = (x._formula if type(x) is Number else lambda numbers, x=x: x for x in operands)

    def formula(numbers: Sequence[Any]) -> Any:
        return function(first(numbers), others[0](numbers)) if others else function(first(numbers))

    try:
        value = function(*(x._value if type(x) is Number else x for x in operands))
    except ArithmeticError:  # The function may catch it.
        return function(*(x._fixed() if type(x) is Number else x for x in operands))
    if function is operator.pow:  # The one operator whose type depends on values.
        tracer.assume(lambda numbers: type(formula(numbers)), type(value))
    return Number(tracer, formula, value)


def _add_methods() -> None:
    def forward(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *other: _derived(function, self, *other)

    def reflected(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, other: _derived(function, other, self)

    def on_value(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *arguments: function(self._fixed(), *arguments)

    arithmetic = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift")
    for name in (*arithmetic, "eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"):
        setattr(Number, f"__{name}__", forward(getattr(operator, f"__{name}__")))
    for name in arithmetic:
        setattr(Number, f"__r{name}__", reflected(getattr(operator, f"__{name}__")))
    for function in (
        int,
        float,
        operator.index,
        round,
        math.floor,
        math.ceil,
        math.trunc,
        divmod,
        hash,
        repr,
        str,
        format,
    ):
        setattr(Number, f"__{function.__name__}__", on_value(function))
    setattr(Number, "__bool__", lambda self: _derived(bool, self)._fixed())  # noqa: B010


_add_methods()
