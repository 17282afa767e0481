"""What the operator classes share: their arguments, and the ways in which each kind of array is served."""

import functools
import json
import operator
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from . import _core, backend, errors
from ._core import Device, Error, RegisterLayout, Tensor
from ._trace.arrays import Library, Spec, library_of
from ._trace.differentiable import Differentiable, Results
from ._trace.handles import OPERATOR_PREFIX, handle_of, is_dynamo_tracing
from ._trace.program import Program, Trace, new_cache
from .backend import Builder, TensorSpec

KernelMap = Mapping[str, Builder | RegisterLayout]

_NOT_COPIED = ("_core", "_handle", "_is_builtin", "_last", "_programs", "_pullbacks")


class Operator(Differentiable):
    """Build one once, and call it on any arrays of any rank, shape and strides, from any thread.

    Given an array of PyTorch, CuPy or NumPy, it reads it in place, runs at once on that library's current stream, and
    returns a new contiguous array of the same kind. Given a `onepass.Tensor`, it is lazy, and fuses with what surrounds
    it. It takes part in `torch.autograd`, and works under `torch.cuda.graph` and `torch.compile(fullgraph=True)`.

    Every constructor also takes these keywords:
        target: The name of the kernels that serve it; see `onepass.backend`. BUILTIN asks for onepass's own.
        kernel_map: Maps its `kernel_key` to a `backend.Builder` that replaces the built-in kernel, or to a
            `RegisterLayout` that pins its layout. Any other key is an error. An outside target ignores it.
        tune: Time the built-in kernel's candidate layouts for each new shape, and keep the fastest on disk.

    The constructor's arguments can be read as attributes. They cannot be changed.
    """

    _name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if cls.__module__ == "onepass.ops":
            cls._name = cls.__name__

    def __init__(self, arguments: dict[str, Any], target: str | None, kernel_map: KernelMap | None, tune: bool) -> None:
        self._core = _core._Operator(self._name, arguments, target, dict(kernel_map or {}), tune)
        self._arguments = arguments
        # Builders get a `dtype` only if there is one.
        self._given = {name: value for name, value in arguments.items() if name != "dtype" or value is not None}
        self._dispatch: dict[str, Any] = {"target": target, "kernel_map": kernel_map, "tune": tune}
        vars(self).update(arguments, **self._dispatch)
        self._is_builtin = False  # Once that is settled, calls skip the dispatcher.
        self._programs = new_cache()
        self._last: Any = None  # The last Program that has a recognizer.
        self._handle = handle_of(self, "" if kernel_map else _description(self._name, arguments, target, tune))

    @property
    def kernel_key(self) -> str:
        """The one key that its `kernel_map` may have, such as "reduce"."""
        return self._core.kernel_key

    @property
    def chosen_target(self) -> str | None:
        """The target that serves it, or BUILTIN; None until a call has succeeded."""
        return self._core.chosen_target

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self).get("_arguments", ()) or name in vars(self).get("_dispatch", ()):
            raise AttributeError(f"{self._name}: {name} is fixed at construction; build another operator")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        shown = self._given | {name: value for name, value in self._dispatch.items() if value}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts afresh, but keeps what a subclass has added."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Operator.__init__(self, state["_arguments"], **state["_dispatch"])
        vars(self).update(state)

    def _results(self, x: Any) -> Sequence[Any]:
        if is_dynamo_tracing():
            from ._torch.dynamo import results

            return results(self._handle, x)
        last = self._last
        is_of_mode = last is not None and last.is_batch_invariant is _core.is_batch_invariant()
        if is_of_mode and (addresses := last.recognize((x,))) is not None:
            return last.run(addresses)  # type: ignore[no-any-return]
        library = library_of(type(x))
        if library is not None and _core._tracer() is not None:  # An array that a traced function has captured.
            return self._serve(None, _core.clone(x))
        if library is None:
            if not isinstance(x, Tensor):
                raise errors.TypeError(
                    f"{self._name}: cannot take a {type(x).__name__}; pass an array of PyTorch, CuPy or NumPy, or a "
                    "tensor from onepass.tensor or onepass.from_dlpack"
                )
            return self._serve(None, x)
        if library.is_watched((x,)):
            from ._torch.op import call

            return call(self, library, [x], ())
        return self._serve(library, x)

    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
        return self._serve(library, arrays[0])

    def _check_gradient(self, library: Library | None, arrays: Sequence[Any]) -> None:
        if not self._is_builtin:
            backend._discover()
            self._core.check_gradient(_spec(library, arrays[0]))

    def _serve(self, library: Library | None, x: Any) -> Sequence[Any]:
        if self._is_builtin:
            return self._run_builtin(library, x)
        backend._discover()
        if library is not None:
            library.check(x)
        needs_gradient = library is None and x.requires_grad
        results = self._core.serve(
            _spec(library, x), needs_gradient, x, self._given, functools.partial(self._run_builtin, library)
        )
        self._is_builtin = self._core.is_builtin
        return results

    def _run_builtin(self, library: Library | None, x: Any) -> Sequence[Any]:
        if library is None:
            return self._core.run_builtin(x)
        address, key = library.inspect(x)
        known = self._programs(key)
        if known:
            program: Program = known[0]
        else:
            program = Program(library, self._on_tensors, Device(library.device(x)), [library.spec(key)])
            if program.is_reusable:
                known.append(program)
        if known and self._is_builtin and not library.is_watched((x,)):
            program.recognize = program.recognize or library.recognizer((x,))
            if program.recognize is not None:
                vars(self)["_last"] = program
        return program.run([address])

    def _on_tensors(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return self._core.run_builtin(tensors[0])

    def _trace(self, dtype: object, shape: Sequence[int]) -> Trace:
        return Trace(self._on_tensors, Device("cpu"), [Spec(str(dtype), shape)])

    def _symbolic_results(self, arrays: Sequence[Any]) -> Results:
        """The results' dtypes and shapes in terms of the input's sizes, so that torch.compile need not fix those.

        Each size of a result is 1 or a size of the input. A trace on sizes that all differ tells which.
        """
        (x,) = arrays
        sizes: list[int] = [0, 1, *x.shape]
        try:
            trace = self._trace(x.dtype, range(2, len(sizes)))
        except Error:
            return self._trace(x.dtype, list(map(int, x.shape))).results
        return [(dtype, [sizes[size] for size in shape]) for dtype, shape in trace.results]


def _description(name: str, arguments: dict[str, Any], target: str | None, tune: bool) -> str:
    """For a handle, in which a slash has a meaning of its own."""

    def plain(value: Any) -> Any:
        return operator.index(value) if hasattr(value, "__index__") else str(value)

    return OPERATOR_PREFIX + json.dumps([name, arguments, target, tune], default=plain).replace("/", r"\u002f")


@functools.cache
def described_by(description: str) -> Operator:
    """An operator like the one of a graph that has outlived it, or that another process has saved."""
    from . import ops

    name, arguments, target, tune = json.loads(description)
    twin: Operator = object.__new__(getattr(ops, name))
    Operator.__init__(twin, arguments, target, None, tune)
    return twin


def _spec(library: Library | None, x: Any) -> TensorSpec:
    return TensorSpec(x.device if library is None else library.device(x), x.dtype, tuple(x.shape))
