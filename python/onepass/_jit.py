"""`jit`: a function on onepass tensors, called on another library's arrays."""

import dataclasses
import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar, overload

from . import _core
from ._arrays import Library, Spec, common_library, library_of
from ._core import Device, Error, Tensor
from ._differentiable import Recording
from ._program import Program, handle_of, is_dynamo_tracing, remember

# A value with its tensors and dynamic numbers taken out, as nested tuples that start with a tag or a container's type.
Outline = tuple[Any, ...]
_ARRAY, _NUMBER, _STATIC = "array", "number", "static"

# The arrays that a call gives, and the outline of what it returns.
Launched = tuple[Sequence[Any], Outline]
_Trace = TypeVar("_Trace", Program, Recording)

# torch.compile's symbolic numbers. Converting one makes it guard on the value.
_SYMBOLIC = {"SymBool": bool, "SymInt": int, "SymFloat": float}


class _Dynamic(NamedTuple):
    value: float


class _Leaves:
    """Takes values apart."""

    __slots__ = ("arrays", "kinds", "numbers", "others")

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.numbers: list[float] = []
        self.kinds: list[type] = []
        self.others: list[Any] = []

    def outline(self, value: Any) -> Outline:
        kind = type(value)
        if kind is Tensor or library_of(kind) is not None:
            self.arrays.append(value)
            return (_ARRAY,)
        if kind is _Dynamic:
            self.numbers.append(number := value.value)
            if type(number) is int and not -(2**63) <= number < 2**63:
                raise Error(f"jit: the dynamic number {number} does not fit in int64")
            self.kinds.append(bool if isinstance(number, bool) else int if hasattr(number, "__index__") else float)
            return _NUMBER, self.kinds[-1]
        if kind is tuple or kind is list or (isinstance(value, tuple) and hasattr(kind, "_fields")):
            return kind, *map(self.outline, value)
        if isinstance(value, dict):
            return dict, tuple(value), *map(self.outline, value.values())
        if kind.__name__ in _SYMBOLIC:
            return self.outline(_SYMBOLIC[kind.__name__](value))
        self.others.append(value)
        # Python takes 1 for 1.0 and 0.0 for -0.0, but a graph does not.
        return _STATIC, value, kind, isinstance(value, float) and math.copysign(1, value)


def _rebuild(outline: Outline, arrays: Iterator[Any], numbers: Iterator[Any]) -> Any:
    kind = outline[0]
    if kind is _ARRAY:
        return next(arrays)
    if kind is _NUMBER:
        return next(numbers)
    if kind is _STATIC:
        return outline[1]
    if kind is dict:
        return {key: _rebuild(item, arrays, numbers) for key, item in zip(outline[1], outline[2:], strict=True)}
    items = [_rebuild(item, arrays, numbers) for item in outline[1:]]
    return kind(items) if kind in (tuple, list) else kind(*items)


