"""`jit`: a function on tensors, called on another library's arrays."""

import functools
import importlib
import inspect
import sys
import types
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol, cast, overload

from .. import _core, errors
from .._core import Device, Explanation
from .arrays import Library, NumPy, common_library, is_tensor, library_of
from .guarded import GuardedTrace, Signature, trace
from .handles import handle_of, is_dynamo_tracing
from .numbers import DTYPES, Number, kind_of
from .outline import Dynamic, Leaves, Outline, rebuild
from .program import new_cache

_MOST_TRACES = 16  # Of one signature. They differ in what the function read, and each call may try them all.
_NO_STATICS: list[Any] = []


class JitFunction(Protocol):
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        """The kernels that a call with these arguments would launch. Nothing is compiled or run."""


class Jitted:
    def __init__(self, function: Callable[..., Any], dynamic: Collection[str]) -> None:
        self.in_graphs: dict[int, object] = {}  # What PyTorch's graphs name by a handle, and so must stay alive.
        self._function = function
        self._traces = new_cache()
        self._last: GuardedTrace | None = None  # It has a recognizer.
        self._dynamic: list[tuple[str, int, Any]] = []
        for name in dynamic:
            parameters = inspect.signature(function).parameters
            parameter = parameters.get(name)
            if parameter is None or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise errors.ValueError(f"jit: `dynamic` names '{name}', which is no keyword that the function takes")
            position = sys.maxsize if parameter.kind is parameter.KEYWORD_ONLY else list(parameters).index(name)
            self._dynamic.append((name, position, parameter.default))

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        last: Any = self._last
        is_of_mode = last is not None and last.is_batch_invariant is _core.is_batch_invariant()
        addresses = last.recognize(args) if is_of_mode and not kwargs else None
        if addresses is not None and (captured := _core._check_guards(last.guards, _NO_STATICS)) is not None:
            return last.run(args, addresses, captured, ())

        if self._dynamic:
            args, kwargs = self._marked(args, kwargs)
        leaves = Leaves()
        outline = leaves.of_call(args, kwargs)
        if _core._tracer() is not None:
            return self._inline(outline, leaves)
        library = common_library(leaves.arrays) if leaves.is_mixed else leaves.library
        if library is None:
            return self._lazily(outline, leaves)
        if library.is_symbolic():
            from .._torch.symbolic import call

            return call(self, outline, leaves)

        addresses, keys = [], []
        for x in leaves.arrays:
            address, key = library.inspect(x)
            addresses.append(address)
            keys.append(key)
        found, captured = self.find(library, (outline, tuple(keys), library.modes()), leaves)
        if found.recognize is not None:
            self._last = found
        return found.run(leaves.arrays, addresses, captured, leaves.numbers)

    def find(self, library: Library, signature: tuple[Any, ...], leaves: Leaves) -> tuple[GuardedTrace, list[Any]]:
        """The trace for a call with this Signature, and the arrays that the function captures."""
        known: list[GuardedTrace] = self._traces(signature)
        for found in known:
            captured = _core._check_guards(found.guards, leaves.statics)
            if captured is None or (found.questions and not found.answers_alike(leaves.arrays)):
                continue
            if not found.assumptions or found.holds_for(leaves.numbers):
                return found, captured

        named = Signature(*signature)
        devices = sorted({library.device_name(key) for key in named.keys})
        if len(devices) > 1:
            raise errors.ValueError(f"jit: the arrays are on {' and '.join(devices)}; move them to one device")
        found, captured, referents = trace(self._function, library, Device(devices[0]), named, leaves)
        if found.is_reusable:
            known[:] = [found, *known[: _MOST_TRACES - 1]]
            forget = functools.partial(_forget, known, weakref.ref(found))
            found.watchers = [weakref.ref(referent, forget) for referent in referents]
        return found, captured

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        leaves = Leaves()
        outline = leaves.of_call(*self._marked(args, kwargs))
        library = common_library(leaves.arrays)
        if library is None:
            results = Leaves(are_results=True)
            results.outline(self._lazily(outline, leaves))
            return _core.explain(*results.arrays)
        keys = tuple(library.inspect(x)[1] for x in leaves.arrays)
        found, captured = self.find(library, (outline, keys, library.modes()), leaves)
        return found.explain(captured)

    def _marked(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        args, kwargs = list(args), dict(kwargs)
        for name, position, default in self._dynamic:
            if position < len(args):
                args[position] = Dynamic(args[position]) if _is_number(args[position]) else args[position]
            elif _is_number(value := kwargs.get(name, default)):
                kwargs[name] = Dynamic(value)
        return args, kwargs

    def _call_with(self, outline: Outline, leaves: Leaves, arrays: Sequence[Any], numbers: Sequence[Any]) -> Any:
        args, kwargs = rebuild(outline, arrays, numbers, leaves.statics)
        return self._function(*args, **kwargs)

    def _lazily(self, outline: Outline, leaves: Leaves) -> Any:
        if not leaves.arrays:
            return self._call_with(outline, leaves, (), leaves.numbers)
        device = leaves.arrays[0].device
        numbers = [_core._as_number(_core.full((), n, dtype=DTYPES[kind_of(n)], device=device)) for n in leaves.numbers]
        return self._call_with(outline, leaves, leaves.arrays, numbers)

    def _inline(self, outline: Outline, leaves: Leaves) -> Any:
        """As a part of the trace of the function that calls it."""
        tracer = _core._tracer()
        with tracer.unobserved():
            tracer.reads.include(self._function)
        arrays = [_core.clone(x) if isinstance(library_of(type(x)), NumPy) else x for x in leaves.arrays]
        numbers = [n if type(n) is Number else Number(tracer, lambda _, n=n: n, n) for n in leaves.numbers]  # type: ignore[misc]
        return self._call_with(
            outline, leaves, arrays, [n._fixed() for n in numbers] if tracer.fixes_values else numbers
        )


def _forget(known: list[GuardedTrace], found: "weakref.ref[GuardedTrace]", _: object) -> None:
    known[:] = [other for other in known if other is not found()]


def _is_module(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def _is_number(value: object) -> bool:
    kind = type(value)
    converts = hasattr(kind, "__float__") or hasattr(kind, "__index__")
    return converts and not is_tensor(kind) and library_of(kind) is None


@overload
def jit(function: Callable[..., Any], *, dynamic: str | Collection[str] = ()) -> JitFunction: ...
@overload
def jit(*, dynamic: str | Collection[str] = ()) -> Callable[[Callable[..., Any]], JitFunction]: ...
def jit(function: Callable[..., Any] | None = None, *, dynamic: str | Collection[str] = ()) -> Callable[..., Any]:
    """Runs a function on arrays of PyTorch, CuPy or NumPy as fused kernels.

        @onepass.jit(dynamic="temperature")
        def entropy(logits, temperature=1.0):
            log_p = (logits.float() / temperature).log_softmax(-1)
            return -(log_p.exp() * log_p).sum(-1)

        entropy(torch.randn(64, 50257, device="cuda"), 0.7)  # One kernel, and a torch.Tensor.

    A call gives what the function would give on the caller's arrays, or raises and says why. The function may use
    tensor methods and onepass's functions and, given PyTorch's tensors, PyTorch's functions and modules.

    Arrays are read in place, whatever their strides, on their library's current stream. They may be nested in tuples,
    lists and dicts, and so may the results, which are new and contiguous. Given onepass tensors, the function stays
    lazy. One such function can call another.

    The function is traced, and later calls replay the trace for as long as all that it read stays the same: the arrays'
    dtypes, shapes, strides and device, the other arguments, which must be hashable, globals, closure variables,
    attributes, and PyTorch's grad and autocast modes. While it is traced, its tensors have no values to branch on. It
    may write to its arguments, and to outside tensors of PyTorch. `f.explain(*args)` gives the kernels of a call.

    It takes part in `torch.autograd`, and works under `torch.cuda.graph` and `torch.compile(fullgraph=True)`. Bad data,
    such as an index out of range, raises from the call on the CPU; on a GPU, from the thread's first call after its
    kernel has finished, or from `onepass.synchronize()`.

    Args:
        dynamic: The names of parameters that are numbers and change from call to call. A new value then gives the same
            results as it would otherwise, but needs no new trace unless the function branches on it.
    """
    if function is None:
        return functools.partial(jit, dynamic=dynamic)
    if isinstance(function, types.MethodType) and _is_module(function.__self__):
        # It stays a method, so that a deep copy of a module that holds it computes with its own parameters.
        unbound, module = jit(function.__func__, dynamic=dynamic), weakref.ref(function.__self__)
        explain = unbound.explain
        vars(unbound)["explain"] = lambda *args, **kwargs: explain(module(), *args, **kwargs)
        return types.MethodType(unbound, function.__self__)
    jitted = Jitted(function, [dynamic] if isinstance(dynamic, str) else dynamic)
    handle = handle_of(jitted)

    # A module's attributes stay the module's.
    @functools.wraps(function, updated=("__dict__",) if inspect.isroutine(function) else ())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing():
            from .._torch.dynamo import call

            return call(handle, args, kwargs)
        return jitted(args, kwargs)

    vars(wrapper)["explain"] = jitted.explain
    return cast(JitFunction, wrapper)


if "torch" in sys.modules:
    importlib.import_module(".._torch.op", __package__)  # So that a saved program that calls onepass can be loaded.
