"""What the 21 operator classes share: the choice of a target, and the ways in which each kind of array is served."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar

from . import _core, backend
from ._arrays import Library, Spec, library_of
from ._core import Device, Error, RegisterLayout, Tensor
from ._differentiable import Differentiable, Results
from ._program import Program, Trace, handle_of, is_dynamo_tracing, remember
from .backend import Builder, TensorSpec

KernelMap = Mapping[str, Builder | RegisterLayout]

_NOT_COPIED = ("_builtin", "_choice", "_handle", "_kernels", "_programs", "_pullbacks")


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
        entries = dict(kernel_map or {})
        layouts = [(key, entry) for key, entry in entries.items() if isinstance(entry, RegisterLayout)]
        self._builtin = _core._Operator(self._name, **arguments, layouts=layouts, tune=tune)
        for key, entry in entries.items():
            if key != self.kernel_key:
                raise Error(f"{self._name}: kernel_map has no key '{key}'; use '{self.kernel_key}'")
            if not (callable(entry) or isinstance(entry, RegisterLayout)):
                raise TypeError(f"{self._name}: kernel_map holds a builder or a RegisterLayout, not {entry!r}")
        replacement = entries.get(self.kernel_key)
        self._replacement = None if isinstance(replacement, RegisterLayout) else replacement
        self._arguments = arguments
        self._dispatch: dict[str, Any] = {"target": target, "kernel_map": kernel_map, "tune": tune}
        vars(self).update(arguments, **self._dispatch)
        self._choice: tuple[str, Builder | None] | None = None
        self._programs: dict[Hashable, Program] = {}
        self._kernels: dict[Hashable, tuple[Callable[[Any], Any], Trace]] = {}
        self._handle = handle_of(self)

    @property
    def kernel_key(self) -> str:
        """The one key that its `kernel_map` may have, such as "reduce"."""
        return self._builtin.kernel_key

    @property
    def chosen_target(self) -> str | None:
        """The target that serves it, or BUILTIN; None until a call has succeeded."""
        return None if self._choice is None else self._choice[0]

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self).get("_arguments", ()) or name in vars(self).get("_dispatch", ()):
            raise AttributeError(f"{self._name}: {name} is fixed at construction; build another operator")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        shown = self._arguments | {name: value for name, value in self._dispatch.items() if value}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts afresh, but keeps what a subclass has added."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Operator.__init__(self, state["_arguments"], **state["_dispatch"])
        vars(self).update(state)

    def _results(self, x: Any) -> Sequence[Any]:
        if is_dynamo_tracing():
            from ._dynamo import results

            return results(self._handle, x)
        library = library_of(type(x))
        if library is None:
            if not isinstance(x, Tensor):
                raise TypeError(
                    f"{self._name}: cannot take a {type(x).__name__}; pass an array of PyTorch, CuPy or NumPy, or a "
                    "tensor from onepass.tensor or onepass.from_dlpack"
                )
            return self._serve(None, x)
        if library.is_watched((x,)):
            from ._torch_op import call

            return call(self, library, [x], ())
        return self._serve(library, x)

    def _launch(self, library: Library, arrays: Sequence[Any], numbers: Sequence[float]) -> Sequence[Any]:
        return self._serve(library, arrays[0])

    def _check_gradient(self, library: Library | None, arrays: Sequence[Any]) -> None:
        choice = self._choice or backend._choose(self._name, self._dispatch["target"], _device(library, arrays[0]))
        if choice[1] or self._replacement:
            raise Error(
                f"{self._name}: the tensor requires grad, but an outside kernel has no gradient; pass x.detach(), or "
                "use the built-in kernels"
            )

    def _serve(self, library: Library | None, x: Any) -> Sequence[Any]:
        choice = self._choice or backend._choose(self._name, self._dispatch["target"], _device(library, x))
        builder = choice[1] or self._replacement
        if builder is not None:
            results = self._run_outside(choice[0], builder, library, x)
        elif library is None:
            results = self._builtin.run(x)
        else:
            address, key = library.inspect(x)
            program = self._programs.get(key)
            if program is None:
                program = Program(library, self._on_tensors, Device(library.device(x)), [library.spec(key)])
                if program.is_reusable:
                    remember(self._programs, key, program)
            results = program.run([address])
        if self._choice is None:
            self._choice = choice
        return results

    def _on_tensors(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return self._builtin.run(tensors[0])

    def _trace(self, dtype: object, shape: Sequence[int]) -> Trace:
        return Trace(self._on_tensors, Device("cpu"), [Spec(str(dtype), shape)])

    def _run_outside(self, target: str, builder: Builder, library: Library | None, x: Any) -> Sequence[Any]:
        if library is not None:
            library.check(x)
        elif x.requires_grad:
            self._check_gradient(None, [x])
        spec = TensorSpec(_device(library, x), x.dtype, tuple(x.shape))
        # The target is part of the key, because a first call that failed may have built for another.
        key = (target, library, spec)
        if key not in self._kernels:
            # The trace holds every target to the same errors and warnings.
            trace = self._trace(spec.dtype, spec.shape)
            self._kernels[key] = builder(spec, **self._arguments), trace
        kernel, trace = self._kernels[key]
        trace.warn()
        returned = kernel(x)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(trace.results) or any(result is None for result in results):
            raise Error(f"{self._name}: its outside kernel must return {len(trace.results)} arrays")
        return results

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


def _device(library: Library | None, x: Any) -> Any:
    return x.device if library is None else library.device(x)