class _Call:
    """The function with its static arguments fixed, so that it takes a list of arrays and a list of numbers."""

    def __init__(self, function: Callable[..., Any], outline: Outline, kinds: list[type]) -> None:
        self._function = function
        self._outline = outline
        self._kinds = kinds
        self._programs: dict[Hashable, tuple[Program, Outline]] = {}
        self._recordings: dict[Hashable, tuple[Recording, Outline]] = {}
        self._in_graphs: dict[Hashable, tuple[Recording, Outline]] = {}  # Never forgotten: PyTorch's graphs name them.

    def _number_dtypes(self, arrays: Sequence[Spec | Tensor]) -> list[str]:
        real = "float64" if any(x.dtype.endswith("float64") for x in arrays) else "float32"
        return [{bool: "bool", int: "int64", float: real}[kind] for kind in self._kinds]

    def _on_tensors(self, tensors: Sequence[Tensor]) -> Any:
        count = len(tensors) - len(self._kinds)
        args, kwargs = _rebuild(self._outline, iter(tensors[:count]), iter(tensors[count:]))
        return self._function(*args, **kwargs)

    def _trace(
        self, kind: type[_Trace], library: Library, arrays: Sequence[Any], specs: Sequence[Spec], numbers: Sequence[str]
    ) -> tuple[_Trace, Outline]:
        """A Program or a Recording, and the outline of what the function returns."""
        devices = sorted({str(library.device(x)) for x in arrays})
        if len(devices) > 1:
            raise Error(f"jit: the arrays are on {' and '.join(devices)}; move them to one device")
        returned: Outline = ()

        def flat(stand_ins: Sequence[Tensor]) -> list[Tensor]:
            nonlocal returned
            results = _Leaves()
            returned = results.outline(self._on_tensors(stand_ins))
            if not all(isinstance(result, Tensor) for result in results.arrays):
                raise Error("jit: the function returns another library's array; it must compute on onepass tensors")
            for other in results.others:
                if dataclasses.is_dataclass(other) or isinstance(other, Iterator | set | SimpleNamespace):
                    raise Error(f"jit: cannot look for tensors in a {type(other).__name__}; return a tuple or a dict")
            return results.arrays

        return kind(library, flat, Device(devices[0]), specs, numbers), returned

    def lazily(self, tensors: Sequence[Tensor], numbers: Sequence[float]) -> Any:
        device = tensors[0].device if tensors else None
        typed = zip(numbers, self._number_dtypes(tensors), strict=True)
        return self._on_tensors([*tensors, *(_core.full((), n, dtype=dtype, device=device) for n, dtype in typed)])

    def watched(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Launched:
        from ._torch_op import call, has_backward_pass

        kinds = self._number_dtypes([Spec(str(x.dtype), ()) for x in arrays]) if numbers else []
        if any(type(number).__name__ in _SYMBOLIC for number in numbers):
            # torch.compile compiles again for each float that it gives to an op, unless that op is plain arithmetic.
            ones = [arrays[0].new_ones((), dtype=getattr(sys.modules["torch"], kind)) for kind in kinds]
            arrays, numbers, kinds = [*arrays, *map(operator.mul, ones, numbers)], (), []
        # int() makes torch.compile guard on each size.
        signature = tuple((x.dtype, tuple(map(int, x.shape)), x.device) for x in arrays)
        known = self._in_graphs.get(signature) or self._recordings.get(signature)
        if known is None:
            specs = [Spec(str(dtype), shape) for dtype, shape, _ in signature]
            known = self._trace(Recording, library, arrays, specs, kinds)
            if known[0].is_reusable:
                remember(self._recordings, signature, known)
        if library.is_symbolic():
            self._in_graphs[signature] = known
        recording, returned = known
        if recording.snapshot and has_backward_pass(arrays):
            arrays = [*arrays, *call(recording.snapshot, library, [arrays[0].detach()], ())]
        return call(recording, library, arrays, numbers), returned

    def now(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Launched:
        addresses, keys = [], []
        for x in arrays:
            address, key = library.inspect(x)
            addresses.append(address)
            keys.append(key)
        known = self._programs.get(signature := tuple(keys))
        if known is None:
            specs = list(map(library.spec, keys))
            known = self._trace(Program, library, arrays, specs, self._number_dtypes(specs))
            if known[0].is_reusable:
                remember(self._programs, signature, known)
        return known[0].run(addresses, numbers), known[1]


def _is_number(value: object) -> bool:
    converts = hasattr(value, "__float__") or hasattr(value, "__index__")
    return converts and type(value) is not Tensor and library_of(type(value)) is None


class _Jitted:
    def __init__(self, function: Callable[..., Any], dynamic: Collection[str]) -> None:
        self._function = function
        self._calls: dict[Hashable, _Call] = {}
        self._in_graphs: dict[Hashable, _Call] = {}  # Never forgotten, because PyTorch's graphs name them.
        self._dynamic: list[tuple[str, int, Any]] = []
        parameters = inspect.signature(function).parameters
        for name in dynamic:
            parameter = parameters.get(name)
            if parameter is None or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise Error(f"jit: `dynamic` names '{name}', which is no keyword that the function takes")
            position = sys.maxsize if parameter.kind is parameter.KEYWORD_ONLY else list(parameters).index(name)
            self._dynamic.append((name, position, parameter.default))

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        args, kwargs = list(args), dict(kwargs)
        for name, position, default in self._dynamic:
            if position < len(args):
                args[position] = _Dynamic(args[position]) if _is_number(args[position]) else args[position]
            elif _is_number(value := kwargs.get(name, default)):
                kwargs[name] = _Dynamic(value)
        leaves = _Leaves()
        outline = leaves.outline((args, kwargs))
        library = common_library(leaves.arrays)
        if library is None:
            return _Call(self._function, outline, leaves.kinds).lazily(leaves.arrays, leaves.numbers)

        try:
            call = self._calls.get(key := (library, outline))
        except TypeError as error:
            raise TypeError(f"jit: an argument that is no array must be hashable: {error}") from None
        if call is None:
            call = _Call(self._function, outline, leaves.kinds)
            remember(self._calls, key, call)
        if not library.is_watched(leaves.arrays):
            launch = call.now
        else:
            launch = (self._in_graphs.setdefault(key, call) if library.is_symbolic() else call).watched
        results, returned = launch(library, leaves.arrays, leaves.numbers)
        return _rebuild(returned, iter(results), iter(()))


@overload
def jit(function: Callable[..., Any], *, dynamic: str | Collection[str] = ()) -> Callable[..., Any]: ...
@overload
def jit(*, dynamic: str | Collection[str] = ()) -> Callable[[Callable[..., Any]], Callable[..., Any]]: ...
def jit(function: Callable[..., Any] | None = None, *, dynamic: str | Collection[str] = ()) -> Callable[..., Any]:
    """Makes a function written on onepass tensors take and return arrays of PyTorch, CuPy or NumPy.

        @onepass.jit(dynamic="temperature")
        def entropy(logits, temperature=1.0):
            log_p = (logits.float() / temperature).log_softmax(-1)
            return -(log_p.exp() * log_p).sum(-1)

        entropy(torch.randn(64, 50257, device="cuda"), 0.7)  # One kernel, and a torch.Tensor.

    Arrays are read in place, whatever their strides, on their library's current stream. They may be nested in tuples,
    lists and dicts, and so may the results, which are new and contiguous. Given onepass tensors, the function stays
    lazy, so one such function can call another.

    The function is traced once for each signature: the arrays' dtypes, shapes, strides and device, and the values of
    the other arguments, which must be hashable. Later calls replay the trace, so globals and attributes keep the values
    that they had. While it is traced, its tensors have no values to branch on, its arguments are read-only, and
    `assign` can replace only the whole of a tensor that it has computed.

    It takes part in `torch.autograd`, and works under `torch.cuda.graph` and `torch.compile(fullgraph=True)`, which
    compiles again for each new shape. Bad data, such as an index out of range, raises from the call on the CPU; on a
    GPU, from the first call after its kernel has finished, or from `onepass.synchronize()`.

    Args:
        dynamic: The names of parameters that are numbers and change from call to call. Each arrives as a 0-d tensor, so
            a new value needs no new trace: bool, int64, or float32, unless an array is float64. Like any 0-d tensor it
            is rounded to the dtype of an array that it meets, so cast 16-bit arrays to float32 first.
    """
    if function is None:
        return functools.partial(jit, dynamic=dynamic)
    jitted = _Jitted(function, [dynamic] if isinstance(dynamic, str) else dynamic)
    handle = handle_of(jitted)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing():
            from ._dynamo import call

            return call(handle, args, kwargs)
        return jitted(args, kwargs)

    return wrapper
